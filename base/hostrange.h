/* Many names written as few: "web[001-400,402],db1". A range is a bracket of numbers and spans with
 * at least one dash or comma in it. Each number of a span is padded to the width of its first. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

enum {
    HOSTRANGE_MAX_NAMES = 2000000,
    HOSTRANGE_MAX_RANGES = 8, /* In one name. */
};

/* Appends the distinct `names`, folded and parted by commas. O(n log n). */
void hostrange_fold(struct buf *out, const struct str *names, size_t count);
/* Appends to the list `names` those that `text` stands for. Commas and white space part them. */
int hostrange_expand(struct value *names, struct str text, struct error *err);

enum hostrange_use {
    HOSTRANGE_UNUSED, /* Any bracket reads the same as a class of characters, as "[1-5]" does. */
    HOSTRANGE_NAMES,  /* It has ranges and no wildcard, so it can be expanded. */
    HOSTRANGE_PATTERN,
};

enum hostrange_use hostrange_use_in(struct str glob);
/* As glob_matches, where a range stands for one whole number of `name`. */
bool hostrange_matches(struct str glob, struct str name);
