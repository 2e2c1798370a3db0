/* Every command. commands.c lists them in its table. */
#pragma once
#include "cli/command.h"

extern const struct command command_exec, command_call, command_copy, command_ssh, command_key,
    command_runner;
extern const struct command command_master, command_syndic, command_api, command_minion;
extern const struct command command_topology, command_trace, command_rotate_key, command_doctor,
    command_puppet, command_check, command_token, command_backup, command_restore;
extern const struct command command_report, command_inventory;

extern const char commands_summary[];
extern const struct command command_playbook, command_task;

extern const struct command *const commands[]; /* Ends with NULL. */

const struct command *commands_find(const char *name, bool salt_names_only);
