/* grains: reading them. Results are copies, as a template may go on to change what it is given. */
#include "agent/function.h"
#include "base/glob.h"
#include "base/merge.h"

enum {
    ITEM_MAX_BYTES = 16 << 20, /* Many keys can each name a large grain, or a large default. */
};

struct get_args {
    struct str key, delimiter;
    struct value *keys, *fallback, *value;
    bool sanitize;
};

#define KEY_ROW                                                                                    \
    ARG(struct get_args, key, ARG_STR, "A name, or a path such as a:b.", .required = true)
#define DEFAULT_ROW                                                                                \
    ARG_AS("default", struct get_args, fallback, ARG_ANY, "The value of an absent grain.",         \
           .fallback = "")
#define DELIMITER_ROW                                                                              \
    ARG(struct get_args, delimiter, ARG_STR, "What separates the parts of a path.", .fallback = ":")
#define SANITIZE_ROW                                                                               \
    ARG(struct get_args, sanitize, ARG_BOOL, "Mask the grains that identify the machine.")

static struct value *look_up(struct function_context *ctx, struct str key,
                             const struct get_args *a) {
    const struct value *found = value_traverse(ctx->grains, key, a->delimiter);
    return value_copy(ctx->arena, found ? found : a->fallback);
}

static const struct arg_spec get_spec[] = {
    KEY_ROW, DEFAULT_ROW, DELIMITER_ROW, ARG_IGNORE("ordered"), {0},
};

static struct value *grains_get(struct function_context *ctx, const void *args,
                                UNUSED struct error *err) {
    const struct get_args *a = args;
    return look_up(ctx, a->key, a);
}

static void sanitize(struct value *grains) {
    static const char *const masks[][2] = {{"id", "MINION"},         {"host", "MINION"},
                                           {"localhost", "MINION"},  {"nodename", "MINION"},
                                           {"domain", "DOMAINNAME"}, {"fqdn", "MINION.DOMAINNAME"}};
    for (size_t i = 0; i < COUNT_OF(masks); i++)
        if (value_get(grains, masks[i][0]))
            value_set_text(grains, masks[i][0], masks[i][1]);
    const char *serial = value_get_text(grains, "serialnumber", NULL);
    if (!serial)
        return;
    char *masked = arena_printf(grains->map.arena, "%s", serial);
    size_t len = strlen(masked), shown = len * 3 / 4;
    memset(masked + shown, 'X', len - shown);
    value_set_text(grains, "serialnumber", masked);
}

static const struct arg_spec item_spec[] = {
    ARG(struct get_args, keys, ARG_VARARGS, "Names or paths."),
    DEFAULT_ROW,
    DELIMITER_ROW,
    SANITIZE_ROW,
    {0},
};

static struct value *grains_item(struct function_context *ctx, const void *args,
                                 struct error *err) {
    const struct get_args *a = args;
    struct value *items = value_map(ctx->arena);
    size_t used_before = arena_used(ctx->arena);
    for (size_t i = 0; i < a->keys->list.len; i++) {
        if (arena_used(ctx->arena) - used_before > ITEM_MAX_BYTES) {
            error_set(err, "the result would be over %d bytes", ITEM_MAX_BYTES);
            return NULL;
        }
        struct str key = args_as_str(ctx->arena, a->keys->list.items[i]);
        value_put(items, value_str(ctx->arena, key), look_up(ctx, key, a));
    }
    if (a->sanitize)
        sanitize(items);
    return items;
}

static const struct arg_spec items_spec[] = {SANITIZE_ROW, {0}};

static struct value *grains_items(struct function_context *ctx, const void *args,
                                  UNUSED struct error *err) {
    struct value *items = value_copy(ctx->arena, ctx->grains);
    if (((const struct get_args *)args)->sanitize)
        sanitize(items);
    return items;
}

static struct value *grains_ls(struct function_context *ctx, UNUSED const void *args,
                               UNUSED struct error *err) {
    struct value *sorted = value_copy(ctx->arena, ctx->grains), *names = value_list(ctx->arena);
    value_sort_keys(sorted);
    for (size_t i = 0; i < sorted->map.len; i++)
        value_append(names, sorted->map.entries[i].key);
    return names;
}

static const struct arg_spec has_value_spec[] = {KEY_ROW, {0}};

static struct value *grains_has_value(struct function_context *ctx, const void *args,
                                      UNUSED struct error *err) {
    const struct get_args *a = args;
    return value_bool(ctx->arena, value_traverse(ctx->grains, a->key, STR(":")));
}

static const struct arg_spec equals_spec[] = {
    KEY_ROW,
    ARG(struct get_args, value, ARG_ANY, "What to compare with.", .required = true),
    {0},
};

static struct value *grains_equals(struct function_context *ctx, const void *args,
                                   UNUSED struct error *err) {
    const struct get_args *a = args;
    const struct value *found = value_traverse(ctx->grains, a->key, STR(":"));
    struct str have = found ? args_as_str(ctx->arena, found) : STR("");
    return value_bool(ctx->arena, str_equal(have, args_as_str(ctx->arena, a->value)));
}

struct filter_by_args {
    struct value *lookup_dict, *merge, *fallback, *base;
    struct str grain;
};

static const struct arg_spec filter_by_spec[] = {
    ARG(struct filter_by_args, lookup_dict, ARG_MAP, "Values by pattern.", .required = true),
    ARG(struct filter_by_args, grain, ARG_STR, "The grain to match.", .fallback = "os_family"),
    ARG(struct filter_by_args, merge, ARG_ANY, "A map to merge over the chosen one."),
    ARG_AS("default", struct filter_by_args, fallback, ARG_ANY, "The key to use if none matches.",
           .fallback = "default"),
    ARG(struct filter_by_args, base, ARG_ANY, "The key of a map to merge the chosen one over."),
    {0},
};

/* The first value whose key matches the grain. A list's members are tried in turn. */
static struct value *choose(struct arena *arena, const struct value *choices,
                            const struct value *grain) {
    bool several = value_is(grain, VALUE_LIST);
    for (size_t i = 0; grain && i < (several ? grain->list.len : 1); i++) {
        struct str text = args_as_str(arena, several ? grain->list.items[i] : grain);
        for (size_t j = 0; j < choices->map.len; j++) {
            const struct value_entry *choice = &choices->map.entries[j];
            if (!glob_matches(args_as_str(arena, choice->key).data, text.data))
                continue;
            if (choice->value->type != VALUE_NULL)
                return choice->value;
            break;
        }
    }
    return NULL;
}

static struct value *grains_filter_by(struct function_context *ctx, const void *args,
                                      struct error *err) {
    const struct filter_by_args *a = args;
    struct value *chosen =
        choose(ctx->arena, a->lookup_dict, value_traverse(ctx->grains, a->grain, STR(":")));
    chosen = chosen ? chosen : value_find(a->lookup_dict, a->fallback);
    chosen = value_is(chosen, VALUE_NULL) ? NULL : chosen;
    struct value *base = value_truthy(a->base) ? value_find(a->lookup_dict, a->base) : NULL;
    bool onto_base = chosen && value_is(base, VALUE_MAP), merging = value_truthy(a->merge);
    chosen = chosen ? chosen : value_is(base, VALUE_NULL) ? NULL : base;
    if ((merging && a->merge->type != VALUE_MAP) ||
        ((onto_base || merging) && chosen && chosen->type != VALUE_MAP)) {
        error_set(err, "only maps can be merged: check merge, base and the chosen value");
        return NULL;
    }
    if (onto_base) {
        base = value_copy(ctx->arena, base);
        merge_deep(base, chosen, false);
        chosen = base;
    }
    if (!chosen)
        return merging ? a->merge : value_null(ctx->arena);
    /* This changes the caller's own map, as Salt does, and formulas count on it. */
    if (merging)
        merge_deep(chosen, value_copy(ctx->arena, a->merge), false);
    return chosen;
}

const struct function_def grains_functions[] = {
    {"grains.get", grains_get, get_spec, .pure = true, .doc = "Return one grain."},
    {"grains.fetch", grains_get, get_spec, .pure = true, .doc = "The same as grains.get."},
    {"grains.item", grains_item, item_spec, .pure = true, .doc = "Return a map of these grains."},
    {"grains.items", grains_items, items_spec, .pure = true, .doc = "Return all grains."},
    {"grains.ls", grains_ls, .pure = true, .doc = "Return the names of all grains."},
    {"grains.has_value", grains_has_value, has_value_spec, .pure = true,
     .doc = "Return whether a grain exists."},
    {"grains.equals", grains_equals, equals_spec, .pure = true,
     .doc = "Return whether a grain, as text, equals a value."},
    {"grains.filter_by", grains_filter_by, filter_by_spec,
     .doc = "Choose from a map the value whose key, a glob, matches a grain."},
    {0},
};
