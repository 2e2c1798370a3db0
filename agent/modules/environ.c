/* environ: the variables of the agent's own environment. */
#include "agent/system/environment.h"

#include <stdlib.h>
#include <unistd.h>

struct environ_args {
    const char *key, *value;
    struct arg_texts keys;
    struct value *fallback;
};

#define KEY_ROW ARG(struct environ_args, key, ARG_TEXT, "The variable.", .required = true)
#define DEFAULT_ROW                                                                                \
    ARG_AS("default", struct environ_args, fallback, ARG_ANY, "The value of one that is not set.", \
           .fallback = "")

static const struct arg_spec get_spec[] = {KEY_ROW, DEFAULT_ROW, {0}};

static const struct arg_spec has_value_spec[] = {
    KEY_ROW,
    ARG(struct environ_args, value, ARG_TEXT, "The value it must have. By default any."),
    {0},
};

static const struct arg_spec item_spec[] = {
    ARG(struct environ_args, keys, ARG_TEXTS, "The variables.", .required = true),
    DEFAULT_ROW,
    {0},
};

static const struct arg_spec setenv_spec[] = {
    ARG_AS("environ", struct environment_request, variables, ARG_MAP, "The variables.",
           .required = true),
    {.type = ARG_GROUP, .group = environment_spec},
    {0},
};

static struct value *look_up(struct arena *arena, const char *key, struct value *fallback) {
    const char *text = getenv(key);
    return text ? value_text(arena, text) : fallback;
}

static struct value *environ_get(struct function_context *ctx, const void *args,
                                 UNUSED struct error *err) {
    const struct environ_args *a = args;
    return look_up(ctx->arena, a->key, a->fallback);
}

static struct value *environ_has_value(struct function_context *ctx, const void *args,
                                       UNUSED struct error *err) {
    const struct environ_args *a = args;
    const char *text = getenv(a->key);
    return value_bool(ctx->arena, text && (!a->value || strcmp(text, a->value) == 0));
}

static struct value *environ_item(struct function_context *ctx, const void *args,
                                  UNUSED struct error *err) {
    const struct environ_args *a = args;
    struct value *items = value_map(ctx->arena);
    for (size_t i = 0; i < a->keys.len; i++)
        value_set(items, a->keys.items[i], look_up(ctx->arena, a->keys.items[i], a->fallback));
    return items;
}

static struct value *environ_items(struct function_context *ctx, UNUSED const void *args,
                                   UNUSED struct error *err) {
    return environment_read(ctx->arena);
}

static struct value *environ_setenv(struct function_context *ctx, const void *args,
                                    struct error *err) {
    struct work *work = work_new(ctx);
    struct value *changed = value_map(ctx->arena);
    return environment_set(work, args, err) < 0 || work_do(work, changed, err) < 0 ? NULL : changed;
}

const struct function_def environ_functions[] = {
    {"environ.get", environ_get, get_spec, .doc = "Return an environment variable."},
    {"environ.has_value", environ_has_value, has_value_spec,
     .doc = "Tell whether a variable is set."},
    {"environ.item", environ_item, item_spec, .doc = "Return a map of these variables."},
    {"environ.items", environ_items, .doc = "Return the whole environment."},
    {"environ.setenv", environ_setenv, setenv_spec,
     .doc = "Set variables for the rest of the job, and return those that changed."},
    {0},
};
