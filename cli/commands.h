/* Every command. main.c lists them in its table. */
#pragma once
#include "cli/command.h"

extern const struct command command_exec, command_call, command_copy, command_key, command_runner;
extern const struct command command_master, command_syndic, command_minion;
extern const struct command command_topology, command_trace, command_rotate_key;
