/* What every part of a node's service of files and pillar shares: its config, and the way up. */
#pragma once
#include "proto/ask.h"
#include "router/content/blob.h"
#include "router/pump.h"

struct site {
    struct pump *pump;
    const struct conf *conf;
    int64_t lost_at_ms;      /* When requests stop waiting for a parent. NEVER while one is up. */
    struct mine_store *mine; /* Set by a master that keeps one. */
};

/* How a request ends: with its answer, or else the reason. Never called from the call that made the
 * request, and never with SETBACK_WAIT. `bytes` last until it returns. */
typedef void answer_handler(void *data, enum setback setback, struct str bytes);

/* Call at the start, and whenever the ancestors change. */
void site_review_parents(struct site *site);
static inline bool site_has_parent_up(const struct site *site) {
    return site->lost_at_ms == NEVER;
}
/* Whether the parents have been away for longer than a restart takes. */
bool site_is_cut_off(const struct site *site);
/* "relay eu is cut off from its parents", on the heap. */
RETURNS_NONNULL char *site_cut_off_text_new(const struct site *site);
/* How long a request may go without a word from above. */
int64_t site_patience_ms(const struct site *site);

/* Sends toward the master whose id is `toward`, or else by the best connected parent. Successive
 * attempts take equal parents in turn. What cannot be sent is dropped. */
void site_send_up(const struct site *site, int64_t toward, size_t attempt,
                  const struct message *message);

static inline struct str site_lineage(const struct site *site) {
    return buf_str(&site->pump->identity->lineage);
}

/* Whether nobody above this master could answer the holder of `trust`. */
bool site_is_top_for(const struct site *site, const struct trust *trust);
/* Cuts a reason to what a message can hold. */
struct str site_short_reason(struct str reason);
