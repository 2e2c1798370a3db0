/* Says when an agent should renew its mine: once it can reach a master, and then at each
 * `mine_interval`. An agent with no `mine_functions` has no timer. */
#pragma once
#include "conf/conf.h"

#include <event2/event.h>

struct miner;

/* `renew` is called from the loop. */
RETURNS_NONNULL struct miner *miner_new(struct event_base *base, void (*renew)(void *data),
                                        void *data);
void miner_free(struct miner *miner);
/* Call when a master is first reached, and from then on for each new conf. Renews at once. */
void miner_configure(struct miner *miner, const struct conf *conf);
void miner_see_pillar(struct miner *miner, bool has_mine_functions);
