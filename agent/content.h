/* A job's view of the site's content: files, pillar and templates. Each part is set up when it is
 * first asked for, so a job that needs none pays nothing. Everything lives in the job's arena. */
#pragma once
#include "agent/function.h"
#include "render/files.h"
#include "render/pillar.h"
#include "render/renderer.h"

/* An agent keeps its pillar in memory, for the functions that in Salt read such a copy. */
enum pillar_age {
    PILLAR_FRESH,
    PILLAR_KEPT,
    PILLAR_RENEWED, /* Fresh, and kept from now on. */
};

/* The one place where a master stands in for the local roots. Whoever runs a job gives one to
 * function_run_from. Nothing should touch the network before it is called. */
struct content_source {
    void *data;
    const struct files *files;
    /* The agent's pillar, as content_compile_pillar gives it at the master: a map. */
    struct value *(*pillar)(void *data, struct arena *arena, const struct pillar_request *request,
                            enum pillar_age age, struct error *err);
    /* What content_shared_settings gives at the master that serves the files. May be NULL. */
    struct value *(*settings)(void *data, struct arena *arena, struct error *err);
    /* A state run is about to need `env`, and `pillar` unless that is NULL. May be NULL. */
    void (*expect)(void *data, const char *env, bool reads_top,
                   const struct pillar_request *pillar);

    /* The way to this machine's agent, which is all that a source with no `files` is. `ask` returns
     * the reply's one item, or a null value if no agent runs. `tell` waits for nothing. */
    struct value *(*ask)(void *data, struct arena *arena, const struct value *request,
                         struct error *err);
    void (*tell)(void *data, const struct value *request);
    /* For a request that is bound for a master, and may be completed on the way. */
    struct value *(*request)(void *data, struct arena *arena, struct value *request,
                             struct error *err);
    /* The agent's Puppet catalog, as puppet_catalog_compile gives it. May be NULL. */
    struct value *(*catalog)(void *data, struct arena *arena, const char *environment,
                             struct value *facts, struct error *err);
};

/* For masters. The settings that say how a state tree is to be read, which agents take over. */
RETURNS_NONNULL struct value *content_shared_settings(struct arena *arena, const struct conf *conf);
/* For masters, in a worker: templates may call any function. Compiles from `pillar_roots`. An error
 * names the SLS at fault; its cause, which may quote a secret, is left out unless
 * `pillar_safe_render_error` is off. The log gets the file and line. */
struct value *content_compile_pillar(struct arena *arena, const struct conf *conf,
                                     const struct pillar_request *request, struct error *err);
/* The pillar top files as they render for that agent, merged, with every target. */
struct value *content_pillar_top(struct arena *arena, const struct conf *conf,
                                 const struct pillar_request *request, struct error *err);

/* What a job works on at the moment. A state run changes it as it goes, and restores it. */
struct content_scope {
    const char *saltenv;   /* NULL if none was chosen. */
    const char *pillarenv; /* Likewise. */
    const char *sls;       /* That of the running state, or NULL. */
    const char *runas;     /* The running state's, for the commands that it starts. Or NULL. */
    const struct value *pillar_override;
    struct value *pillar; /* NULL until it is needed. Clear it to have it compiled afresh. */
    bool test;            /* For `opts`. State modules are told by being left unapplied. */
};

RETURNS_NONNULL struct content_scope *content_scope(struct function_context *ctx);
/* `chosen` unless it is NULL, else the running state's environment, the configured one, or base. */
RETURNS_NONNULL const char *content_saltenv(struct function_context *ctx, const char *chosen);
/* The agent's name; while a master compiles pillar, the name of the agent that it is for. */
RETURNS_NONNULL const char *content_agent_name(struct function_context *ctx);

/* Lets a master be asked for files and pillar together, in one round trip. */
void content_expect_run(struct function_context *ctx, bool reads_top);

/* These give NULL on failure. */
/* The reply's one item, or a null value. For an agent's job that has a source. */
struct value *content_request(struct function_context *ctx, struct value *request,
                              struct error *err);
const struct files *content_files(struct function_context *ctx, struct error *err);
/* The job's own copy, shared by all its functions and templates. */
struct value *content_pillar(struct function_context *ctx, struct error *err);
/* The same. PILLAR_KEPT counts only in a job's own function, and before the job has a copy. */
struct value *content_pillar_aged(struct function_context *ctx, enum pillar_age age,
                                  struct error *err);
/* Salt's `opts`: a copy of the settings, with the master's shared ones and the scope laid over. */
struct value *content_options(struct function_context *ctx, struct error *err);
/* Its templates see `salt`, `grains`, `pillar` and `opts`. */
struct renderer *content_renderer(struct function_context *ctx, struct error *err);

/* Renders a file's or a command's template. `engine` is the user's `template` argument: "jinja"
 * or "py". An input without `env` gets the running state's. Returns as renderer_text does:
 *
 *     struct render_input input = {.path = "nginx/site.conf", .variables = context};
 *     int found = content_render(ctx, args->template, &input, &text, err); */
int content_render(struct function_context *ctx, const char *engine,
                   const struct render_input *input, struct str *text, struct error *err);
bool content_has_engine(const char *engine);
