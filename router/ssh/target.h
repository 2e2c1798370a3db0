/* A host that is reached by SSH, and the command line of the system's `ssh` that reaches it. */
#pragma once
#include "base/error.h"
#include "base/value.h"

#define SSH_DEFAULT_TIMEOUT_S 60

/* Only `name` and `host` are needed. What is left zero is for ssh's own config to decide. */
struct ssh_target {
    const char *name; /* Its `id`. */
    const char *host, *user;
    int64_t port;
    const char *key_file, *key_passphrase, *password;
    bool ignores_host_keys;
    int64_t timeout_s;             /* For connecting and starting. */
    const struct value *arguments; /* A list of more words for ssh. */
    const char *shared_socket;     /* Sessions with the same one share a connection. */

    const char *sudo_user; /* NULL for no sudo. */
    const char *sudo_password;
    const char *folder;           /* Where on the host the worker is kept, if not by default. */
    const struct value *settings; /* The host's, as in a `minion` file. */
    bool renews_worker;           /* Upload it even if the host has it. */
};

struct ssh_command {
    const char **argv, **env;
};

/* The command that has the host's login shell run `text`. It lasts as long as `arena`. Fails for a
 * host or user that could be taken for an option, or for code where ssh's config passes it on. */
int ssh_command_build(struct arena *arena, const struct ssh_target *target, const char *text,
                      struct ssh_command *command, struct error *err);
/* Text that runs the NULL-terminated `words` in any login shell, through sudo if the target names
 * another user. With a `prompt`, a plain word, all that sudo says goes to standard output, and it
 * may ask there for the target's password. */
RETURNS_NONNULL const char *ssh_command_text(struct arena *arena, const struct ssh_target *target,
                                             const char *prompt, const char *const *words);
