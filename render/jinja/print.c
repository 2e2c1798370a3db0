/* Values as text. Containers are walked here, not in base/repr, because they may hold a template's
 * objects and because the walk must count against the render's limits. */
#include "render/jinja/python.h"

#include "base/repr.h"

static void print_int(struct render *r, int64_t integer) {
    char digits[24], *end = digits + sizeof digits, *at = end;
    uint64_t size = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do
        *--at = (char)('0' + size % 10);
    while (size /= 10);
    if (integer < 0)
        *--at = '-';
    jinja_emit(r, str_bytes(at, (size_t)(end - at)));
}

static void print_nested(struct render *r, struct value *value, int depth);

static void print_list(struct render *r, const struct value *list, int depth) {
    jinja_emit(r, list->is_tuple ? STR("(") : STR("["));
    for (size_t i = 0; i < list->list.len; i++) {
        jinja_emit(r, i ? STR(", ") : STR(""));
        print_nested(r, list->list.items[i], depth + 1);
    }
    jinja_emit(r, !list->is_tuple ? STR("]") : list->list.len == 1 ? STR(",)") : STR(")"));
}

static void print_map(struct render *r, const struct value *map, int depth) {
    jinja_emit(r, STR("{"));
    for (size_t i = 0; i < map->map.len; i++) {
        jinja_emit(r, i ? STR(", ") : STR(""));
        print_nested(r, map->map.entries[i].key, depth + 1);
        jinja_emit(r, STR(": "));
        print_nested(r, map->map.entries[i].value, depth + 1);
    }
    jinja_emit(r, STR("}"));
}

static void print_nested(struct render *r, struct value *value, int depth) {
    jinja_visit(r, depth);
    jinja_spend(r, value->type == VALUE_STR ? value->str.len : 4);
    if (value->type == VALUE_LIST)
        print_list(r, value, depth);
    else if (value->type == VALUE_MAP)
        print_map(r, value, depth);
    else if (value->type == VALUE_INT)
        print_int(r, value->integer);
    else if (jinja_is_undefined(value))
        jinja_emit(r, STR("Undefined"));
    else if (value->type == VALUE_OBJECT)
        buf_printf(&r->out, "<%s>", jinja_type_name(value));
    else
        repr_add(&r->out, value);
}

void jinja_print_repr(struct render *r, struct value *value) {
    print_nested(r, value, 0);
    jinja_check_output(r, 0);
}

void jinja_print(struct render *r, struct value *value) {
    const struct object_kind *kind = value->type == VALUE_OBJECT ? value->object.kind : NULL;
    if (value->type == VALUE_STR)
        jinja_emit(r, value->str);
    else if (value->type == VALUE_INT)
        print_int(r, value->integer);
    else if (kind && kind->print)
        kind->print(r, value);
    else if (!jinja_is_blank(r, value))
        jinja_print_repr(r, value);
}

struct value *jinja_to_string(struct render *r, struct value *value) {
    if (value->type == VALUE_STR)
        return value;
    size_t start = r->out.len;
    jinja_print(r, value);
    return jinja_take(r, start);
}

void jinja_print_escaped(struct render *r, struct value *value) {
    static const char *const entities[256] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&#34;", ['\''] = "&#39;",
    };
    struct str s = jinja_text(r, value);
    for (size_t i = 0; i < s.len; i++) {
        const char *entity = value->mark == MARK_SAFE ? NULL : entities[(unsigned char)s.data[i]];
        jinja_emit(r, entity ? str_of(entity) : str_slice(s, i, i + 1));
    }
}

struct value *jinja_take_safe(struct render *r, size_t start) {
    struct value *text = jinja_take(r, start);
    text->mark = MARK_SAFE;
    return text;
}
