/* Takes an agent's last state run and its scheduled results to every master above it that it
 * trusts. Each master has one note of each kind under way at most, repeated until it is answered.
 * With nothing to deliver there is no timer. */
#pragma once
#include "router/pump.h"
#include "router/schedule/logbook.h"

struct reporter;

RETURNS_NONNULL struct reporter *reporter_new(struct pump *pump, struct logbook *logbook);
void reporter_free(struct reporter *reporter); /* NULL is a no-op. */

/* Copies a record of last_run.h, and sends it at once if it is news. `overdue_s` is the age at
 * which it is overdue, or 0. */
void reporter_set_last_run(struct reporter *reporter, int64_t ended_us, struct str record,
                           int64_t overdue_s);
/* The logbook has a new result. */
void reporter_wake(struct reporter *reporter);
/* The paths upward have changed. Returns whether any master can be reached. */
bool reporter_review_masters(struct reporter *reporter);
void reporter_take(struct reporter *reporter, struct ancestor *issuer,
                   const struct message *answer);
