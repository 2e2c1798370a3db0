#include "base/buf.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

void buf_free(struct buf *buf) {
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t extra) {
    assert(extra < SIZE_MAX / 4);
    buf->cap = MAX(buf->len + extra + 1, MAX(2 * buf->cap, 120));
    buf->data = xreallocarray(buf->data, buf->cap, 1);
}

void buf_repeat(struct buf *buf, char c, size_t count) {
    memset(buf_reserve(buf, count), c, count);
    buf->len += count;
}

void buf_vprintf(struct buf *buf, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    char *end = buf_reserve(buf, 64);
    int len = vsnprintf(end, buf->cap - buf->len, format, args);
    assert(len >= 0);
    if ((size_t)len >= buf->cap - buf->len)
        vsnprintf(buf_reserve(buf, (size_t)len), (size_t)len + 1, format, again);
    va_end(again);
    buf->len += (size_t)len;
}

void buf_printf(struct buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

const char *buf_text(struct buf *buf) {
    *buf_reserve(buf, 0) = '\0';
    return buf->data;
}

void buf_consume(struct buf *buf, size_t count) {
    assert(count <= buf->len);
    buf->len -= count;
    if (count)
        memmove(buf->data, buf->data + count, buf->len);
}
