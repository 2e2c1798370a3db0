#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory) {
    if (!memory) {
        fputs("mangrove: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size) {
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *memory, size_t count, size_t size) {
    return checked(reallocarray(memory, count ? count : 1, size));
}

char *xstrdup(const char *text) {
    return checked(strdup(text));
}

char *xasprintf(const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return checked(len < 0 ? NULL : text);
}

void *xgrow(void *items, size_t len, size_t *cap, size_t item_size) {
    if (len < *cap)
        return items;
    *cap = len < 4 ? 4 : 2 * len;
    return xreallocarray(items, *cap, item_size);
}

void freep(void *pointer) {
    free(*(void **)pointer);
}

void closep(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}
