/* Keeps a node's blobs within `file_cache_max_bytes`, and checks those that a child doubts. The
 * work is done in a thread, and only after some use, so an idle node is never woken. */
#pragma once
#include "router/content/site.h"

struct janitor;

RETURNS_NONNULL struct janitor *janitor_new(const struct site *site);
void janitor_free(struct janitor *janitor);
/* The cache was used, and has grown by `bytes`. */
void janitor_note_use(struct janitor *janitor, int64_t bytes);
/* Has `blob` removed if it is damaged, unless another check is under way. */
void janitor_check(struct janitor *janitor, const struct blob *blob);
