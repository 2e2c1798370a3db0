/* What ansible.cfg and the ANSIBLE_ variables say. The command line then changes it in place. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* A text that nothing sets, and that has no default, is NULL. */
struct playbook_settings {
    const char *file;       /* That was read, or NULL. */
    const char *inventory;  /* Sources, parted by commas. */
    const char *roles_path; /* Folders, parted by colons. */
    const char *remote_user, *private_key_file, *ssh_args, *ssh_common_args, *ssh_extra_args;
    const char *transport, *become_user, *become_method;
    const char *vault_password_file, *gathering, *ansible_managed, *hash_behaviour;
    const char *password, *become_password; /* Only ever asked for. */
    int64_t forks;                          /* 0 for every host at once. */
    int64_t timeout, remote_port, task_timeout;
    bool host_key_checking, become, force_handlers, any_errors_fatal, no_log, diff, nocolor;
    bool force_color, display_skipped_hosts, display_ok_hosts, error_on_missing_handler;
    bool jinja2_native, ask_vault_pass, ask_pass, become_ask_pass;
};

/* Reads the first of $ANSIBLE_CONFIG, ./ansible.cfg, ~/.ansible.cfg and /etc/ansible/ansible.cfg.
 * Keys that mean nothing here are passed over. An error names the file and line. */
int playbook_settings_load(struct arena *arena, struct playbook_settings *settings,
                           struct error *err);
