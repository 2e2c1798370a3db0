/* The file roots of a node: `file_roots` and the checkouts of `gitfs_remotes`, in the order of
 * `fileserver_backend`. */
#pragma once
#include "conf/conf.h"

/* For a command or a worker: makes sure that the list `remotes` can be read. With no master to keep
 * them fresh, all are fetched now, and one that is away is warned of. */
void gitfs_prepare(struct arena *arena, const struct conf *conf, const struct value *remotes);
/* A map for roots_new. Fails as mirror_read does: half a tree would configure a machine wrongly.
 * Reads a file for each remote, and starts no program. For any thread. */
const struct value *gitfs_roots(struct arena *arena, const struct value *settings,
                                struct error *err);
