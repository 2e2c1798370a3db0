/* Blobs on their way down the tree. A node pulls each from its parent once, into its cache, however
 * many children want it, and serves them from the part that has arrived. Nothing is pushed, so a
 * transfer holds one window of memory whatever its size. */
#pragma once
#include "router/content/library.h"

struct transfers;
struct waiter;

/* `library` is NULL on an agent. */
RETURNS_NONNULL struct transfers *transfers_new(const struct site *site,
                                                const struct library *library);
/* Whoever waits must have cancelled. */
void transfers_free(struct transfers *transfers);

/* Brings a blob that is not yet there into the cache. The waiter is gone by the time that `handler`
 * is called. NULL if too many transfers are under way. */
struct waiter *transfers_fetch(struct transfers *transfers, const struct blob *blob,
                               answer_handler *handler, void *data);
/* The transfer itself goes on. NULL is a no-op. */
void waiter_cancel(struct waiter *waiter);

/* FETCH and DOUBT. */
void transfers_from_child(struct transfers *transfers, struct session *session,
                          const struct message *message);
/* CHUNK and LACK. */
void transfers_from_parent(struct transfers *transfers, const struct message *message);
/* The paths upward have changed. */
void transfers_retry_now(struct transfers *transfers);
