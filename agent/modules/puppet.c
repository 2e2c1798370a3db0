/* puppet: manifests, from this machine or from a master. Results have the shape of a state run's.
 */
#include "agent/content.h"
#include "agent/last_run.h"
#include "agent/puppet/apply.h"
#include "agent/puppet/catalog.h"
#include "agent/puppet/facts.h"
#include "agent/run_lock.h"
#include "agent/system/texts.h"
#include "base/clock.h"
#include "render/puppet/environment.h"

struct puppet_args {
    const char *manifest, *code, *modulepath, *hiera_config, *certname, *environment;
    bool noop, queue, use_cached;
};

#define ROW(...) ARG(struct puppet_args, __VA_ARGS__)
#define COMMON                                                                                     \
    ROW(environment, ARG_TEXT, "The default is the setting `puppet_environment`."),                \
        ROW(noop, ARG_BOOL, "Say what would change, and change nothing.", .alias = "test"),        \
        ROW(queue, ARG_BOOL, "Wait for a run that is in progress.")
static const struct arg_spec apply_spec[] = {
    ROW(manifest, ARG_TEXT, "A file on this machine, or a folder of them."),
    ROW(code, ARG_TEXT, "Or the manifest itself."),
    ROW(modulepath, ARG_TEXT, "Folders of modules, parted by colons."),
    ROW(hiera_config, ARG_TEXT, "The global hiera.yaml."),
    ROW(certname, ARG_TEXT, "The name that chooses a node block. The default is the FQDN."),
    COMMON,
    {0},
};
static const struct arg_spec run_spec[] = {
    COMMON,
    ROW(use_cached, ARG_BOOL, "If no catalog can be had, apply the last one.", .fallback = "True"),
    {0},
};

/* A catalog, and what there is to say about getting it. */
struct order {
    const struct value *catalog, *module_path;
    struct value *notices, *warnings;
    bool is_stale; /* It is the one that was kept. */
};

typedef int catalog_source(struct function_context *ctx, const struct puppet_args *args,
                           struct order *order, struct error *err);

static const char *environment_of(const struct function_context *ctx,
                                  const struct puppet_args *args) {
    return args->environment ?: value_get_text(ctx->conf->settings, "puppet_environment", "");
}

static int compile_here(struct function_context *ctx, const struct puppet_args *args,
                        struct order *order, struct error *err) {
    struct puppet_request request = {
        .code = args->code,
        .certname = args->certname ?: value_get_text(ctx->grains, "fqdn", ctx->conf->id),
        .environment = environment_of(ctx, args),
        .natives = puppet_natives(ctx->arena)};
    if (!(request.facts = puppet_facts(ctx, err)) ||
        puppet_environment_open(ctx->arena, ctx->conf->settings, &request, err) < 0)
        return -1;
    request.manifest = args->manifest ?: request.manifest;
    request.hiera_config = args->hiera_config ?: request.hiera_config;
    if (args->modulepath)
        request.module_path = texts_split(ctx->arena, str_of(args->modulepath), ':');
    if (!request.manifest && !request.code)
        return error_set(err, "name a manifest: this machine has no environment '%s'",
                         request.environment);
    order->module_path = request.module_path;
    const struct value *messages =
        value_get(order->catalog = puppet_compile(ctx->arena, &request, err), "messages");
    for (size_t i = 0; messages && i < messages->list.len; i++) {
        const struct value *level = value_get(messages->list.items[i], "level");
        if (!value_is_text(level, "debug") && !value_is_text(level, "info"))
            value_append(value_is_text(level, "notice") ? order->notices : order->warnings,
                         value_get(messages->list.items[i], "text"));
    }
    return order->catalog ? 0 : -1;
}

static int fetch(struct function_context *ctx, const struct puppet_args *args, struct order *order,
                 struct error *err) {
    const char *environment = environment_of(ctx, args);
    if (!ctx->source || !ctx->source->catalog || ctx->conf->file_client_local)
        return compile_here(ctx, args, order, err);
    if (!*environment || strchr(environment, '/'))
        return error_set(err, "'%s' is not an environment's name", environment);
    struct value *facts = puppet_facts(ctx, err);
    struct error unkept;
    order->catalog =
        facts ? ctx->source->catalog(ctx->source->data, ctx->arena, environment, facts, err) : NULL;
    if (order->catalog && !args->noop &&
        puppet_catalog_keep(ctx, environment, order->catalog, err) < 0)
        value_append(order->warnings,
                     value_printf(ctx->arena, "The catalog is not kept: %s", err->text));
    if (!order->catalog && args->use_cached &&
        (order->catalog = puppet_catalog_kept(ctx, environment, &unkept))) {
        value_append(order->warnings,
                     value_printf(ctx->arena, "The last catalog is used: %s", err->text));
        order->is_stale = true;
    }
    return order->catalog && (order->module_path = puppet_catalog_unpack(ctx, order->catalog, err))
               ? 0
               : -1;
}

/* It stands first among the results. An old catalog is a failure, so that a report shows it. */
static void add_remarks(struct arena *arena, const struct order *order, struct value *results) {
    struct value *entry = value_map(arena);
    value_set_text(entry, "name", "catalog");
    value_set(entry, "changes", value_map(arena));
    value_set_bool(entry, "result", !order->is_stale);
    value_set_text(entry, "comment", texts_join(arena, order->notices, "\n"));
    if (order->warnings->list.len)
        value_set(entry, "warnings", order->warnings);
    value_set_int(entry, "__run_num__", -1);
    value_set_text(entry, "__id__", "catalog");
    if (order->notices->list.len || order->warnings->list.len)
        value_set(results, "puppet_|-catalog_|-catalog_|-compile", entry);
}

static struct value *run(struct function_context *ctx, const struct puppet_args *args,
                         const char *name, catalog_source *source, struct error *err) {
    struct order order = {.notices = value_list(ctx->arena), .warnings = value_list(ctx->arena)};
    struct runner_report report = {0};
    struct value *problems = NULL;
    int64_t start_ms = clock_monotonic_ms();
    if (run_lock_take(ctx, name, args->queue, err) <= 0)
        return NULL;
    if (source(ctx, args, &order, err) < 0 ||
        puppet_apply(ctx, order.catalog, order.module_path, args->noop, &report, err) < 0)
        value_append(problems = value_list(ctx->arena), value_text(ctx->arena, err->text));
    else
        add_remarks(ctx->arena, &order, report.results);
    last_run_record(ctx, &(struct last_run){name, .test = args->noop,
                                            .duration_ms = clock_monotonic_ms() - start_ms,
                                            .results = report.results, .problems = problems});
    run_lock_release(ctx);
    ctx->retcode = problems ? 1 : report.failed || order.is_stale ? 2 : 0;
    return problems ?: report.results;
}

static struct value *apply_manifest(struct function_context *ctx, const void *args,
                                    struct error *err) {
    return run(ctx, args, "puppet.apply", compile_here, err);
}

static struct value *run_catalog(struct function_context *ctx, const void *args,
                                 struct error *err) {
    return run(ctx, args, "puppet.run", fetch, err);
}

static struct value *facts(struct function_context *ctx, const void *args UNUSED,
                           struct error *err) {
    return puppet_facts(ctx, err);
}

const struct function_def puppet_functions[] = {
    {"puppet.apply", apply_manifest, apply_spec, .outputter = "highstate",
     .doc = "Compile a Puppet manifest on this machine, and apply it."},
    {"puppet.run", run_catalog, run_spec, .outputter = "highstate",
     .doc = "Get this agent's Puppet catalog from a master, and apply it."},
    {"puppet.facts", facts, .doc = "Return the facts that manifests see."},
    {0},
};
