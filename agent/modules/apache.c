/* apache: turning modules, sites and pieces of configuration on and off. */
#include "agent/system/apache.h"

struct apache_args {
    const char *name;
};

#define NAME(keyword)                                                                              \
    ARG_AS(keyword, struct apache_args, name, ARG_TEXT, "Its name.", .required = true)
static const struct arg_spec mod_spec[] = {NAME("mod"), {0}};
static const struct arg_spec site_spec[] = {NAME("site"), {0}};
static const struct arg_spec conf_spec[] = {NAME("conf"), {0}};

static struct value *turn(struct function_context *ctx, enum apache_kind kind, bool on,
                          const struct apache_args *args, struct error *err) {
    struct work *work = work_new(ctx);
    if (apache_switch(work, kind, args->name, on, err) < 0)
        return NULL;
    return work_finish(work, value_bool(ctx->arena, true), err);
}

#define DEFINE_FUNCTIONS(word, kind)                                                               \
    static struct value *word##_on(struct function_context *ctx, const void *args,                 \
                                   struct error *err) {                                            \
        return turn(ctx, kind, true, args, err);                                                   \
    }                                                                                              \
    static struct value *word##_off(struct function_context *ctx, const void *args,                \
                                    struct error *err) {                                           \
        return turn(ctx, kind, false, args, err);                                                  \
    }                                                                                              \
    static struct value *word##_is_on(struct function_context *ctx, const void *args,              \
                                      UNUSED struct error *err) {                                  \
        const char *name = ((const struct apache_args *)args)->name;                               \
        return value_bool(ctx->arena, apache_is_enabled(ctx->arena, kind, name));                  \
    }
DEFINE_FUNCTIONS(mod, APACHE_MOD)
DEFINE_FUNCTIONS(site, APACHE_SITE)
DEFINE_FUNCTIONS(conf, APACHE_CONF)

const struct function_def apache_functions[] = {
    {"apache.a2disconf", conf_off, conf_spec, .doc = "Turn a piece of configuration off."},
    {"apache.a2dismod", mod_off, mod_spec, .doc = "Turn a module off."},
    {"apache.a2dissite", site_off, site_spec, .doc = "Turn a site off."},
    {"apache.a2enconf", conf_on, conf_spec, .doc = "Turn a piece of configuration on."},
    {"apache.a2enmod", mod_on, mod_spec, .doc = "Turn a module on."},
    {"apache.a2ensite", site_on, site_spec, .doc = "Turn a site on."},
    {"apache.check_conf_enabled", conf_is_on, conf_spec,
     .doc = "Tell whether a piece of configuration is on."},
    {"apache.check_mod_enabled", mod_is_on, mod_spec, .doc = "Tell whether a module is on."},
    {"apache.check_site_enabled", site_is_on, site_spec, .doc = "Tell whether a site is on."},
    {0},
};
