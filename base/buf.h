/* A growable byte buffer on the heap. A zeroed one is empty and ready for use. */
#pragma once
#include "base/alloc.h"
#include "base/str.h"

#include <assert.h>

struct buf {
    char *data;
    size_t len, cap;
};

/* Frees the bytes and leaves the buffer empty. Suits CLEANUP(buf_free). */
void buf_free(struct buf *buf);
void buf_grow(struct buf *buf, size_t extra);

/* Returns room for `extra` bytes past the end. The caller adds what it wrote to `len`. */
static inline char *buf_reserve(struct buf *buf, size_t extra) {
    if (extra >= buf->cap - buf->len)
        buf_grow(buf, extra);
    return buf->data + buf->len;
}

static inline void buf_add(struct buf *buf, struct str s) {
    if (s.len) {
        assert(s.data);
        memcpy(buf_reserve(buf, s.len), s.data, s.len);
        buf->len += s.len;
    }
}

static inline void buf_add_char(struct buf *buf, char c) {
    *buf_reserve(buf, 1) = c;
    buf->len++;
}

static inline void buf_add_text(struct buf *buf, const char *text) {
    buf_add(buf, str_of(text));
}

/* Valid until the buffer next grows. */
static inline struct str buf_str(const struct buf *buf) {
    return str_bytes(buf->data ? buf->data : "", buf->len);
}

void buf_repeat(struct buf *buf, char c, size_t count);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);
/* The contents, terminated. Valid until the buffer next changes. */
RETURNS_NONNULL const char *buf_text(struct buf *buf);
/* Removes the first `count` bytes. O(len). */
void buf_consume(struct buf *buf, size_t count);
