#include "cli/commands.h"

const char commands_summary[] =
    "Run commands and configuration on a fleet, through relays of any depth.";

const struct command *const commands[] = {
    &command_exec,       &command_call,   &command_copy,      &command_ssh,
    &command_key,        &command_runner, &command_master,    &command_minion,
    &command_syndic,     &command_api,    &command_topology,  &command_trace,
    &command_rotate_key, &command_doctor, &command_playbook,  &command_task,
    &command_check,      &command_puppet, &command_token,     &command_backup,
    &command_restore,    &command_report, &command_inventory, NULL,
};

const struct command *commands_find(const char *name, bool salt_names_only) {
    for (size_t i = 0; commands[i]; i++) {
        const struct command *command = commands[i];
        if ((command->salt_name && strcmp(name, command->salt_name) == 0) ||
            (!salt_names_only && strcmp(name, command->name) == 0))
            return command;
    }
    return NULL;
}
