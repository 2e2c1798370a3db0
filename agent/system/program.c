#include "agent/system/program.h"

#include "base/process.h"

#include <ctype.h>
#include <stdlib.h>

/* Package managers print pages; the cause of a failure comes last. */
#define MAX_QUOTED_BYTES 1500

/* An agent's own PATH often lacks the sbin folders. */
static char *search_path_new(void) {
    const char *own = getenv("PATH");
    return own && *own ? xasprintf("%s:" PROCESS_DEFAULT_PATH, own) : xstrdup(PROCESS_DEFAULT_PATH);
}

static void add_words(struct program *program, va_list words) {
    for (const char *word; (word = va_arg(words, const char *));)
        program_add_if(program, true, word);
}

struct program *program_new(struct function_context *ctx, const char *name, ...) {
    struct program *program = arena_alloc(ctx->arena, sizeof *program);
    *program = (struct program){.ctx = ctx,
                                .words = value_list(ctx->arena),
                                .options = {.cwd = "/",
                                            .env = value_map(ctx->arena),
                                            .rstrip = true,
                                            .reset_system_locale = true,
                                            .stdin_raw_newlines = true}};
    CLEANUP(freep) char *path = search_path_new();
    program_set_env(program, "PATH", path);
    if (getenv("LC_ALL"))
        program_set_env(program, "LC_ALL", "C");
    program_add_if(program, true, name);
    va_list words;
    va_start(words, name);
    add_words(program, words);
    va_end(words);
    return program;
}

void program_add(struct program *program, ...) {
    va_list words;
    va_start(words, program);
    add_words(program, words);
    va_end(words);
}

void program_add_if(struct program *program, bool condition, const char *word) {
    if (condition)
        value_append(program->words, value_text(program->ctx->arena, word));
}

void program_add_option(struct program *program, const char *option, const char *value) {
    if (value)
        program_add(program, option, value, NULL);
}

void program_set_env(struct program *program, const char *name, const char *value) {
    value_set_text(program->options.env, name, value);
}

static const char *name_of(const struct program *program) {
    return program->words->list.items[0]->str.data;
}

void program_merge_env(struct program *program, const struct value *env) {
    struct arena *arena = program->ctx->arena;
    for (size_t i = 0; env && i < env->map.len; i++)
        program_set_env(program, args_as_str(arena, env->map.entries[i].key).data,
                        args_as_str(arena, env->map.entries[i].value).data);
}

int program_try(struct program *program, struct error *err) {
    if (command_run(program->ctx, program->words, &program->options, &program->result, err) < 0)
        return -1;
    int code = program->result.retcode;
    return code < 0 ? error_set(err, "%s was ended by signal %d", name_of(program), -code) : code;
}

static struct str last_part(struct str text) {
    return str_slice(text, text.len > MAX_QUOTED_BYTES ? text.len - MAX_QUOTED_BYTES : 0, text.len);
}

int program_failure(const struct program *program, struct error *err) {
    const struct command_result *result = &program->result;
    struct str said = last_part(result->err->str.len ? result->err->str : result->out->str);
    return error_set(err, "%s failed with code %d%s%.*s", name_of(program), result->retcode,
                     said.len ? ": " : "", STR_ARG(said));
}

int program_run(struct program *program, struct error *err) {
    int code = program_try(program, err);
    return code > 0 ? program_failure(program, err) : code;
}

const char *program_output(struct program *program, struct error *err) {
    return program_run(program, err) < 0 ? NULL : program->result.out->str.data;
}

bool program_exists(const char *name) {
    CLEANUP(freep) char *path = search_path_new();
    CLEANUP(freep) char *found = process_which_new(name, path);
    return found != NULL;
}

int program_check_name(const char *name, const char *what, const char *forbidden,
                       struct error *err) {
    bool valid = *name && *name != '-' && !strpbrk(name, forbidden);
    for (const char *c = name; valid && *c; c++)
        valid = *c != ' ' && !iscntrl((unsigned char)*c);
    return valid ? 0 : error_set(err, "'%s' cannot be %s", name, what);
}
