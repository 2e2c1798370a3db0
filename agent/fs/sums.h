/* Checksums as people write them. */
#pragma once
#include "base/digest.h"

struct sum {
    enum digest_type type;
    char hex[DIGEST_HEX_SIZE]; /* Lower case. */
};

/* Reads "HEX", "sha256=HEX" or "sha256:HEX". */
int sums_parse(struct str text, struct sum *sum, struct error *err);
/* Searches a file of sums, in the layout of sha256sum, of BSD or the like, for the first of `names`
 * that it lists. A name may be NULL. If the file holds just one sum, that needs no name. */
bool sums_find(struct str text, const char *const *names, size_t name_count, struct sum *sum);
