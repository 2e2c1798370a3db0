/* One line of an apt sources.list file. */
#pragma once
#include "base/value.h"

struct apt_source {
    bool disabled;
    const char *type, *uri, *dist;
    const char *comment;           /* Empty for none. */
    struct value *options, *comps; /* Lists. */
};

/* False for a blank line, a plain comment, or anything else that names no repository. */
bool apt_source_parse(struct arena *arena, struct str line, struct apt_source *source);
RETURNS_NONNULL const char *apt_source_format(struct arena *arena, const struct apt_source *source);
/* What follows `prefix`, such as "arch=", in an option. Empty if none has it. */
RETURNS_NONNULL const char *apt_source_option(const struct apt_source *source, const char *prefix);
void apt_source_set_architectures(struct apt_source *source, const char *names);
/* Whether both have one type, address and distribution, and share a component if they have any. */
bool apt_source_overlaps(struct arena *arena, const struct apt_source *have,
                         const struct apt_source *wanted);
/* Whether they say the same, in whatever order. Comments do not count. */
bool apt_source_equal(struct arena *arena, const struct apt_source *a, const struct apt_source *b);
/* As pkg.get_repo shows it, but for `file` and `enabled`. */
RETURNS_NONNULL struct value *apt_source_describe(struct arena *arena,
                                                  const struct apt_source *source, struct str line);
