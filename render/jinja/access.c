/* Attributes, items and slices. */
#include "render/jinja/builtin.h"
#include "render/jinja/number.h"
#include "render/jinja/text.h"

#include <sys/param.h>

static struct value *within_undefined(struct render *r, struct value *undefined) {
    if (!r->env->options.dialect)
        jinja_fail_undefined(r, undefined);
    return undefined;
}

static struct value *find_attribute(struct render *r, struct value *value, struct value *name,
                                    const struct methods *methods) {
    const struct builtin *method = jinja_method_of(methods, value);
    if (method)
        return jinja_bind(r, method, value);
    if (value->type == VALUE_LIST && value->mark == MARK_GROUP) {
        bool first = str_is(name->str, "grouper");
        return first || str_is(name->str, "list") ? value->list.items[!first] : NULL;
    }
    if (value->type != VALUE_OBJECT)
        return NULL;
    if (jinja_is_undefined(value))
        return within_undefined(r, value);
    const struct object_kind *kind = value->object.kind;
    return kind->attribute ? kind->attribute(r, value, name) : NULL;
}

struct value *jinja_own_attribute(struct render *r, struct value *value, struct value *name) {
    struct methods methods;
    bool is_method = value->type != VALUE_OBJECT && jinja_find_methods(name->str, &methods);
    return find_attribute(r, value, name, is_method ? &methods : NULL);
}

struct value *jinja_attribute(struct render *r, struct value *value, struct value *name,
                              const struct methods *methods) {
    struct value *found =
        methods || value->type != VALUE_MAP ? find_attribute(r, value, name, methods) : NULL;
    if (!found)
        found = value_find(value, name);
    return found ? found : jinja_undefined(r, value, name);
}

static struct value *find_char(struct render *r, struct str s, int64_t index) {
    struct str found = {0};
    jinja_spend(r, s.len / BYTES_PER_WORK);
    for (int64_t skip = index < 0 ? -(index + 1) : index; skip >= 0; skip--) {
        if (!s.len)
            return NULL;
        found = index < 0 ? jinja_take_last_char(&s) : jinja_take_char(&s);
    }
    return jinja_string(r, found);
}

static struct value *find_item(struct render *r, struct value *value, struct value *key) {
    if (value->type == VALUE_MAP) {
        bool may_be_key = key->is_tuple || (key->type != VALUE_LIST && key->type != VALUE_MAP);
        return may_be_key ? value_find(value, jinja_need_key(r, key)) : NULL;
    }
    if (jinja_is_undefined(value))
        return within_undefined(r, value);
    if (!jinja_is_integer(key) || !jinja_is_iterable(value))
        return NULL;
    int64_t index = jinja_need_int(r, key);
    if (value->type == VALUE_STR)
        return find_char(r, value->str, index);
    int64_t len = (int64_t)value->list.len;
    return index >= -len && index < len ? value->list.items[index < 0 ? index + len : index] : NULL;
}

struct value *jinja_item(struct render *r, struct value *value, struct value *key) {
    struct value *found = find_item(r, value, key);
    if (!found && key->type == VALUE_STR)
        found = jinja_own_attribute(r, value, key);
    return found ? found : jinja_undefined(r, value, key);
}

struct value *jinja_follow(struct render *r, struct value *value, struct value *path) {
    if (jinja_is_absent(path))
        return value;
    if (path->type != VALUE_STR)
        return jinja_item(r, value, path);
    struct str rest = path->str, part;
    while (str_next_field(&rest, '.', &part)) {
        int64_t index;
        if (part.len && jinja_digit(part.data[0]) < 10 && str_to_int(part, &index))
            value = jinja_item(r, value, jinja_int(r, index));
        else
            value = jinja_item(r, value, part.len == path->str.len ? path : jinja_string(r, part));
    }
    return value;
}

size_t jinja_clamp(int64_t index, size_t len) {
    return index < 0 ? (size_t)MAX(index + (int64_t)len, 0) : MIN((size_t)index, len);
}

/* Going backwards, a bound falls from -1 to len - 1. */
static int64_t backward_bound(int64_t index, size_t len) {
    return index < 0 ? MAX(index + (int64_t)len, -1) : MIN(index, (int64_t)len - 1);
}

static struct value *slice_list(struct render *r, const struct value *list,
                                struct value *const bounds[3], int64_t step) {
    size_t len = list->list.len;
    int64_t first = jinja_int_or(r, bounds[0], step > 0 ? 0 : INT64_MAX);
    int64_t stop = jinja_int_or(r, bounds[1], step > 0 ? INT64_MAX : INT64_MIN);
    first = step > 0 ? (int64_t)jinja_clamp(first, len) : backward_bound(first, len);
    stop = step > 0 ? (int64_t)jinja_clamp(stop, len) : backward_bound(stop, len);
    int64_t span = step > 0 ? stop - first : first - stop;
    size_t count = span > 0 ? (size_t)((step > 0 ? span - 1 : 1 - span) / step) + 1 : 0;
    struct value *slice = jinja_list(r, count);
    slice->is_tuple = list->is_tuple;
    for (size_t i = 0; i < count; i++)
        value_append(slice, list->list.items[first + (int64_t)i * step]);
    return slice;
}

struct value *jinja_slice(struct render *r, struct value *value, struct value *const bounds[3]) {
    if (value->type != VALUE_STR && value->type != VALUE_LIST)
        jinja_wrong_type(r, value, "a list or a string to slice");
    int64_t step = jinja_int_or(r, bounds[2], 1);
    if (!step)
        jinja_fail(r, "a slice's step cannot be zero");
    if (value->type == VALUE_LIST)
        return slice_list(r, value, bounds, step);
    if (step == 1) {
        struct str s = value->str;
        jinja_spend(r, s.len / 4);
        size_t len = jinja_char_count(s), from = jinja_clamp(jinja_int_or(r, bounds[0], 0), len);
        size_t to = MAX(from, jinja_clamp(jinja_int_or(r, bounds[1], INT64_MAX), len));
        return jinja_string(r, str_slice(s, jinja_char_offset(s, from), jinja_char_offset(s, to)));
    }
    const struct value *characters = slice_list(r, jinja_items(r, value), bounds, step);
    size_t start = r->out.len;
    for (size_t i = 0; i < characters->list.len; i++)
        jinja_emit(r, characters->list.items[i]->str);
    return jinja_take(r, start);
}
