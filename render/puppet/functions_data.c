/* The functions on arrays and hashes, Puppet's own and those of its standard library. */
#include "render/puppet/compiler.h"

#include "base/merge.h"
#include "base/utf8.h"

#include <stdlib.h>

static struct value *length(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *value = call->args[0];
    size_t count = value->type == VALUE_MAP    ? value->map.len
                   : value->type == VALUE_LIST ? value->list.len
                                               : 0;
    if (value->type < VALUE_STR || value->type == VALUE_OBJECT)
        pp_abort(c, "%s has no length", pp_describe(value));
    for (struct str rest = value->type == VALUE_STR ? value->str : STR(""); rest.len; count++)
        utf8_next(&rest);
    return value_int(c->arena, (int64_t)count);
}

static struct value *empty(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *value = pp_object(call->args[0], &pp_sensitive_kind) ?: call->args[0];
    return value_bool(c->arena,
                      pp_is_undef(value) || (value->type >= VALUE_STR &&
                                             value->type != VALUE_OBJECT && !value_truthy(value)));
}

/* Also `values`. */
static struct value *keys(struct pp_compiler *c, const struct pp_call *call) {
    struct value *list = value_list(c->arena);
    for (size_t i = 0; i < call->args[0]->map.len; i++) {
        struct value_entry entry = call->args[0]->map.entries[i];
        value_append(list, pp_calls(call, "keys") ? entry.key : entry.value);
    }
    return list;
}

static struct value *flatten(struct pp_compiler *c, const struct pp_call *call) {
    return pp_flat_arguments(c, call, 0);
}

static struct value *concat(struct pp_compiler *c, const struct pp_call *call) {
    struct value *list = value_list(c->arena);
    for (size_t i = 0; i < call->len; i++)
        list = pp_operate(c, call->args[i]->type == VALUE_LIST ? PP_OP_PLUS : PP_OP_SHIFT_LEFT,
                          list, call->args[i]);
    return list;
}

/* Also `union`. */
static struct value *unique(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *all = concat(c, call);
    struct value *seen = value_map(c->arena), *kept = value_list(c->arena);
    for (size_t i = 0; i < all->list.len; i++) {
        size_t mark = c->text.len;
        pp_add_text(c, all->list.items[i], true);
        struct value *key = pp_take_text(c, mark);
        if (!value_find(seen, key))
            value_append(kept, all->list.items[i]);
        value_put(seen, key, key);
    }
    return kept;
}

struct ordering {
    struct pp_compiler *c;
    const struct value *misfits[2];
};

/* It cannot fail, since qsort_r must be left to return. Unlike <, it minds the case of letters. */
static int compare(const void *left, const void *right, void *data) {
    const struct value *a = *(struct value *const *)left, *b = *(struct value *const *)right;
    struct ordering *ordering = data;
    if (a->type == VALUE_STR && b->type == VALUE_STR)
        return str_compare(a->str, b->str);
    if (a->type == VALUE_LIST && b->type == VALUE_LIST && a->list.len && b->list.len &&
        a->list.items[0]->type != VALUE_LIST)
        return compare(a->list.items, b->list.items, data);
    if ((a->type == VALUE_INT || a->type == VALUE_FLOAT) &&
        (b->type == VALUE_INT || b->type == VALUE_FLOAT))
        return pp_compare(ordering->c, a, b);
    ordering->misfits[0] = a;
    ordering->misfits[1] = b;
    return 0;
}

struct value *pp_sorted(struct pp_compiler *c, struct value *items) {
    struct value *list = pp_operate(c, PP_OP_PLUS, value_list(c->arena), items);
    struct ordering ordering = {.c = c};
    if (list->list.len > 1)
        qsort_r(list->list.items, list->list.len, sizeof(void *), compare, &ordering);
    if (ordering.misfits[0])
        pp_abort(c, "%s cannot be ordered with %s", pp_describe(ordering.misfits[0]),
                 pp_describe(ordering.misfits[1]));
    return list;
}

static struct value *sort(struct pp_compiler *c, const struct pp_call *call) {
    return pp_sorted(c, call->args[0]);
}

/* Also `max`. Strings that all spell numbers are compared as those. */
static struct value *min(struct pp_compiler *c, const struct pp_call *call) {
    struct value *all = pp_flat_arguments(c, call, 0), *pairs = value_list(c->arena);
    bool are_numbers = true;
    for (size_t i = 0; i < all->list.len; i++)
        are_numbers &= pp_as_number(c, all->list.items[i]) != NULL;
    for (size_t i = 0; i < all->list.len; i++) {
        struct value *item = all->list.items[i], *pair = value_list(c->arena);
        value_append(pair, are_numbers ? pp_as_number(c, item) : item);
        value_append(pair, item);
        value_append(pairs, pair);
    }
    pairs = pp_sorted(c, pairs);
    size_t index = pp_calls(call, "min") ? 0 : pairs->list.len - 1;
    return pairs->list.len ? pairs->list.items[index]->list.items[1] : NULL;
}

static struct value *delete_at(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *all = call->args[0], *number = pp_as_number(c, call->args[1]);
    struct value *kept = value_list(c->arena);
    if (!value_is(number, VALUE_INT) || number->integer < 0)
        pp_abort(c, "delete_at takes an index from 0");
    for (size_t i = 0; i < all->list.len; i++)
        if (i != (uint64_t)number->integer)
            value_append(kept, all->list.items[i]);
    return kept;
}

/* Without an item to look for, it counts those that are neither undef nor empty. */
static struct value *count_items(struct pp_compiler *c, const struct pp_call *call) {
    int64_t found = 0;
    for (size_t i = 0; i < call->args[0]->list.len; i++) {
        const struct value *item = call->args[0]->list.items[i];
        found += call->len > 1 ? value_equal(item, call->args[1])
                               : !pp_is_undef(item) && !value_is_text(item, "");
    }
    return value_int(c->arena, found);
}

static struct value *range(struct pp_compiler *c, const struct pp_call *call) {
    struct value *list = value_list(c->arena);
    int64_t step = call->len > 2 ? call->args[2]->integer : 1;
    for (int64_t n = call->args[0]->integer; n <= call->args[1]->integer;) {
        pp_spend(c, 1);
        value_append(list, value_int(c->arena, n));
        if (step < 1 || __builtin_add_overflow(n, step, &n))
            pp_abort(c, "range takes a step from 1, and numbers that fit in 64 bits");
    }
    return list;
}

static struct value *reverse(struct pp_compiler *c, const struct pp_call *call) {
    struct value *list = value_list(c->arena);
    for (size_t left = call->args[0]->list.len; left-- > 0;)
        value_append(list, call->args[0]->list.items[left]);
    return list;
}

/* Also `difference`. */
static struct value *without(struct pp_compiler *c, const struct pp_call *call) {
    if (call->args[0]->type != VALUE_LIST && call->args[0]->type != VALUE_MAP)
        pp_abort(c, "%s is not supported for %s", call->name, pp_describe(call->args[0]));
    return pp_operate(c, PP_OP_MINUS, call->args[0], call->args[1]);
}

static struct value *intersection(struct pp_compiler *c, const struct pp_call *call) {
    struct value *shared = pp_operate(c, PP_OP_MINUS, call->args[0], without(c, call));
    return unique(c, &(struct pp_call){.args = &shared, .len = 1});
}

static struct value *member(struct pp_compiler *c, const struct pp_call *call) {
    return value_bool(
        c->arena,
        !pp_operate(c, PP_OP_MINUS, pp_flatten(c, call->args[1]), call->args[0])->list.len);
}

static struct value *has_key(struct pp_compiler *c, const struct pp_call *call) {
    return value_bool(c->arena, value_find(call->args[0], call->args[1]));
}

static struct value *delete_undef_values(struct pp_compiler *c, const struct pp_call *call) {
    struct value *given = call->args[0], *kept = value_map(c->arena);
    if (given->type != VALUE_MAP)
        return pp_operate(c, PP_OP_MINUS, given, c->undef);
    for (size_t i = 0; i < given->map.len; i++)
        if (!pp_is_undef(given->map.entries[i].value))
            value_put(kept, given->map.entries[i].key, given->map.entries[i].value);
    return kept;
}

/* Also deep_merge. */
static struct value *merge(struct pp_compiler *c, const struct pp_call *call) {
    struct value *all = value_map(c->arena);
    for (size_t i = 0; i < call->len; i++) {
        if (pp_is_undef(call->args[i]) || value_is_text(call->args[i], ""))
            continue;
        pp_check_type(c, pp_type_named(c, STR("Hash")), call->args[i], "what is to be merged");
        if (pp_calls(call, "deep_merge"))
            merge_deep(all, value_copy(c->arena, call->args[i]), false);
        else
            merge_shallow(all, call->args[i]);
    }
    return all;
}

/* Also `suffix`. */
static struct value *prefix(struct pp_compiler *c, const struct pp_call *call) {
    struct value *list = value_list(c->arena);
    for (size_t i = 0; i < call->args[0]->list.len; i++) {
        const char *item = pp_text(c, call->args[0]->list.items[i]).data,
                   *added = call->args[1]->str.data;
        bool is_before = pp_calls(call, "prefix");
        value_append(list, value_printf(c->arena, "%s%s", is_before ? added : item,
                                        is_before ? item : added));
    }
    return list;
}

static struct value *join_keys_to_values(struct pp_compiler *c, const struct pp_call *call) {
    struct value *list = value_list(c->arena);
    for (size_t i = 0; i < call->args[0]->map.len; i++) {
        struct value_entry entry = call->args[0]->map.entries[i];
        const struct value *all = pp_flatten(c, entry.value);
        for (size_t j = 0; j < all->list.len; j++)
            value_append(list, value_printf(c->arena, "%s%s%s", pp_text(c, entry.key).data,
                                            call->args[1]->str.data,
                                            pp_text(c, all->list.items[j]).data));
    }
    return list;
}

static struct value *any2array(struct pp_compiler *c, const struct pp_call *call) {
    struct value *list = value_list(c->arena), *value = call->args[0];
    if (pp_is_undef(value) || value_is_text(value, ""))
        return list;
    list = pp_operate(c, PP_OP_PLUS, list, value);
    return value->type == VALUE_MAP ? pp_flatten(c, list) : list;
}

/* Also pick_default, for which the last is good whatever it is. */
static struct value *pick(struct pp_compiler *c, const struct pp_call *call) {
    for (size_t i = 0; i < call->len; i++)
        if (!pp_is_undef(call->args[i]) && !value_is_text(call->args[i], ""))
            return call->args[i];
    if (strcmp(call->name, "pick") == 0)
        pp_abort(c, "pick has only undef and empty strings to choose from");
    return call->args[call->len - 1];
}

static struct value *dig(struct pp_compiler *c, const struct pp_call *call) {
    struct value *value = call->args[0];
    for (size_t i = 1; i < call->len && !pp_is_undef(value); i++)
        value = pp_access(c, value,
                          &(struct value){VALUE_LIST, .list = {.items = &call->args[i], .len = 1}});
    return value;
}

static struct value *or_default(const struct pp_call *call, size_t index, struct value *found) {
    return pp_is_undef(found) && index < call->len ? call->args[index] : found;
}

static struct value *get(struct pp_compiler *c, const struct pp_call *call) {
    return or_default(call, 2, pp_follow(c, call->args[0], call->args[1]->str));
}

static struct value *getvar(struct pp_compiler *c, const struct pp_call *call) {
    return or_default(call, 1, pp_dotted_variable(c, call->args[0]->str));
}

static struct value *fact(struct pp_compiler *c, const struct pp_call *call) {
    return pp_follow(c, c->request->facts, call->args[0]->str);
}

const struct pp_function pp_data_functions[] = {
    {"any2array", any2array, "."},
    {"concat", concat, "a.*"},
    {"count", count_items, "a?."},
    {"deep_merge", merge, ".*"},
    {"delete", without, ".."},
    {"delete_at", delete_at, "a."},
    {"delete_undef_values", delete_undef_values, "."},
    {"difference", without, "aa"},
    {"dig", dig, ".*"},
    {"empty", empty, "."},
    {"fact", fact, "s"},
    {"flatten", flatten, "?.*"},
    {"get", get, ".s?."},
    {"getvar", getvar, "s?."},
    {"has_key", has_key, "h."},
    {"intersection", intersection, "aa"},
    {"join_keys_to_values", join_keys_to_values, "hs"},
    {"keys", keys, "h"},
    {"length", length, "."},
    {"max", min, ".*"},
    {"member", member, "a."},
    {"merge", merge, ".*"},
    {"min", min, ".*"},
    {"pick", pick, ".*"},
    {"pick_default", pick, ".*"},
    {"prefix", prefix, "as"},
    {"range", range, "ii?i"},
    {"reverse", reverse, "a"},
    {"size", length, "."},
    {"sort", sort, "a"},
    {"suffix", prefix, "as"},
    {"union", unique, "a*"},
    {"unique", unique, "a"},
    {"values", keys, "h"},
    {0},
};
