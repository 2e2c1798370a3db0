/* Salt's filters that treat lists as sets, and those that combine lists. Order is kept. */
#include "base/rng.h"
#include "render/jinja/builtin.h"

#include <sodium.h>
#include <sys/param.h>

/* Scalars are hashed. Anything else is searched for in order. */
struct set {
    struct value *scalars, *others;
};

static struct set set_new(struct render *r) {
    return (struct set){value_map(r->arena), jinja_list(r, 0)};
}

static bool set_has(struct render *r, struct set set, struct value *item) {
    if (item->type < VALUE_LIST || jinja_is_undefined(item))
        return value_find(set.scalars, jinja_need_key(r, item));
    return jinja_find_item(r, set.others, item, 0) >= 0;
}

/* False if it was there already. */
static bool set_add(struct render *r, struct set set, struct value *item) {
    jinja_spend(r, 8);
    if (set_has(r, set, item))
        return false;
    if (item->type < VALUE_LIST || jinja_is_undefined(item))
        value_put(set.scalars, item, item);
    else
        value_append(set.others, item);
    return true;
}

static struct set set_of(struct render *r, const struct value *items) {
    struct set set = set_new(r);
    for (size_t i = 0; i < items->list.len; i++)
        set_add(r, set, items->list.items[i]);
    return set;
}

static struct value *run_unique(struct render *r, const struct call *c) {
    struct value *items = jinja_items(r, c->self), *kept = jinja_list(r, 0);
    bool case_sensitive = !c->arg[0] || jinja_truth(r, c->arg[0]);
    struct set seen = set_new(r);
    for (size_t i = 0; i < items->list.len; i++)
        if (set_add(r, seen, jinja_sort_key(r, items->list.items[i], c->arg[1], case_sensitive)))
            value_append(kept, items->list.items[i]);
    return kept;
}

/* The parts of two sets that an operation keeps. */
enum {
    ONLY_FIRST = 1,
    IN_BOTH = 2,
    ONLY_SECOND = 4,
};

static struct value *combine(struct render *r, struct value *first, struct value *second,
                             int parts) {
    first = jinja_items(r, first);
    second = jinja_items(r, second);
    struct set seen = set_new(r), in_second = set_of(r, second);
    struct value *kept = jinja_list(r, 0);
    for (size_t i = 0; i < first->list.len; i++) {
        struct value *item = first->list.items[i];
        if (set_add(r, seen, item) && parts & (set_has(r, in_second, item) ? IN_BOTH : ONLY_FIRST))
            value_append(kept, item);
    }
    for (size_t i = 0; parts & ONLY_SECOND && i < second->list.len; i++)
        if (set_add(r, seen, second->list.items[i]))
            value_append(kept, second->list.items[i]);
    return kept;
}

static struct value *run_combine(struct render *r, const struct call *c) {
    return combine(r, c->self, c->arg[0], c->variant);
}

static struct value *run_compare_lists(struct render *r, const struct call *c) {
    struct value *changes = value_map(r->arena);
    struct value *added = combine(r, c->self, c->arg[0], ONLY_SECOND);
    struct value *removed = combine(r, c->self, c->arg[0], ONLY_FIRST);
    if (added->list.len)
        value_set(changes, "new", added);
    if (removed->list.len)
        value_set(changes, "old", removed);
    return changes;
}

static struct value *run_compare_dicts(struct render *r, const struct call *c) {
    const struct value *keys = combine(r, jinja_need_map(r, c->self), jinja_need_map(r, c->arg[0]),
                                       ONLY_FIRST | IN_BOTH | ONLY_SECOND);
    struct value *changes = value_map(r->arena), *absent = jinja_string(r, STR(""));
    for (size_t i = 0; i < keys->list.len; i++) {
        struct value *key = keys->list.items[i], *change = value_map(r->arena);
        struct value *old = value_find(c->self, key), *new = value_find(c->arg[0], key);
        if (old && new &&jinja_compare(r, OP_EQUAL, old, new))
            continue;
        if (!new)
            value_set(change, "new", absent);
        value_set(change, "old", old ? old : absent);
        value_set(change, "new", new ? new : absent);
        value_put(changes, key, change);
    }
    return changes;
}

/* The filtered value and each plain argument, as a list of lists. */
static struct value *all_lists(struct render *r, const struct call *c) {
    struct value *lists = jinja_list(r, c->rest.len + 1);
    for (size_t i = 0; i <= c->rest.len; i++)
        value_append(lists, jinja_items(r, i ? c->rest.items[i - 1] : c->self));
    return lists;
}

static struct value *run_zip(struct render *r, const struct call *c) {
    struct value *lists = all_lists(r, c), *fill = value_get(c->rest.keywords, "fillvalue");
    size_t count = lists->list.items[0]->list.len;
    for (size_t k = 1; k < lists->list.len; k++) {
        size_t len = lists->list.items[k]->list.len;
        count = c->variant ? MAX(count, len) : MIN(count, len);
    }
    struct value *rows = jinja_list(r, count);
    for (size_t i = 0; i < count; i++) {
        struct value *row = jinja_as_tuple(jinja_list(r, lists->list.len));
        for (size_t k = 0; k < lists->list.len; k++) {
            const struct value *list = lists->list.items[k];
            value_append(row, i < list->list.len ? list->list.items[i] : fill ? fill : &jinja_none);
        }
        value_append(rows, row);
    }
    return rows;
}

static struct value *run_compress(struct render *r, const struct call *c) {
    const struct value *items = jinja_items(r, c->self), *selectors = jinja_items(r, c->arg[0]);
    struct value *kept = jinja_list(r, 0);
    for (size_t i = 0; i < items->list.len && i < selectors->list.len; i++)
        if (jinja_truth(r, selectors->list.items[i]))
            value_append(kept, items->list.items[i]);
    return kept;
}

enum selection {
    PRODUCT,
    PERMUTATIONS,
    COMBINATIONS,
    COMBINATIONS_WITH_REPLACEMENT,
};

struct selector {
    enum selection kind;
    const struct value *lists; /* Place `n` draws from list `n`, counted round and round. */
    size_t places;
    size_t chosen[VALUE_MAX_DEPTH];
    struct value *row[VALUE_MAX_DEPTH], *rows;
};

static bool may_choose(const struct selector *s, size_t place, size_t index) {
    if (s->kind == PRODUCT || place == 0)
        return true;
    if (s->kind != PERMUTATIONS)
        return index >= s->chosen[place - 1] + (s->kind == COMBINATIONS);
    while (place > 0 && s->chosen[place - 1] != index)
        place--;
    return place == 0;
}

static void choose(struct render *r, struct selector *s, size_t place) {
    if (place == s->places) {
        value_append(s->rows, jinja_as_tuple(jinja_list_of(r, s->row, place)));
        return;
    }
    const struct value *list = s->lists->list.items[place % s->lists->list.len];
    for (size_t i = 0; i < list->list.len; i++) {
        jinja_spend(r, 1 + place);
        if (may_choose(s, place, i)) {
            s->chosen[place] = i;
            s->row[place] = list->list.items[i];
            choose(r, s, place + 1);
        }
    }
}

static struct value *run_selections(struct render *r, const struct call *c) {
    struct selector s = {(enum selection)c->variant, all_lists(r, c), .rows = jinja_list(r, 0)};
    int64_t count = s.kind == PRODUCT
                        ? jinja_int_or(r, value_get(c->rest.keywords, "repeat"), 1)
                        : jinja_int_or(r, c->arg[0], (int64_t)s.lists->list.items[0]->list.len);
    if (count < 0 || (uint64_t)count > VALUE_MAX_DEPTH / s.lists->list.len)
        jinja_fail(r, "each result must have from 0 to %d items", VALUE_MAX_DEPTH);
    s.places = (size_t)count * s.lists->list.len;
    choose(r, &s, 0);
    return s.rows;
}

static struct value *sample(struct render *r, struct value *from, const struct value *size,
                            struct value *seed) {
    struct value *items = jinja_items_copy(r, from);
    size_t len = items->list.len, count = (size_t)jinja_int_or(r, size, (int64_t)len);
    if (count > len)
        jinja_fail(r, "the size must be from 0 to the list's length, %zu", len);
    struct rng rng = {0};
    struct str text = jinja_is_absent(seed) ? STR("") : jinja_text(r, seed);
    if (jinja_is_absent(seed))
        randombytes_buf(&rng.state, sizeof rng.state);
    for (size_t i = 0; i < text.len; i++)
        rng.state = rng_next(&rng) + (unsigned char)text.data[i];
    for (size_t i = 0; i < count; i++) {
        struct value **other = &items->list.items[i + rng_below(&rng, len - i)], *item = *other;
        *other = items->list.items[i];
        items->list.items[i] = item;
    }
    items->list.len = count;
    return items;
}

static struct value *run_sample(struct render *r, const struct call *c) {
    return sample(r, c->self, c->arg[0], c->arg[1]);
}

static struct value *run_shuffle(struct render *r, const struct call *c) {
    return sample(r, c->self, NULL, c->arg[0]);
}

const struct builtin jinja_set_filters[] = {
    {"combinations", run_selections, {"r"}, 1, .variant = COMBINATIONS},
    {"combinations_with_replacement",
     run_selections,
     {"r"},
     1,
     .variant = COMBINATIONS_WITH_REPLACEMENT},
    {"compare_dicts", run_compare_dicts, {"new"}, .required = 1},
    {"compare_lists", run_compare_lists, {"new"}, .required = 1},
    {"compress", run_compress, {"selectors"}, .required = 1},
    {"difference", run_combine, {"lst2"}, 1, .variant = ONLY_FIRST},
    {"intersect", run_combine, {"lst2"}, 1, .variant = IN_BOTH},
    {"permutations", run_selections, {"r"}, .variant = PERMUTATIONS},
    {"product", run_selections, .variadic = true, .variant = PRODUCT},
    {"random_sample", run_sample, {"size", "seed"}, .required = 1},
    {"random_shuffle", run_shuffle, .parameters = {"seed"}},
    {"symmetric_difference", run_combine, {"lst2"}, 1, .variant = ONLY_FIRST | ONLY_SECOND},
    {"union", run_combine, {"lst2"}, 1, .variant = ONLY_FIRST | IN_BOTH | ONLY_SECOND},
    {"unique", run_unique, .parameters = {"case_sensitive", "attribute"}},
    {"zip", run_zip, .variadic = true},
    {"zip_longest", run_zip, .variadic = true, .variant = true},
    {0},
};
