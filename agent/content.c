#include "agent/content.h"

#include "agent/custom/custom.h"
#include "agent/sources/ext_pillar.h"
#include "agent/sources/gitfs.h"
#include "agent/system/texts.h"
#include "conf/sources.h"
#include "render/roots.h"
#include "render/top.h"

#include <errno.h>

struct content {
    struct content_scope scope;
    const char *agent_name;
    bool is_compiling; /* Pillar, which its own templates must not ask for again. */
    const struct files *files;
    struct value *options;
    struct renderer *renderer;
    /* Templates may change what they are given, so they get a copy of the grains. */
    const struct value *grains_copied;
    struct value *grains;
};

static const char *const shared_settings[] = {
    "default_top",
    "env_order",
    "failhard",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "nodegroups",
    "renderer",
    "state_auto_order",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
};

static struct content *content_of(struct function_context *ctx) {
    if (ctx->content)
        return ctx->content;
    const struct value *settings = ctx->conf->settings;
    struct content *content = ctx->content = arena_alloc(ctx->arena, sizeof *content);
    content->agent_name = ctx->conf->id;
    content->scope.saltenv = value_get_text(settings, "saltenv", NULL);
    content->scope.pillarenv = value_get_text(settings, "pillarenv", NULL);
    content->scope.test = value_truthy(value_get(settings, "test"));
    return content;
}

struct content_scope *content_scope(struct function_context *ctx) {
    return &content_of(ctx)->scope;
}

const char *content_saltenv(struct function_context *ctx, const char *chosen) {
    const char *current = content_scope(ctx)->saltenv;
    return chosen ? chosen : current ? current : "base";
}

const char *content_agent_name(struct function_context *ctx) {
    return content_of(ctx)->agent_name;
}

static bool may_use_roots(const struct function_context *ctx, struct error *err) {
    if (ctx->conf->file_client_local || ctx->conf->kind == CONF_MASTER)
        return true;
    error_format(err, ENOTCONN,
                 "files and pillar come from a master, and this job has no link to one; to use "
                 "this machine's own, give --local or set file_client: local");
    return false;
}

struct value *content_request(struct function_context *ctx, struct value *request,
                              struct error *err) {
    return ctx->source->request(ctx->source->data, ctx->arena, request, err);
}

static const struct files *own_files(struct function_context *ctx, struct error *err) {
    const struct value *settings = ctx->conf->settings;
    gitfs_prepare(ctx->arena, ctx->conf, sources_gitfs(ctx->arena, settings));
    const struct value *roots = gitfs_roots(ctx->arena, settings, err);
    return roots ? roots_new(ctx->arena, roots, settings, err) : NULL;
}

const struct files *content_files(struct function_context *ctx, struct error *err) {
    struct content *content = content_of(ctx);
    if (!content->files && ctx->source)
        content->files = ctx->source->files;
    else if (!content->files && may_use_roots(ctx, err))
        content->files = own_files(ctx, err);
    return content->files;
}

struct value *content_shared_settings(struct arena *arena, const struct conf *conf) {
    struct value *shared = value_map(arena);
    for (size_t i = 0; i < COUNT_OF(shared_settings); i++) {
        const struct value *value = value_get(conf->settings, shared_settings[i]);
        if (value)
            value_set(shared, shared_settings[i], value_copy(arena, value));
    }
    return shared;
}

static struct value *first_options(struct function_context *ctx, struct error *err) {
    struct value *options = value_copy(ctx->arena, ctx->conf->settings);
    value_set_text(options, "id", content_agent_name(ctx));
    /* Formulas read this to learn which functions they may call. */
    value_set_text(options, "__cli",
                   ctx->conf->kind == CONF_MASTER             ? "salt-master"
                   : value_is_text(ctx->job.tgt, "salt-call") ? "salt-call"
                                                              : "salt-minion");
    if (!ctx->source || !ctx->source->settings)
        return options;
    const struct value *shared = ctx->source->settings(ctx->source->data, ctx->arena, err);
    for (size_t i = 0; i < COUNT_OF(shared_settings); i++) {
        struct value *value = value_get(shared, shared_settings[i]);
        /* A master's default must not undo an agent's own caution. */
        if (value && (value_truthy(value) || strcmp(shared_settings[i], "failhard") != 0))
            value_set(options, shared_settings[i], value);
    }
    return shared ? options : NULL;
}

struct value *content_options(struct function_context *ctx, struct error *err) {
    struct content *content = content_of(ctx);
    if (!content->options && !(content->options = first_options(ctx, err)))
        return NULL;
    value_set_bool(content->options, "test", content->scope.test);
    value_set(content->options, "saltenv", texts_value_or_null(ctx->arena, content->scope.saltenv));
    value_set(content->options, "pillarenv",
              texts_value_or_null(ctx->arena, content->scope.pillarenv));
    return content->options;
}

/* The templates get a context of their own, in which pillar is `so_far`. The `data` of `ext` is the
 * context of the job that waits for the pillar, or a blank one. */
static struct renderer *pillar_renderer(const struct ext_pillar *ext, const struct value *roots,
                                        struct value *so_far, struct error *err) {
    const struct pillar_request *request = ext->request;
    struct function_context *ctx = arena_alloc(ext->arena, sizeof *ctx);
    *ctx = (struct function_context){
        .conf = ext->conf, .grains = request->grains, .arena = ext->arena};
    custom_share_host(ext->data, ctx);
    struct content *content = content_of(ctx);
    content->agent_name = request->name;
    content->scope = (struct content_scope){request->saltenv, request->pillarenv,
                                            .pillar = value_copy(ext->arena, so_far)};
    content->is_compiling = true;
    content->files = roots_for_pillar(ext->arena, roots);
    return content_renderer(ctx, err);
}

static struct value *compile_tree(const struct ext_pillar *ext, const struct value *roots,
                                  struct value *so_far, struct error *err) {
    struct renderer *renderer = pillar_renderer(ext, roots, so_far, err);
    return renderer ? pillar_compile(ext->arena, renderer, ext->request, err) : NULL;
}

static struct value *compile_pillar(struct function_context *job,
                                    const struct pillar_request *request, struct error *err) {
    const struct conf *conf = job->conf;
    struct ext_pillar ext = {job->arena, conf, request, compile_tree, job};
    bool ext_first = value_truthy(value_get(conf->settings, "ext_pillar_first"));
    struct value *early = value_map(job->arena);
    if (ext_first && ext_pillar_add(&ext, early, err) < 0)
        return NULL;
    struct value *own = compile_tree(&ext, value_get(conf->settings, "pillar_roots"), early, err);
    if (!own || !ext_first)
        return own && ext_pillar_add(&ext, own, err) == 0 ? own : NULL;
    pillar_merge(early, own, conf->settings);
    return early;
}

struct value *content_compile_pillar(struct arena *arena, const struct conf *conf,
                                     const struct pillar_request *request, struct error *err) {
    return compile_pillar(&(struct function_context){.conf = conf, .arena = arena}, request, err);
}

struct value *content_pillar_top(struct arena *arena, const struct conf *conf,
                                 const struct pillar_request *request, struct error *err) {
    struct ext_pillar ext = {arena, conf, request,
                             .data = &(struct function_context){.arena = arena}};
    struct renderer *renderer =
        pillar_renderer(&ext, value_get(conf->settings, "pillar_roots"), value_map(arena), err);
    struct top_request top = {{request->name, request->grains, NULL}, .env = request->pillarenv};
    return renderer ? top_merged_for_pillar(arena, renderer, &top, err) : NULL;
}

static struct pillar_request pillar_request_of(struct function_context *ctx) {
    const struct content *content = content_of(ctx);
    return (struct pillar_request){content->agent_name, ctx->grains, content->scope.saltenv,
                                   content->scope.pillarenv};
}

void content_expect_run(struct function_context *ctx, bool reads_top) {
    struct pillar_request request = pillar_request_of(ctx);
    if (ctx->source && ctx->source->expect)
        ctx->source->expect(ctx->source->data, content_saltenv(ctx, NULL), reads_top,
                            content_scope(ctx)->pillar ? NULL : &request);
}

struct value *content_pillar(struct function_context *ctx, struct error *err) {
    return content_pillar_aged(ctx, PILLAR_FRESH, err);
}

struct value *content_pillar_aged(struct function_context *ctx, enum pillar_age age,
                                  struct error *err) {
    struct content *content = content_of(ctx);
    struct content_scope *scope = &content->scope;
    if (!scope->pillar && content->is_compiling)
        scope->pillar = value_map(ctx->arena);
    if (scope->pillar)
        return scope->pillar;
    struct pillar_request request = pillar_request_of(ctx);
    if (ctx->source && age == PILLAR_KEPT && ctx->top_level)
        return ctx->source->pillar(ctx->source->data, ctx->arena, &request, age, err);
    if (ctx->source)
        scope->pillar = ctx->source->pillar(ctx->source->data, ctx->arena, &request,
                                            age == PILLAR_KEPT ? PILLAR_FRESH : age, err);
    else if (may_use_roots(ctx, err))
        scope->pillar = compile_pillar(ctx, &request, err);
    if (scope->pillar && scope->pillar_override)
        pillar_merge(scope->pillar, scope->pillar_override, ctx->conf->settings);
    return scope->pillar;
}

static bool has_function(void *ctx, const char *name) {
    return custom_function_find(ctx, str_of(name));
}

static struct value *call_function(void *data, UNUSED struct arena *arena, const char *name,
                                   struct value *args, struct value *kwargs, struct error *err) {
    struct function_context *ctx = data;
    int retcode = ctx->retcode;
    struct value *result = function_call(ctx, str_of(name), args, kwargs, err);
    ctx->retcode = retcode;
    return result;
}

static struct value *template_grains(struct function_context *ctx) {
    struct content *content = content_of(ctx);
    if (content->grains_copied != ctx->grains)
        content->grains = value_copy(ctx->arena, content->grains_copied = ctx->grains);
    return content->grains;
}

static int find_global(void *ctx, UNUSED struct arena *arena, const char *name,
                       struct value **value, struct error *err) {
    if (strcmp(name, "grains") == 0)
        *value = template_grains(ctx);
    else if (strcmp(name, "pillar") == 0)
        return (*value = content_pillar(ctx, err)) ? 0 : -1;
    else if (strcmp(name, "opts") == 0)
        return (*value = content_options(ctx, err)) ? 0 : -1;
    return 0;
}

static struct value *run_python(void *ctx, const char *path, struct str text,
                                struct value *variables, struct error *err) {
    return custom_render(ctx, path, text, variables, err);
}

struct renderer *content_renderer(struct function_context *ctx, struct error *err) {
    struct content *content = content_of(ctx);
    if (content->renderer)
        return content->renderer;
    struct render_host host = {.templates = {ctx, .has_function = has_function,
                                             .call = call_function, .global = find_global},
                               .run_python = run_python};
    if (!(host.files = content_files(ctx, err)) || !(host.settings = content_options(ctx, err)))
        return NULL;
    return content->renderer = renderer_new(ctx->arena, &host);
}

bool content_has_engine(const char *engine) {
    return strcmp(engine, "jinja") == 0 || strcmp(engine, "py") == 0;
}

int content_render(struct function_context *ctx, const char *engine,
                   const struct render_input *input, struct str *text, struct error *err) {
    if (!content_has_engine(engine))
        return error_set(err, "there is no template engine '%s'; there are jinja and py", engine);
    struct renderer *renderer = content_renderer(ctx, err);
    struct render_input placed = *input;
    placed.pipeline = engine;
    placed.env = content_saltenv(ctx, input->env);
    return renderer ? renderer_text(renderer, &placed, text, err) : -1;
}
