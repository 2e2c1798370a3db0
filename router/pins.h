/* What a child remembers in its pki folder: each parent's key, which keys their owners have
 * retired, and the serial of its own last card. */
#pragma once
#include "conf/conf.h"
#include "proto/token.h"

struct pins;

/* With no `pki_dir`, they last only as long as the process. */
struct pins *pins_new(const char *pki_dir, struct error *err);
void pins_free(struct pins *pins); /* NULL is a no-op. */
/* From now on nothing is written, so that a check leaves the node as it was. */
void pins_keep_in_memory(struct pins *pins);

/* "host:port", under which a parent's key is pinned. */
const char *pins_place(struct arena *arena, const struct conf_parent *parent);
/* Whether the parent at `place` may be the owner of `lineage`. The configured fingerprints decide,
 * or else the pin, which the first contact sets and a rotation moves. If there are tokens, that
 * contact must be with the issuer of one. */
int pins_check_parent(struct pins *pins, const char *place, struct str lineage,
                      const struct conf_list *fingerprints, const struct tokens *tokens,
                      struct error *err);
/* For a lineage that has one of these fingerprints: false if it ends at, or forks from, a key that
 * is known to be retired. Otherwise its rotations become known. */
bool pins_check_trusted(struct pins *pins, struct str lineage, const char *const *fingerprints,
                        size_t count);
/* Greater than any before, even if the clock has stepped back. */
int64_t pins_next_serial(struct pins *pins);
