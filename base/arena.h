/* Memory that is freed all at once. Nothing longer-lived may point into an arena. */
#pragma once
#include "base/alloc.h"
#include "base/str.h"

struct arena;

RETURNS_NONNULL struct arena *arena_new(void);
void arena_free(struct arena *arena); /* NULL is a no-op. */
DEFINE_CLEANUP(struct arena, arena_free)
/* Frees every allocation, and keeps the arena for reuse. */
void arena_reset(struct arena *arena);
/* Bytes handed out so far, for callers that enforce a budget. */
size_t arena_used(const struct arena *arena);

/* Zeroed, and aligned for pointers, 64-bit integers and doubles. */
RETURNS_NONNULL void *arena_alloc(struct arena *arena, size_t size);
RETURNS_NONNULL void *arena_array(struct arena *arena, size_t count, size_t size);
/* Returns `items`, or a larger copy, so that index `len` exists. Updates `*cap`. */
RETURNS_NONNULL void *arena_grow(struct arena *arena, void *items, size_t len, size_t *cap,
                                 size_t item_size);
/* These copies are terminated. */
struct str arena_str(struct arena *arena, struct str s);
RETURNS_NONNULL char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
RETURNS_NONNULL char *arena_vprintf(struct arena *arena, const char *format, va_list args)
    PRINTF_LIKE(2, 0);

/* Calls `release(object)` when the arena is reset or freed, latest first. */
void arena_defer(struct arena *arena, void (*release)(void *), void *object);
