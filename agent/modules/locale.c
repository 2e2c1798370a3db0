/* locale: the locales that the machine has, and the one that it starts with. */
#include "agent/system/locales.h"

struct locale_args {
    const char *locale;
};

static const struct arg_spec locale_spec[] = {
    ARG(struct locale_args, locale, ARG_TEXT, "As in en_US.UTF-8.", .required = true), {0}};

static struct value *list(struct function_context *ctx, UNUSED const void *args,
                          struct error *err) {
    return locales_list(ctx, err);
}

static struct value *avail(struct function_context *ctx, const void *raw, struct error *err) {
    int has = locales_have(ctx, ((const struct locale_args *)raw)->locale, err);
    return has < 0 ? NULL : value_bool(ctx->arena, has);
}

static struct value *get(struct function_context *ctx, UNUSED const void *args, struct error *err) {
    const char *name = locales_get_default(ctx, err);
    return name ? value_text(ctx->arena, name) : NULL;
}

static struct value *set(struct function_context *ctx, const void *raw, struct error *err) {
    struct work *work = work_new(ctx);
    if (locales_set_default(work, ((const struct locale_args *)raw)->locale, err) < 0)
        return NULL;
    return work_finish(work, value_bool(ctx->arena, true), err);
}

static struct value *generate(struct function_context *ctx, const void *raw, struct error *err) {
    struct work *work = work_new(ctx);
    if (locales_generate(work, ((const struct locale_args *)raw)->locale, err) < 0)
        return NULL;
    return work_finish(work, value_bool(ctx->arena, true), err);
}

const struct function_def locale_functions[] = {
    {"locale.list_avail", list, .doc = "Return the locales that the machine has."},
    {"locale.avail", avail, locale_spec, .doc = "Return whether it has this one."},
    {"locale.gen_locale", generate, locale_spec, .doc = "Generate a locale."},
    {"locale.get_locale", get, .doc = "Return the system's LANG."},
    {"locale.set_locale", set, locale_spec, .doc = "Set the system's LANG."},
    {0},
};
