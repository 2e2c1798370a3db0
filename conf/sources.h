/* The settings that name other sources of files and pillar than the roots: git, and commands.
 *
 * A remote is a map of `url` and every option, from the remote itself or else from the setting that
 * has the option's name after "gitfs_" or "git_pillar_". Its `saltenv` maps an environment to
 * {ref, root, mountpoint}. One of git pillar also has `branch`. */
#pragma once
#include "base/error.h"
#include "base/value.h"

#define SOURCES_ANY_ENV "__env__"

/* For the table of settings. */
int sources_check_backends(struct arena *arena, const struct value *value, struct error *err);
int sources_check_gitfs(struct arena *arena, const struct value *value, struct error *err);
int sources_check_saltenvs(struct arena *arena, const struct value *value, struct error *err);
int sources_check_ext_pillar(struct arena *arena, const struct value *value, struct error *err);

/* The rest take settings that have been checked, and return lists. */

/* Of "roots" and "gitfs", in the order in which they are searched. */
RETURNS_NONNULL struct value *sources_backends(struct arena *arena, const struct value *settings);
/* Empty unless gitfs is a backend. */
RETURNS_NONNULL struct value *sources_gitfs(struct arena *arena, const struct value *settings);
/* The remotes of one `git` entry in `ext_pillar`, or of all of them if `entry` is NULL. */
RETURNS_NONNULL struct value *sources_git_pillar(struct arena *arena, const struct value *settings,
                                                 const struct value *entry);
