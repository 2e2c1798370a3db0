/* The questions that a node sends up, each repeated until a master that it trusts answers that very
 * ASK. A NOTICE is not authenticated, so it can delay or fail a question, but never answer one. */
#pragma once
#include "router/content/site.h"

struct asker;
struct ask;

RETURNS_NONNULL struct asker *asker_new(const struct site *site);
/* Every ask must have ended or been cancelled. */
void asker_free(struct asker *asker);

/* `trust` is a trust list, or empty for the node's own. `question` packs to no more than
 * QUESTION_MAX_BYTES. The ask is gone by the time that `handler` is called. */
RETURNS_NONNULL struct ask *asker_ask(struct asker *asker, struct str trust, int64_t toward,
                                      const struct value *question, answer_handler *handler,
                                      void *data);
void ask_cancel(struct ask *ask); /* NULL is a no-op. */

void asker_take_supply(struct asker *asker, struct ancestor *issuer, const struct message *supply);
void asker_take_notice(struct asker *asker, const struct message *notice);
/* The paths upward have changed. */
void asker_retry_now(struct asker *asker);
