/* Puts one symbolic link in place, for file.symlink and file.recurse. */
#pragma once
#include "agent/states/file/common.h"

struct link_placement {
    const char *path, *target;
    struct wanted wanted; /* Its mode is for the folders that `makedirs` makes. */
    const char *backup;   /* Where to move what is in the way, or NULL. */
    bool force, makedirs;

    /* What link_inspect finds. */
    enum {
        LINK_MISSING,
        LINK_BLOCKED,
        LINK_ASTRAY,
        LINK_RIGHT
    } found;
};

/* Fills the empty map `expected`, and returns a state_verdict. */
int link_inspect(struct state *state, struct link_placement *link, struct value *expected,
                 struct error *err);
/* Returns the changes, or NULL. */
struct value *link_apply(struct state *state, const struct link_placement *link, struct error *err);
