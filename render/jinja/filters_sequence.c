/* Jinja's filters for lists and mappings. Where Jinja gives a generator, these give a list. */
#include "render/jinja/builtin.h"
#include "render/jinja/text.h"

#include <sodium.h>
#include <sys/param.h>

static struct value *run_length(struct render *r, const struct call *c) {
    const struct value *value = c->self;
    return jinja_int(r, (int64_t)(value->type == VALUE_STR    ? jinja_char_count(value->str)
                                  : value->type == VALUE_MAP  ? value->map.len
                                  : value->type == VALUE_LIST ? value->list.len
                                                              : jinja_items(r, c->self)->list.len));
}

static struct value *run_list(struct render *r, const struct call *c) {
    return jinja_items_copy(r, c->self);
}

static struct value *run_items(struct render *r, const struct call *c) {
    return jinja_is_undefined(c->self) ? jinja_list(r, 0)
                                       : jinja_pairs(r, jinja_need_map(r, c->self));
}

static struct value *no_item(struct render *r) {
    return jinja_undefined_because(r, "an item was asked of an empty list", false);
}

enum pick {
    PICK_FIRST,
    PICK_LAST,
    PICK_RANDOM,
};

static struct value *run_pick(struct render *r, const struct call *c) {
    const struct value *items = c->self->type == VALUE_LIST ? c->self : jinja_items(r, c->self);
    size_t len = items->list.len;
    if (!len)
        return no_item(r);
    if (c->variant == PICK_RANDOM)
        return items->list.items[randombytes_uniform((uint32_t)len)];
    return items->list.items[c->variant == PICK_LAST ? len - 1 : 0];
}

static struct value *run_reverse(struct render *r, const struct call *c) {
    if (c->self->type == VALUE_STR)
        return jinja_slice(r, c->self, (struct value *[]){NULL, NULL, jinja_int(r, -1)});
    return jinja_reverse(jinja_items_copy(r, c->self));
}

static struct value *run_join(struct render *r, const struct call *c) {
    struct str separator = c->arg[0] ? jinja_text(r, c->arg[0]) : STR("");
    const struct value *items = jinja_items(r, c->self);
    size_t start = r->out.len;
    for (size_t i = 0; i < items->list.len; i++) {
        jinja_emit(r, i ? separator : STR(""));
        jinja_print(r, jinja_follow(r, items->list.items[i], c->arg[1]));
    }
    return jinja_take(r, start);
}

static struct value *run_sum(struct render *r, const struct call *c) {
    struct value *sum = c->arg[1] ? c->arg[1] : jinja_int(r, 0), *items = jinja_items(r, c->self);
    for (size_t i = 0; i < items->list.len; i++) {
        jinja_spend(r, 4);
        sum = jinja_arithmetic(r, OP_ADD, sum, jinja_follow(r, items->list.items[i], c->arg[0]));
    }
    return sum;
}

static struct value *run_avg(struct render *r, const struct call *c) {
    bool single = c->self->type != VALUE_LIST;
    return jinja_arithmetic(r, OP_DIVIDE, single ? c->self : run_sum(r, c),
                            jinja_int(r, single ? 1 : (int64_t)c->self->list.len));
}

struct value *jinja_sort_key(struct render *r, struct value *item, struct value *path,
                             bool case_sensitive) {
    struct value *key = jinja_follow(r, item, path);
    if (case_sensitive || key->type != VALUE_STR)
        return key;
    return jinja_run_case(r, &(struct call){key, .variant = CASE_LOWER});
}

/* Salt's `min`, `max` and `unique` mind case unless told not to, and Jinja's do not. */
static struct value *run_extreme(struct render *r, const struct call *c) {
    const struct value *items = jinja_items(r, c->self);
    bool case_sensitive = !c->arg[0] || jinja_truth(r, c->arg[0]);
    struct value *best = NULL, *best_key = NULL;
    for (size_t i = 0; i < items->list.len; i++) {
        struct value *key = jinja_sort_key(r, items->list.items[i], c->arg[1], case_sensitive);
        if (!best || jinja_compare(r, (enum operation)c->variant, key, best_key)) {
            best = items->list.items[i];
            best_key = key;
        }
    }
    return best ? best : no_item(r);
}

/* "a,b" sorts by two attributes. */
static struct value *split_paths(struct render *r, struct value *attribute) {
    if (!value_is(attribute, VALUE_STR))
        return jinja_list_of(r, (struct value *[]){attribute ? attribute : &jinja_none}, 1);
    struct value *paths = jinja_list(r, 1);
    for (struct str rest = attribute->str, path; str_next_field(&rest, ',', &path);)
        value_append(paths, jinja_string(r, path));
    return paths;
}

static struct value *run_sort(struct render *r, const struct call *c) {
    struct value *items = jinja_items_copy(r, c->self), *keys = jinja_list(r, items->list.len);
    const struct value *paths = split_paths(r, c->arg[2]);
    bool case_sensitive = jinja_truth(r, c->arg[1]);
    for (size_t i = 0; i < items->list.len; i++) {
        /* Inside a list, equal keys need no order, so [None, None] sorts. */
        struct value *key = jinja_list(r, paths->list.len);
        for (size_t k = 0; k < paths->list.len; k++)
            value_append(
                key, jinja_sort_key(r, items->list.items[i], paths->list.items[k], case_sensitive));
        value_append(keys, key);
    }
    jinja_sort(r, items, keys, jinja_truth(r, c->arg[0]));
    return items;
}

static struct value *run_dictsort(struct render *r, const struct call *c) {
    struct str by = jinja_str_or(r, c->arg[1], "key");
    if (!str_is(by, "key") && !str_is(by, "value"))
        jinja_fail(r, "'by' must be 'key' or 'value'");
    struct value *pairs = jinja_pairs(r, jinja_need_map(r, c->self));
    struct value *keys = jinja_list(r, pairs->list.len);
    for (size_t i = 0; i < pairs->list.len; i++)
        value_append(keys, jinja_sort_key(r, pairs->list.items[i]->list.items[str_is(by, "value")],
                                          NULL, jinja_truth(r, c->arg[0])));
    jinja_sort(r, pairs, keys, jinja_truth(r, c->arg[2]));
    return pairs;
}

static struct value *follow_or(struct render *r, struct value *item, struct value *path,
                               struct value *fallback) {
    if (jinja_is_absent(fallback))
        return jinja_follow(r, item, path);
    if (path->type != VALUE_STR) {
        item = jinja_follow(r, item, path);
        return jinja_is_undefined(item) ? fallback : item;
    }
    for (struct str rest = path->str, part; str_next_field(&rest, '.', &part);)
        if (jinja_is_undefined(item = jinja_follow(r, item, jinja_string(r, part))))
            item = fallback;
    return item;
}

static struct value *run_groupby(struct render *r, const struct call *c) {
    struct value *items = jinja_items_copy(r, c->self), *keys = jinja_list(r, items->list.len);
    for (size_t i = 0; i < items->list.len; i++)
        value_append(keys,
                     jinja_sort_key(r, follow_or(r, items->list.items[i], c->arg[0], c->arg[1]),
                                    NULL, jinja_truth(r, c->arg[2])));
    jinja_sort(r, items, keys, false);
    struct value *groups = jinja_list(r, 0), *members = NULL;
    for (size_t i = 0; i < items->list.len; i++) {
        if (!i || jinja_compare(r, OP_NOT_EQUAL, keys->list.items[i - 1], keys->list.items[i])) {
            struct value *name = follow_or(r, items->list.items[i], c->arg[0], c->arg[1]);
            struct value *group = jinja_pair(r, name, members = jinja_list(r, 1));
            group->mark = MARK_GROUP;
            value_append(groups, group);
        }
        value_append(members, items->list.items[i]);
    }
    return groups;
}

static size_t need_positive(struct render *r, const struct value *value) {
    if (jinja_need_int(r, value) < 1)
        jinja_fail(r, "the count must be at least 1");
    return (size_t)jinja_need_int(r, value);
}

/* Adds to `rows` the `count` items from `from`, filled up to `size` if there is a `fill`. */
static void add_row(struct render *r, struct value *rows, const struct value *items, size_t from,
                    size_t count, size_t size, struct value *fill) {
    struct value *row = jinja_list(r, jinja_is_absent(fill) ? count : size);
    for (size_t i = 0; i < row->list.cap; i++)
        value_append(row, i < count ? items->list.items[from + i] : fill);
    value_append(rows, row);
}

static struct value *run_batch(struct render *r, const struct call *c) {
    struct value *items = jinja_items(r, c->self), *rows = jinja_list(r, 0);
    size_t size = need_positive(r, c->arg[0]), len = items->list.len;
    for (size_t from = 0; from < len; from += size)
        add_row(r, rows, items, from, MIN(size, len - from), size, c->arg[1]);
    return rows;
}

static struct value *run_slice(struct render *r, const struct call *c) {
    struct value *items = jinja_items(r, c->self), *rows = jinja_list(r, 0);
    size_t slices = need_positive(r, c->arg[0]);
    size_t least = items->list.len / slices, longer = items->list.len % slices;
    for (size_t i = 0; i < slices; i++)
        add_row(r, rows, items, i * least + MIN(i, longer), least + (i < longer), least + 1,
                c->arg[1]);
    return rows;
}

/* Takes the name of a filter or test off the front of `args`. */
static const struct builtin *take_builtin(struct render *r, struct arguments *args, bool test) {
    if (!args->len)
        jinja_fail(r, "it needs the name of a filter, or 'attribute'");
    struct str name = jinja_need_str(r, *args->items++);
    const struct builtin *builtin =
        (test ? jinja_find_test : jinja_find_filter)(r->env->options.dialect, name);
    if (!builtin)
        jinja_fail(r, "there is no %s named '%s'", test ? "test" : "filter", name.data);
    args->len--;
    return builtin;
}

static struct value *run_map(struct render *r, const struct call *c) {
    if (!jinja_truth(r, c->self))
        return jinja_list(r, 0);
    struct arguments args = c->rest;
    struct value *path = args.len ? NULL : value_get(args.keywords, "attribute");
    struct value *fallback = value_get(args.keywords, "default");
    if (path && args.keywords->map.len > (fallback ? 2 : 1))
        jinja_fail(r, "'attribute' goes with no other argument but 'default'");
    const struct builtin *filter = path ? NULL : take_builtin(r, &args, false);
    struct value *items = jinja_items_copy(r, c->self);
    struct site site;
    jinja_enter(r, &site, r->frame, NULL); /* The filter may be `map` again. */
    for (struct value **item = items->list.items; item < items->list.items + items->list.len;
         item++)
        *item = path ? follow_or(r, *item, path, fallback) : jinja_invoke(r, filter, *item, &args);
    jinja_leave(r, &site);
    return items;
}

enum {
    REJECT = 1,
    FIRST_ONLY = 2,
};

static struct value *run_select(struct render *r, const struct call *c) {
    struct value *kept = jinja_list(r, 0);
    if (!jinja_truth(r, c->self))
        return kept;
    struct arguments args = c->rest;
    const struct builtin *test = args.len ? take_builtin(r, &args, true) : NULL;
    const struct value *items = jinja_items(r, c->self);
    for (size_t i = 0; i < items->list.len && !(c->variant & FIRST_ONLY && kept->list.len); i++) {
        struct value *subject = jinja_follow(r, items->list.items[i], c->arg[0]);
        if (jinja_truth(r, test ? jinja_invoke(r, test, subject, &args) : subject) !=
            (c->variant & REJECT))
            value_append(kept, items->list.items[i]);
    }
    return kept;
}

const struct builtin jinja_first_match_filters[] = {
    {"reject", run_select, .variadic = true, .variant = FIRST_ONLY | REJECT},
    {"rejectattr", run_select, {"attribute"}, 1, .variadic = true, .variant = FIRST_ONLY | REJECT},
    {"select", run_select, .variadic = true, .variant = FIRST_ONLY},
    {"selectattr", run_select, {"attribute"}, 1, .variadic = true, .variant = FIRST_ONLY},
    {0},
};

const struct builtin jinja_sequence_filters[] = {
    {"avg", .run = run_avg},
    {"batch", run_batch, {"linecount", "fill_with"}, .required = 1},
    {"count", .run = run_length},
    {"dictsort", run_dictsort, .parameters = {"case_sensitive", "by", "reverse"}},
    {"first", run_pick, .variant = PICK_FIRST},
    {"groupby", run_groupby, {"attribute", "default", "case_sensitive"}, .required = 1},
    {"items", .run = run_items},
    {"join", run_join, .parameters = {"d", "attribute"}},
    {"last", run_pick, .variant = PICK_LAST},
    {"length", .run = run_length},
    {"list", .run = run_list},
    {"map", run_map, .variadic = true},
    {"max", run_extreme, {"case_sensitive", "attribute"}, .variant = OP_GREATER},
    {"min", run_extreme, {"case_sensitive", "attribute"}, .variant = OP_LESS},
    {"random", run_pick, .variant = PICK_RANDOM},
    {"reject", run_select, .variadic = true, .variant = REJECT},
    {"rejectattr", run_select, {"attribute"}, 1, .variadic = true, .variant = REJECT},
    {"reverse", .run = run_reverse},
    {"select", run_select, .variadic = true},
    {"selectattr", run_select, {"attribute"}, 1, .variadic = true},
    {"slice", run_slice, {"slices", "fill_with"}, .required = 1},
    {"sort", run_sort, .parameters = {"reverse", "case_sensitive", "attribute"}},
    {"sorted_ignorecase", .run = run_sort},
    {"sum", run_sum, .parameters = {"attribute", "start"}},
    {0},
};
