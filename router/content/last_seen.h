/* The manifests that a relay's ancestors last named, kept on disk for when they are away. Each
 * trust list has a record of its own, so nobody is served what a master they do not trust has said.
 */
#pragma once
#include "router/content/site.h"

struct last_seen;

RETURNS_NONNULL struct last_seen *last_seen_new(const struct site *site);
void last_seen_free(struct last_seen *seen);
/* A map as catalog_ask gives it, or NULL. Valid until the next update. */
const struct value *last_seen_get(const struct last_seen *seen, struct str trust);
/* With `whole`, environments that `listing` lacks are forgotten. */
void last_seen_update(struct last_seen *seen, struct str trust, const struct value *listing,
                      bool whole);
