/* Runs one of the machine's own tools, such as useradd or apt-get: from a vector of words that no
 * shell reads, in the root folder, and in the C locale. Everything lives in the job's arena. */
#pragma once
#include "agent/command.h"

#define ENDS_WITH_NULL __attribute__((sentinel))

struct program {
    struct function_context *ctx;
    struct value *words;
    struct command_options options; /* A caller may set `runas`, `cwd` and `input`. */
    struct command_result result;   /* Filled by a run. */
};

RETURNS_NONNULL ENDS_WITH_NULL struct program *program_new(struct function_context *ctx,
                                                           const char *name, ...);
ENDS_WITH_NULL void program_add(struct program *program, ...);
void program_add_if(struct program *program, bool condition, const char *word);
/* Adds `option` and `value` as two words, unless `value` is NULL. */
void program_add_option(struct program *program, const char *option, const char *value);
void program_set_env(struct program *program, const char *name, const char *value);
/* The same for each entry of the map `env`, which may be NULL. */
void program_merge_env(struct program *program, const struct value *env);

/* Returns the exit code, or -1 if the program did not start or was killed. */
int program_try(struct program *program, struct error *err);
/* Fails unless the exit code is 0. */
int program_run(struct program *program, struct error *err);
/* Makes an error of the last run, with what the program said but not its arguments. */
int program_failure(const struct program *program, struct error *err);
/* Runs it, and returns its standard output without trailing space; NULL on failure. */
const char *program_output(struct program *program, struct error *err);

bool program_exists(const char *name);
/* Refuses a name that is empty, could pass for an option, or holds white space, a control or one
 * of the characters in `forbidden`. `what` is as in "a user name". */
int program_check_name(const char *name, const char *what, const char *forbidden,
                       struct error *err);
