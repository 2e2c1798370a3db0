/* This machine's copy of a git remote, as conf/sources.h describes one. Its folder holds a bare
 * repository, a plain checkout of each tree that some environment has, and a list of which is
 * whose. Checkouts never change and the list is replaced whole, so readers take no lock, and go on
 * with what they have while the remote is away. */
#pragma once
#include "conf/conf.h"

#define MIRROR_TOP "mangrove-git" /* In the cachedir. */
#define MIRROR_LIST "environments"
#define MIRROR_PROBLEM "problem" /* Why the last fetch failed. */
#define MIRROR_TREES "trees"

RETURNS_NONNULL const char *mirror_folder(struct arena *arena, const char *cachedir,
                                          const struct value *remote);
/* Its URL, without a password. */
RETURNS_NONNULL const char *mirror_label(struct arena *arena, const struct value *remote);
/* A map from each environment to its checkout. SOURCES_ANY_ENV stands for any other. Fails if it
 * has never been fetched, with the code EAGAIN if that has not failed either. */
struct value *mirror_read(struct arena *arena, const char *cachedir, const struct value *remote,
                          struct error *err);

/* Has a `mangrove git-worker` fetch the list `remotes`, as the daemon's user. In the background it
 * logs its failures, passes over a remote that is being fetched, and is the caller's to reap. It
 * also removes the mirrors of remotes that have left `conf`. */
int mirror_fetch(const struct conf *conf, const struct value *remotes, bool background,
                 struct error *err);
/* That worker. Returns the exit status. */
int mirror_worker_main(void);
