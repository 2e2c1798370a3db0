#include "base/arena.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    ALIGNMENT = 8,
    FIRST_BLOCK_BYTES = 4096,
    MAX_BLOCK_BYTES = 1 << 20,
};

struct block {
    struct block *next;
    size_t size, used;
    char data[];
};

struct deferred {
    struct deferred *next;
    void (*release)(void *);
    void *object;
};

struct arena {
    struct block *blocks; /* The head has the free space; the tail is kept by a reset. */
    struct deferred *deferred;
    size_t used;
};

static struct block *block_new(size_t size, struct block *next) {
    struct block *block = xmalloc(sizeof *block + size);
    *block = (struct block){.next = next, .size = size};
    ASAN_POISON_MEMORY_REGION(block->data, size);
    return block;
}

struct arena *arena_new(void) {
    struct arena *arena = xcalloc(1, sizeof *arena);
    arena->blocks = block_new(FIRST_BLOCK_BYTES, NULL);
    return arena;
}

void arena_reset(struct arena *arena) {
    for (; arena->deferred; arena->deferred = arena->deferred->next)
        arena->deferred->release(arena->deferred->object);
    while (arena->blocks->next) {
        struct block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    arena->used = arena->blocks->used = 0;
    ASAN_POISON_MEMORY_REGION(arena->blocks->data, arena->blocks->size);
}

void arena_free(struct arena *arena) {
    if (!arena)
        return;
    arena_reset(arena);
    free(arena->blocks);
    free(arena);
}

size_t arena_used(const struct arena *arena) {
    return arena->used;
}

static void *reserve(struct arena *arena, size_t size) {
    assert(size < SIZE_MAX / 2);
    size_t padded = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    struct block *block = arena->blocks;
    if (padded > block->size - block->used) {
        size_t usual = MIN(2 * block->size, (size_t)MAX_BLOCK_BYTES);
        if (padded > usual / 4 && block->next) /* Keep the head's free space for small requests. */
            block = block->next = block_new(padded, block->next);
        else
            block = arena->blocks = block_new(MAX(usual, padded), block);
    }
    void *memory = block->data + block->used;
    block->used += padded;
    arena->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_alloc(struct arena *arena, size_t size) {
    return memset(reserve(arena, size), 0, size);
}

void *arena_array(struct arena *arena, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        abort();
    return arena_alloc(arena, total);
}

void *arena_grow(struct arena *arena, void *items, size_t len, size_t *cap, size_t item_size) {
    if (len < *cap)
        return items;
    size_t old_cap = *cap;
    *cap = len < 4 ? 4 : 2 * len;
    void *larger = arena_array(arena, *cap, item_size);
    return old_cap ? memcpy(larger, items, old_cap * item_size) : larger;
}

struct str arena_str(struct arena *arena, struct str s) {
    char *copy = reserve(arena, s.len + 1);
    if (s.len)
        memcpy(copy, s.data, s.len);
    copy[s.len] = '\0';
    return str_bytes(copy, s.len);
}

char *arena_vprintf(struct arena *arena, const char *format, va_list args) {
    char small[256];
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(small, sizeof small, format, args);
    assert(len >= 0);
    size_t size = (size_t)len + 1;
    char *text = reserve(arena, size);
    if (size <= sizeof small)
        memcpy(text, small, size);
    else
        vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(arena, format, args);
    va_end(args);
    return text;
}

void arena_defer(struct arena *arena, void (*release)(void *), void *object) {
    struct deferred *deferred = reserve(arena, sizeof *deferred);
    *deferred = (struct deferred){arena->deferred, release, object};
    arena->deferred = deferred;
}
