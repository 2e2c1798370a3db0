/* What an event may be, wherever it is made or received. docs/events.md explains. */
#pragma once
#include "base/error.h"
#include "base/str.h"

enum {
    EVENT_TAG_MAX_BYTES = 1024,
    EVENT_DATA_MAX_BYTES = 512 << 10, /* Packed. */
};

/* Checks that the tag is one line of UTF-8, and both sizes. */
int event_check(struct str tag, size_t data_bytes, struct error *err);
