/* Salt's include_pat and exclude_pat: globs, or regular expressions after "E@". */
#pragma once
#include "agent/args.h"

struct filter;

/* Lives in `arena`. Either list may be empty. NULL if a pattern is malformed. */
const struct filter *filter_new(struct arena *arena, struct arg_texts include,
                                struct arg_texts exclude, struct error *err);
/* Returns 1 if `path` is included and not excluded, else 0, or -1. */
int filter_passes(const struct filter *filter, const char *path, struct error *err);
