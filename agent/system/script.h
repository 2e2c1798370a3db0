/* Fetches a script, perhaps renders it, and runs it from a private temporary file. */
#pragma once
#include "agent/command.h"

struct script {
    struct value *source; /* As source_find takes it. */
    struct value *args;   /* A line as a shell would read it, or a list of words; or NULL. */
    struct value *defaults, *context; /* The template's variables. */
    struct value *source_hash;
};

/* For ARG_INCLUDE, ahead of command_options_spec. */
extern const struct arg_spec script_spec[];

#define SCRIPT_MISSING (-2)

/* As command_run, but `template` and `saltenv` concern the script. One without a #! line is given
 * to the shell. */
int script_run(struct function_context *ctx, const struct script *script,
               const struct command_options *options, struct command_result *result,
               struct error *err);
/* What Salt reports in place of a result when script_run gives SCRIPT_MISSING. */
RETURNS_NONNULL struct value *script_missing_value(struct arena *arena, const char *reason);
