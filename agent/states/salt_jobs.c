/* salt.state and salt.function: the steps of an orchestration that are jobs. */
#include "agent/at_master.h"
#include "agent/state.h"
#include "agent/system/texts.h"

enum {
    MAX_REASONS = 20 /* In a comment. */
};

struct job_args {
    struct value *tgt;
    const char *tgt_type, *batch;
    double timeout;
    int64_t subset, allow_fail;
    bool expect_minions, failhard;
    struct arg_texts fail_minions;

    /* salt.state */
    bool highstate, concurrent;
    struct arg_texts sls;
    struct value *top, *saltenv, *pillarenv, *test, *pillar, *exclude, *queue;

    /* salt.function */
    const char *fail_function;
    struct value *arg, *kwarg;
};

#define ROW(...) ARG(struct job_args, __VA_ARGS__)
#define JOB_ROWS                                                                                   \
    { .type = ARG_GROUP, .struct_size = sizeof(struct job_args), .group = job_spec }

static const struct arg_spec job_spec[] = {
    ROW(tgt, ARG_ANY, "The target.", .required = true),
    ROW(tgt_type, ARG_TEXT, "Its type, such as list, grain or compound.", .fallback = "glob"),
    ROW(timeout, ARG_FLOAT, "The seconds that an agent has to take up the job."),
    ROW(batch, ARG_TEXT, "How many agents run it at a time: a count, or a share such as 10%."),
    ROW(subset, ARG_INT, "Run on only this many of the matches, picked at random."),
    ROW(failhard, ARG_BOOL, "A failure ends the batch, and the orchestration."),
    ROW(expect_minions, ARG_BOOL, "False overlooks silent agents.", .fallback = "True"),
    ROW(fail_minions, ARG_TEXTS, "Agents whose failure is to be overlooked."),
    ROW(allow_fail, ARG_INT, "How many others may fail."),
    ARG_IGNORE("orchestration_jid"),
    ARG_REFUSE("ssh"),
    ARG_REFUSE("roster"),
    ARG_REFUSE("ret"),
    ARG_REFUSE("ret_config"),
    ARG_REFUSE("ret_kwargs"),
    {0},
};

static const struct arg_spec state_spec[] = {
    JOB_ROWS,
    ROW(highstate, ARG_BOOL, "Run the highstate."),
    ROW(top, ARG_ANY, "Or else this top file."),
    ROW(sls, ARG_TEXTS, "Or else these SLS files."),
    ROW(saltenv, ARG_ANY, "The environment of the states."),
    ROW(pillarenv, ARG_ANY, "The only environment to take pillar from."),
    ROW(pillar, ARG_ANY, "A map to lay over the agents' pillar."),
    ROW(exclude, ARG_ANY, "SLS names, or maps such as {id: name}, to leave out."),
    ROW(test, ARG_ANY, "True for a dry run. In a dry orchestration, every run is one."),
    ROW(queue, ARG_ANY, "Wait for another run on the agent to end, rather than fail."),
    ROW(concurrent, ARG_BOOL, "Run even beside another."),
    {0},
};

static const struct arg_spec function_spec[] = {
    JOB_ROWS,
    ROW(arg, ARG_ANY, "A list of arguments."),
    ROW(kwarg, ARG_MAP, "A map of keywords."),
    ROW(fail_function, ARG_TEXT,
        "A function that gets each result, and returns False if it is bad."),
    {0},
};

static int set_batch(struct value *fields, const char *text, struct error *err) {
    struct str digits = str_trim(str_of(text));
    bool percent = str_ends_with(digits, STR("%"));
    digits.len -= percent;
    int64_t size;
    if (!str_to_int(digits, &size) || size < 1 || (percent && size > 100))
        return error_set(err, "batch takes a count such as 10, or 1%% to 100%%, not '%s'", text);
    value_set_int(fields, percent ? "batch_percent" : "batch", size);
    return 0;
}

/* Returns the job's agents. */
static struct value *run_job(struct state *state, const struct job_args *args, struct value *fields,
                             struct error *err) {
    const struct at_master *master = at_master(state->ctx, err);
    if (!master || (args->batch && set_batch(fields, args->batch, err) < 0))
        return NULL;
    value_set(fields, "tgt", args->tgt);
    value_set_text(fields, "tgt_type", args->tgt_type);
    if (args->timeout > 0)
        value_set_int(fields, "timeout_ms", window_ms_of(args->timeout));
    if (args->subset)
        value_set_int(fields, "subset", args->subset);
    if (args->batch && (args->failhard || state->ctx->conf->failhard))
        value_set_bool(fields, "failhard", true);
    const struct value *job = master->run_job(state->ctx, fields, err);
    state->jid = value_get_text(job, "jid", NULL);
    return value_get(job, "agents");
}

/* The agents of one job, sorted into how they fared. */
struct tally {
    struct state *state;
    const struct job_args *args;
    struct value *excused; /* A set. */
    struct value *shown;   /* What goes into the changes, by name. */
    struct value *failed, *unchanged;
    size_t silent;
};

static struct tally tally_for(struct state *state, const struct job_args *args) {
    struct arena *arena = state->arena;
    struct tally tally = {state,
                          args,
                          value_map(arena),
                          .shown = value_map(arena),
                          .failed = value_list(arena),
                          .unchanged = value_list(arena)};
    const struct value *names = texts_of_args(arena, args->fail_minions);
    for (size_t i = 0; i < names->list.len; i++)
        value_put(tally.excused, names->list.items[i], names->list.items[i]);
    return tally;
}

static void count_failure(struct tally *tally, struct value *name, struct value *result) {
    value_put(tally->shown, name, result);
    if (!value_find(tally->excused, name))
        value_append(tally->failed, name);
}

/* Returns the agent's result, or NULL after counting its silence. Salt shows that as False. */
static struct value *result_of(struct tally *tally, struct value_entry agent) {
    struct value *result = value_get(agent.value, "ret");
    if (result)
        return result;
    if (tally->silent++ < MAX_REASONS)
        state_comment(tally->state, "%s: %s", agent.key->str.data,
                      value_get_text(agent.value, "silence", ""));
    if (tally->args->expect_minions)
        count_failure(tally, agent.key, value_bool(tally->state->arena, false));
    return NULL;
}

static bool has_failed(const struct tally *tally) {
    return tally->failed->list.len && (int64_t)tally->failed->list.len > tally->args->allow_fail;
}

static const char *joined(const struct tally *tally, const struct value *names) {
    struct arena *arena = tally->state->arena;
    return texts_join(arena, names->type == VALUE_MAP ? texts_of_keys(arena, names) : names, ", ");
}

static struct value *state_fields(struct arena *arena, const struct job_args *args, bool dry_run) {
    const struct {
        const char *name;
        struct value *value;
    } passed_on[] = {
        {"saltenv", args->saltenv}, {"pillarenv", args->pillarenv},
        {"pillar", args->pillar},   {"exclude", args->exclude},
        {"queue", args->queue},     {"test", dry_run ? value_bool(arena, true) : args->test},
    };
    struct value *fields = value_map(arena), *kwarg = value_map(arena), *arg = value_list(arena);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (passed_on[i].value && passed_on[i].value->type != VALUE_NULL)
            value_set(kwarg, passed_on[i].name, passed_on[i].value);
    if (args->concurrent)
        value_set_bool(kwarg, "concurrent", true);
    bool has_top = value_truthy(args->top);
    if (!args->highstate)
        value_append(
            arg, has_top
                     ? args->top
                     : value_text(arena, texts_join(arena, texts_of_args(arena, args->sls), ",")));
    value_set_text(fields, "fun",
                   args->highstate ? "state.highstate" : (has_top ? "state.top" : "state.sls"));
    value_set(fields, "arg", arg);
    value_set(fields, "kwarg", kwarg);
    return fields;
}

static int state_inspect(struct state *state, const void *raw, struct error *err) {
    const struct job_args *args = raw;
    if (!args->highstate && !value_truthy(args->top) &&
        !texts_of_args(state->arena, args->sls)->list.len)
        return error_set(err, "Nothing was run: give highstate, top or sls");
    return STATE_PENDING;
}

/* Whether any state of a run has changed something, or, in a dry run, would. */
static bool has_changes(const struct value *run) {
    for (size_t i = 0; i < run->map.len; i++) {
        const struct value *result = run->map.entries[i].value;
        if (value_truthy(value_get(result, "changes")) ||
            value_is(value_get(result, "result"), VALUE_NULL))
            return true;
    }
    return false;
}

static void count_run(struct tally *tally, struct value_entry agent) {
    struct value *run = result_of(tally, agent);
    if (!run)
        return;
    if (run->type != VALUE_MAP || value_get_int(agent.value, "retcode", 0))
        count_failure(tally, agent.key, run);
    else if (has_changes(run))
        value_put(tally->shown, agent.key, run);
    else
        value_append(tally->unchanged, agent.key);
}

static int run_states(struct state *state, const struct job_args *args, bool dry_run,
                      struct error *err) {
    const struct value *agents =
        run_job(state, args, state_fields(state->arena, args, dry_run), err);
    if (!agents)
        return -1;
    if (!agents->map.len && args->expect_minions)
        return error_set(err, "No agent matches the target");
    struct tally tally = tally_for(state, args);
    for (size_t i = 0; i < agents->map.len; i++)
        count_run(&tally, agents->map.entries[i]);
    if (tally.shown->map.len) {
        value_set_text(state->changes, "out", "highstate");
        value_set(state->changes, "ret", tally.shown);
    }
    state->expected = state->changes;
    if (has_failed(&tally))
        return error_set(err, "The run failed on: %s", joined(&tally, tally.failed));
    if (tally.shown->map.len)
        state_comment(state, "Changes on: %s", joined(&tally, tally.shown));
    if (tally.unchanged->list.len)
        state_comment(state, "No changes on: %s", joined(&tally, tally.unchanged));
    bool is_dry = dry_run || (args->test && args_as_bool(args->test));
    return is_dry && tally.shown->map.len ? STATE_PENDING : STATE_GOOD;
}

static int state_apply(struct state *state, const void *args, struct error *err) {
    return run_states(state, args, false, err);
}

static int state_rehearse(struct state *state, const void *args, struct error *err) {
    return run_states(state, args, true, err);
}

static int function_inspect(struct state *state, const void *raw, struct error *err) {
    const struct job_args *args = raw;
    if (!at_master(state->ctx, err))
        return -1;
    return state_pending(state, "%s would be run on %s", state->name,
                         args_as_str(state->arena, args->tgt).data);
}

static struct value *function_fields(struct state *state, const struct job_args *args) {
    struct value *fields = value_map(state->arena), *arg = value_list(state->arena);
    if (value_is(args->arg, VALUE_LIST)) {
        arg = args->arg;
    } else if (value_is(args->arg, VALUE_STR)) {
        state_warn(state, "arg should be a list; it was split into words");
        arg = texts_words(state->arena, args->arg->str);
    } else if (args->arg && args->arg->type != VALUE_NULL) {
        value_append(arg, args->arg);
    }
    value_set_text(fields, "fun", state->name);
    value_set(fields, "arg", arg);
    value_set(fields, "kwarg", args->kwarg ?: value_map(state->arena));
    return fields;
}

static int count_result(struct tally *tally, struct value_entry agent, struct error *err) {
    struct state *state = tally->state;
    struct value *result = result_of(tally, agent);
    if (!result)
        return 0;
    bool is_good = !value_get_int(agent.value, "retcode", 0) &&
                   !(result->type == VALUE_BOOL && !result->boolean);
    if (is_good && tally->args->fail_function) {
        struct value *positional = value_list(state->arena);
        value_append(positional, result);
        const struct value *verdict =
            function_call(state->ctx, str_of(tally->args->fail_function), positional, NULL, err);
        if (!verdict)
            return error_wrap(err, "fail_function");
        is_good = value_truthy(verdict);
    }
    if (is_good)
        value_put(tally->shown, agent.key, result);
    else
        count_failure(tally, agent.key, result);
    return 0;
}

static int function_apply(struct state *state, const void *raw, struct error *err) {
    const struct job_args *args = raw;
    const struct value *agents = run_job(state, args, function_fields(state, args), err);
    if (!agents)
        return -1;
    if (!agents->map.len)
        return error_set(err, "No agent matches the target");
    struct tally tally = tally_for(state, args);
    value_set(state->changes, "ret", tally.shown);
    for (size_t i = 0; i < agents->map.len; i++)
        if (count_result(&tally, agents->map.entries[i], err) < 0)
            return -1;
    if (has_failed(&tally))
        return error_set(err, "%s failed on: %s", state->name, joined(&tally, tally.failed));
    return state_good(state, "%s ran on: %s", state->name, joined(&tally, tally.shown));
}

const struct state_def salt_job_states[] = {
    {"salt.function", function_inspect, function_apply, function_spec,
     .doc = "In an orchestration, run the function that `name` names on agents."},
    {"salt.state", state_inspect, state_apply, state_spec, .rehearse = state_rehearse,
     .doc = "In an orchestration, run states on agents."},
    {0},
};
