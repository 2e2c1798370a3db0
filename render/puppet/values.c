/* Puppet's view of a value: its text, its truth, and how two compare. */
#include "render/puppet/compiler.h"

#include "base/repr.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

const char pp_default_kind, pp_regex_kind, pp_type_kind, pp_sensitive_kind, pp_collector_kind;

void *pp_object(const struct value *value, const char *kind) {
    return value_is(value, VALUE_OBJECT) && value->object.kind == kind ? value->object.data : NULL;
}

static void descend(struct pp_compiler *c) {
    pp_spend(c, 1);
    if (++c->depth > PUPPET_MAX_DEPTH)
        pp_abort(c, "this value nests too deeply");
}

static void add_quoted(struct buf *out, struct str text) {
    buf_add_char(out, '\'');
    for (size_t i = 0; i < text.len; i++)
        buf_printf(out, text.data[i] == '\'' ? "\\%c" : "%c", text.data[i]);
    buf_add_char(out, '\'');
}

static void add_object(struct pp_compiler *c, const struct value *value) {
    const struct pp_regex *regex = pp_object(value, &pp_regex_kind);
    const struct pp_type *type = pp_object(value, &pp_type_kind);
    if (regex)
        buf_printf(&c->text, "/%s/", regex->pattern.data);
    else if (type)
        buf_add_text(&c->text, type->name);
    else if (pp_object(value, &pp_sensitive_kind))
        buf_add_text(&c->text, "Sensitive [value redacted]");
    else if (pp_is_default(value))
        buf_add_text(&c->text, "default");
    if (type && type->parameters->list.len)
        pp_add_text(c, type->parameters, true);
}

static void add_members(struct pp_compiler *c, const struct value *value, bool quoted) {
    bool is_hash = value->type == VALUE_MAP;
    buf_add_char(&c->text, is_hash ? '{' : '[');
    for (size_t i = 0; i < (is_hash ? value->map.len : value->list.len); i++) {
        buf_add_text(&c->text, i ? ", " : "");
        if (is_hash) {
            pp_add_text(c, value->map.entries[i].key, quoted);
            buf_add_text(&c->text, " => ");
        }
        pp_add_text(c, is_hash ? value->map.entries[i].value : value->list.items[i], quoted);
    }
    buf_add_char(&c->text, is_hash ? '}' : ']');
}

void pp_add_text(struct pp_compiler *c, const struct value *value, bool quoted) {
    descend(c);
    if (value->type == VALUE_NULL)
        buf_add_text(&c->text, quoted ? "undef" : "");
    else if (value->type == VALUE_BOOL)
        buf_add_text(&c->text, value->boolean ? "true" : "false");
    else if (value->type == VALUE_STR)
        (quoted ? add_quoted : buf_add)(&c->text, value->str);
    else if (value->type == VALUE_LIST || value->type == VALUE_MAP)
        add_members(c, value, quoted);
    else if (value->type == VALUE_OBJECT)
        add_object(c, value);
    else
        repr_add(&c->text, value);
    c->depth--;
}

struct value *pp_take_text(struct pp_compiler *c, size_t mark) {
    pp_spend(c, 1);
    struct value *text = value_str(c->arena, str_slice(buf_str(&c->text), mark, c->text.len));
    c->text.len = mark;
    return text;
}

struct str pp_text(struct pp_compiler *c, const struct value *value) {
    if (value->type == VALUE_STR)
        return value->str;
    size_t mark = c->text.len;
    pp_add_text(c, value, false);
    return pp_take_text(c, mark)->str;
}

const char *pp_describe(const struct value *value) {
    static const char *const names[] = {"undef",    "a Boolean", "an Integer", "a Float",
                                        "a String", "an Array",  "a Hash"};
    if (value->type != VALUE_OBJECT)
        return names[value->type];
    return pp_object(value, &pp_regex_kind)       ? "a Regexp"
           : pp_object(value, &pp_type_kind)      ? "a Type"
           : pp_object(value, &pp_sensitive_kind) ? "a Sensitive"
           : pp_is_default(value)                 ? "default"
                                                  : "a collector";
}

static bool is_number(const struct value *value) {
    return value->type == VALUE_INT || value->type == VALUE_FLOAT;
}

static double real_of(const struct value *number) {
    return number->type == VALUE_INT ? (double)number->integer : number->real;
}

int pp_compare(struct pp_compiler *c, const struct value *a, const struct value *b) {
    if (a->type == VALUE_STR && b->type == VALUE_STR)
        return strcasecmp(a->str.data, b->str.data);
    if (!is_number(a) || !is_number(b))
        pp_abort(c, "%s cannot be compared with %s", pp_describe(a), pp_describe(b));
    if (a->type == VALUE_INT && b->type == VALUE_INT)
        return (a->integer > b->integer) - (a->integer < b->integer);
    return (real_of(a) > real_of(b)) - (real_of(a) < real_of(b));
}

static bool members_equal(struct pp_compiler *c, const struct value *a, const struct value *b) {
    bool is_hash = a->type == VALUE_MAP;
    bool equal = is_hash ? a->map.len == b->map.len : a->list.len == b->list.len;
    for (size_t i = 0; equal && !is_hash && i < a->list.len; i++)
        equal = pp_equal(c, a->list.items[i], b->list.items[i]);
    for (size_t i = 0; equal && is_hash && i < a->map.len; i++) {
        const struct value *other = value_find(b, a->map.entries[i].key);
        equal = other && pp_equal(c, a->map.entries[i].value, other);
    }
    return equal;
}

static bool objects_equal(struct pp_compiler *c, const struct value *a, const struct value *b) {
    if (a->object.kind != b->object.kind)
        return false;
    if (a->object.kind == &pp_sensitive_kind)
        return pp_equal(c, a->object.data, b->object.data);
    return str_equal(pp_text(c, a), pp_text(c, b));
}

bool pp_equal(struct pp_compiler *c, const struct value *a, const struct value *b) {
    if (is_number(a) && is_number(b))
        return pp_compare(c, a, b) == 0;
    if (a->type != b->type)
        return false;
    descend(c);
    bool equal = a->type == VALUE_STR      ? a->str.len == b->str.len && pp_compare(c, a, b) == 0
                 : a->type == VALUE_OBJECT ? objects_equal(c, a, b)
                 : a->type >= VALUE_LIST   ? members_equal(c, a, b)
                                           : value_equal(a, b);
    c->depth--;
    return equal;
}

static void add_flat(struct pp_compiler *c, struct value *list, struct value *value) {
    descend(c);
    if (value->type != VALUE_LIST)
        value_append(list, value);
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        add_flat(c, list, value->list.items[i]);
    c->depth--;
}

struct value *pp_flatten(struct pp_compiler *c, struct value *value) {
    struct value *list = value_list(c->arena);
    add_flat(c, list, value);
    return list;
}

struct value *pp_as_number(struct pp_compiler *c, struct value *value) {
    if (value->type != VALUE_STR)
        return is_number(value) ? value : NULL;
    const char *text = arena_str(c->arena, str_trim(value->str)).data;
    char *end;
    if (!isdigit((unsigned char)text[text[0] == '-' || text[0] == '+']))
        return NULL;
    errno = 0;
    bool is_real = strpbrk(text, ".eE") && !strpbrk(text, "xX");
    struct value *number = is_real ? value_float(c->arena, strtod(text, &end))
                                   : value_int(c->arena, strtoll(text, &end, 0));
    return *end || errno ? NULL : number;
}

const char *pp_plain_name(struct pp_compiler *c, struct str name) {
    size_t skipped = str_starts_with(name, STR("::")) ? 2 : 0;
    char *plain = arena_printf(c->arena, "%.*s", STR_ARG(str_slice(name, skipped, name.len)));
    for (char *at = plain; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return plain;
}

/* Ruby's differ from base/regex.h's: \z is the very end and \Z allows a line break before it, \h is
 * a hex digit, and its flag `m` is what others call `s`. */
static struct str from_ruby(struct pp_compiler *c, struct str pattern) {
    size_t mark = c->text.len, flags_end = 0;
    bool in_class = false;
    for (size_t i = 0; i < pattern.len; i++) {
        char byte = pattern.data[i], next = pattern.data[i + 1];
        if (byte == '(' && next == '?' && !in_class)
            flags_end = i + 2 + strspn(pattern.data + i + 2, "imx-");
        if (byte != '\\' || !next) {
            in_class = byte == '[' || (in_class && byte != ']');
            buf_add_char(&c->text, (char)(byte == 'm' && i < flags_end ? 's' : byte));
        } else if (next == 'h') {
            buf_add_text(&c->text, in_class ? "0-9a-fA-F" : "[0-9a-fA-F]");
        } else {
            buf_printf(&c->text, next == 'Z' ? "(?=\\n?\\Z)" : "\\%c", next == 'z' ? 'Z' : next);
        }
        i += byte == '\\' && next;
    }
    return pp_take_text(c, mark)->str;
}

struct value *pp_regex_new(struct pp_compiler *c, struct str pattern) {
    struct value *known = value_find_str(c->regexes, pattern);
    if (known)
        return known;
    struct pp_regex *regex = arena_alloc(c->arena, sizeof *regex);
    regex->pattern = arena_str(c->arena, pattern);
    regex->compiled = regex_compile(c->arena, from_ruby(c, regex->pattern),
                                    REGEX_MULTILINE | REGEX_ASCII, c->err);
    if (!regex->compiled)
        pp_abort_with_error(c);
    known = value_object(c->arena, &pp_regex_kind, regex);
    value_put(c->regexes, value_str(c->arena, pattern), known);
    return known;
}

struct value *pp_regex_match(struct pp_compiler *c, const struct pp_regex *regex,
                             struct str subject) {
    int found = regex_find(regex->compiled, subject, REGEX_SEARCH, c->err);
    if (found < 0)
        pp_abort_with_error(c);
    struct value *groups = found ? value_list(c->arena) : NULL;
    for (size_t i = 0; found && i <= regex_group_count(regex->compiled); i++) {
        struct str group = regex_group(regex->compiled, i);
        value_append(groups, group.data ? value_str(c->arena, group) : c->undef);
    }
    return groups;
}
