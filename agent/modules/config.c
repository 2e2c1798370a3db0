/* config: a value from the settings, else from the grains, else from pillar. */
#include "agent/content.h"
#include "base/glob.h"
#include "base/merge.h"

struct config_args {
    struct str key, delimiter;
    struct value *fallback;
    const char *merge;
    bool omit_opts, omit_grains, omit_pillar, omit_master, omit_all, wildcard;
};

#define OMIT(field, what) ARG(struct config_args, field, ARG_BOOL, "Leave out " what ".")

static const struct arg_spec get_spec[] = {
    ARG(struct config_args, key, ARG_STR, "A name, or a path such as a:b.", .required = true),
    ARG_AS("default", struct config_args, fallback, ARG_ANY, "The value if none has it.",
           .fallback = ""),
    ARG(struct config_args, delimiter, ARG_STR, "What separates the parts of a path.",
        .fallback = ":"),
    ARG(struct config_args, merge, ARG_TEXT, "recurse or overwrite, to merge the sources first."),
    OMIT(omit_opts, "the settings"),
    OMIT(omit_pillar, "pillar"),
    OMIT(omit_master, "the pillar key `master`"),
    OMIT(omit_grains, "the grains"),
    {0},
};

static const struct arg_spec option_spec[] = {
    ARG_AS("value", struct config_args, key, ARG_STR, "A top-level name.", .required = true),
    ARG_AS("default", struct config_args, fallback, ARG_ANY, "The value if none has it."),
    OMIT(omit_opts, "the settings"),
    OMIT(omit_grains, "the grains"),
    OMIT(omit_pillar, "pillar"),
    OMIT(omit_master, "the pillar key `master`"),
    OMIT(omit_all, "all of those"),
    ARG(struct config_args, wildcard, ARG_BOOL, "Take the name as a glob, and return a map."),
    {0},
};

/* From the one that wins. Pillar is late, as it may cost a trip to the master. */
enum source {
    SOURCE_OPTS,
    SOURCE_GRAINS,
    SOURCE_PILLAR,
    SOURCE_MASTER,
    SOURCE_COUNT
};

/* Leaves `*data` NULL for a source that is omitted. */
static int read_source(struct function_context *ctx, const struct config_args *a,
                       enum source source, const struct value **data, struct error *err) {
    const bool omitted[] = {a->omit_opts, a->omit_grains, a->omit_pillar, a->omit_master};
    *data = NULL;
    if (a->omit_all || omitted[source])
        return 0;
    if (source == SOURCE_GRAINS)
        *data = ctx->grains;
    else if (!(*data =
                   source == SOURCE_OPTS ? content_options(ctx, err) : content_pillar(ctx, err)))
        return -1;
    if (source == SOURCE_MASTER)
        *data = value_get(*data, "master");
    *data = value_is(*data, VALUE_MAP) ? *data : NULL;
    return 0;
}

/* Sets `*found` from the first source that has the key. */
static int look_up(struct function_context *ctx, const struct config_args *a, struct value **found,
                   struct error *err) {
    for (enum source source = 0; !*found && source < SOURCE_COUNT; source++) {
        const struct value *data;
        if (read_source(ctx, a, source, &data, err) < 0)
            return -1;
        if (data)
            *found = a->delimiter.data ? value_traverse(data, a->key, a->delimiter)
                                       : value_find_str(data, a->key);
        if (*found && source == SOURCE_GRAINS)
            *found = value_copy(ctx->arena, *found);
    }
    return 0;
}

/* The top-level keys that match the glob `pattern`, with the sources laid over each other. */
static struct value *overlay(struct function_context *ctx, const struct config_args *a,
                             const char *pattern, bool deeply, struct error *err) {
    bool merge_lists = value_truthy(value_get(ctx->conf->settings, "pillar_merge_lists"));
    struct value *all = value_map(ctx->arena);
    for (enum source source = SOURCE_COUNT; source-- > 0;) {
        const struct value *data;
        if (read_source(ctx, a, source, &data, err) < 0)
            return NULL;
        struct value *part = value_map(ctx->arena);
        for (size_t i = 0; data && i < data->map.len; i++) {
            struct value_entry entry = data->map.entries[i];
            const char *name = args_as_str(ctx->arena, entry.key).data;
            if (strcmp(pattern, name) == 0 || glob_matches(pattern, name))
                value_put(part, value_copy(ctx->arena, entry.key),
                          value_copy(ctx->arena, entry.value));
        }
        if (deeply)
            merge_deep(all, part, merge_lists);
        else
            merge_shallow(all, part);
    }
    return all;
}

static struct value *config_get(struct function_context *ctx, const void *args, struct error *err) {
    const struct config_args *a = args;
    struct value *found = NULL;
    if (a->merge) {
        ptrdiff_t end = str_find(a->key, a->delimiter);
        struct str first =
            end < 0 ? a->key : arena_str(ctx->arena, str_slice(a->key, 0, (size_t)end));
        const struct value *all =
            overlay(ctx, a, first.data, strcmp(a->merge, "overwrite") != 0, err);
        if (!all)
            return NULL;
        found = value_traverse(all, a->key, a->delimiter);
    } else if (look_up(ctx, a, &found, err) < 0) {
        return NULL;
    }
    return found ? found : a->fallback;
}

static struct value *config_option(struct function_context *ctx, const void *args,
                                   struct error *err) {
    const struct config_args *a = args;
    bool has_default = a->fallback && a->fallback->type != VALUE_NULL;
    struct value *found = NULL;
    if (a->wildcard) {
        found = overlay(ctx, a, a->key.data, false, err);
        return found && !found->map.len && has_default ? a->fallback : found;
    }
    if (look_up(ctx, a, &found, err) < 0)
        return NULL;
    return found ? found : has_default ? a->fallback : value_text(ctx->arena, "");
}

static struct value *config_items(struct function_context *ctx, UNUSED const void *args,
                                  struct error *err) {
    return content_options(ctx, err);
}

const struct function_def config_functions[] = {
    {"config.get", config_get, get_spec,
     .doc = "Return a value by its path from the settings, the grains or pillar, in that order."},
    {"config.items", config_items, .doc = "Return all the settings."},
    {"config.option", config_option, option_spec, .doc = "Like config.get, for a top-level name."},
    {0},
};
