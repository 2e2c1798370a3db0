#include "ops/runner.h"

#include "agent/function.h"
#include "agent/nearest.h"
#include "agent/reference.h"

#include <errno.h>

static const struct runner *const plain_modules[] = {
    fileserver_runners,
    jobs_runners,
    manage_runners,
    NULL,
};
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

struct value *runner_invoke(struct runner_call *call, enum runner_kind kind, const char *name,
                            const struct value *positional, const struct value *keywords) {
    struct session *session = call->session;
    const struct runner *runner = find(session, kind, name);
    if (!runner)
        return NULL;
    struct value *result = NULL;
    call->args = args_bind(session->arena, runner->args, positional, keywords, NULL, session->err);
    if (!call->args || (!session->client && master_connect(session, runner->reach) < 0) ||
        !(result = runner->run(call)))
        error_prefix(session->err, "%s", name);
    return result;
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
