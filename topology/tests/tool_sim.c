/* topology_tool_sim FIRST LAST runs those seeds, and names each that fails.
 * topology_tool_sim SEED replays one, and prints all that happens. */
#include "topology/tests/sim.h"

#include <inttypes.h>
#include <stdio.h>

static void print_totals(const struct sim_totals *totals) {
    printf("%" PRIu64 " events, %" PRIu64 " restarts, %" PRIu64 " replayed messages\n",
           totals->events, totals->restarts, totals->replays);
    printf("%" PRIu64 " jobs, %" PRIu64 " targets, %" PRIu64 " runs\n", totals->jobs,
           totals->stored[JOURNAL_TARGET], totals->runs);
    printf("%" PRIu64 " rollouts stopped by failures, %" PRIu64 " runs after a wait in a queue\n",
           totals->stopped_rollouts, totals->queued_runs);
    printf("stored: %" PRIu64 " returned, %" PRIu64 " not delivered, %" PRIu64
           " interrupted, %" PRIu64 " pending, %" PRIu64 " parts\n",
           totals->stored[JOURNAL_RETURNED], totals->stored[JOURNAL_NOT_DELIVERED],
           totals->stored[JOURNAL_INTERRUPTED], totals->stored[JOURNAL_PENDING],
           totals->stored[JOURNAL_PART]);
}

int main(int argc, char **argv) {
    int64_t first, last, failures = 0;
    if (argc < 2 || argc > 3 || !str_to_int(str_of(argv[1]), &first) ||
        !str_to_int(str_of(argv[argc - 1]), &last) || first > last || last == INT64_MAX) {
        fprintf(stderr, "usage: %s SEED | FIRST LAST\n", argv[0]);
        return 2;
    }
    struct sim_totals totals = {0};
    struct error err;
    for (int64_t seed = first; seed <= last; seed++) {
        if (sim_run((uint64_t)seed, argc == 2, &totals, &err) < 0) {
            printf("seed %" PRId64 ": %s\n", seed, err.text);
            fflush(stdout);
            failures++;
        }
    }
    print_totals(&totals);
    printf("%" PRId64 " of %" PRId64 " seeds failed\n", failures, last - first + 1);
    return failures > 0;
}
