/* The rules of a rollout: whose turn it is, and when to stop. It knows nothing of the network.
 *
 * A target that has the job holds one place in the window, and one at each of its sites. A site is
 * a relay whose agents the plan limits. Targets with the same sites stand in one line, and the
 * lines take turns. A line that finds a site full waits at that site, so finding the next target
 * costs O(1) however many wait. */
#pragma once
#include "base/pack.h"
#include "base/table.h"
#include "topology/roster.h"

/* A zeroed one gives the job to every target at once. */
struct rollout_plan {
    int64_t batch;     /* The most targets that may have the job at once; 0 for all. */
    int64_t per_relay; /* The same for each site. */
    int64_t tier;      /* Of the relays that are sites. The issuer's own children are 1. */
    int64_t canary;    /* This many must succeed before any other starts. */
    int64_t stop_at;   /* The number of failures that ends it; 0 for none. */
    int64_t rest_ms;   /* How long a place stays empty after a run. */
    int64_t stall_ms;  /* How long pending targets may hold up all the others. */
    int64_t queue_ms;  /* How long after the issue a target that was away may still start. */
};

/* Whether some targets may have to wait for others. */
static inline bool plan_is_paced(const struct rollout_plan *plan) {
    return plan->batch || plan->per_relay || plan->canary;
}

static inline bool plan_is_rollout(const struct rollout_plan *plan) {
    return plan_is_paced(plan) || plan->queue_ms;
}

void plan_write(struct buf *out, const struct rollout_plan *plan);
bool plan_read(struct str bytes, struct rollout_plan *plan); /* False if they are damaged. */

/* Appends the addresses of a node's sites. Without a limit per relay, that is the first relay on
 * its best path. With one, each of its paths gives the relay at the plan's tier, or the last if the
 * path is shorter; paths that are down count too, since they show where the node stands. The
 * issuer's own children have the site `issuer`. */
void plan_add_sites(struct buf *out, const struct rollout_plan *plan, const struct node *node,
                    struct str issuer);

/* One target's part in the rollout. */
struct turn {
    struct target *target;
    struct line *line;
    STAILQ_ENTRY(turn) in_line;
    int64_t rested_ms; /* When its places come free, once it has run. */
};

enum turn_result {
    TURN_UNUSED, /* The job did not start. */
    TURN_SUCCEEDED,
    TURN_FAILED,
};

enum rollout_verdict {
    ROLLOUT_GOES_ON,
    ROLLOUT_CANARY_FAILED,
    ROLLOUT_OVER_BUDGET,
};

struct rollout {
    struct rollout_plan plan;
    struct arena *arena;
    struct table sites, lines;
    STAILQ_HEAD(line_list, line) ready;
    STAILQ_HEAD(turn_list, turn) resting; /* Soonest first. */
    int64_t held;                         /* Places in the window, resting ones included. */
    int64_t succeeded, failed;
    int64_t proven; /* Runs whose rest is over. */
    enum rollout_verdict verdict;
};

/* It lasts as long as the arena, like its turns. */
struct rollout *rollout_new(struct arena *arena, const struct rollout_plan *plan);
/* `sites` is from plan_add_sites. The turn is not yet in line. */
struct turn *rollout_add(struct rollout *rollout, struct target *target, struct str sites);
/* Puts a turn that holds no places, and is not in line, at the back of its line. */
void rollout_line_up(struct rollout *rollout, struct turn *turn);
/* Takes from its line a turn for which there are places, or gives NULL. Each of the `doubtful`
 * targets, which have started and gone silent, counts as a failure until it is heard from. */
struct turn *rollout_next(struct rollout *rollout, size_t doubtful);
/* Takes the turn's places, even if there are none. */
void rollout_hold(struct rollout *rollout, struct turn *turn);
/* Ends a turn that holds places. Unless it was unused, it keeps them until its rest is over. */
void rollout_end(struct rollout *rollout, struct turn *turn, enum turn_result result,
                 int64_t now_ms);
/* Frees the places whose rest is over. Returns when the next will be, or NEVER. */
int64_t rollout_tick(struct rollout *rollout, int64_t now_ms);
