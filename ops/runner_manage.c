/* The manage.* runners. As in Salt they run a real job, so "up" means that the agent answered. */
#include "agent/at_master.h"
#include "ops/job.h"
#include "ops/runner.h"

struct ping_args {
    struct value *tgt;
    const char *tgt_type;
    double timeout;
};

#define PING_ARGS                                                                                  \
    ARG(struct ping_args, tgt, ARG_ANY, "Which agents to ask.", .fallback = "*"),                  \
        ARG(struct ping_args, tgt_type, ARG_TEXT, "Its type, such as list, grain or relay.",       \
            .fallback = "glob"),                                                                   \
        ARG(struct ping_args, timeout, ARG_FLOAT, "The seconds that an agent has to answer."),     \
        ARG_IGNORE("gather_job_timeout")
static const struct arg_spec up_spec[] = {PING_ARGS, {0}};
static const struct arg_spec status_spec[] = {ARG_IGNORE("output"), PING_ARGS, {0}};
static const struct arg_spec down_spec[] = {ARG_REFUSE("removekeys"), PING_ARGS, {0}};

struct survey {
    struct arena *arena;
    struct value *answers; /* By name. False for an agent that gave none. */
};

static void note_answer(void *visitor, const struct outcome *outcome) {
    struct survey *survey = visitor;
    value_put(survey->answers, value_str(survey->arena, outcome->name),
              outcome->value && !outcome->retcode ? outcome->value
                                                  : value_bool(survey->arena, false));
}

/* The answers, in order of name. */
static struct value *ask(struct runner_call *call, const char *function) {
    const struct ping_args *args = call->args;
    struct session *session = call->session;
    struct value *request = job_request(session, args->tgt_type, args->tgt, function);
    if (args->timeout > 0)
        value_set_int(request, "timeout_ms", window_ms_of(args->timeout));
    struct survey survey = {session->arena, value_map(session->arena)};
    CLEANUP(job_free) struct job job = job_keeping(session, note_answer, &survey);
    if (job_run(&job, request) < 0)
        return NULL;
    value_sort_keys(survey.answers);
    return survey.answers;
}

static struct value *manage_status(struct runner_call *call) {
    const struct value *answers = ask(call, "test.ping");
    if (!answers)
        return NULL;
    struct arena *arena = call->session->arena;
    struct value *status = value_map(arena), *up = value_list(arena), *down = value_list(arena);
    for (size_t i = 0; i < answers->map.len; i++)
        value_append(value_truthy(answers->map.entries[i].value) ? up : down,
                     answers->map.entries[i].key);
    value_set(status, "up", up);
    value_set(status, "down", down);
    return status;
}

static struct value *manage_up(struct runner_call *call) {
    return value_get(manage_status(call), "up");
}

static struct value *manage_down(struct runner_call *call) {
    return value_get(manage_status(call), "down");
}

static const char *version_heading(const struct value *version) {
    if (version->type != VALUE_STR)
        return "Minion offline";
    int order = strverscmp(version->str.data, MANGROVE_VERSION);
    return order < 0 ? "Minion requires update"
                     : (order > 0 ? "Minion newer than master" : "Up to date");
}

static struct value *manage_versions(struct runner_call *call) {
    const struct value *answers = ask(call, "test.version");
    if (!answers)
        return NULL;
    struct value *groups = value_map(call->session->arena);
    for (size_t i = 0; i < answers->map.len; i++) {
        struct value_entry answer = answers->map.entries[i];
        const char *heading = version_heading(answer.value);
        if (!value_get(groups, heading))
            value_set(groups, heading, value_map(call->session->arena));
        value_put(value_get(groups, heading), answer.key, answer.value);
    }
    value_set_text(groups, "Master", MANGROVE_VERSION);
    return groups;
}

const struct runner manage_runners[] = {
    {"manage.down", manage_down, down_spec, CLIENT_RUNNING_MASTER,
     "Ping agents at every depth, and list those that do not answer."},
    {"manage.status", manage_status, status_spec, CLIENT_RUNNING_MASTER,
     "Ping agents at every depth, and list them as up or down."},
    {"manage.up", manage_up, up_spec, CLIENT_RUNNING_MASTER,
     "Ping agents at every depth, and list those that answer."},
    {"manage.versions", manage_versions, up_spec, CLIENT_RUNNING_MASTER,
     "Group agents by how their version compares with this master's."},
    {0},
};
