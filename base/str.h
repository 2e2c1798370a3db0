/* A borrowed, length-counted run of bytes. It may hold NULs and need not be UTF-8. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct str {
    const char *data; /* Not terminated, unless the function that made it says so. */
    size_t len;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})
/* The two arguments that "%.*s" takes. */
#define STR_ARG(s) (int)(s).len, (s).len ? (s).data : ""

static inline struct str str_of(const char *text) {
    return (struct str){text, strlen(text)};
}

static inline struct str str_bytes(const void *data, size_t len) {
    return (struct str){data, len};
}

static inline bool str_equal(struct str a, struct str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool str_is(struct str s, const char *text) {
    return str_equal(s, str_of(text));
}

/* Bytes `from` up to `to`, where from <= to <= s.len. */
static inline struct str str_slice(struct str s, size_t from, size_t to) {
    return (struct str){from ? s.data + from : s.data, to - from};
}

int str_compare(struct str a, struct str b);
bool str_starts_with(struct str s, struct str prefix);
bool str_ends_with(struct str s, struct str suffix);
/* The offset of the first `needle`, or -1. */
ptrdiff_t str_find(struct str s, struct str needle);
/* Without leading and trailing ASCII white space. */
struct str str_trim(struct str s);
/* Moves the text before the next `separator` from `*rest` into `*field`, and skips the separator.
 * Returns false once `*rest` is empty, so a final separator yields no empty field. */
bool str_next_field(struct str *rest, char separator, struct str *field);
/* Reads a whole decimal integer with an optional sign. False on anything else, or on overflow. */
bool str_to_int(struct str s, int64_t *out);
/* Edits needed to turn `a` into `b`, for "did you mean". SIZE_MAX if either is over 128 bytes. */
size_t str_distance(struct str a, struct str b);
/* Keyed afresh in each process, so that a peer cannot choose names that collide. */
uint32_t str_hash(struct str s);
/* A terminated heap copy. */
char *str_dup(struct str s);
