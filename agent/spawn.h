/* Starts this same program again, as a worker. */
#pragma once
#include "base/error.h"

#include <sys/types.h>

#define SPAWN_FIRST_FD 3

/* Runs `mangrove WORD` in a session of its own. It gets `fds` as its descriptors from
 * SPAWN_FIRST_FD up, /dev/null below them, and nothing else. */
pid_t spawn_self(const char *word, const int *fds, int count, struct error *err);
