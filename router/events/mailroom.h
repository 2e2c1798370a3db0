/* Where a master takes the batches that couriers below it send.
 *
 * A batch must bear the turn that this master expects of its sender, which starts at random and
 * moves on with each batch. So a relay can neither make one nor play one again. */
#pragma once
#include "proto/event.h"
#include "router/pump.h"

struct mailroom_host {
    void *data;
    /* Returns 0, or a ticket that must be stored before the sender is answered. */
    uint64_t (*deliver)(void *data, const struct node *sender, const struct letter *letter);
    bool (*has_room)(void *data);
};

struct mailroom;

RETURNS_NONNULL struct mailroom *mailroom_new(struct pump *pump, struct mailroom_host host);
void mailroom_free(struct mailroom *mailroom);
void mailroom_take(struct mailroom *mailroom, struct node *sender, const struct message *tell);
/* Nobody need wait any longer for the tickets up to this one. */
void mailroom_stored(struct mailroom *mailroom, uint64_t ticket);
