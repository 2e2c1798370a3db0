/* pillar: reading it. Lists and maps are handed out as they are, not copied: formulas change them
 * in one template and expect to see that in the next. */
#include "agent/content.h"
#include "agent/schedule/agenda.h"
#include "agent/system/texts.h"
#include "base/merge.h"

struct pillar_args {
    struct str key, delimiter;
    struct value *keys, *fallback, *merge_nested_lists, *override, *rest, *lookup_dict;
    const char *pillarenv, *saltenv;
    bool merge;
};

#define KEY_ROW                                                                                    \
    ARG(struct pillar_args, key, ARG_STR, "A name, or a path such as a:b.", .required = true)
#define KEYS_ROW ARG(struct pillar_args, keys, ARG_VARARGS, "Names or paths.")
#define DEFAULT_ROW                                                                                \
    ARG_AS("default", struct pillar_args, fallback, ARG_ANY, "The value of an absent key.")
#define DELIMITER_ROW                                                                              \
    ARG(struct pillar_args, delimiter, ARG_STR, "What separates the parts of a path.",             \
        .fallback = ":")
#define PILLARENV_ROW                                                                              \
    ARG(struct pillar_args, pillarenv, ARG_TEXT, "The only environment to take pillar from.")
#define SALTENV_ROW                                                                                \
    ARG(struct pillar_args, saltenv, ARG_TEXT, "The same, under pillarenv_from_saltenv.")

static const struct arg_spec get_spec[] = {
    KEY_ROW,
    DEFAULT_ROW,
    ARG(struct pillar_args, merge, ARG_BOOL, "Merge the value over the default, a map or a list."),
    ARG(struct pillar_args, merge_nested_lists, ARG_ANY,
        "Join lists in that merge. By default pillar_merge_lists."),
    DELIMITER_ROW,
    PILLARENV_ROW,
    SALTENV_ROW,
    {0},
};

static const struct arg_spec items_spec[] = {
    KEYS_ROW,
    DEFAULT_ROW,
    DELIMITER_ROW,
    PILLARENV_ROW,
    SALTENV_ROW,
    ARG_AS("pillar", struct pillar_args, override, ARG_MAP, "A map to lay over pillar."),
    ARG_REFUSE("pillar_enc"),
    {0},
};

static const struct arg_spec keys_spec[] = {KEY_ROW, DELIMITER_ROW, {0}};

static const struct arg_spec raw_spec[] = {
    ARG(struct pillar_args, key, ARG_STR, "One top-level key. By default all."),
    {0},
};

static const struct arg_spec filter_by_spec[] = {
    ARG(struct pillar_args, lookup_dict, ARG_MAP, "Values by pattern.", .required = true),
    ARG_AS("pillar", struct pillar_args, key, ARG_STR, "The key to match.", .required = true),
    ARG(struct pillar_args, keys, ARG_VARARGS, "merge, default and base, as for grains.filter_by."),
    ARG(struct pillar_args, rest, ARG_KEYWORDS, "The same, by name."),
    {0},
};

static bool setting(const struct function_context *ctx, const char *name) {
    return value_truthy(value_get(ctx->conf->settings, name));
}

/* The job's pillar, unless the arguments ask for another. */
static struct value *chosen_pillar(struct function_context *ctx, const struct pillar_args *a,
                                   enum pillar_age age, struct error *err) {
    const char *env =
        a->pillarenv || !setting(ctx, "pillarenv_from_saltenv") ? a->pillarenv : a->saltenv;
    if (!env && !a->override)
        return content_pillar_aged(ctx, age, err);
    struct content_scope *scope = content_scope(ctx), outer = *scope;
    scope->pillarenv = env ? env : scope->pillarenv;
    scope->pillar_override = a->override;
    scope->pillar = NULL;
    struct value *pillar = content_pillar(ctx, err);
    *scope = outer;
    return pillar;
}

static struct value *absent(const struct pillar_args *a, struct error *err) {
    error_format(err, 0, "pillar has no key '%.*s'", STR_ARG(a->key));
    return NULL;
}

static struct value *merged_over_default(struct function_context *ctx, const struct pillar_args *a,
                                         struct value *found) {
    if (a->fallback->type != VALUE_MAP && a->fallback->type != VALUE_LIST)
        return found ? found : a->fallback;
    if (found && found->type != a->fallback->type)
        return found;
    struct value *merged = value_copy(ctx->arena, a->fallback);
    if (!found)
        return merged;
    if (found->type == VALUE_LIST)
        return merge_union(ctx->arena, merged, found);
    const struct value *nested = a->merge_nested_lists;
    merge_deep(merged, found,
               nested && nested->type != VALUE_NULL ? args_as_bool(nested)
                                                    : setting(ctx, "pillar_merge_lists"));
    return merged;
}

static struct value *pillar_get(struct function_context *ctx, const void *args, struct error *err) {
    const struct pillar_args *a = args;
    const struct value *pillar = chosen_pillar(ctx, a, PILLAR_KEPT, err);
    if (!pillar)
        return NULL;
    struct value *found = value_traverse(pillar, a->key, a->delimiter);
    if (a->merge && a->fallback)
        return merged_over_default(ctx, a, found);
    if (found || a->fallback)
        return found ? found : a->fallback;
    return setting(ctx, "pillar_raise_on_missing") ? absent(a, err) : value_text(ctx->arena, "");
}

static struct value *pillar_item(struct function_context *ctx, const void *args,
                                 struct error *err) {
    const struct pillar_args *a = args;
    const struct value *pillar = chosen_pillar(ctx, a, PILLAR_KEPT, err);
    struct value *items = value_map(ctx->arena);
    for (size_t i = 0; pillar && i < a->keys->list.len; i++) {
        struct value *key = a->keys->list.items[i];
        struct value *found = value_traverse(pillar, args_as_str(ctx->arena, key), a->delimiter);
        value_put(items, key,
                  found         ? found
                  : a->fallback ? a->fallback
                                : value_text(ctx->arena, ""));
    }
    return pillar ? items : NULL;
}

static struct value *pillar_items(struct function_context *ctx, const void *args,
                                  struct error *err) {
    const struct pillar_args *a = args;
    if (a->keys->list.len)
        return pillar_item(ctx, args, err);
    const struct value *pillar = chosen_pillar(ctx, a, PILLAR_FRESH, err);
    return pillar ? value_copy(ctx->arena, pillar) : NULL;
}

static struct value *pillar_ls(struct function_context *ctx, const void *args, struct error *err) {
    const struct value *items = pillar_items(ctx, args, err);
    return items ? texts_of_keys(ctx->arena, items) : NULL;
}

static struct value *pillar_keys(struct function_context *ctx, const void *args,
                                 struct error *err) {
    const struct pillar_args *a = args;
    const struct value *pillar = content_pillar_aged(ctx, PILLAR_KEPT, err);
    if (!pillar)
        return NULL;
    const struct value *found = value_traverse(pillar, a->key, a->delimiter);
    if (!found)
        return absent(a, err);
    if (found->type == VALUE_MAP)
        return texts_of_keys(ctx->arena, found);
    error_format(err, 0, "'%.*s' holds %s, which has no keys", STR_ARG(a->key),
                 value_type_name(found));
    return NULL;
}

static struct value *pillar_raw(struct function_context *ctx, const void *args, struct error *err) {
    const struct pillar_args *a = args;
    struct value *pillar = content_pillar_aged(ctx, PILLAR_KEPT, err);
    struct value *found = value_find_str(pillar, a->key);
    return !pillar || !a->key.len ? pillar : found ? found : value_map(ctx->arena);
}

/* Changes `value`, which is a copy and so of bounded depth. */
static struct value *obfuscated(struct arena *arena, struct value *value) {
    static const char *const names[] = {
        [VALUE_NULL] = "<NoneType>", [VALUE_BOOL] = "<bool>", [VALUE_INT] = "<int>",
        [VALUE_FLOAT] = "<float>",   [VALUE_STR] = "<str>",   [VALUE_OBJECT] = "<object>"};
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        value->list.items[i] = obfuscated(arena, value->list.items[i]);
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++)
        value->map.entries[i].value = obfuscated(arena, value->map.entries[i].value);
    return names[value->type] ? value_text(arena, names[value->type]) : value;
}

static struct value *pillar_obfuscate(struct function_context *ctx, const void *args,
                                      struct error *err) {
    const struct value *items = pillar_items(ctx, args, err);
    return items ? obfuscated(ctx->arena, value_copy(ctx->arena, items)) : NULL;
}

/* The choice is that of grains.filter_by, with pillar standing in for the grains. */
static struct value *pillar_filter_by(struct function_context *ctx, const void *args,
                                      struct error *err) {
    const struct pillar_args *a = args;
    struct function_context disguised = *ctx;
    if (!(disguised.grains = content_pillar(ctx, err)))
        return NULL;
    struct value *positional = value_list(ctx->arena);
    value_append(positional, a->lookup_dict);
    value_append(positional, value_str(ctx->arena, a->key));
    for (size_t i = 0; i < a->keys->list.len; i++)
        value_append(positional, a->keys->list.items[i]);
    return function_call(&disguised, STR("grains.filter_by"), positional, a->rest, err);
}

static struct value *refresh_pillar(struct function_context *ctx, UNUSED const void *args,
                                    struct error *err) {
    content_scope(ctx)->pillar = NULL;
    const struct value *pillar = content_pillar_aged(ctx, PILLAR_RENEWED, err);
    return pillar && agenda_share_pillar(ctx, pillar, err) == 0 ? value_bool(ctx->arena, true)
                                                                : NULL;
}

static const struct arg_spec refresh_spec[] = {
    ARG_IGNORE("wait"), ARG_IGNORE("timeout"), ARG_IGNORE("clean_cache"), {0}};

const struct function_def pillar_functions[] = {
    {"pillar.data", pillar_items, items_spec, .doc = "Another name for pillar.items."},
    {"pillar.fetch", pillar_get, get_spec, .doc = "Another name for pillar.get."},
    {"pillar.filter_by", pillar_filter_by, filter_by_spec,
     .doc = "Choose from a map by the value of a pillar key."},
    {"pillar.get", pillar_get, get_spec,
     .doc = "Return one value, or an empty string if it is absent."},
    {"pillar.item", pillar_item, items_spec, .doc = "Return a map of these keys."},
    {"pillar.items", pillar_items, items_spec, .doc = "Return all of pillar, or these keys."},
    {"pillar.keys", pillar_keys, keys_spec, .doc = "Return the keys of a map in pillar."},
    {"pillar.ls", pillar_ls, items_spec, .doc = "Return the top-level keys."},
    {"pillar.obfuscate", pillar_obfuscate, items_spec,
     .doc = "Like pillar.items, with each value replaced by its type."},
    {"pillar.raw", pillar_raw, raw_spec, .doc = "Return pillar as this job has it."},
    {"saltutil.refresh_pillar", refresh_pillar, refresh_spec,
     .doc = "Renew the copy that pillar.get, item, keys and raw read. States get it fresh."},
    {0},
};
