/* The mines of all agents below a master, on disk, and the answers to questions about them. An
 * entry belongs to the key that sent it: another holder of the name inherits nothing. */
#pragma once
#include "router/db.h"
#include "router/pump.h"

struct mine_store;

/* The file is opened on first use. `stored` gets the latest ticket that nobody need wait for. */
RETURNS_NONNULL struct mine_store *mine_store_new(struct pump *pump, const char *cachedir,
                                                  void (*stored)(void *data, uint64_t ticket),
                                                  void *data);
void mine_store_free(struct mine_store *store);
bool mine_store_has_room(const struct mine_store *store);
/* Replaces all that the agent had with `packed`, as a letter holds it. Returns a ticket, or 0. */
uint64_t mine_store_replace(struct mine_store *store, const struct node *agent, struct str packed);

/* Whether questions have lately taken half of the loop's time, so that the next should wait. */
bool mine_store_is_busy(const struct mine_store *store);
/* Appends one page of the answer to {tgt, tgt_type, fun, from}: a packed {found, next}. `found`
 * maps names to values, and `next` is the `from` of the following page, or null. A page is one
 * message, and a few milliseconds of work. `asker` is NULL for a master. */
int mine_store_answer(struct mine_store *store, const struct node *asker,
                      const struct value *question, const struct value *nodegroups, struct buf *out,
                      struct error *err);
