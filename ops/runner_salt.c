/* salt.* and test.*: calling execution functions from where only runners can be called, and runners
 * to try things out with. */
#include "agent/content.h"
#include "ops/home.h"
#include "ops/runner.h"

#include <errno.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

struct call_args {
    struct value *tgt, *fun, *tgt_type, *arg, *kwarg;
    double seconds;
    bool with_pillar;
};

#define ROW(...) ARG(struct call_args, __VA_ARGS__)
#define REST_ROWS ROW(arg, ARG_VARARGS, "Any values."), ROW(kwarg, ARG_KEYWORDS, "Any keywords.")

static const struct arg_spec cmd_spec[] = {
    ROW(fun, ARG_ANY, "The function.", .required = true),
    ROW(with_pillar, ARG_BOOL, "Give it the master's pillar.", .keyword_only = true),
    REST_ROWS,
    {0},
};

static struct value *salt_cmd(struct runner_call *call) {
    const struct call_args *args = call->args;
    struct function_context *ctx = home_context(call->session);
    if (!ctx)
        return NULL;
    master_disconnect(call->session); /* Or a master that starts would wait for its stores. */
    if (!args->with_pillar)
        content_scope(ctx)->pillar = value_map(ctx->arena);
    struct value *result = function_call(ctx, args_as_str(ctx->arena, args->fun), args->arg,
                                         args->kwarg, call->session->err);
    call->retcode = ctx->retcode;
    return result;
}

static const struct arg_spec execute_spec[] = {
    ROW(tgt, ARG_ANY, "The target.", .required = true),
    ROW(fun, ARG_ANY, "The function.", .required = true),
    ROW(arg, ARG_LIST, "Its positional arguments."),
    ARG_AS("timeout", struct call_args, seconds, ARG_FLOAT,
           "The seconds that an agent has to take up the job."),
    ROW(tgt_type, ARG_ANY, "The target's type, such as list or grain.", .fallback = "glob"),
    ARG_REFUSE("ret"),
    ARG_REFUSE("jid"),
    ROW(kwarg, ARG_MAP, "The function's keywords."),
    {0},
};

/* As in Salt, a silent agent's result is False. */
static struct value *results_of(struct runner_call *call, struct value *agents) {
    for (size_t i = 0; i < agents->map.len; i++) {
        struct value_entry *agent = &agents->map.entries[i];
        struct value *result = value_get(agent->value, "ret");
        if (!result)
            session_warn(call->session, "%s: %s", agent->key->str.data,
                         value_get_text(agent->value, "silence", ""));
        call->retcode |= !result || flag_of(agent->value, "retcode");
        agent->value = result ?: value_bool(call->session->arena, false);
    }
    call->retcode |= !agents->map.len;
    return agents;
}

static struct value *salt_execute(struct runner_call *call) {
    const struct call_args *args = call->args;
    struct session *session = call->session;
    struct value *fields = value_map(session->arena);
    value_set(fields, "tgt", args->tgt);
    value_set(fields, "tgt_type", args->tgt_type);
    value_set(fields, "fun", args->fun);
    value_set(fields, "arg", args->arg ?: value_list(session->arena));
    value_set(fields, "kwarg", args->kwarg ?: value_map(session->arena));
    if (args->seconds > 0)
        value_set_int(fields, "timeout_ms", window_ms_of(args->seconds));
    const struct value *job = home_run_job(session, fields);
    return job ? results_of(call, value_get(job, "agents")) : NULL;
}

static const struct arg_spec arg_spec[] = {REST_ROWS, {0}};

static struct value *test_arg(struct runner_call *call) {
    const struct call_args *args = call->args;
    struct value *echo = value_map(call->session->arena);
    value_set(echo, "args", args->arg);
    value_set(echo, "kwargs", args->kwarg);
    return echo;
}

static const struct arg_spec sleep_spec[] = {
    ARG_AS("s_time", struct call_args, seconds, ARG_FLOAT, "How many seconds.", .fallback = "10"),
    {0},
};

static struct value *test_sleep(struct runner_call *call) {
    double seconds = fmin(fmax(((const struct call_args *)call->args)->seconds, 0), INT32_MAX);
    struct timespec rest = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    master_disconnect(call->session);
    TEMP_FAILURE_RETRY(nanosleep(&rest, &rest));
    return value_bool(call->session->arena, true);
}

const struct runner salt_runners[] = {
    {"salt.cmd", salt_cmd, cmd_spec, CLIENT_STORES,
     "Call an execution function on this master's own machine."},
    {"salt.execute", salt_execute, execute_spec, CLIENT_RUNNING_MASTER,
     "Run a job, and return each agent's result."},
    {"test.arg", test_arg, arg_spec, CLIENT_STORES, "Return the arguments as they were read."},
    {"test.sleep", test_sleep, sleep_spec, CLIENT_STORES, "Wait, and then return True."},
    {0},
};
