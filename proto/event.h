/* What an event may be, and how events and the mine travel up to a master. docs/events.md explains.
 */
#pragma once
#include "base/pack.h"

enum {
    EVENT_TAG_MAX_BYTES = 1024,
    EVENT_DATA_MAX_BYTES = 512 << 10, /* Packed. Also the limit of one agent's whole mine. */
    EVENT_BATCH_MAX_LETTERS = 500,
    EVENT_KEPT_MS = 3600 * 1000, /* For a master that is out of reach. */
    MINE_MAX_ENTRIES = 1000,
    MINE_QUESTION_MAX_BYTES = 64 << 10,
};

/* Checks that the tag is one line of UTF-8, and both sizes. */
int event_check(struct str tag, size_t data_bytes, struct error *err);
/* Fails for a tag that is a master's own, or that names another agent where its sender belongs. */
int event_check_sender(struct str tag, struct str agent, struct error *err);
/* Packs a value that will lie one level down, so that the whole can be read again. */
void event_pack_data(struct buf *out, const struct value *data);

/* One item of a TELL: an event, or with an empty tag the sender's whole mine. That is a map from
 * each name to {value}, with `allow_tgt` and `allow_tgt_type` if it has them. */
struct letter {
    struct str tag;
    int64_t jid;     /* Of the job that sent it, or 0. */
    struct str data; /* Packed. */
};

void letter_write(struct buf *out, const struct letter *letter);
/* False at the end, or with `in->failed` if the letter is malformed or past a limit. */
bool letter_read(struct unpacker *in, struct letter *letter);
/* Positive, unpredictable, and far from overflow. */
int64_t event_fresh_number(void);
