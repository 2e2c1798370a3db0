/* Where, as whom and with which variables a command runs. */
#pragma once
#include "agent/command.h"
#include "base/process.h"

/* The `shell` option, or else $SHELL, or else /bin/sh. */
const char *command_shell(const struct command_options *options);
/* Fills in the user, group, cwd and env of `spec`, from `arena`. */
int command_env_prepare(struct arena *arena, const struct command_options *options,
                        struct process_spec *spec, struct error *err);
