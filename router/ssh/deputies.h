/* A master's SSH hosts in the tree: accepts a key for each host of the roster file that
 * `ssh_tree_hosts` names, and keeps its deputy running. */
#pragma once
#include "router/master.h"

struct deputies;

RETURNS_NONNULL struct deputies *deputies_new(struct master *master);
/* Jobs that are running go on. NULL is a no-op. */
void deputies_free(struct deputies *deputies);
/* Reads the roster file. Only the deputies whose entry has changed are restarted, and a file
 * that cannot be used is logged, and leaves all as they were. */
void deputies_configure(struct deputies *deputies);
