/* minion.list and test.provider: what this installation has. */
#include "agent/system/program.h"
#include "agent/system/service.h"
#include "base/json.h"

/* Keys are the master's to read, so its own command is asked. */
static struct value *minion_list(struct function_context *ctx, UNUSED const void *args,
                                 struct error *err) {
    const char *listing = program_output(program_new(ctx, "/proc/self/exe", "key", "-c",
                                                     ctx->conf->folder, "-L", "--out=json", NULL),
                                         err);
    if (!listing)
        error_prefix(err, "listing the master's keys");
    return listing ? json_parse(ctx->arena, str_of(listing), err) : NULL;
}

struct provider_args {
    const char *module;
};

static const struct arg_spec provider_spec[] = {
    ARG(struct provider_args, module, ARG_TEXT, "Such as pkg.", .required = true),
    {0},
};

static bool has_module(struct arena *arena, const char *module) {
    struct str prefix = str_of(arena_printf(arena, "%s.", module));
    size_t count;
    const struct function_def *const *all = function_list(&count);
    for (size_t i = 0; i < count; i++)
        if (str_starts_with(str_of(all[i]->name), prefix))
            return true;
    return false;
}

/* Templates compare these with the names of Salt's source files. */
static struct value *test_provider(struct function_context *ctx, const void *args,
                                   UNUSED struct error *err) {
    const char *module = ((const struct provider_args *)args)->module;
    bool is_red_hat = value_is_text(value_get(ctx->grains, "os_family"), "RedHat");
    const char *scripts = is_red_hat ? "rh_service" : "debian_service";
    const char *const providers[][2] = {
        {"cmd", "cmdmod"},
        {"group", "groupadd"},
        {"pkg", is_red_hat ? "yumpkg" : "aptpkg"},
        {"service", service_backend() == &service_systemd ? "systemd_service" : scripts},
        {"shadow", "linux_shadow"},
        {"sys", "sysmod"},
        {"sysctl", "linux_sysctl"},
        {"user", "useradd"},
    };
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (strcmp(module, providers[i][0]) == 0)
            return value_text(ctx->arena, providers[i][1]);
    return value_text(ctx->arena, has_module(ctx->arena, module) ? module : "");
}

const struct function_def node_functions[] = {
    {"minion.list", minion_list, .doc = "List the keys that this machine's master has."},
    {"test.provider", test_provider, provider_spec,
     .doc = "Return Salt's name for what implements a module here, or empty text."},
    {0},
};
