/* Which environments a git remote has, and where in the repository each lies. No I/O. */
#pragma once
#include "base/value.h"

/* `refs` has a full name, such as refs/heads/master, on each line. Returns a map from each
 * environment to {ref, root, mountpoint}; a ref may yet turn out not to exist. */
RETURNS_NONNULL struct value *layout_of(struct arena *arena, const struct value *remote,
                                        struct str refs);
/* The environment of a remote of git pillar, or SOURCES_ANY_ENV if each branch is one. */
RETURNS_NONNULL const char *layout_pillar_env(const struct value *remote);
