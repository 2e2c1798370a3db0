/* firewalld: its zones, through firewall-cmd. */
#include "agent/system/program.h"
#include "agent/system/texts.h"

struct zone_args {
    const char *zone;
    bool permanent;
};

#define PERMANENT                                                                                  \
    ARG(struct zone_args, permanent, ARG_BOOL, "The saved settings, not those in force.",          \
        .fallback = "True")

static const struct arg_spec zones_spec[] = {PERMANENT, {0}};
static const struct arg_spec zone_spec[] = {
    ARG(struct zone_args, zone, ARG_TEXT, "The zone. By default the default one."), PERMANENT, {0}};

static struct value *ask(struct function_context *ctx, const struct zone_args *args,
                         const char *option, struct error *err) {
    struct program *tool = program_new(ctx, "firewall-cmd", NULL);
    program_add_if(tool, args && args->permanent, "--permanent");
    if (args && args->zone)
        program_add(tool, arena_printf(ctx->arena, "--zone=%s", args->zone), NULL);
    program_add(tool, option, NULL);
    if (program_run(tool, err) < 0)
        return NULL;
    return args ? texts_words(ctx->arena, tool->result.out->str) : tool->result.out;
}

static struct value *zones(struct function_context *ctx, const void *args, struct error *err) {
    return ask(ctx, args, "--get-zones", err);
}

static struct value *services(struct function_context *ctx, const void *args, struct error *err) {
    return ask(ctx, args, "--list-services", err);
}

static struct value *ports(struct function_context *ctx, const void *args, struct error *err) {
    return ask(ctx, args, "--list-ports", err);
}

static struct value *default_zone(struct function_context *ctx, UNUSED const void *args,
                                  struct error *err) {
    return ask(ctx, NULL, "--get-default-zone", err);
}

static struct value *reload(struct function_context *ctx, UNUSED const void *args,
                            struct error *err) {
    return ask(ctx, NULL, "--reload", err);
}

const struct function_def firewalld_functions[] = {
    {"firewalld.get_zones", zones, zones_spec, .doc = "Return the names of the zones."},
    {"firewalld.default_zone", default_zone, .doc = "Return the default zone."},
    {"firewalld.list_services", services, zone_spec, .doc = "Return a zone's open services."},
    {"firewalld.list_ports", ports, zone_spec, .doc = "Return a zone's open ports."},
    {"firewalld.reload_rules", reload, .doc = "Put the saved settings in force."},
    {0},
};
