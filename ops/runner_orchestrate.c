/* Orchestrations: a state run on the master, whose salt.* steps act on the fleet. */
#include "ops/home.h"
#include "ops/runner.h"

struct orchestrate_args {
    struct value *mods, *saltenv, *test, *exclude, *pillar, *pillarenv, *failhard;
};

#define ROW(field, ...) ARG(struct orchestrate_args, field, ARG_ANY, __VA_ARGS__)
#define FIRST_ROWS                                                                                 \
    ROW(mods, "SLS names, in a list or with commas.", .required = true),                           \
        ROW(saltenv, "Their environment.", .fallback = "base"),                                    \
        ROW(test, "True for a dry run, which changes nothing.")
#define PILLAR_ROWS                                                                                \
    ROW(pillar, "A map to lay over the master's pillar."),                                         \
        ROW(pillarenv, "The only environment to take that from."), ARG_REFUSE("pillar_enc")

static const struct arg_spec run_spec[] = {
    FIRST_ROWS,
    ROW(exclude, "SLS names, or maps such as {id: name}, to leave out."),
    PILLAR_ROWS,
    ARG_IGNORE("orchestration_jid"),
    ROW(failhard, "End at the first step that fails."),
    {0},
};
static const struct arg_spec show_spec[] = {FIRST_ROWS, ARG_IGNORE("queue"), PILLAR_ROWS, {0}};

static struct value *keywords_of(const struct runner_call *call) {
    const struct orchestrate_args *args = call->args;
    const struct {
        const char *name;
        struct value *value;
    } given[] = {
        {"mods", args->mods},         {"saltenv", args->saltenv}, {"test", args->test},
        {"exclude", args->exclude},   {"pillar", args->pillar},   {"pillarenv", args->pillarenv},
        {"failhard", args->failhard},
    };
    struct value *keywords = value_map(call->session->arena);
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (given[i].value)
            value_set(keywords, given[i].name, given[i].value);
    return keywords;
}

/* Gives what `function` returns, under the master's name. */
static struct value *run_here(struct runner_call *call, struct function_context *ctx,
                              const char *function) {
    struct value *keywords = keywords_of(call), *by_name = value_map(ctx->arena);
    /* Orchestrations nest, and the reactor starts many at once. */
    value_set_bool(keywords, "concurrent", true);
    struct value *result = function_call(ctx, str_of(function), NULL, keywords, call->session->err);
    if (!result)
        return NULL;
    call->retcode = ctx->retcode != 0;
    value_set(by_name, ctx->conf->id, result);
    return by_name;
}

static struct value *orchestrate(struct runner_call *call, struct function_context *ctx) {
    struct value *data = run_here(call, ctx, "state.sls");
    if (!data)
        return NULL;
    struct value *result = value_map(call->session->arena);
    value_set(result, "data", data);
    value_set_text(result, "outputter", call->outputter = "highstate");
    value_set_int(result, "retcode", call->retcode);
    return result;
}

/* The steps have had their effects, so a failure here must not change the outcome. It takes a new
 * connection, since the master may have restarted after the last job. */
static void record_end(const struct runner_call *call, struct value *record, struct value *result) {
    struct session *session = call->session;
    struct error outcome = *session->err;
    value_set_text(record, "op", "orchestration_ended");
    value_set(record, "return", result ?: value_printf(session->arena, "ERROR: %s", outcome.text));
    value_set_int(record, "retcode", result ? call->retcode : 1);
    if (master_connect(session, CLIENT_RUNNING_MASTER) < 0 || !master_call(session, record)) {
        session_warn(session, "warning: the result is not in the history: %s", session->err->text);
        master_disconnect(session);
    }
    *session->err = outcome;
}

static struct value *state_orchestrate(struct runner_call *call) {
    struct function_context *ctx = home_context(call->session);
    if (!ctx)
        return NULL;
    struct value *record = master_request(call->session, "orchestration_began");
    value_set_text(record, "name", ctx->conf->id);
    struct value *keywords = value_copy(ctx->arena, keywords_of(call));
    value_set(record, "mods", value_remove(keywords, value_text(ctx->arena, "mods")));
    value_set(record, "kwarg", keywords);
    const struct value *summary = master_call_one(call->session, record, VALUE_MAP);
    if (!summary)
        return NULL;
    value_set_text(record, "jid", value_get_text(summary, "jid", ""));
    struct value *result = orchestrate(call, ctx);
    record_end(call, record, result);
    return result;
}

static struct value *state_orchestrate_show_sls(struct runner_call *call) {
    struct function_context *ctx = home_context(call->session);
    return ctx ? run_here(call, ctx, "state.show_sls") : NULL;
}

const struct runner orchestrate_runners[] = {
    {"state.orch", state_orchestrate, run_spec, CLIENT_RUNNING_MASTER,
     "Another name for state.orchestrate."},
    {"state.orch_show_sls", state_orchestrate_show_sls, show_spec, CLIENT_RUNNING_MASTER,
     "Another name for state.orchestrate_show_sls."},
    {"state.orchestrate", state_orchestrate, run_spec, CLIENT_RUNNING_MASTER,
     "Run SLS files on this master, with steps that act on the fleet in order."},
    {"state.orchestrate_show_sls", state_orchestrate_show_sls, show_spec, CLIENT_RUNNING_MASTER,
     "Show an orchestration as it renders, and run none of it."},
    {"state.sls", state_orchestrate, run_spec, CLIENT_RUNNING_MASTER,
     "Another name for state.orchestrate."},
    {0},
};
