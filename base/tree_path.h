/* Paths as text. */
#pragma once
#include "base/arena.h"

/* Python's os.path.join, dirname, basename and normpath. */
RETURNS_NONNULL const char *tree_join(struct arena *arena, const char *folder, const char *name);
RETURNS_NONNULL const char *tree_dirname(struct arena *arena, const char *path);
RETURNS_NONNULL const char *tree_basename(const char *path);
RETURNS_NONNULL const char *tree_normalize(struct arena *arena, const char *path);
/* Without slashes at its end, with which the name of a link would mean the folder behind it. */
RETURNS_NONNULL const char *tree_trim_slashes(struct arena *arena, const char *path);
/* With links resolved, or as it is if it leads nowhere. */
RETURNS_NONNULL const char *tree_resolve(struct arena *arena, const char *path);
/* Fills in a leading "~" or "~user". */
RETURNS_NONNULL const char *tree_expand_home(struct arena *arena, const char *path);
