/* The functions that convert and check values, and the types of Puppet's standard library. */
#include "render/puppet/compiler.h"

#include <math.h>
#include <strings.h>

const char pp_standard_types[] =
    "type Stdlib::Unixpath = Pattern[/\\A\\/[^\\n\\0]*\\z/]\n"
    "type Stdlib::Absolutepath = Variant[Stdlib::Unixpath, "
    "Pattern[/\\A([A-Za-z]:|\\\\)[\\\\\\/]/]]\n"
    "type Stdlib::Filemode = Pattern[/\\A[0-7]{1,4}\\z/, "
    "/\\A([ugoa]*([-+=][rwxXstugo]*)+(,|\\z))+\\z/]\n"
    "type Stdlib::Fqdn = Pattern[/\\A([[:alnum:]]([[:alnum:]-]*[[:alnum:]])?(\\.|\\z))+\\z/]\n"
    "type Stdlib::Host = Variant[Stdlib::Fqdn, Stdlib::IP::Address::Nosubnet]\n"
    "type Stdlib::HTTPUrl = Pattern[/(?i)\\Ahttps?:\\/\\//]\n"
    "type Stdlib::HTTPSUrl = Pattern[/(?i)\\Ahttps:\\/\\//]\n"
    "type Stdlib::Filesource = Variant[Stdlib::Absolutepath, Stdlib::HTTPUrl, "
    "Pattern[/\\A(file|puppet):\\/\\//]]\n"
    "type Stdlib::Email = Pattern[/\\A[^@\\s]+@[[:alnum:].-]+\\z/]\n"
    "type Stdlib::MAC = Pattern[/\\A\\h\\h([:-]\\h\\h){5}\\z/]\n"
    "type Stdlib::Port = Integer[0, 65535]\n"
    "type Stdlib::Port::Privileged = Integer[1, 1023]\n"
    "type Stdlib::Port::Unprivileged = Integer[1024, 65535]\n"
    "type Stdlib::Yes_no = Pattern[/(?i)\\A(yes|no)\\z/]\n"
    "type Stdlib::Ensure::Service = Enum[running, stopped]\n"
    "type Stdlib::Ensure::File = Enum[present, file, directory, link, absent]\n"
    "type Stdlib::Ensure::Package = String[1]\n"
#define V4 "((25[0-5]|(2[0-4]|1\\d|[1-9]?)\\d)(\\.(?=\\d)|(?![.\\d]))){4}"
#define V6 "(?=.*:.*:)[\\h:.]{2,45}"
    "type Stdlib::IP::Address::V4::Nosubnet = Pattern[/\\A" V4 "\\z/]\n"
    "type Stdlib::IP::Address::V4::CIDR = Pattern[/\\A" V4 "\\/(3[0-2]|[12]?\\d)\\z/]\n"
    "type Stdlib::IP::Address::V4 = Variant[Stdlib::IP::Address::V4::Nosubnet, "
    "Stdlib::IP::Address::V4::CIDR]\n"
    "type Stdlib::IP::Address::V6::Nosubnet = Pattern[/\\A" V6 "\\z/]\n"
    "type Stdlib::IP::Address::V6 = Pattern[/\\A" V6 "(\\/\\d{1,3})?\\z/]\n"
    "type Stdlib::IP::Address::Nosubnet = Variant[Stdlib::IP::Address::V4::Nosubnet, "
    "Stdlib::IP::Address::V6::Nosubnet]\n"
    "type Stdlib::IP::Address = Variant[Stdlib::IP::Address::V4, Stdlib::IP::Address::V6]\n";

int64_t pp_whole(struct pp_compiler *c, const struct value *number) {
    if (number->type == VALUE_FLOAT && !(fabs(number->real) < 0x1p63))
        pp_abort(c, "this does not fit in 64 bits");
    return number->type == VALUE_INT ? number->integer : (int64_t)number->real;
}

/* NULL if the text says neither. */
static struct value *truth_of(struct pp_compiler *c, struct value *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "n", "y",
                                        "f",     "t",    "0",  "1",   ""};
    if (value->type != VALUE_STR)
        return value->type <= VALUE_FLOAT ? value_bool(c->arena, value_truthy(value)) : NULL;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(words[i], value->str.data) == 0)
            return value_bool(c->arena, i % 2);
    return NULL;
}

static struct value *hash_of(struct pp_compiler *c, struct value *value) {
    if (value->type != VALUE_LIST)
        return value;
    struct value *hash = value_map(c->arena);
    for (size_t i = 0; i < value->list.len; i++) {
        const struct value *pair = value->list.items[i];
        if (pair->type == VALUE_LIST && pair->list.len == 2)
            value_put(hash, pair->list.items[0], pair->list.items[1]);
        else if (++i < value->list.len)
            value_put(hash, value->list.items[i - 1], value->list.items[i]);
        else
            return NULL;
    }
    return hash;
}

static struct value *string_of(struct pp_compiler *c, const struct value *value) {
    size_t mark = c->text.len;
    pp_add_text(c, value, value->type == VALUE_LIST || value->type == VALUE_MAP);
    return pp_take_text(c, mark);
}

static struct value *convert(struct pp_compiler *c, const char *type, struct value *value,
                             bool wraps) {
    struct value *number =
        value->type == VALUE_BOOL ? value_int(c->arena, value->boolean) : pp_as_number(c, value);
    if (strcmp(type, "Integer") == 0)
        return number ? value_int(c->arena, pp_whole(c, number)) : NULL;
    if (strcmp(type, "Float") == 0 || strcmp(type, "Numeric") == 0)
        return number && strcmp(type, "Float") == 0
                   ? pp_operate(c, PP_OP_TIMES, number, value_float(c->arena, 1))
                   : number;
    if (strcmp(type, "Array") == 0 && value->type != VALUE_LIST &&
        (wraps || value->type == VALUE_MAP))
        return pp_operate(c, wraps ? PP_OP_SHIFT_LEFT : PP_OP_PLUS, value_list(c->arena), value);
    if (strcmp(type, "Sensitive") == 0 && !pp_object(value, &pp_sensitive_kind))
        return value_object(c->arena, &pp_sensitive_kind, value);
    if (strcmp(type, "Regexp") == 0 && value->type == VALUE_STR)
        return pp_regex_new(c, value->str);
    if (strcmp(type, "Boolean") == 0)
        return truth_of(c, value);
    return strcmp(type, "String") == 0 ? string_of(c, value)
           : strcmp(type, "Hash") == 0 ? hash_of(c, value)
                                       : value;
}

static struct value *make(struct pp_compiler *c, const struct pp_call *call) {
    const struct pp_type *type = call->args[0]->object.data;
    if (call->len > 2 && strcmp(type->name, "Array") != 0)
        pp_abort(c, "%s() with a second argument is not supported", type->name);
    struct value *made =
        convert(c, type->name, call->args[1], call->len > 2 && pp_is_true(call->args[2]));
    if (!made || !pp_is_instance(c, call->args[0], made))
        pp_abort(c, "%s cannot be made of %s, or that is not supported",
                 pp_text(c, call->args[0]).data, pp_describe(call->args[1]));
    return made;
}

static struct value *str2bool(struct pp_compiler *c, const struct pp_call *call) {
    struct value *truth = truth_of(c, call->args[0]);
    if (!truth)
        pp_abort(c, "str2bool takes a word such as true, false, yes or no");
    return truth;
}

static struct value *bool2str(struct pp_compiler *c, const struct pp_call *call) {
    size_t index = pp_is_true(call->args[0]) ? 1 : 2;
    return index < call->len ? call->args[index]
                             : value_text(c->arena, index == 1 ? "true" : "false");
}

static struct value *unwrap(struct pp_compiler *c, const struct pp_call *call) {
    struct value *plain = pp_object(call->args[0], &pp_sensitive_kind) ?: call->args[0];
    return call->lambda ? pp_yield(c, call, &plain, 1) : plain;
}

static struct value *assert_type(struct pp_compiler *c, const struct pp_call *call) {
    struct value *type =
        call->args[0]->type == VALUE_STR ? pp_type_named(c, call->args[0]->str) : call->args[0];
    struct value *args[] = {type, value_text(c->arena, pp_describe(call->args[1]))};
    if (call->lambda && !pp_is_instance(c, type, call->args[1]))
        return pp_yield(c, call, args, COUNT_OF(args));
    pp_check_type(c, type, call->args[1], "the value");
    return call->args[1];
}

const struct pp_function pp_type_functions[] = {
    {"assert_type", assert_type, "..}"}, {"bool2str", bool2str, ".?ss"}, {"new", make, "t.?."},
    {"str2bool", str2bool, "."},         {"unwrap", unwrap, ".}"},       {0},
};
