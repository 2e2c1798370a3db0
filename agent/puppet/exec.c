/* exec: a command, and the guards that decide whether it is due. */
#include "agent/puppet/resource.h"

#include "agent/command.h"
#include "agent/fs/tree.h"

#include "agent/system/texts.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    SHELL_FOUND_NO_PROGRAM = 127,
};

static const struct value *command_of(const struct puppet_turn *turn) {
    return puppet_given(turn, "command") ?: value_text(turn->arena, turn->step->title);
}

static double number_of(const struct puppet_turn *turn, const char *parameter,
                        const char *fallback) {
    return strtod(puppet_text(turn, parameter, fallback), NULL);
}

static struct value *environment_of(const struct puppet_turn *turn) {
    struct value *environment = value_map(turn->arena);
    const struct value *settings = puppet_items(turn, "environment");
    if (puppet_given(turn, "path"))
        value_set_text(environment, "PATH",
                       texts_join(turn->arena, puppet_items(turn, "path"), ":"));
    for (size_t i = 0; i < settings->list.len; i++) {
        struct str rest = settings->list.items[i]->str, name;
        if (str_next_field(&rest, '=', &name))
            value_put(environment, value_str(turn->arena, name), value_str(turn->arena, rest));
    }
    return environment;
}

static int run(const struct puppet_turn *turn, const struct value *command,
               struct command_result *result) {
    struct command_options options = {
        .cwd = puppet_text(turn, "cwd",
                           puppet_given(turn, "user") ? "/" : tree_resolve(turn->arena, ".")),
        .runas = puppet_text(turn, "user", NULL),
        .group = puppet_text(turn, "group", NULL),
        .shell = "/bin/sh",
        .env = environment_of(turn),
        .timeout = number_of(turn, "timeout", "300"),
        .umask = (int)strtol(puppet_text(turn, "umask", "0"), NULL, 8),
        .python_shell = command->type != VALUE_LIST,
        .redirect_stderr = true,
        .rstrip = true};
    if (command_run(turn->state->ctx, command, &options, result, turn->err) < 0)
        return -1;
    return result->timed_out ? error_set(turn->err, "it ran for more than %g s", options.timeout)
                             : 0;
}

/* A guard whose program is missing has given no answer. Taken for one, it would let `unless` run.
 */
static int check_program(const struct puppet_turn *turn, const struct value *command) {
    if (command->type != VALUE_STR || turn->dry_run || puppet_says(turn, "provider", "shell"))
        return 0;
    const char *start = command->str.data + strspn(command->str.data, "\"' \n");
    const char *name = arena_printf(turn->arena, "%.*s", (int)strcspn(start, "\"' \t\n;"), start);
    struct str path = str_of(value_get_text(environment_of(turn), "PATH", "/")), folder;
    while (str_next_field(&path, ':', &folder))
        if (access(tree_join(turn->arena, arena_str(turn->arena, folder).data, name), X_OK) == 0)
            return 0;
    return error_set(turn->err, "there is no program %s", name);
}

/* Whether each of the commands succeeds, or each fails. An array in the array is a command's words.
 */
static int all_end(const struct puppet_turn *turn, const char *parameter, bool well) {
    const struct value *given = puppet_given(turn, parameter);
    size_t count = value_is(given, VALUE_LIST) ? given->list.len : given != NULL;
    for (size_t i = 0; i < count; i++) {
        struct command_result result;
        const struct value *command = given->type == VALUE_LIST ? given->list.items[i] : given;
        if (run(turn, command, &result) < 0 ||
            (result.retcode == SHELL_FOUND_NO_PROGRAM && check_program(turn, command) < 0))
            return error_wrap(turn->err, "%s", parameter);
        if ((result.retcode == 0) != well)
            return 0;
    }
    return 1;
}

static int guards_allow(const struct puppet_turn *turn) {
    const struct value *made = puppet_items(turn, "creates");
    for (size_t i = 0; i < made->list.len; i++)
        if (tree_exists(texts_at(made, i)))
            return 0;
    int allowed = all_end(turn, "unless", false);
    return allowed > 0 ? all_end(turn, "onlyif", true) : allowed;
}

static bool went_well(const struct puppet_turn *turn, int code) {
    return puppet_given(turn, "returns")
               ? texts_have(puppet_items(turn, "returns"), arena_printf(turn->arena, "%d", code))
               : code == 0;
}

static int execute(struct puppet_turn *turn, const struct value *command) {
    int allowed = guards_allow(turn);
    struct command_result result = {0};
    if (allowed <= 0)
        return allowed;
    double pause = number_of(turn, "try_sleep", "0");
    for (int64_t tries = 1; !turn->dry_run; tries++) {
        if (run(turn, command, &result) < 0)
            return -1;
        if (went_well(turn, result.retcode) || (double)tries >= number_of(turn, "tries", "1"))
            break;
        if (pause > 0 && pause < INT32_MAX)
            nanosleep(
                &(struct timespec){(time_t)pause, (long)((pause - (double)(time_t)pause) * 1e9)},
                NULL);
    }
    bool failed = !turn->dry_run && !went_well(turn, result.retcode);
    bool logs = puppet_says(turn, "logoutput", "true") ||
                (failed && !puppet_says(turn, "logoutput", "false"));
    bool is_secret = value_truthy(value_get(turn->step->entry, "sensitive"));
    if (result.out && result.out->str.len && !is_secret && logs)
        state_comment(turn->state, "%s", result.out->str.data);
    if (failed)
        return error_set(turn->err, "the command ended with %d", result.retcode);
    state_comment(turn->state, turn->dry_run ? "The command would be run" : "The command was run");
    value_set_bool(turn->changes, "executed", true);
    return 0;
}

/* As in Puppet, one that is both due and refreshed runs twice. */
static int apply_exec(struct puppet_turn *turn) {
    if (!puppet_flag(turn, "refreshonly", false) && execute(turn, command_of(turn)) < 0)
        return -1;
    return turn->is_refreshed ? execute(turn, puppet_given(turn, "refresh") ?: command_of(turn))
                              : 0;
}

static int check_exec(struct puppet_turn *turn) {
    const struct value *commands[] = {command_of(turn), puppet_given(turn, "unless"),
                                      puppet_given(turn, "onlyif")};
    bool has_path =
        puppet_given(turn, "path") || value_is_text(puppet_given(turn, "provider"), "shell");
    for (size_t i = 0; !has_path && i < COUNT_OF(commands); i++) {
        const struct value *first = commands[i];
        while (value_is(first, VALUE_LIST) && first->list.len)
            first = first->list.items[0];
        if (value_is(first, VALUE_STR) && first->str.data[strspn(first->str.data, "\"' \n")] != '/')
            return error_set(turn->err,
                             "a command must start with an absolute path, unless `path` is given");
    }
    return puppet_check_choice(turn, "provider", "posix shell");
}

const struct puppet_type puppet_exec = {
    {"exec", NULL,
     "command path cwd environment user group umask creates unless onlyif refreshonly refresh "
     "returns timeout tries try_sleep logoutput provider"},
    apply_exec,
    check_exec};
