/* Runs one task: in this process, or in another if it needs a user or a time limit of its own. */
#include "agent/playbook/task.h"

#include "base/bundle.h"
#include "base/file.h"
#include "base/process.h"
#include "render/playbook/words.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SELF "/proc/self/exe"

/* Returns the variables as they were, with null for one that was not set. */
static struct value *set_environment(struct arena *arena, const struct value *variables) {
    struct value *before = value_map(arena);
    for (size_t i = 0; value_is(variables, VALUE_MAP) && i < variables->map.len; i++) {
        const struct value_entry *entry = &variables->map.entries[i];
        const char *name = args_as_str(arena, entry->key).data, *old = getenv(name);
        value_set(before, name, old ? value_text(arena, old) : value_null(arena));
        if (entry->value->type == VALUE_NULL)
            unsetenv(name);
        else
            setenv(name, args_as_str(arena, entry->value).data, 1);
    }
    return before;
}

/* Binding takes any other text for true, and a mistyped `force: flase` must not be that. */
static int check_flags(struct arena *arena, const struct arg_spec *spec, const struct value *given,
                       struct error *err) {
    struct arg_rows rows = args_rows(arena, spec);
    for (size_t i = 0; given && i < given->map.len; i++) {
        const struct value_entry *entry = &given->map.entries[i];
        if (entry->value->type != VALUE_STR || words_boolean(entry->value) >= 0)
            continue;
        struct str key = args_as_str(arena, entry->key);
        for (const struct arg_spec *row = rows.items; row < rows.items + rows.len; row++)
            if (row->type == ARG_BOOL &&
                (str_is(key, row->name) || words_include(row->alias ?: "", key)))
                return error_set(err, "'%s' must be true or false, not '%.100s'", key.data,
                                 entry->value->str.data);
    }
    return 0;
}

static struct value *run_here(struct function_context *ctx, const struct value *request,
                              struct error *err) {
    const char *name = value_get_text(request, "module", "");
    const struct task_module *module = task_module_find(str_of(name));
    const struct value *given = value_get(request, "args");
    if (!module || (given && given->type != VALUE_MAP)) {
        error_set(err, module ? "%s needs a mapping of arguments" : "this host has no module '%s'",
                  name);
        return NULL;
    }
    const struct task_context task = {ctx, value_truthy(value_get(request, "check")),
                                      value_truthy(value_get(request, "diff"))};
    const void *args = args_bind(ctx->arena, module->args, NULL, given, NULL, err);
    if (!args || check_flags(ctx->arena, module->args, given, err) < 0) {
        error_wrap(err, "%s", name);
        return NULL;
    }
    if (task.check && module->cannot_check) {
        struct value *result = value_map(ctx->arena);
        value_set_bool(result, "skipped", true);
        value_set(result, "msg", value_printf(ctx->arena, "%s has no check mode", name));
        return result;
    }
    struct value *before = set_environment(ctx->arena, value_get(request, "environment"));
    struct value *result = module->run(&task, args, err);
    set_environment(ctx->arena, before);
    return result;
}

static bool sudo_wants_password(const char *user) {
    CLEANUP(process_result_free) struct process_result result = {0};
    struct error ignored;
    const char *argv[] = {"sudo", "-k", "-n", "-u", user, "true", NULL};
    return process_run(&(struct process_spec){.argv = argv}, &result, &ignored) == 0 &&
           result.status != 0;
}

/* After a wrong password sudo reads more lines, and the task's own would lock the account. */
static int try_password(const char *user, struct str line, struct error *err) {
    CLEANUP(process_result_free) struct process_result result = {0};
    const char *argv[] = {"sudo", "-kSv", "-p", "", "-u", user, NULL};
    if (process_run(&(struct process_spec){.argv = argv, .input = line}, &result, err) < 0)
        return -1;
    return result.status ? error_set(err, "sudo refused the password: %.*s",
                                     STR_ARG(str_trim(buf_str(&result.err))))
                         : 0;
}

/* Has `spec` start a server as `user`. A password that sudo will ask for goes to `input`. */
static int plan_sudo(struct arena *arena, const char *user, const char *password,
                     struct process_spec *spec, struct buf *input, struct error *err) {
    CLEANUP(freep) char *self = realpath(SELF, NULL);
    if (!self)
        return error_errno(err, "finding this program, for sudo");
    bool asks = password && sudo_wants_password(user);
    if (asks)
        buf_printf(input, "%s\n", password);
    if (asks && try_password(user, buf_str(input), err) < 0)
        return -1;
    const char *sudo[] = {"sudo", asks ? "-kS" : "-n", "-H", "-p", "", "-u", user, "--"};
    CLEANUP(freep) const char **bundled = bundle_command_new(spec->argv);
    const char *const *words = bundled ?: spec->argv;
    size_t count = 0;
    while (words[count])
        count++;
    const char **argv = arena_array(arena, COUNT_OF(sudo) + count + 1, sizeof *argv);
    memcpy(argv, sudo, sizeof sudo);
    memcpy(argv + COUNT_OF(sudo), words, (count + 1) * sizeof *words);
    argv[COUNT_OF(sudo)] = arena_printf(arena, "%s", self);
    spec->argv = argv;
    return 0;
}

/* The request for the other process, which is already the right user and is timed from here. */
static struct value *inner_request(struct arena *arena, const struct value *request,
                                   const struct passwd *account) {
    static const char *const kept[] = {"module", "args", "check", "diff"};
    struct value *inner = value_map(arena), *variables = value_map(arena);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (value_get(request, kept[i]))
            value_set(inner, kept[i], value_get(request, kept[i]));
    if (account) {
        value_set_text(variables, "HOME", account->pw_dir);
        value_set_text(variables, "USER", account->pw_name);
        value_set_text(variables, "LOGNAME", account->pw_name);
    }
    const struct value *given = value_get(request, "environment");
    for (size_t i = 0; value_is(given, VALUE_MAP) && i < given->map.len; i++)
        value_put(variables, given->map.entries[i].key, given->map.entries[i].value);
    value_set(inner, "environment", variables);
    return inner;
}

static struct value *await_result(struct arena *arena, const struct process_spec *spec,
                                  struct error *err) {
    CLEANUP(process_result_free) struct process_result ended = {0};
    struct value *result = NULL;
    if (process_run(spec, &ended, err) < 0 || task_frame_take(&ended.out, arena, &result, err) != 0)
        return result;
    if (ended.timed_out)
        error_set(err, "the task did not end within its limit of %g s", spec->timeout_ms / 1000.0);
    else
        error_set(err, "the task ended with status %d and no result: %.*s", ended.status,
                  STR_ARG(str_trim(buf_str(&ended.err))));
    return NULL;
}

/* A process in the background has no input, so a shell gives it the request from a file in memory.
 * It has opened that by the time it ends. */
static struct value *start_detached(struct arena *arena, const struct value *request,
                                    struct error *err) {
    struct value *inner = value_copy(arena, request);
    value_set_int(inner, "poll", 1);
    CLEANUP(buf_free) struct buf frame = {0};
    task_frame_add(&frame, inner);
    CLEANUP(closep) int fd = memfd_create("task", MFD_CLOEXEC);
    /* In a bundle, that file is the loader, and has to be told where the program is. */
    const char *script =
        "exec 3<\"$1\" 4<\"$2\"; setsid /proc/self/fd/4 "
        "${3:+--library-path \"$3\" \"$3/mangrove\"} " TASK_SERVER_WORD " <&3 >/dev/null 2>&1 &";
    const char *argv[] = {"/bin/sh",
                          "-c",
                          script,
                          "sh",
                          arena_printf(arena, "/proc/%d/fd/%d", getpid(), fd),
                          arena_printf(arena, "/proc/%d/exe", getpid()),
                          bundle_folder(),
                          NULL};
    CLEANUP(process_result_free) struct process_result ended = {0};
    if (file_write_all(fd, buf_str(&frame), err) < 0 ||
        process_run(&(struct process_spec){.argv = argv}, &ended, err) < 0)
        return NULL;
    if (ended.status) {
        error_set(err, "starting the task: %s", buf_text(&ended.err));
        return NULL;
    }
    struct value *result = value_map(arena);
    value_set_bool(result, "changed", true);
    value_set_int(result, "started", 1);
    value_set_int(result, "finished", 0);
    return result;
}

static struct value *run(struct function_context *ctx, const struct value *request,
                         struct error *err) {
    const char *user = value_get_text(request, "become_user", NULL);
    int64_t async_s = value_get_int(request, "async", 0);
    int64_t limit_s = async_s > 0 ? async_s : value_get_int(request, "timeout", 0);
    if (async_s > 0 && value_get_int(request, "poll", 1) == 0)
        return start_detached(ctx->arena, request, err);
    const struct passwd *account = user ? process_find_user(user, err) : NULL;
    if (user && !account)
        return NULL;
    if (account && account->pw_uid == geteuid())
        account = NULL;
    if (!account && limit_s <= 0)
        return run_here(ctx, request, err);

    const struct value *inner = inner_request(ctx->arena, request, account);
    CLEANUP(buf_free) struct buf input = {0};
    struct process_spec spec = {.argv = (const char *[]){SELF, TASK_SERVER_WORD, NULL},
                                .user = account && geteuid() == 0 ? user : NULL,
                                .max_bytes = TASK_FRAME_MAX_BYTES,
                                .timeout_ms =
                                    limit_s > 0 && limit_s < INT32_MAX ? limit_s * 1000 : 0};
    const char *password = value_get_text(request, "become_password", NULL);
    if (account && !spec.user && plan_sudo(ctx->arena, user, password, &spec, &input, err) < 0)
        return NULL;
    task_frame_add(&input, inner);
    spec.input = buf_str(&input);
    return await_result(ctx->arena, &spec, err);
}

struct value *task_run(struct function_context *ctx, const struct value *request) {
    struct error err;
    struct value *result = run(ctx, request, &err);
    if (!value_is(result, VALUE_MAP)) {
        const char *cause = result ? "the task's result is no mapping" : err.text;
        result = value_map(ctx->arena);
        value_set_bool(result, "failed", true);
        value_set_text(result, "msg", cause);
    }
    value_set_bool(result, "changed", value_truthy(value_get(result, "changed")));
    return result;
}
