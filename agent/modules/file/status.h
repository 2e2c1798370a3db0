/* Facts about a file that several functions report. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* The hash called `form` of a file's content, in hex, or NULL. */
struct value *status_hash(struct arena *arena, const char *path, const char *form,
                          struct error *err);
