/* Runs `ssh`, and has the host's shell start the worker there, after uploading it if need be. */
#pragma once
#include "router/ssh/target.h"

#include <sys/types.h>

struct launch {
    pid_t pid;
    int fd;        /* A socket to the worker's standard input and output. */
    int errors_fd; /* A file of what ssh has said. */
    bool uploaded;
};

#define LAUNCH_NONE ((struct launch){.fd = -1, .errors_fd = -1})

/* launch_end must follow, also after a failure. Silence on `fd` is left limited to the target's
 * timeout. `arena` must last until the end. Fails with EPERM if the login worked, but not the rest.
 */
int launch_start(struct launch *launch, struct arena *arena, const struct ssh_target *target,
                 struct error *err);
/* After this long, reading or writing `fd` fails with EAGAIN. 0 for no limit. */
void launch_limit_silence(const struct launch *launch, int64_t ms);
/* For when `fd` has failed with `err`: puts what ssh said in its place, if it said anything. */
int launch_explain(const struct launch *launch, struct error *err);
void launch_end(struct launch *launch);
