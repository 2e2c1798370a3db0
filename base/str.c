#include "base/str.h"

#include "base/alloc.h"

#include <ctype.h>
#include <sodium.h>
#include <sys/auxv.h>
#include <sys/param.h>

int str_compare(struct str a, struct str b) {
    size_t shared = MIN(a.len, b.len);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool str_starts_with(struct str s, struct str prefix) {
    return s.len >= prefix.len && str_equal(str_slice(s, 0, prefix.len), prefix);
}

bool str_ends_with(struct str s, struct str suffix) {
    return s.len >= suffix.len && str_equal(str_slice(s, s.len - suffix.len, s.len), suffix);
}

ptrdiff_t str_find(struct str s, struct str needle) {
    if (needle.len == 0)
        return 0;
    const char *at = s.len ? memmem(s.data, s.len, needle.data, needle.len) : NULL;
    return at ? at - s.data : -1;
}

struct str str_trim(struct str s) {
    size_t from = 0, to = s.len;
    while (from < to && isspace((unsigned char)s.data[from]))
        from++;
    while (from < to && isspace((unsigned char)s.data[to - 1]))
        to--;
    return str_slice(s, from, to);
}

bool str_next_field(struct str *rest, char separator, struct str *field) {
    if (rest->len == 0)
        return false;
    const char *end = memchr(rest->data, separator, rest->len);
    *field = str_slice(*rest, 0, end ? (size_t)(end - rest->data) : rest->len);
    *rest = str_slice(*rest, field->len + (end != NULL), rest->len);
    return true;
}

bool str_to_int(struct str s, int64_t *out) {
    bool negative = s.len && s.data[0] == '-';
    size_t at = s.len && (negative || s.data[0] == '+');
    if (at == s.len)
        return false;
    int64_t number = 0;
    for (; at < s.len; at++) {
        int digit = s.data[at] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, negative ? -digit : digit, &number))
            return false;
    }
    *out = number;
    return true;
}

size_t str_distance(struct str a, struct str b) {
    size_t row[129];
    if (a.len >= COUNT_OF(row) || b.len >= COUNT_OF(row))
        return SIZE_MAX;
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.len; j++) {
            size_t replace = diagonal + (a.data[i] != b.data[j]);
            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, MIN(row[j], diagonal) + 1);
        }
    }
    return row[b.len];
}

static unsigned char hash_key[crypto_shorthash_KEYBYTES];

/* The kernel hands each process 16 random bytes. libc uses them too, hence the one-way step. */
__attribute__((constructor)) static void seed_hash(void) {
    const unsigned char *seed = (void *)getauxval(AT_RANDOM); // NOLINT(performance-no-int-to-ptr)
    crypto_shorthash_siphashx24(hash_key, (const unsigned char *)"str", 3, seed);
}

uint32_t str_hash(struct str s) {
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)(s.len ? s.data : ""), s.len,
                     hash_key);
    return (uint32_t)hash;
}

char *str_dup(struct str s) {
    char *copy = xmalloc(s.len + 1);
    if (s.len)
        memcpy(copy, s.data, s.len);
    copy[s.len] = '\0';
    return copy;
}
