/* The shape that most states share: read an entry, compare it, and run a tool or store a file.
 * Such a state has only an `inspect`, which lists the work, and ensure_apply as its `apply`:
 *
 *     static int zone_inspect(struct state *state, const void *raw, struct error *err) {
 *         struct work *work = ensure_begin(state);
 *         const char *zone = program_output(program_new(state->ctx, "zone", "get", NULL), err);
 *         if (!zone)
 *             return -1;
 *         if (strcmp(zone, state->name) != 0) {
 *             work_run(work, program_new(state->ctx, "zone", "set", state->name, NULL));
 *             work_note_text(work, "timezone", state->name);
 *         }
 *         return ensure_verdict(state, "The time zone %s", state->name);
 *     }
 *
 *     {"timezone.system", zone_inspect, ensure_apply, .doc = "Keep the time zone."},
 *
 * A real run reports the notes as its changes. A dry run reports `state->expected`, which stays
 * empty unless `inspect` fills it, perhaps with work_preview. */
#pragma once
#include "agent/state.h"
#include "agent/system/work.h"

/* Takes `state->plan` for itself. */
RETURNS_NONNULL struct work *ensure_begin(struct state *state);
/* STATE_PENDING if there is work, else STATE_GOOD. The format names the subject of the comment:
 * "... would be changed", "... was changed" or "... is as it should be". */
int ensure_verdict(struct state *state, const char *format, ...) PRINTF_LIKE(2, 3);
/* The verdict when the entry cannot be read, which an earlier state may yet put right: a dry run is
 * pending and gives the reason, and a real run fails with it. */
int ensure_later(struct state *state, const struct error *reason);
state_step ensure_apply;
