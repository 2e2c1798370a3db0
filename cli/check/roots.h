/* Checks every file of some file roots and pillar roots. */
#pragma once
#include "cli/check/judge.h"

/* Each is a map from an environment to a list of folders, with the settings that apply to it. */
struct check_roots {
    const struct value *states, *pillar, *settings;
};

/* A file that several of them hold is read once. Fails if a file or a folder cannot be read. */
int check_roots(struct judge *judge, const struct check_roots *roots, size_t count,
                struct error *err);
