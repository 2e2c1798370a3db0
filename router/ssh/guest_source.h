/* On an SSH host: a call's way to files, pillar and libraries, by questions to the master. Files
 * are kept by their hash, as an agent keeps them, so one that is unchanged does not travel again.
 */
#pragma once
#include "agent/content.h"

struct guest_line {
    int in, out;
    const char *kit_folder;
    const struct conf *conf;
    const struct value *known_grains; /* Those that the master has. */
    bool has_fetched;
};

/* Lives in `arena`, and borrows `line`. */
RETURNS_NONNULL const struct content_source *guest_source(struct arena *arena,
                                                          struct guest_line *line);
/* Has the master's copy of a library put beside the worker. Takes a struct guest_line. */
int guest_fetch_library(void *data, const char *library, struct error *err);
