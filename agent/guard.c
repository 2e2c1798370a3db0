#include "agent/guard.h"

#include "agent/slots.h"

#include <errno.h>
#include <sys/stat.h>

static const char *const command_options[] = {
    "cwd", "root", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"};

struct guard {
    struct function_context *ctx;
    const struct value *arguments;
    struct value *warnings;
    struct error *err;
};

enum answer {
    ANSWER_FAILED = -1,
    ANSWER_NO,
    ANSWER_YES,
    ANSWER_NONE, /* The command could not be started. */
};

static size_t count_of(const struct value *given) {
    return value_is(given, VALUE_LIST) ? given->list.len : given && given->type != VALUE_NULL;
}

static struct value *nth_of(struct value *given, size_t n) {
    return given->type == VALUE_LIST ? given->list.items[n] : given;
}

bool guard_is_present(const struct value *arguments) {
    return value_get(arguments, "onlyif") || value_get(arguments, "unless") ||
           value_get(arguments, "creates");
}

bool guard_takes(const char *name) {
    for (size_t i = 0; i < COUNT_OF(command_options); i++)
        if (strcmp(command_options[i], name) == 0)
            return true;
    return false;
}

static bool is_withheld(const struct guard *guard, const char *option) {
    struct value *withheld = value_get(guard->arguments, "cmd_opts_exclude");
    for (size_t i = 0; i < count_of(withheld); i++)
        if (value_is_text(nth_of(withheld, i), option))
            return true;
    return false;
}

static enum answer ask_command(const struct guard *guard, struct value *command) {
    struct function_context *ctx = guard->ctx;
    struct value *keywords = value_map(ctx->arena);
    value_set(keywords, "cmd", command);
    value_set_bool(keywords, "python_shell", true);
    for (size_t i = 0; i < COUNT_OF(command_options); i++) {
        struct value *option = value_get(guard->arguments, command_options[i]);
        if (option && !is_withheld(guard, command_options[i]))
            value_set(keywords, command_options[i], option);
    }
    /* A login shell that refuses logins is what `shell` means to user.present. */
    if (strstr(value_get_text(keywords, "shell", ""), "nologin"))
        value_set(keywords, "shell", value_null(ctx->arena));
    const struct value *code = function_call(ctx, STR("cmd.retcode"), NULL, keywords, guard->err);
    if (code)
        return value_truthy(code) ? ANSWER_NO : ANSWER_YES;
    return guard->err->code == EINVAL ? ANSWER_FAILED : ANSWER_NONE;
}

static enum answer ask_function(const struct guard *guard, const struct value *entry) {
    struct function_context *ctx = guard->ctx;
    struct value *keywords = slots_fill(ctx, value_copy(ctx->arena, entry), guard->err);
    if (!keywords)
        return ANSWER_FAILED;
    const struct value *name = value_remove(keywords, value_text(ctx->arena, "fun"));
    const struct value *args = value_remove(keywords, value_text(ctx->arena, "args"));
    const struct value *path = value_remove(keywords, value_text(ctx->arena, "get_return"));
    if (!value_is(name, VALUE_STR) || (args && args->type != VALUE_LIST))
        return error_set(guard->err, "a call needs a `fun`, and its `args` must be a list");
    ctx->retcode = 0;
    const struct value *result = function_call(ctx, name->str, args, keywords, guard->err);
    if (!result)
        return ANSWER_FAILED;
    if (value_is(path, VALUE_STR))
        result = value_traverse(result, path->str, STR(":"));
    return !ctx->retcode && value_truthy(result) ? ANSWER_YES : ANSWER_NO;
}

/* ANSWER_YES if every entry says yes. Stops at the first that does not. */
static enum answer ask_all(const struct guard *guard, struct value *entries) {
    int retcode = guard->ctx->retcode;
    enum answer answer = ANSWER_YES;
    for (size_t i = 0; answer == ANSWER_YES && i < count_of(entries); i++) {
        struct value *entry = nth_of(entries, i);
        if (entry->type == VALUE_STR)
            answer = ask_command(guard, entry);
        else if (entry->type == VALUE_MAP)
            answer = ask_function(guard, entry);
        else if (entry->type == VALUE_BOOL)
            answer = entry->boolean ? ANSWER_YES : ANSWER_NO;
        else
            answer = error_set(guard->err, "%s is no command or call", value_type_name(entry));
    }
    guard->ctx->retcode = retcode;
    return answer;
}

/* Returns 1 unless the entries under `key` give the answer that holds the state back. */
static int passes(const struct guard *guard, const char *key, enum answer holds_back) {
    struct value *entries = value_get(guard->arguments, key);
    if (!count_of(entries))
        return 1;
    enum answer answer = ask_all(guard, entries);
    if (answer == ANSWER_FAILED)
        return error_wrap(guard->err, "%s", key);
    /* In a dry run, the command's folder or user may be an earlier state's to make. */
    if (answer == ANSWER_NONE)
        value_append(guard->warnings,
                     value_printf(guard->ctx->arena, "Skipped, as %s could not be run: %s", key,
                                  guard->err->text));
    return answer != ANSWER_NONE && answer != holds_back;
}

static bool all_exist(struct value *paths) {
    struct stat status;
    for (size_t i = 0; i < count_of(paths); i++)
        if (!value_is(nth_of(paths, i), VALUE_STR) || stat(nth_of(paths, i)->str.data, &status) < 0)
            return false;
    return count_of(paths) > 0;
}

int guard_allows(struct function_context *ctx, const struct value *arguments, const char **reason,
                 struct value *warnings, struct error *err) {
    struct guard guard = {ctx, arguments, warnings, err};
    struct value *creates = value_get(arguments, "creates");
    if (all_exist(creates)) {
        *reason = creates->type == VALUE_STR
                      ? arena_printf(ctx->arena, "%s exists", creates->str.data)
                      : "All files in creates exist";
        return 0;
    }
    *reason = "onlyif condition is false";
    int allowed = passes(&guard, "onlyif", ANSWER_NO);
    if (allowed <= 0)
        return allowed;
    *reason = "unless condition is true";
    return passes(&guard, "unless", ANSWER_YES);
}

void guard_check_after(struct function_context *ctx, struct value *commands,
                       struct state_result *result) {
    if (!count_of(commands))
        return;
    struct error err;
    struct guard guard = {ctx, .err = &err};
    enum answer answer = ask_all(&guard, commands);
    result->verdict = answer == ANSWER_YES ? STATE_GOOD : STATE_FAILED;
    result->comment = arena_printf(ctx->arena, "%s%scheck_cmd %s%s", result->comment,
                                   *result->comment ? "\n" : "",
                                   answer == ANSWER_YES  ? "passed"
                                   : answer == ANSWER_NO ? "failed"
                                                         : "could not be run: ",
                                   answer == ANSWER_YES || answer == ANSWER_NO ? "" : err.text);
}
