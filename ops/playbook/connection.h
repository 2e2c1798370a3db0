/* The ways in which a playbook reaches a host. A connection carries one task at a time, and never
 * blocks on its host: the caller starts many, polls them all, and takes results as they come. It
 * is kept for the whole run. */
#pragma once
#include "ops/session.h"

#include <poll.h>

#define CONNECTION_MAX_FDS 3

/* A kind of connection starts its own struct with this. */
struct connection {
    const struct connection_kind *kind;
};

/* An error from `start` or `advance` means that the host is unreachable. The caller then frees the
 * connection. */
struct connection_kind {
    /* Copies `request`: see task_run in agent/playbook/task.h. Connects first, if need be. */
    int (*start)(struct connection *connection, const struct value *request, struct error *err);
    /* Fills in what the task now waits for, and returns how many that is. */
    size_t (*waits_for)(struct connection *connection, struct pollfd fds[CONNECTION_MAX_FDS]);
    /* Called when one of those is ready. Gives 1 with the result in `arena`, or 0 for not yet. */
    int (*advance)(struct connection *connection, struct arena *arena, struct value **result,
                   struct error *err);
    void (*free)(struct connection *connection);
};

/* What the inventory, the play, the command line and ansible.cfg say of a host. A text that none
 * of them gives is NULL, and a number 0. All are borrowed, and only until the connection is made.
 */
struct connection_target {
    const char *name;    /* In the inventory. */
    const char *address; /* `ansible_host`, or else the name. */
    const char *user, *password, *private_key_file;
    const char *ssh_args; /* Further options of ssh, as words for a shell to split. */
    int64_t port, timeout_s;
    bool skips_host_key_check;
};

/* These only allocate: the first `start` connects. */
RETURNS_NONNULL struct connection *connection_local_new(const char *folder); /* Tasks run there. */
/* `session` is that of this machine's master, and must outlast the connection. */
RETURNS_NONNULL struct connection *connection_agent_new(struct session *session, const char *name);
/* NULL with an error if the target cannot be used. */
struct connection *connection_ssh_new(const struct connection_target *target, struct error *err);
