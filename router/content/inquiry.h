/* Gets an issuer the verdicts on a pillar target. Each agent's come from the master that would give
 * it its pillar: the nearest that it trusts and that has a top file, be that a relay below the
 * issuer, the issuer, or a master above it. */
#pragma once
#include "router/content/asker.h"
#include "router/content/pillar_pool.h"
#include "topology/select.h"

struct inquiries;
struct inquiry;

RETURNS_NONNULL struct inquiries *inquiries_new(const struct site *site, struct asker *asker,
                                                struct pillar_pool *pool);
/* Every inquiry must have ended with its arena. */
void inquiries_free(struct inquiries *inquiries);
void inquiries_take_ruling(struct inquiries *inquiries, struct node *relay,
                           const struct message *ruling);

/* Asks about the undecided agents of `selection`, and calls `done` from the loop when all are
 * settled. It lasts as long as `arena`. */
struct inquiry *inquiry_start(struct inquiries *inquiries, struct arena *arena,
                              const struct match_query *query, const struct selection *selection,
                              void (*done)(void *data), void *data, struct error *err);
/* As select_nodes takes them. NULL until it is done. */
const struct value *inquiry_verdicts(const struct inquiry *inquiry);
