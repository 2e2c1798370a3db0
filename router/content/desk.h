/* Where a master takes the questions of other nodes: it answers those that it can and may, always
 * in secret and under its pair key with the asker, and passes the rest up unchanged. */
#pragma once
#include "router/content/catalog.h"
#include "router/content/pillar_pool.h"

struct desk;

/* `pillar_moved` is told when a pillar top file is found to have come or gone. */
RETURNS_NONNULL struct desk *desk_new(const struct site *site, struct catalog *catalog,
                                      struct pillar_pool *pool, void (*pillar_moved)(void *data),
                                      void *data);
/* Free the catalog first. */
void desk_free(struct desk *desk);

void desk_take_ask(struct desk *desk, struct session *session, const struct message *ask);
/* An ancestor's question about a pillar target. It gets SETBACK_GONE if no pillar is held here. */
void desk_take_query(struct desk *desk, struct ancestor *issuer, const struct message *query);
