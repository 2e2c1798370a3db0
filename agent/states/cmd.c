/* cmd: commands and scripts. A stateful one says in its output whether it changed anything. */
#include "agent/state.h"
#include "agent/system/script.h"
#include "agent/system/texts.h"
#include "base/json.h"

#include <strings.h>

struct cmd_args {
    struct script script;
    struct command_options options;
    struct value *stateful;
    bool ignore_timeout;
};

static const struct arg_spec run_spec[] = {
    ARG_INCLUDE(struct cmd_args, options, command_options_spec),
    ARG(struct cmd_args, stateful, ARG_ANY,
        "Read `changed` and `comment` from the output: a JSON object, or a last line of "
        "KEY=VALUE words. A list with `test_name` gives a harmless command for dry runs."),
    ARG(struct cmd_args, ignore_timeout, ARG_BOOL, "Succeed if the timeout ends the command."),
    ARG_REFUSE("root"),
    {0},
};

static const struct arg_spec run_script_spec[] = {
    ARG_INCLUDE(struct cmd_args, script, script_spec),
    {.type = ARG_GROUP, .struct_size = sizeof(struct cmd_args), .group = run_spec},
    {0},
};

/* The map of the KEY=VALUE words in the last line of `*output`, which loses that line. */
static struct value *read_last_line(struct arena *arena, struct str *output, struct error *err) {
    const char *newline = memrchr(output->data, '\n', output->len);
    size_t start = newline ? (size_t)(newline - output->data) : 0;
    const struct value *words = command_split(arena, str_slice(*output, start, output->len), err);
    struct value *report = words ? value_map(arena) : NULL;
    for (size_t i = 0; words && i < words->list.len; i++) {
        struct str value = words->list.items[i]->str, key;
        if (str_find(value, STR("=")) < 0 || !str_next_field(&value, '=', &key))
            return NULL;
        value_put(report, value_str(arena, key), value_str(arena, value));
    }
    output->len = start;
    return report;
}

/* 1 or 0, or -1 if it is neither. */
static int truth_of(struct arena *arena, const struct value *changed) {
    static const char *const words[] = {"false", "true", "no", "yes", "0", "1"};
    for (size_t i = 0; changed && i < COUNT_OF(words); i++)
        if (strcasecmp(args_as_str(arena, changed).data, words[i]) == 0)
            return (int)(i % 2);
    return changed ? -1 : 0;
}

/* Replaces the changes, which are the command's outcome, by what its output reports. */
static int reinterpret(struct state *state, struct error *err) {
    struct arena *arena = state->arena;
    const struct value *outcome = state->changes;
    struct str output = str_trim(value_get(outcome, "stdout")->str);
    struct value *report = json_parse(arena, output, err);
    if (report)
        output.len = 0;
    else
        report = read_last_line(arena, &output, err);
    int changed = truth_of(arena, value_get(report, "changed"));
    if (!value_is(report, VALUE_MAP) || changed < 0)
        return error_set(err, "a stateful command must print a JSON object, or end with a line "
                              "such as: changed=yes comment='did it'");
    const struct value *comment = value_remove(report, value_text(arena, "comment"));
    state->comment =
        comment ? args_as_str(arena, comment).data : value_get_text(outcome, "stderr", "");
    for (size_t i = 0; i < outcome->map.len; i++)
        if (!value_find(report, outcome->map.entries[i].key))
            value_put(report, outcome->map.entries[i].key, outcome->map.entries[i].value);
    value_set_str(report, "stdout", output);
    state->changes = changed ? report : value_map(arena);
    return 0;
}

typedef int launcher(struct state *state, const struct cmd_args *args, const char *name,
                     struct command_result *result, struct error *err);

static int launch_command(struct state *state, const struct cmd_args *args, const char *name,
                          struct command_result *result, struct error *err) {
    return command_run(state->ctx, value_text(state->arena, name), &args->options, result, err);
}

/* The name is the source, unless that is given, and then any arguments. */
static int launch_script(struct state *state, const struct cmd_args *args, const char *name,
                         struct command_result *result, struct error *err) {
    struct script script = args->script;
    struct str rest = str_of(name), first;
    texts_next_word(&rest, &first);
    if (!value_truthy(script.source))
        script.source = value_str(state->arena, first);
    if (!value_truthy(script.args))
        script.args = str_trim(rest).len ? value_str(state->arena, rest) : NULL;
    int status = script_run(state->ctx, &script, &args->options, result, err);
    if (status == SCRIPT_MISSING)
        state->changes = script_missing_value(state->arena, "");
    return status;
}

static int execute(struct state *state, const struct cmd_args *given, launcher *launch,
                   const char *name, struct error *err) {
    struct cmd_args args = *given;
    args.options.python_shell = true;
    args.options.live = live_add;
    struct command_result result;
    if (launch(state, &args, name, &result, err) < 0)
        return -1;
    if (result.timed_out && args.ignore_timeout)
        result.retcode = 0;
    state->changes = command_result_value(state->arena, &result);
    if (args.options.bg)
        value_set(state->changes, "retcode", value_null(state->arena));
    bool stateful = args.stateful && args_as_bool(args.stateful);
    if (stateful && reinterpret(state, err) < 0 && !result.retcode)
        return -1;
    if (result.timed_out && result.retcode)
        return error_set(err, "Command \"%s\" timed out", name);
    if (result.retcode)
        return error_set(err, "Command \"%s\" failed with code %d", name, result.retcode);
    return stateful ? STATE_GOOD : state_good(state, "Command \"%s\" run", name);
}

static int rehearse(struct state *state, const struct cmd_args *args, launcher *launch,
                    struct error *err) {
    const struct value *test_name = value_traverse(args->stateful, STR("test_name"), STR(":"));
    if (!test_name)
        return state_pending(state, "Command \"%s\" would be run", state->name);
    if (execute(state, args, launch, args_as_str(state->arena, test_name).data, err) < 0)
        return -1;
    state->expected = state->changes;
    return state->changes->map.len ? STATE_PENDING : STATE_GOOD;
}

static int run_apply(struct state *state, const void *args, struct error *err) {
    return execute(state, args, launch_command, state->name, err);
}

static int run_rehearse(struct state *state, const void *args, struct error *err) {
    return rehearse(state, args, launch_command, err);
}

static int script_apply(struct state *state, const void *args, struct error *err) {
    return execute(state, args, launch_script, state->name, err);
}

static int script_rehearse(struct state *state, const void *args, struct error *err) {
    return rehearse(state, args, launch_script, err);
}

static int wait_inspect(UNUSED struct state *state, UNUSED const void *args,
                        UNUSED struct error *err) {
    return STATE_GOOD;
}

static const struct state_def run_steps = {.apply = run_apply, .rehearse = run_rehearse};
static const struct state_def script_steps = {.apply = script_apply, .rehearse = script_rehearse};

const struct state_def cmd_states[] = {
    {"cmd.run", NULL, run_apply, run_spec, .rehearse = run_rehearse,
     .doc = "Run a command in a shell, every time that its guards allow."},
    {"cmd.wait", wait_inspect, NULL, run_spec, .reaction = &run_steps,
     .doc = "Run a command only when a watched state changes."},
    {"cmd.watch", wait_inspect, NULL, run_spec, .reaction = &run_steps,
     .doc = "Another name for cmd.wait."},
    {"cmd.script", NULL, script_apply, run_script_spec, .rehearse = script_rehearse,
     .doc = "Fetch a script and run it. The name may give the source, and then arguments."},
    {"cmd.wait_script", wait_inspect, NULL, run_script_spec, .reaction = &script_steps,
     .doc = "Fetch a script and run it only when a watched state changes."},
    {0},
};
