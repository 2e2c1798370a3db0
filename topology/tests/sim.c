/* The virtual clock, and the course of one run. */
#include "base/log.h"
#include "topology/tests/sim_private.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RECONNECT_US = 40 * SECOND,
    RECOVERY_US = 300 * SECOND,
    MAX_EVENTS = 1000000,
};

int64_t sim_span(struct sim *sim, int64_t max_us) {
    return 1 + (int64_t)rng_below(&sim->rng, (uint64_t)(max_us >> sim_pick(sim, 12)) + 1);
}

static void print_line(struct buf *line, const struct host *host, const char *format,
                       va_list args) {
    buf_printf(line, "%.6f s, %s: ", (double)host->sim->now_us / SECOND, host->address.data);
    buf_vprintf(line, format, args);
}

void sim_trace(const struct host *host, const char *format, ...) {
    if (!host->sim->verbose)
        return;
    CLEANUP(buf_free) struct buf line = {0};
    va_list args;
    va_start(args, format);
    print_line(&line, host, format, args);
    va_end(args);
    fprintf(stderr, "%s\n", buf_text(&line));
}

void sim_expect(bool holds, const struct host *host, const char *format, ...) {
    if (holds || host->sim->failed)
        return;
    CLEANUP(buf_free) struct buf line = {0};
    va_list args;
    va_start(args, format);
    print_line(&line, host, format, args);
    va_end(args);
    error_set(host->sim->err, "at %s", buf_text(&line));
    host->sim->failed = true;
}

static bool is_sooner(const struct event *a, const struct event *b) {
    return a->at_us != b->at_us ? a->at_us < b->at_us : a->order < b->order;
}

static void push(struct sim *sim, const struct event *event) {
    sim->events = xgrow(sim->events, sim->event_count, &sim->event_cap, sizeof *event);
    size_t at = sim->event_count++;
    for (; at > 0 && is_sooner(event, &sim->events[(at - 1) / 2]); at = (at - 1) / 2)
        sim->events[at] = sim->events[(at - 1) / 2];
    sim->events[at] = *event;
}

static struct event pop(struct sim *sim) {
    struct event *heap = sim->events, first = heap[0], last = heap[--sim->event_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < sim->event_count; at = child) {
        child += child + 1 < sim->event_count && is_sooner(&heap[child + 1], &heap[child]);
        if (!is_sooner(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void sim_after(int64_t delay_us, struct event event) {
    struct sim *sim = event.host->sim;
    event.at_us = sim->now_us + MAX(delay_us, 0);
    event.order = ++sim->last_order;
    event.life = event.host->life;
    push(sim, &event);
}

static void run_until(struct sim *sim, int64_t end_us) {
    while (!sim->failed && sim->event_count && sim->events[0].at_us <= end_us) {
        struct event event = pop(sim);
        sim->now_us = event.at_us;
        if (!event.outlives_daemon && event.life != event.host->life)
            continue;
        if (!event.outlives_daemon && sim->now_us < event.host->frozen_until_us) {
            event.at_us = event.host->frozen_until_us;
            push(sim, &event);
            continue;
        }
        sim->totals->events++;
        sim->totals->digest = sim->totals->digest * 31 + (uint64_t)event.at_us;
        event.handle(&event);
        sim_expect(sim->last_order < MAX_EVENTS, event.host, "it never comes to rest");
    }
    sim->now_us = end_us;
}

/* Failing over can take a target out of an issuer's subtree, where it rightly stays pending. Only
 * then is the mesh changed, since new links would also hide a failure to try again. */
static void rescue_the_stranded(struct sim *sim) {
    if (sim->now_us > sim->calm_us + RECONNECT_US && jobs_are_stranded(sim))
        for (size_t i = 0; i < sim->host_count; i++)
            net_join_all_parents(&sim->hosts[i]);
}

/* Runs until no host has anything left to do. */
static void await_rest(struct sim *sim, int64_t step_us) {
    int64_t deadline_us = sim->now_us + RECOVERY_US;
    for (const char *left = ""; left && !sim->failed;) {
        run_until(sim, sim->now_us + step_us);
        rescue_the_stranded(sim);
        left = NULL;
        for (struct host *host = sim->hosts; !left && host < sim->hosts + sim->host_count; host++) {
            left = jobs_unfinished(host);
            left = left ? left : roster_unfinished(host);
            if (left)
                sim_expect(sim->now_us < deadline_us, host, "long after the last fault, %s", left);
        }
    }
}

int sim_run(uint64_t seed, bool verbose, struct sim_totals *totals, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct sim *sim = arena_alloc(arena, sizeof *sim);
    *sim = (struct sim){arena, {seed}, .verbose = verbose, .totals = totals, .err = err};
    log_to_console(verbose ? LOG_LEVEL_INFO : LOG_LEVEL_QUIET);
    tamper_attach(sim);
    mesh_draw(sim);
    faults_schedule(sim);
    for (size_t i = 0; i < sim->host_count; i++)
        host_start(&sim->hosts[i]);
    run_until(sim, sim->calm_us);
    await_rest(sim, SECOND);

    for (size_t count = 1 + sim_pick(sim, 2); count > 0 && !sim->failed; count--)
        jobs_issue(&sim->hosts[sim_pick(sim, sim->master_count)]);
    await_rest(sim, 100 * MS);

    bool failed = sim->failed;
    sim->failed = true; /* Nothing that follows is judged. */
    sim->verbose = false;
    log_to_console(LOG_LEVEL_QUIET);
    for (size_t i = 0; i < sim->host_count; i++)
        if (sim->hosts[i].core)
            host_stop(&sim->hosts[i], false);
    free(sim->events);
    return failed ? -1 : 0;
}
