/* The first argument of most file functions. */
#pragma once
#include "agent/fs/tree.h"

#define PATH_ROW(owner) ARG(owner, path, ARG_TEXT, "The path.", .required = true)

/* The path of any such `args`, with "~" filled in. */
#define PATH_OF(ctx, args) tree_expand_home((ctx)->arena, (args)->path)

struct path_args {
    const char *path;
};
extern const struct arg_spec path_spec[];

/* A sorted list of the paths that a shell pattern matches. */
RETURNS_NONNULL struct value *path_glob(struct arena *arena, const char *pattern);
