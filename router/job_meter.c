#include "router/job_meter.h"

#include "proto/journal.h"

static const int64_t bounds_ms[JOB_METER_BUCKETS] = {
    5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10000, 30000, 120000, 600000, 3600000};

static void add_latencies(struct job_meter *meter, int64_t count, int64_t age_us) {
    meter->latency_sum_us += count * age_us;
    for (size_t i = 0; i < JOB_METER_BUCKETS; i++)
        meter->latencies[i] += age_us <= bounds_ms[i] * 1000 ? count : 0;
}

void job_meter_add_row(struct job_meter *meter, int64_t index, struct str row, int64_t age_us) {
    int64_t returned = 0;
    struct journal_entry entry;
    for (struct unpacker in = {.rest = row}; journal_read(&in, &entry);) {
        returned += entry.kind == JOURNAL_RETURNED;
        meter->succeeded += entry.kind == JOURNAL_RETURNED && !entry.number;
        meter->failed += entry.kind == JOURNAL_RETURNED && entry.number;
        meter->not_delivered += entry.kind == JOURNAL_NOT_DELIVERED;
        meter->interrupted += entry.kind == JOURNAL_INTERRUPTED;
    }
    meter->jobs += index == 0;
    add_latencies(meter, returned, age_us > 0 ? age_us : 0); /* The clock may have been set back. */
}

void job_meter_describe(const struct job_meter *meter, struct arena *arena, struct value *stats) {
    struct value *outcomes = value_map(arena), *latency = value_map(arena);
    struct value *buckets = value_list(arena);
    value_set_int(outcomes, "succeeded", meter->succeeded);
    value_set_int(outcomes, "failed", meter->failed);
    value_set_int(outcomes, "not_delivered", meter->not_delivered);
    value_set_int(outcomes, "interrupted", meter->interrupted);
    for (size_t i = 0; i < JOB_METER_BUCKETS; i++) {
        struct value *bucket = value_map(arena);
        value_set_int(bucket, "within_ms", bounds_ms[i]);
        value_set_int(bucket, "count", meter->latencies[i]);
        value_append(buckets, bucket);
    }
    value_set_int(latency, "count", meter->succeeded + meter->failed);
    value_set_int(latency, "sum_us", meter->latency_sum_us);
    value_set(latency, "buckets", buckets);
    value_set_int(stats, "jobs", meter->jobs);
    value_set(stats, "outcomes", outcomes);
    value_set(stats, "latency", latency);
}
