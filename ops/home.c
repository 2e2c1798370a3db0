#include "ops/home.h"

#include "agent/grains.h"
#include "agent/job_data.h"
#include "agent/system/texts.h"
#include "base/clock.h"
#include "base/merge.h"
#include "ops/argument.h"
#include "ops/home_files.h"
#include "ops/job.h"
#include "ops/runner.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

struct home {
    struct session *session;
    /* A template outside any runner. Its calls are not recorded, since pillar alone would make one
     * for each agent. */
    bool is_template;
};

static struct home *home_of(struct function_context *ctx) {
    static const char key;
    return job_data(ctx, &key, sizeof(struct home));
}

static void release_conf(void *conf) {
    conf_free(conf);
}

struct function_context *home_context(struct session *session) {
    return home_context_given(session, NULL);
}

struct function_context *home_context_given(struct session *session, const struct value *grains) {
    struct arena *arena = session->arena;
    struct value *settings = value_copy(arena, session->conf->settings);
    if (!str_ends_with(str_of(session->conf->id), STR("_master")))
        value_set(settings, "id", value_printf(arena, "%s_master", session->conf->id));
    struct conf *conf =
        conf_from_settings(CONF_MASTER, session->conf->folder, settings, session->err);
    if (!conf)
        return NULL;
    arena_defer(arena, release_conf, conf);
    conf->grains = value_map(conf->arena);
    struct function_context *ctx = arena_alloc(arena, sizeof *ctx);
    *ctx = (struct function_context){.conf = conf, .arena = arena};
    home_of(ctx)->session = session;
    if (conf->parent_count && !(ctx->source = home_files_of_relay(arena, conf, session->err)))
        return NULL;
    return (ctx->grains = grains ?: grains_collect(arena, conf, session->err)) ? ctx : NULL;
}

static struct session *session_for(struct function_context *ctx) {
    struct home *home = home_of(ctx);
    if (!home->session) {
        home->session = arena_alloc(ctx->arena, sizeof *home->session);
        *home->session =
            session_of(ctx->arena, ctx->conf, arena_alloc(ctx->arena, sizeof(struct error)));
        home->is_template = true;
    }
    return home->session;
}

/* The connection may be in the middle of a reply. An interruption must end the whole process, as it
 * would between two steps: a step that merely failed would set off those that handle failures. */
static struct value *fail(struct session *session, struct error *err) {
    *err = *session->err;
    master_disconnect(session);
    if (err->code == EINTR && session->owner.lends_signals) {
        session_warn(session, "%s", err->text);
        raise(SIGINT);
        exit(128 + SIGINT); /* A command in the background ignores that signal. */
    }
    return NULL;
}

static int reach_master(struct session *session) {
    return session->client ? 0 : master_connect(session, CLIENT_RUNNING_MASTER);
}

static struct value *call(struct function_context *ctx, const struct master_call *wanted,
                          int *retcode, struct error *err) {
    struct session *session = session_for(ctx);
    struct arguments given = arguments_sort(ctx->arena, wanted->positional, wanted->keywords);
    struct runner_call runner = {.session = session};
    struct value *value = (home_of(ctx)->is_template ? runner_execute : runner_invoke)(
        &runner, wanted->is_wheel ? RUNNER_WHEEL : RUNNER_PLAIN, wanted->name, given.positional,
        given.keywords);
    *retcode = runner.retcode;
    return value ?: fail(session, err);
}

/* A name that is spelt out, and that the master does not know, is as silent as any. */
static void add_unknown(struct value *agents, const struct value *request) {
    struct arena *arena = agents->map.arena;
    const struct value *target = value_get(request, "tgt");
    if (!value_is_text(value_get(request, "tgt_type"), "list") || flag_of(request, "subset"))
        return;
    struct items names =
        items_of(value_is(target, VALUE_STR) ? texts_split(arena, target->str, ',') : target);
    struct value *unknown = value_map(arena);
    value_set_text(unknown, "silence", "there is no agent of this name");
    for (size_t i = 0; i < names.len; i++)
        if (names.at[i]->type == VALUE_STR && !strpbrk(names.at[i]->str.data, "[]") &&
            !value_find(agents, names.at[i]))
            value_put(agents, names.at[i], unknown);
}

static struct value *describe_agents(const struct job_results *results) {
    struct value *agents = value_map(results->arena);
    for (size_t i = 0; i < results->len; i++) {
        const struct outcome *outcome = &results->outcomes[i];
        struct value *agent = value_map(results->arena);
        if (outcome->value) {
            value_set(agent, "ret", outcome->value);
            value_set_int(agent, "retcode", outcome->retcode);
        } else {
            value_set(agent, "silence", job_results_explain(results, outcome));
        }
        value_put(agents, value_str(results->arena, outcome->name), agent);
    }
    return agents;
}

struct value *home_run_job(struct session *session, const struct value *fields) {
    struct arena *arena = session->arena;
    struct value *request = job_request(session, "glob", value_get(fields, "tgt"), "");
    merge_shallow(request, fields);
    struct arguments given =
        arguments_sort(arena, value_get(fields, "arg"), value_get(fields, "kwarg"));
    value_set(request, "arg", given.positional);
    value_set(request, "kwarg", given.keywords);
    struct job_results results;
    if (reach_master(session) < 0 || job_collect(session, request, &results) < 0)
        return NULL;
    struct value *job = value_map(arena), *agents = describe_agents(&results);
    add_unknown(agents, request);
    value_sort_keys(agents);
    value_set(job, "jid", texts_value_or_null(arena, results.jid));
    value_set(job, "agents", agents);
    return job;
}

static struct value *run_job(struct function_context *ctx, const struct value *fields,
                             struct error *err) {
    return home_run_job(session_for(ctx), fields) ?: fail(session_for(ctx), err);
}

static int read_events(struct session *session, int64_t deadline_ms, master_event_visit *visit,
                       void *visitor) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    for (int64_t left_ms; (left_ms = deadline_ms - clock_monotonic_ms()) > 0;
         arena_reset(scratch)) {
        struct client_event event;
        if (!client_has_event(session->client) && !client_wait(session->client, (int)left_ms))
            continue;
        if (client_next(session->client, scratch, &event, session->err) < 0)
            return -1;
        if (value_is_text(value_get(event.value, "tag"), "mangrove/gap"))
            session_warn(session, "warning: events came too fast, and some were missed");
        else if (value_get(event.value, "tag") && !visit(visitor, event.value))
            return 1;
    }
    return 0;
}

static int listen_for(struct function_context *ctx, const char *glob, int64_t timeout_ms,
                      master_event_visit *visit, void *visitor, struct error *err) {
    struct session *session = session_for(ctx);
    struct value *request = master_request(session, "listen"), *tags = value_list(ctx->arena);
    value_append(tags, value_text(ctx->arena, glob));
    value_set(request, "tags", tags);
    int status =
        reach_master(session) < 0 || client_send(session->client, request, session->err) < 0
            ? -1
            : read_events(session, clock_monotonic_ms() + timeout_ms, visit, visitor);
    if (status < 0)
        fail(session, err);
    master_disconnect(session);
    return status;
}

const struct at_master home_calls = {call, run_job, listen_for};
