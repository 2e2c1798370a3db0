/* Counts, since the master started, how the targets of its jobs ended and how long they took. */
#pragma once
#include "base/value.h"

enum {
    JOB_METER_BUCKETS = 14
};

/* A zeroed one is ready for use. */
struct job_meter {
    int64_t jobs, succeeded, failed, not_delivered, interrupted;
    int64_t latency_sum_us;
    int64_t latencies[JOB_METER_BUCKETS]; /* Those past the last bound are in none. */
};

/* Takes row `index` of a job's journal, written `age_us` after the job was issued. O(entries). */
void job_meter_add_row(struct job_meter *meter, int64_t index, struct str row, int64_t age_us);
/* Adds `jobs`, `outcomes` and `latency` to the map `stats`, as docs/local-api.md has them. */
void job_meter_describe(const struct job_meter *meter, struct arena *arena, struct value *stats);
