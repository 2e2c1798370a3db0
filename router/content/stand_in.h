/* Stands in for the agent while salt-call needs a master and no agent is running: a child process
 * that joins the parents and serves the agent's socket, but runs no job. It holds the node's lock,
 * so the two are never seen as clones, and leaves as soon as an agent comes for that lock. */
#pragma once
#include "conf/conf.h"

#include <sys/types.h>

struct stand_in {
    pid_t pid; /* 0 for none. */
    int fd;
};

/* Returns once the socket is there. Fails with EWOULDBLOCK if the lock is taken. */
int stand_in_start(struct stand_in *stand_in, const struct conf *conf, struct error *err);
/* Waits for it to leave, if there is one. */
void stand_in_stop(struct stand_in *stand_in);
