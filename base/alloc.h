/* Heap allocation that succeeds or aborts, and scope-bound cleanup.
 *
 * Because exhaustion aborts, code that sizes an allocation from outside input checks a limit first.
 */
#pragma once
#include <stdarg.h>
#include <stddef.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define RETURNS_NONNULL __attribute__((returns_nonnull))
#define UNUSED __attribute__((unused))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Defines `name##p`, for use as CLEANUP(namep) on a `type *` variable. */
#define DEFINE_CLEANUP(type, name)                                                                 \
    static inline void name##p(type **pointer) { /* NOLINT(bugprone-macro-parentheses) */          \
        if (*pointer)                                                                              \
            name(*pointer);                                                                        \
    }

RETURNS_NONNULL void *xmalloc(size_t size);
RETURNS_NONNULL void *xcalloc(size_t count, size_t size);
RETURNS_NONNULL void *xreallocarray(void *memory, size_t count, size_t size);
RETURNS_NONNULL char *xstrdup(const char *text);
RETURNS_NONNULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Returns `items`, reallocated if need be so that index `len` exists. Updates `*cap`. */
RETURNS_NONNULL void *xgrow(void *items, size_t len, size_t *cap, size_t item_size);

/* CLEANUP(freep) frees any heap pointer; CLEANUP(closep) closes a descriptor unless negative. */
void freep(void *pointer);
void closep(const int *fd);
