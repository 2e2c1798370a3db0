/* The line on standard error that says how far a job has come, in all and behind each relay.
 *
 * It counts from the entries that the job's reader keeps anyway, and only once it is first drawn,
 * so a job that ends at once pays nothing for it. */
#pragma once
#include "cli/output.h"
#include "ops/outcomes.h"

struct progress;

/* NULL where a line could not be drawn, or could mix with the results. It lasts as long as the
 * arena. */
struct progress *progress_new(struct arena *arena, struct output *out);
/* Draws the line if that is due. Returns the milliseconds until it is, or -1 if it is up to date.
 */
int progress_update(struct progress *progress, const struct outcome_reader *reader);
