#include "ops/runner.h"

#include "agent/function.h"
#include "agent/nearest.h"
#include "agent/reference.h"

#include <errno.h>

enum {
    MAX_DEPTH = 16
};

/* clang-format off */
static const struct runner *const plain_modules[] = {
    audit_runners,
    events_runners,
    fileserver_runners,
    jobs_runners,
    manage_runners,
    orchestrate_runners,
    roster_runners,
    salt_runners,
    NULL,
};
/* clang-format on */
static const struct runner *const wheel_modules[] = {key_wheels, NULL};

static const struct runner *const *modules_of(enum runner_kind kind) {
    return kind == RUNNER_WHEEL ? wheel_modules : plain_modules;
}

static const struct runner *find(struct session *session, enum runner_kind kind, const char *name) {
    struct nearest nearest = {.given = str_of(name)};
    for (const struct runner *const *module = modules_of(kind); *module; module++) {
        for (const struct runner *runner = *module; runner->name; runner++) {
            if (strcmp(runner->name, name) == 0)
                return runner;
            nearest_offer(&nearest, runner->name);
        }
    }
    error_format(session->err, ENOENT, "'%s' is not available.%s%s", name,
                 nearest_hint(&nearest, session->arena),
                 kind == RUNNER_PLAIN ? " salt-run -d lists the runners." : "");
    return NULL;
}

static struct value *execute(struct runner_call *call, const struct runner *runner,
                             const struct value *positional, const struct value *keywords) {
    static _Thread_local int depth; /* Runners render templates, which may call runners. */
    struct session *session = call->session;
    struct value *result = NULL;
    args_lift_keywords(session->arena, &positional, &keywords);
    call->args = args_bind(session->arena, runner->args, positional, keywords, NULL, session->err);
    if (++depth > MAX_DEPTH)
        error_format(session->err, 0, "runners call each other over %d deep", MAX_DEPTH);
    else if (call->args && (session->client || master_connect(session, runner->reach) == 0))
        result = runner->run(call);
    depth--;
    if (!result)
        error_prefix(session->err, "%s", runner->name);
    return result;
}

struct value *runner_execute(struct runner_call *call, enum runner_kind kind, const char *name,
                             const struct value *positional, const struct value *keywords) {
    const struct runner *runner = find(call->session, kind, name);
    return runner ? execute(call, runner, positional, keywords) : NULL;
}

static struct value *run_request(struct session *session, enum runner_kind kind, const char *name,
                                 const struct value *positional, const struct value *keywords) {
    struct value *request = master_request(session, "run");
    value_set_text(request, "kind", kind == RUNNER_WHEEL ? "wheel" : "runner");
    value_set_text(request, "fun", name);
    if (positional)
        value_set(request, "arg", value_copy(session->arena, positional));
    if (keywords)
        value_set(request, "kwarg", value_copy(session->arena, keywords));
    value_set_int(request, "timeout_ms", session->timeout_ms);
    value_set_bool(request, "here", true);
    value_set_bool(request, "lacks_config", session->conf->is_partial);
    return request;
}

/* Sets `*result` only if the master has run the function itself. */
static int ask_master(struct runner_call *call, const struct value *request,
                      struct value **result) {
    struct session *session = call->session;
    if (client_send(session->client, request, session->err) < 0)
        return -1;
    for (struct client_event event = {0}; event.kind != CLIENT_END;) {
        if (session->owner.idle && !client_has_event(session->client))
            session->owner.idle(session->owner.context);
        if (client_next(session->client, session->arena, &event, session->err) < 0)
            return -1;
        if (value_get(event.value, "warning"))
            session_warn(session, "%s", value_get_text(event.value, "warning", ""));
        if (value_get(event.value, "return")) {
            *result = value_get(event.value, "return");
            call->retcode = (int)value_get_int(event.value, "retcode", 0);
            call->outputter = value_get_text(event.value, "outputter", NULL);
        }
    }
    return 0;
}

struct value *runner_invoke(struct runner_call *call, enum runner_kind kind, const char *name,
                            const struct value *positional, const struct value *keywords) {
    struct session *session = call->session;
    const struct runner *runner = find(session, kind, name);
    struct value *result = NULL;
    if (runner && runner_prints(runner))
        return execute(call, runner, positional, keywords);
    if (!runner || (!session->client && master_connect(session, runner->reach) < 0) ||
        ask_master(call, run_request(session, kind, name, positional, keywords), &result) < 0)
        return NULL;
    return result ?: execute(call, runner, positional, keywords);
}

struct value *runner_delegate(struct runner_call *call, enum runner_kind kind, const char *name,
                              const struct value *positional, const struct value *keywords) {
    struct value *request = run_request(call->session, kind, name, positional, keywords);
    struct value *result = NULL;
    value_set_bool(request, "here", false);
    if (!find(call->session, kind, name) || ask_master(call, request, &result) < 0)
        return NULL;
    return result ?: value_null(call->session->arena);
}

struct value *runner_manuals(struct arena *arena, enum runner_kind kind, const char *prefix) {
    struct value *manuals = value_map(arena);
    for (const struct runner *const *module = modules_of(kind); *module; module++)
        for (const struct runner *runner = *module; runner->name; runner++)
            if (str_starts_with(str_of(runner->name), str_of(prefix)))
                value_set(manuals, runner->name, reference_text(arena, runner->doc, runner->args));
    return manuals;
}

const char *runner_outputter_of(const struct value *fun) {
    const struct function_def *def = value_is(fun, VALUE_STR) ? function_find(fun->str) : NULL;
    return def ? def->outputter : NULL;
}
