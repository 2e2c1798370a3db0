/* The version of all that a node keeps in a folder. It covers the small files that have none of
 * their own, and lets a release refuse a newer node before it has opened a single store. */
#pragma once
#include "base/error.h"

enum {
    /* Raise this with any change to any file, store included, that an older release misreads. */
    FORMAT_VERSION = 1
};

/* Fails if a newer release has marked the folder. One with no mark passes. */
int format_mark_check(const char *folder, struct error *err);
/* Marks a folder that has passed. A full disk only puts that off until the next start. */
void format_mark_set(const char *folder);
