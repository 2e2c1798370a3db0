/* Python's two format languages: `%` and str.format. */
#include "render/jinja/field.h"
#include "render/jinja/text.h"

#include "base/utf8.h"

struct formatter {
    struct render *r;
    const struct arguments *args;
    size_t used;   /* How many arguments were taken in turn. */
    bool numbered; /* Some field named its argument by position. */
};

/* Takes the next character if it is one of `set`; else gives 0. */
static char take_one_of(struct str *rest, const char *set) {
    char c = rest->len ? rest->data[0] : '\0';
    if (!c || !strchr(set, c))
        return '\0';
    *rest = str_slice(*rest, 1, rest->len);
    return c;
}

/* Takes the text before the first character of `set`, or all of it. */
static struct str take_until(struct str *rest, const char *set) {
    size_t len = 0;
    while (len < rest->len && !(rest->data[len] && strchr(set, rest->data[len])))
        len++;
    struct str taken = str_slice(*rest, 0, len);
    *rest = str_slice(*rest, len, rest->len);
    return taken;
}

/* Gives -1 if no digit comes next. */
static int64_t take_count(struct render *r, struct str *rest) {
    int64_t count = -1;
    for (char digit; (digit = take_one_of(rest, "0123456789"));)
        if ((count = (count < 0 ? 0 : count * 10) + digit - '0') > INT32_MAX)
            jinja_fail(r, "a number in the format is too large");
    return count;
}

static struct value *argument_at(const struct formatter *f, size_t index) {
    if (index >= f->args->len)
        jinja_fail(f->r, "the format needs more than the %zu values given", f->args->len);
    return f->args->items[index];
}

static struct value *argument_named(const struct formatter *f, struct str name) {
    struct value *value = value_find_str(f->args->keywords, name);
    if (!value)
        jinja_fail(f->r, "the format needs a value named '%.*s'", STR_ARG(name));
    return value;
}

/* str() for 's', repr() for 'r' and ascii() for 'a'. */
static struct value *converted(struct render *r, struct value *value, char how) {
    if (how == 's')
        return jinja_to_string(r, value);
    size_t start = r->out.len;
    jinja_print_repr(r, value);
    value = jinja_take(r, start);
    if (how == 'r')
        return value;
    for (struct str rest = value->str; rest.len;) {
        unsigned c = (unsigned)utf8_next(&rest);
        buf_printf(&r->out,
                   c < 0x80      ? "%c"
                   : c < 0x100   ? "\\x%02x"
                   : c < 0x10000 ? "\\u%04x"
                                 : "\\U%08x",
                   c);
    }
    return jinja_take(r, start);
}

static int64_t take_count_or_star(struct formatter *f, struct str *rest) {
    if (!take_one_of(rest, "*")) {
        int64_t count = take_count(f->r, rest);
        return count < 0 ? 0 : count;
    }
    int64_t count = jinja_need_int(f->r, argument_at(f, f->used++));
    if (count > INT32_MAX || count < -INT32_MAX)
        jinja_fail(f->r, "a number in the format is too large");
    return count;
}

static struct field take_percent_field(struct formatter *f, struct str *rest) {
    struct field field = {.fill = STR(" "), .align = '>', .precision = -1};
    bool zeros = false;
    for (char flag; (flag = take_one_of(rest, "-+ #0"));) {
        field.align = flag == '-' ? '<' : field.align;
        field.sign = flag == '+' || (flag == ' ' && !field.sign) ? flag : field.sign;
        field.alternate |= flag == '#';
        zeros |= flag == '0';
    }
    field.width = take_count_or_star(f, rest);
    if (field.width < 0) {
        field.width = -field.width;
        field.align = '<';
    }
    if (take_one_of(rest, "."))
        field.precision = take_count_or_star(f, rest);
    take_one_of(rest, "hlL");
    if (!(field.type = take_one_of(rest, "sracdiuoxXeEfFgG")))
        jinja_fail(f->r, "the format has a %% with no known type after it; write %%%% for %%");
    if (zeros && field.align == '>' && !strchr("srac", field.type)) {
        field.fill = STR("0");
        field.align = '=';
    }
    return field;
}

static void emit_percent_field(struct render *r, struct field field, struct value *value) {
    if (strchr("sra", field.type)) {
        jinja_field_text(r, &field, converted(r, value, field.type)->str);
    } else if (field.type == 'c' && value->type == VALUE_STR && jinja_char_count(value->str) == 1) {
        field.precision = -1;
        jinja_field_text(r, &field, value->str);
    } else if (strchr("diu", field.type)) {
        field.type = 'd';
        jinja_field_integer(r, &field,
                            value->type == VALUE_FLOAT ? jinja_truncate(r, value->real)
                                                       : jinja_need_int(r, value));
    } else if (strchr("coxX", field.type)) {
        jinja_field_integer(r, &field, jinja_need_int(r, value));
    } else {
        jinja_field_real(r, &field, jinja_need_real(r, value));
    }
}

struct value *jinja_format_percent(struct render *r, struct str format, struct value *values) {
    struct arguments args = {&values, 1, values};
    if (values->is_tuple)
        args = (struct arguments){values->list.items, values->list.len, NULL};
    struct formatter f = {.r = r, .args = &args};
    size_t start = r->out.len;
    jinja_spend(r, format.len);
    while (jinja_emit(r, take_until(&format, "%")), take_one_of(&format, "%")) {
        struct value *value = NULL;
        if (take_one_of(&format, "%")) {
            jinja_emit(r, STR("%"));
            continue;
        }
        if (take_one_of(&format, "(")) {
            jinja_need_map(r, values);
            value = argument_named(&f, take_until(&format, ")"));
            take_one_of(&format, ")");
            f.used = 1;
        }
        struct field field = take_percent_field(&f, &format);
        emit_percent_field(r, field, value ? value : argument_at(&f, f.used++));
    }
    /* Python lets anything with items go unused, as it could have been looked into by name. */
    bool may_go_unused = values->type == VALUE_MAP || jinja_is_undefined(values) ||
                         (values->type == VALUE_LIST && !values->is_tuple);
    if (f.used < args.len && !may_go_unused)
        jinja_fail(r, "the format uses only %zu of the %zu values given", f.used, args.len);
    return jinja_take(r, start);
}

static struct field read_spec(struct render *r, struct str spec, bool for_number) {
    struct field field = {.precision = -1};
    struct str rest = spec, first = jinja_take_char(&rest);
    if ((field.align = take_one_of(&rest, "<>^="))) {
        field.fill = first;
    } else {
        rest = spec;
        field.align = take_one_of(&rest, "<>^=");
    }
    field.sign = take_one_of(&rest, "+- ");
    field.alternate = take_one_of(&rest, "#");
    if (!field.fill.len && take_one_of(&rest, "0")) {
        field.fill = STR("0");
        field.align = !field.align && for_number ? '=' : field.align;
    }
    field.fill = field.fill.len ? field.fill : STR(" ");
    int64_t width = take_count(r, &rest);
    field.width = width < 0 ? 0 : width;
    field.grouping = take_one_of(&rest, ",_");
    bool lacks_precision = take_one_of(&rest, ".") && (field.precision = take_count(r, &rest)) < 0;
    field.type = take_one_of(&rest, for_number ? "bcdoxXneEfFgG%" : "s");
    if (rest.len || lacks_precision ||
        (!for_number && (field.sign || field.alternate || field.grouping || field.align == '=')) ||
        (field.grouping == ',' && field.type && strchr("bcoxXn", field.type)))
        jinja_fail(r, "'%.*s' is not a format for a %s", STR_ARG(spec),
                   for_number ? "number" : "string");
    field.sign = field.sign == '-' ? '\0' : field.sign;
    return field;
}

static void emit_by_spec(struct render *r, struct value *value, struct str spec) {
    if (!spec.len) {
        jinja_print(r, value);
        return;
    }
    if (value->type != VALUE_STR && !jinja_is_number(value))
        jinja_wrong_type(r, value, "a string or a number for this format");
    struct field field = read_spec(r, spec, value->type != VALUE_STR);
    if (jinja_is_integer(value) && (!field.type || field.type == 'n'))
        field.type = 'd';
    field.type = field.type == 'n' ? 'g' : field.type;
    if (value->type == VALUE_STR)
        jinja_field_text(r, &field, value->str);
    else if (!field.type || !strchr("bcdoxX", field.type))
        jinja_field_real(r, &field, jinja_need_real(r, value));
    else if (field.precision < 0)
        jinja_field_integer(r, &field, jinja_need_int(r, value));
    else
        jinja_fail(r, "the format of an integer cannot have a precision");
}

static bool read_index(struct str name, int64_t *index) {
    return name.len && jinja_is_class(name.data[0] & 0x7f, CLASS_DIGIT) && str_to_int(name, index);
}

/* Takes "name.attribute[key]" and finds what it stands for. */
static struct value *take_subject(struct formatter *f, struct str *rest) {
    struct render *r = f->r;
    struct str name = take_until(rest, ".[!:");
    int64_t index = name.len ? 0 : (int64_t)f->used++;
    bool by_number = read_index(name, &index);
    if ((f->numbered |= by_number) && f->used)
        jinja_fail(r, "a format cannot mix {} with numbered fields");
    struct value *value =
        by_number || !name.len ? argument_at(f, (size_t)index) : argument_named(f, name);
    for (char step; (step = take_one_of(rest, ".["));) {
        name = take_until(rest, step == '.' ? ".[!:" : "]");
        if (!name.len || (step == '[' && !take_one_of(rest, "]")))
            jinja_fail(r, "a field of the format has an unfinished '%c'", step);
        bool is_index = step == '[' && read_index(name, &index);
        value = jinja_item(r, value, is_index ? jinja_int(r, index) : jinja_string(r, name));
    }
    return value;
}

/* Takes a field's inside and its closing brace. */
static struct str take_field(struct render *r, struct str *rest) {
    struct str whole = *rest;
    for (int open = 1; open;) {
        take_until(rest, "{}");
        if (!rest->len)
            jinja_fail(r, "the format has a '{' with no '}'; write {{ for {");
        open += take_one_of(rest, "{}") == '{' ? 1 : -1;
    }
    return str_slice(whole, 0, whole.len - rest->len - 1);
}

static struct value *expand_braces(struct formatter *f, struct str format, int depth) {
    struct render *r = f->r;
    size_t start = r->out.len;
    jinja_spend(r, format.len);
    for (char brace;
         jinja_emit(r, take_until(&format, "{}")), brace = take_one_of(&format, "{}");) {
        if (take_one_of(&format, brace == '{' ? "{" : "}")) {
            jinja_emit(r, str_bytes(&brace, 1));
            continue;
        }
        if (brace == '}' || depth > 1)
            jinja_fail(r, "the format has a stray '%c'; write it twice", brace);
        struct str field = take_field(r, &format);
        struct value *value = take_subject(f, &field);
        char how = take_one_of(&field, "!") ? take_one_of(&field, "sra") : '-';
        if (!how || (field.len && !take_one_of(&field, ":")))
            jinja_fail(r, "a field of the format is not of the form {name!conversion:layout}");
        emit_by_spec(r, how == '-' ? value : converted(r, value, how),
                     field.len ? expand_braces(f, field, depth + 1)->str : field);
    }
    return jinja_take(r, start);
}

struct value *jinja_format_braces(struct render *r, struct str format,
                                  const struct arguments *args) {
    return expand_braces(&(struct formatter){.r = r, .args = args}, format, 0);
}
