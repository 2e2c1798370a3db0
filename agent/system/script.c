#include "agent/system/script.h"

#include "agent/command_env.h"
#include "agent/system/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

const struct arg_spec script_spec[] = {
    ARG(struct script, source, ARG_ANY, "Where the script is: salt://, http(s):// or a path."),
    ARG(struct script, args, ARG_ANY, "Its arguments, as a line or a list."),
    ARG(struct script, defaults, ARG_MAP, "Variables for the template.", .keyword_only = true),
    ARG(struct script, context, ARG_MAP, "More, which outweigh those.", .keyword_only = true),
    ARG(struct script, source_hash, ARG_ANY, "The sum that a download must have.",
        .keyword_only = true),
    {0},
};

static struct value *variables_of(struct arena *arena, const struct script *script) {
    struct value *variables = value_map(arena);
    const struct value *layers[] = {script->defaults, script->context};
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        for (size_t j = 0; layers[i] && j < layers[i]->map.len; j++)
            value_put(variables, layers[i]->map.entries[j].key, layers[i]->map.entries[j].value);
    return variables;
}

/* Some interpreters go by the file's extension. */
static const char *extension_of(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !dot[1 + strspn(dot + 1, "abcdefghijklmnopqrstuvwxyz0123456789")] ? dot : NULL;
}

static const char *fetch(struct function_context *ctx, const struct script *script,
                         const struct command_options *options, struct error *err) {
    struct source_options fetching = {script->source_hash, .saltenv = options->saltenv,
                                      .skip_verify = !value_truthy(script->source_hash)};
    struct source source;
    if (source_find(ctx, script->source, &fetching, &source, err) < 0)
        return NULL;
    const char *owner = options->runas && *options->runas ? options->runas : NULL;
    struct scratch_spec spec = {options->cwd, extension_of(source.path), owner, 0500};
    if (!options->template)
        return scratch_from_source(ctx, spec, &source, err);
    struct str text;
    if (source_text(ctx, &source, options->template, variables_of(ctx->arena, script), &text, err) <
        0)
        return NULL;
    return scratch_from_text(ctx, spec, text, err);
}

static bool kernel_can_run(const char *path) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char start[4] = {0};
    return fd >= 0 && read(fd, start, sizeof start) > 0 &&
           (memcmp(start, "#!", 2) == 0 || memcmp(start, "\177ELF", 4) == 0);
}

static bool wants_shell(const struct command_options *options) {
    const struct value *given = options->python_shell_given;
    return given && given->type != VALUE_NULL ? args_as_bool(given) : options->python_shell;
}

/* A line of arguments is the user's own shell text, as in Salt. The path never becomes such text.
 */
static struct value *command_for(struct arena *arena, const char *path, const struct value *args,
                                 const struct command_options *options, struct error *err) {
    struct value *words = value_list(arena);
    bool is_line = args && args->type != VALUE_NULL && args->type != VALUE_LIST;
    if (is_line && wants_shell(options)) {
        value_append(words, value_text(arena, command_shell(options)));
        value_append(words, value_text(arena, "-c"));
        value_append(words, value_printf(arena, "\"$0\" %s", args_as_str(arena, args).data));
        args = NULL;
    } else if (is_line && !(args = command_split(arena, args_as_str(arena, args), err))) {
        return NULL;
    } else if (!kernel_can_run(path)) {
        value_append(words, value_text(arena, command_shell(options)));
    }
    value_append(words, value_text(arena, path));
    for (size_t i = 0; value_is(args, VALUE_LIST) && i < args->list.len; i++)
        value_append(words, args->list.items[i]);
    return words;
}

int script_run(struct function_context *ctx, const struct script *script,
               const struct command_options *options, struct command_result *result,
               struct error *err) {
    if (!value_truthy(script->source))
        return error_set(err, "the script's source is missing");
    if (options->bg)
        return error_set(err, "a script cannot run with bg, as its file is removed afterwards");
    const char *path = fetch(ctx, script, options, err);
    if (!path)
        return err->code == ENOENT ? SCRIPT_MISSING : -1;
    const struct value *command = command_for(ctx->arena, path, script->args, options, err);
    struct command_options unrendered = *options;
    unrendered.template = NULL;
    int status = command ? command_run(ctx, command, &unrendered, result, err) : -1;
    unlink(path);
    return status;
}

struct value *script_missing_value(struct arena *arena, const char *reason) {
    struct command_result result = {
        .retcode = 1, .out = value_text(arena, ""), .err = value_text(arena, reason)};
    struct value *report = command_result_value(arena, &result);
    value_set_bool(report, "cache_error", true);
    return report;
}
