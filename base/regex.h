/* Regular expressions as Python's `re` has them, on PCRE2.
 *
 * Patterns are UTF-8. A subject may be any bytes: one that is not UTF-8 is matched byte by byte.
 * A search that backtracks without end is stopped, and fails. A regex holds the result of its
 * last match, so it serves one thread. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

/* The numbers are Python's, so that a user's integer flags can be passed on. */
enum regex_flag {
    REGEX_IGNORECASE = 2,
    REGEX_MULTILINE = 8,
    REGEX_DOTALL = 16,
    REGEX_UNICODE = 32, /* The default. */
    REGEX_VERBOSE = 64,
    REGEX_ASCII = 256,
};

enum regex_mode {
    REGEX_SEARCH,    /* Anywhere. */
    REGEX_MATCH,     /* At the start. */
    REGEX_FULLMATCH, /* The whole subject. */
};

struct regex;

/* The flag that Python calls `name`, such as "IGNORECASE" or "I", in either case; else 0. */
unsigned regex_flag_named(struct str name);
/* Lives until `arena` is reset or freed. An error quotes the pattern. */
struct regex *regex_compile(struct arena *arena, struct str pattern, unsigned flags,
                            struct error *err);
/* Appends a pattern that matches just `text`, as re.escape does. */
void regex_add_escaped(struct buf *out, struct str text);

/* These return 1 for a match, 0 for none, and -1 if the search was stopped. */
int regex_find(struct regex *regex, struct str subject, enum regex_mode mode, struct error *err);
/* Steps through the matches as re.finditer does. Zero `*cursor` before the first call. */
struct regex_cursor {
    size_t offset;
    bool after_empty, bytewise;
};
int regex_next(struct regex *regex, struct str subject, struct regex_cursor *cursor,
               struct error *err);

/* How many groups the pattern has, not counting group 0, the whole match. */
size_t regex_group_count(const struct regex *regex);
/* The number of a named group, or -1. */
int regex_group_number(const struct regex *regex, struct str name);
/* The name of a group, or NULL. */
const char *regex_group_name(const struct regex *regex, size_t group);
/* A group of the last match, pointing into its subject. `data` is NULL if it took no part. */
struct str regex_group(const struct regex *regex, size_t group);

/* Appends `replacement` with \1, \g<name>, \n and the like filled in from the last match. */
int regex_expand(const struct regex *regex, struct str replacement, struct buf *out,
                 struct error *err);
/* Appends `subject` with its first `count` matches replaced, or all if `count` is 0, as re.subn
 * does. Returns how many there were, or -1, also if `out` grows past REGEX_MAX_OUTPUT_BYTES. */
#define REGEX_MAX_OUTPUT_BYTES ((size_t)1 << 30)
int64_t regex_replace(struct regex *regex, struct str subject, struct str replacement, size_t count,
                      struct buf *out, struct error *err);
