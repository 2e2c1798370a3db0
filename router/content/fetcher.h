/* Has a master's git remotes fetched, at its start and then at each one's interval. The work is a
 * worker's, which the master does not wait for. */
#pragma once
#include "router/content/site.h"

struct fetcher;

/* Follows the config as it is now: make a new one after a reload. */
RETURNS_NONNULL struct fetcher *fetcher_new(const struct site *site);
void fetcher_free(struct fetcher *fetcher);
