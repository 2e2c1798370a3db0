/* Starts this same program again, as a worker. */
#pragma once
#include "base/error.h"

#include <spawn.h>
#include <sys/types.h>

#define SPAWN_FIRST_FD 3

/* For a program that inherits nothing of how we handle signals, and has `flags` too. */
void spawn_attributes_init(posix_spawnattr_t *attributes, short flags);
/* Runs `mangrove WORD` in a session of its own. It gets `fds` as its descriptors from
 * SPAWN_FIRST_FD up, /dev/null below them, and nothing else. */
pid_t spawn_self(const char *word, const int *fds, int count, struct error *err);
