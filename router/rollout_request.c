#include "router/rollout_request.h"

#include "proto/signed.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    DEFAULT_STALL_MS = 15 * 60 * 1000, /* Enough for a server to reboot. */
    ABSENT = -1,
};

enum field {
    SUBSET,
    BATCH,
    BATCH_PERCENT,
    BATCH_MIN_TARGETS,
    BATCH_WAIT,
    CANARY,
    CANARY_PERCENT,
    FAILHARD,
    MAX_FAIL,
    MAX_FAIL_PERCENT,
    PER_RELAY,
    RELAY_TIER,
    MAX_STALL,
    QUEUE,
    FIELD_COUNT,
};

static const struct {
    const char *name;
    int64_t max;
} specs[FIELD_COUNT] = {
    [SUBSET] = {"subset", INT32_MAX},
    [BATCH] = {"batch", INT32_MAX},
    [BATCH_PERCENT] = {"batch_percent", 100},
    [BATCH_MIN_TARGETS] = {"batch_min_targets", INT32_MAX},
    [BATCH_WAIT] = {"batch_wait_ms", WINDOW_MAX_MS},
    [CANARY] = {"canary", INT32_MAX},
    [CANARY_PERCENT] = {"canary_percent", 100},
    [FAILHARD] = {"failhard", 1},
    [MAX_FAIL] = {"max_fail", INT32_MAX},
    [MAX_FAIL_PERCENT] = {"max_fail_percent", 100},
    [PER_RELAY] = {"per_relay", INT32_MAX},
    [RELAY_TIER] = {"relay_tier", PATH_MAX_HOPS},
    [MAX_STALL] = {"max_stall_ms", WINDOW_MAX_MS},
    [QUEUE] = {"queue_ms", WINDOW_MAX_MS},
};

/* A limit that cannot be read must never mean that there is none. */
static int read_field(const struct value *fields, enum field field, int64_t *number,
                      struct error *err) {
    const struct value *value = value_get(fields, specs[field].name);
    if (!value || value->type == VALUE_NULL)
        *number = ABSENT;
    else if (field == FAILHARD && value->type == VALUE_BOOL)
        *number = value->boolean;
    else if (value->type == VALUE_INT && value->integer >= 0 && value->integer <= specs[field].max)
        *number = value->integer;
    else if (specs[field].max == WINDOW_MAX_MS)
        return error_set(err, "%s must be a number of milliseconds, up to 7 days",
                         specs[field].name);
    else
        return error_set(err, "%s must be a whole number from 0 to %" PRId64, specs[field].name,
                         specs[field].max);
    return 0;
}

static void swap(struct node **nodes, size_t a, size_t b) {
    struct node *held = nodes[a];
    nodes[a] = nodes[b];
    nodes[b] = held;
}

/* Draws from the agents that are up, and from the others only if those are too few. */
static void keep_subset(struct selection *selection, size_t count, struct rng *rng) {
    size_t up = 0;
    for (size_t i = 0; i < selection->len; i++)
        if (node_is_up(selection->nodes[i]))
            swap(selection->nodes, up++, i);
    for (size_t i = 0; i < count && i < selection->len; i++)
        swap(selection->nodes, i, i + rng_below(rng, (i < up ? up : selection->len) - i));
    selection->len = MIN(count, selection->len);
}

static int64_t count_or_share(int64_t count, int64_t percent, int64_t targets) {
    return percent > 0 ? MAX(targets * percent / 100, 1) : MAX(count, 0);
}

static int64_t failures_to_stop_at(const int64_t *given, int64_t targets) {
    if (given[FAILHARD] > 0)
        return 1;
    return 1 + (given[MAX_FAIL_PERCENT] != ABSENT ? targets * given[MAX_FAIL_PERCENT] / 100
                                                  : given[MAX_FAIL]);
}

/* Salt's two options are let pass without a batch, as Salt lets them. */
static int check_use(const int64_t *given, struct rollout_plan *plan, struct value *warnings,
                     struct error *err) {
    if (given[RELAY_TIER] > 0 && !plan->per_relay)
        return error_set(err, "--relay-tier needs --per-relay");
    if (plan_is_paced(plan))
        return 0;
    bool is_too_small = given[BATCH_MIN_TARGETS] > 0;
    if (!is_too_small && (given[MAX_FAIL] != ABSENT || given[MAX_FAIL_PERCENT] != ABSENT))
        return error_set(err, "a failure budget needs --batch, --per-relay or --canary, since "
                              "otherwise all agents start at once");
    if (!is_too_small && (plan->stop_at || plan->rest_ms))
        value_append(warnings,
                     value_printf(warnings->list.arena, "%s has no effect without --batch",
                                  plan->stop_at ? "--failhard" : "--batch-wait"));
    plan->stop_at = plan->rest_ms = 0;
    return 0;
}

int rollout_request_read(const struct value *fields, struct rng *rng, struct selection *selection,
                         struct rollout_plan *plan, struct error *err) {
    int64_t given[FIELD_COUNT];
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (read_field(fields, field, &given[field], err) < 0)
            return -1;
    if (given[SUBSET] > 0)
        keep_subset(selection, (size_t)given[SUBSET], rng);
    int64_t targets = (int64_t)selection->len;
    *plan = (struct rollout_plan){
        .batch = targets < given[BATCH_MIN_TARGETS]
                     ? 0
                     : count_or_share(given[BATCH], given[BATCH_PERCENT], targets),
        .per_relay = MAX(given[PER_RELAY], 0),
        .tier = MAX(given[RELAY_TIER], 1),
        .canary = count_or_share(given[CANARY], given[CANARY_PERCENT], targets),
        .stop_at = failures_to_stop_at(given, targets),
        .rest_ms = MAX(given[BATCH_WAIT], 0),
        .stall_ms = given[MAX_STALL] == ABSENT ? DEFAULT_STALL_MS : given[MAX_STALL],
        .queue_ms = MAX(given[QUEUE], 0),
    };
    if (plan_is_paced(plan))
        selection_sort(selection);
    return check_use(given, plan, selection->warnings, err);
}

struct value *rollout_request_copy(struct arena *arena, const struct value *fields) {
    struct value *copy = value_map(arena);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        struct value *value = value_get(fields, specs[field].name);
        if (value)
            value_set(copy, specs[field].name, value);
    }
    return copy;
}
