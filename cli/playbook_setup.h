/* What `ansible` and `ansible-playbook` share: most options, and the way from them to a run. */
#pragma once
#include "cli/playbook_output.h"

struct playbook_options {
    struct value *inventories, *extra_vars, *password_files, *vault_ids, *tags, *skip_tags;
    const char *limit, *user, *connection, *private_key, *become_user, *become_method;
    const char *ssh_common_args, *ssh_extra_args, *start_at, *module, *arguments, *playbook_dir;
    struct option_number forks, timeout, background, poll;
    int verbosity;
    bool check, diff, become, ask_pass, ask_become_pass, ask_vault_pass, force_handlers;
    bool list_hosts, list_tasks, list_tags, syntax_check, one_line;
};

#define PLAYBOOK_OPTION(letter, name, kind, ...)                                                   \
    OPTION(letter, name, kind, struct playbook_options, __VA_ARGS__)

/* clang-format off */
#define PLAYBOOK_SHARED_OPTIONS \
    PLAYBOOK_OPTION('i', "inventory", OPTION_REPEATED, inventories, "SOURCE", \
        "A file, a folder, a program, or names and commas.", .alias = "inventory-file"), \
    PLAYBOOK_OPTION('l', "limit", OPTION_TEXT, limit, "PATTERN", \
        "Keep only these hosts, or those in @FILE."), \
    PLAYBOOK_OPTION('e', "extra-vars", OPTION_REPEATED, extra_vars, "VARS", \
        "Variables that win over all others: key=value pairs, YAML, or @FILE."), \
    PLAYBOOK_OPTION('C', "check", OPTION_FLAG, check, NULL, "Tell what would change."), \
    PLAYBOOK_OPTION('D', "diff", OPTION_FLAG, diff, NULL, "Show how files change."), \
    PLAYBOOK_OPTION('f', "forks", OPTION_INT, forks, "COUNT", \
        "How many hosts may be at work. The default is all."), \
    PLAYBOOK_OPTION('v', "verbose", OPTION_COUNT, verbosity, NULL, "Show every result."), \
    PLAYBOOK_OPTION(0, "list-hosts", OPTION_FLAG, list_hosts, NULL, "Only list the hosts."), \
    PLAYBOOK_OPTION('c', "connection", OPTION_TEXT, connection, "KIND", \
        "ssh or local, for hosts that name none. The default is the host's agent, or else ssh."), \
    PLAYBOOK_OPTION('u', "user", OPTION_TEXT, user, "USER", "Whom to log in as."), \
    PLAYBOOK_OPTION(0, "private-key", OPTION_TEXT, private_key, "FILE", "The key to log in with.", \
        .alias = "key-file"), \
    PLAYBOOK_OPTION('k', "ask-pass", OPTION_FLAG, ask_pass, NULL, "Ask for the login's password."), \
    PLAYBOOK_OPTION('T', "timeout", OPTION_INT, timeout, "SECONDS", "How long a login may take."), \
    PLAYBOOK_OPTION(0, "ssh-common-args", OPTION_TEXT, ssh_common_args, "WORDS", "Options of ssh."), \
    PLAYBOOK_OPTION(0, "ssh-extra-args", OPTION_TEXT, ssh_extra_args, "WORDS", "More of them."), \
    PLAYBOOK_OPTION('b', "become", OPTION_FLAG, become, NULL, "Run tasks as another user."), \
    PLAYBOOK_OPTION(0, "become-user", OPTION_TEXT, become_user, "USER", "That user, if not root."), \
    PLAYBOOK_OPTION(0, "become-method", OPTION_TEXT, become_method, "METHOD", "sudo or su."), \
    PLAYBOOK_OPTION('K', "ask-become-pass", OPTION_FLAG, ask_become_pass, NULL, \
        "Ask for sudo's password."), \
    PLAYBOOK_OPTION(0, "vault-password-file", OPTION_REPEATED, password_files, "FILE", \
        "A file that holds a vault's password, or a program that prints it.", \
        .alias = "vault-pass-file"), \
    PLAYBOOK_OPTION(0, "vault-id", OPTION_REPEATED, vault_ids, "[ID@]FILE", \
        "Likewise. For the file 'prompt', it is asked for."), \
    PLAYBOOK_OPTION('J', "ask-vault-pass", OPTION_FLAG, ask_vault_pass, NULL, \
        "Ask for a vault's password.", .alias = "ask-vault-password")
/* clang-format on */

/* Reads ansible.cfg, passwords, variables and the inventory, and opens `output`, of which `cli` is
 * set. The run, and the project in `*made`, live in the command's arena. */
struct playbook_run *playbook_setup(struct playbook_output *output, struct project **made);
