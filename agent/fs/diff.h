/* Unified diffs, laid out as in Salt's `changes`. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

/* Larger content is said to differ, but not how. */
#define DIFF_MAX_BYTES ((size_t)16 << 20)
#define DIFF_HEAD "--- \n+++ \n"

/* Appends nothing if the texts are equal, else DIFF_HEAD and hunks with three lines of
 * context. Time is close to linear; the price is that a diff may not be the shortest. */
void diff_add(struct buf *out, struct str before, struct str after);
/* The same as a string, or a short notice for content that is binary, too large or not to `show`.
 */
RETURNS_NONNULL struct value *diff_value(struct arena *arena, struct str before, struct str after,
                                         bool show);
/* Appends as much of `fd` as diff_value can use, from its start. */
int diff_read(int fd, struct buf *out, struct error *err);
/* Whether `content` opens as text would. */
bool diff_is_text(struct str content);
