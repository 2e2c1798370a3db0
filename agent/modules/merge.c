/* The functions with which templates merge maps: those of slsutil and of defaults. */
#include "base/merge.h"
#include "agent/function.h"

struct merge_args {
    struct value *first, *second;
    const char *strategy, *renderer;
    bool merge_lists, recursive_update, in_place;
};

#define MAP_ROW(text, field, ...)                                                                  \
    ARG_AS(text, struct merge_args, field, ARG_ANY, __VA_ARGS__, .required = true)
#define LISTS_ROW(given)                                                                           \
    ARG(struct merge_args, merge_lists, ARG_BOOL, "Join lists, rather than replace them.",         \
        .fallback = (given))
#define STRATEGY_ROW                                                                               \
    ARG(struct merge_args, strategy, ARG_TEXT, "smart or recurse, overwrite, list or none.",       \
        .fallback = "smart")
#define RENDERER_ROW ARG(struct merge_args, renderer, ARG_TEXT, "Has no effect.")
#define IN_PLACE_ROW                                                                               \
    ARG(struct merge_args, in_place, ARG_BOOL, "Change dest itself.", .fallback = "True")

static const struct arg_spec merge_spec[] = {
    MAP_ROW("obj_a", first, "The lower map."),
    MAP_ROW("obj_b", second, "The map that wins."),
    STRATEGY_ROW,
    RENDERER_ROW,
    LISTS_ROW("False"),
    {0},
};

static const struct arg_spec merge_all_spec[] = {
    ARG_AS("lst", struct merge_args, first, ARG_LIST, "Maps, of which the last wins.",
           .required = true),
    STRATEGY_ROW,
    RENDERER_ROW,
    LISTS_ROW("False"),
    {0},
};

static const struct arg_spec update_spec[] = {
    MAP_ROW("dest", first, "The map to change."),
    MAP_ROW("upd", second, "The map that wins."),
    ARG(struct merge_args, recursive_update, ARG_BOOL, "Merge inner maps too.", .fallback = "True"),
    LISTS_ROW("False"),
    {0},
};

static const struct arg_spec defaults_merge_spec[] = {
    MAP_ROW("dest", first, "The lower map."),
    MAP_ROW("src", second, "The map that wins, or None."),
    LISTS_ROW("False"),
    IN_PLACE_ROW,
    ARG_IGNORE("convert_none"),
    {0},
};

static const struct arg_spec defaults_update_spec[] = {
    MAP_ROW("dest", first, "A map of maps."),
    MAP_ROW("defaults", second, "What to lay beneath each of them."),
    LISTS_ROW("True"),
    IN_PLACE_ROW,
    ARG_IGNORE("convert_none"),
    {0},
};

static const struct arg_spec deepcopy_spec[] = {MAP_ROW("source", first, "Any value."), {0}};

static bool are_maps(const struct value *first, const struct value *second, struct error *err) {
    const struct value *odd = first->type != VALUE_MAP ? first : second;
    if (odd->type != VALUE_MAP)
        error_format(err, 0, "only maps can be merged, and this is %s", value_type_name(odd));
    return odd->type == VALUE_MAP;
}

/* The strategy "list" pairs the two values of each key, and takes no new keys. */
static void pair_up(struct value *map, const struct value *addition) {
    for (size_t i = 0; i < map->map.len; i++) {
        struct value *other = value_find(addition, map->map.entries[i].key);
        if (!other)
            continue;
        struct value *pair = value_list(map->map.arena);
        value_append(pair, map->map.entries[i].value);
        value_append(pair, other);
        map->map.entries[i].value = pair;
    }
}

static struct value *merged_copy(struct arena *arena, const struct merge_args *a,
                                 const struct value *lower, const struct value *upper,
                                 struct error *err) {
    struct str strategy = str_of(a->strategy);
    if (!are_maps(lower, upper, err))
        return NULL;
    if (str_is(strategy, "aggregate")) {
        error_format(err, 0, "the strategy 'aggregate' is not supported");
        return NULL;
    }
    struct value *merged = value_copy(arena, lower);
    if (str_is(strategy, "list"))
        pair_up(merged, upper);
    else if (str_is(strategy, "overwrite"))
        merge_shallow(merged, upper);
    else
        merge_deep(merged, upper, a->merge_lists && !str_is(strategy, "none"));
    return merged;
}

static struct value *slsutil_merge(struct function_context *ctx, const void *args,
                                   struct error *err) {
    const struct merge_args *a = args;
    return merged_copy(ctx->arena, a, a->first, a->second, err);
}

static struct value *slsutil_merge_all(struct function_context *ctx, const void *args,
                                       struct error *err) {
    const struct merge_args *a = args;
    struct value *merged = value_map(ctx->arena);
    for (size_t i = 0; merged && i < a->first->list.len; i++)
        merged = merged_copy(ctx->arena, a, merged, a->first->list.items[i], err);
    return merged;
}

static struct value *slsutil_update(UNUSED struct function_context *ctx, const void *args,
                                    struct error *err) {
    const struct merge_args *a = args;
    if (!are_maps(a->first, a->second, err))
        return NULL;
    if (a->recursive_update)
        merge_deep(a->first, a->second, a->merge_lists);
    else
        merge_shallow(a->first, a->second);
    return a->first;
}

static struct value *map_for_none(struct arena *arena, struct value *value) {
    return value->type == VALUE_NULL ? value_map(arena) : value;
}

static struct value *destination(struct arena *arena, const struct merge_args *a) {
    return a->in_place ? a->first : value_copy(arena, map_for_none(arena, a->first));
}

static struct value *defaults_merge(struct function_context *ctx, const void *args,
                                    struct error *err) {
    const struct merge_args *a = args;
    struct value *dest = destination(ctx->arena, a), *src = map_for_none(ctx->arena, a->second);
    if (!are_maps(dest, src, err))
        return NULL;
    merge_deep(dest, src, a->merge_lists);
    return dest;
}

static struct value *defaults_update(struct function_context *ctx, const void *args,
                                     struct error *err) {
    const struct merge_args *a = args;
    struct value *dest = destination(ctx->arena, a),
                 *defaults = map_for_none(ctx->arena, a->second);
    if (!are_maps(dest, defaults, err))
        return NULL;
    for (size_t i = 0; i < dest->map.len; i++) {
        struct value *own = map_for_none(ctx->arena, dest->map.entries[i].value);
        if (!are_maps(own, defaults, err))
            return NULL;
        merge_deep(dest->map.entries[i].value = value_copy(ctx->arena, defaults), own,
                   a->merge_lists);
    }
    return dest;
}

static struct value *defaults_deepcopy(struct function_context *ctx, const void *args,
                                       UNUSED struct error *err) {
    return value_copy(ctx->arena, ((const struct merge_args *)args)->first);
}

const struct function_def merge_functions[] = {
    {"defaults.deepcopy", defaults_deepcopy, deepcopy_spec, .doc = "Return a deep copy."},
    {"defaults.merge", defaults_merge, defaults_merge_spec,
     .doc = "Merge one map into another, deeply."},
    {"defaults.update", defaults_update, defaults_update_spec,
     .doc = "Give the same defaults to each member of a map."},
    {"slsutil.merge", slsutil_merge, merge_spec, .doc = "Return a new map, merged from two."},
    {"slsutil.merge_all", slsutil_merge_all, merge_all_spec,
     .doc = "Return a new map, merged from a list of them."},
    {"slsutil.update", slsutil_update, update_spec, .doc = "Merge one map into another, in place."},
    {0},
};
