/* An agent's scheduled runs: their workers, and then the latest of their results.
 *
 * They are files in the spool, under an issuer that is negative, and take none of the room of
 * masters' jobs. A finished run gets a serial, which only rises. Since masters come and go, no
 * result leaves for having been delivered: the oldest make way for new ones. */
#pragma once
#include "agent/spool.h"

#include <event2/event.h>

enum {
    LOGBOOK_RESULT_MAX_BYTES = 960 << 10 /* With its call, a result fits in one note. */
};

/* `finished` follows each run. */
struct logbook_host {
    void *data;
    void (*finished)(void *data, bool grains_changed);
};

struct logbook;

/* Takes over what an earlier daemon left. */
struct logbook *logbook_new(struct event_base *base, struct spool *spool, struct logbook_host host,
                            struct error *err);
void logbook_free(struct logbook *logbook); /* The workers go on. NULL is a no-op. */

/* Starts `call`, which gets a jid. */
int logbook_start(struct logbook *logbook, const char *name, struct value *call,
                  const struct conf *conf, const struct value *grains, struct error *err);
int64_t logbook_count_running(const struct logbook *logbook, const char *name);

/* The first serial after `serial` that has a result, or 0. */
int64_t logbook_next(const struct logbook *logbook, int64_t serial);
/* Appends the data of that result's RETURN. One that turns out to be lost is forgotten. */
int logbook_read(struct logbook *logbook, int64_t serial, int64_t *retcode, struct buf *out,
                 struct error *err);
/* Later runs get serials above this one. */
void logbook_pass(struct logbook *logbook, int64_t serial);
