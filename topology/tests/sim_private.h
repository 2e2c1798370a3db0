/* What the simulator's files share. sim.c runs the clock, sim_mesh.c draws the mesh, sim_host.c,
 * sim_store.c, sim_spool.c and sim_net.c stand in for the daemon, sim_faults.c and sim_tamper.c
 * break things, and sim_jobs.c, sim_rollouts.c and sim_roster.c judge. All of it lives in one
 * arena. */
#pragma once
#include "topology/core.h"
#include "topology/tests/keys.h"
#include "topology/tests/sim.h"

#include <assert.h>
#include <sys/param.h>

enum {
    MAX_HOSTS = 11,
    MAX_UPLINKS = 3,
    MAX_JOBS = 10,
    MS = 1000, /* The clock counts microseconds. */
    SECOND = 1000 * MS,
};

/* One end of a connection. */
struct end {
    struct transport transport;
    struct host *host;
    struct end *other;
    struct dialer *dialer;   /* At the child. */
    struct parent *parent;   /* At the child, while open. */
    struct session *session; /* At the parent, from the first frame and while open. */
    int life;                /* Of its host. */
    int64_t delay_us, last_arrival_us;
    bool closed;
    bool deaf;  /* Nothing reaches it any more, not even the news of a close. */
    bool reset; /* It has heard that the other end is gone. */
};

/* Keeps one connection, to each of its candidates in turn. */
struct dialer {
    struct host *host, *candidates[MAX_UPLINKS];
    size_t count, tries;
    struct end *end;
};

/* Writes that are committed in order, some time after they are made. */
struct store {
    struct write *writes;
    size_t len, cap, committed;
    int64_t commit_us; /* When the next commit is due, or NEVER. */
};

struct saved_node {
    struct str routes; /* Empty if there is none. */
    int64_t wall_ms;
    struct card card;
};

struct host {
    struct sim *sim;
    size_t index;
    struct str address;
    const struct identity *identity;
    struct policy policy;
    unsigned above, trusts; /* Sets of hosts. `above` is all that could be its ancestors. */
    struct dialer dialers[MAX_UPLINKS];
    size_t dialer_count;

    struct core *core; /* NULL while it is down. */
    int life;          /* Changes when it stops, which cancels its events. */
    bool settling;
    int64_t timer_us, frozen_until_us, cut_off_until_us, disk_stalled_until_us;
    int64_t monotonic_offset_us, wall_offset_us, card_serial;

    struct store job_store, roster_store;
    struct feed feed;
    bool saved_keys[MAX_HOSTS];
    struct saved_node saved_nodes[MAX_HOSTS];
};

enum worker_state {
    WORKER_NONE,
    WORKER_SPAWNED,
    WORKER_RUNNING, /* It has had its effect. */
    WORKER_FINISHED,
    WORKER_INTERRUPTED,
    WORKER_NOT_STARTED,
};

/* One job on one host: what really happened, and what the issuer has stored of it. */
struct run {
    struct sim_job *job;
    struct host *host;
    struct str value;
    int64_t retcode, duration_us, ended_us;
    unsigned sites; /* The hosts whose limit it counts against. */
    enum worker_state worker;
    bool in_spool, reported;

    bool listed, queued, granted, final;
    enum journal_kind outcome;
    size_t received;
};

struct sim_job {
    struct host *issuer;
    struct job_spec spec;
    unsigned targets;
    struct run runs[MAX_HOSTS];
    bool in_fair_weather;
    int64_t wall_us, last_news_us;

    int64_t stored_successes, stored_failures;
    bool must_stop; /* By what is stored. */
    bool stored_open;
    struct str *stored_rows;
    size_t row_count, row_cap;
};

struct event;
typedef void event_handler(const struct event *event);

struct event {
    event_handler *handle;
    struct host *host;
    void *data;
    struct str bytes;
    bool outlives_daemon; /* Otherwise it waits while the host is frozen, and ends with its life. */
    int life;
    int64_t at_us;
    uint64_t order;
};

struct sim {
    struct arena *arena;
    struct rng rng;
    int64_t now_us;
    int64_t calm_us;      /* No fault starts or lasts past this. */
    struct event *events; /* A heap. */
    size_t event_count, event_cap;
    uint64_t last_order;

    struct host hosts[MAX_HOSTS];
    size_t host_count, master_count; /* Masters come first, and parents before their children. */
    struct sim_job jobs[MAX_JOBS];   /* A job's id is its index plus one. */
    size_t job_count;
    unsigned tamper_percent;

    bool verbose, failed;
    struct sim_totals *totals;
    struct error *err;
};

static inline unsigned host_bit(const struct host *host) {
    return 1U << host->index;
}

static inline bool sim_is_stormy(const struct sim *sim) {
    return sim->now_us < sim->calm_us;
}

static inline bool sim_one_in(struct sim *sim, uint64_t count) {
    return rng_below(&sim->rng, count) == 0;
}

static inline size_t sim_pick(struct sim *sim, size_t count) {
    assert(count > 0);
    return rng_below(&sim->rng, count);
}

/* sim.c */
/* Up to `max_us`, with each order of magnitude about as likely as the next. */
int64_t sim_span(struct sim *sim, int64_t max_us);
void sim_after(int64_t delay_us, struct event event);
void sim_trace(const struct host *host, const char *format, ...) PRINTF_LIKE(2, 3);
/* Ends the run unless `holds`. */
void sim_expect(bool holds, const struct host *host, const char *format, ...) PRINTF_LIKE(3, 4);

/* sim_mesh.c */
void mesh_draw(struct sim *sim);
/* NULL if no host has the address. */
struct host *mesh_find(struct sim *sim, struct str address);

/* sim_host.c */
void host_start(struct host *host);
/* A daemon that stops `gracefully` commits its stores, and says so to its peers. */
void host_stop(struct host *host, bool gracefully);
/* Sets the core's clocks, and has it settle soon. */
struct core *host_enter(struct host *host);
void host_publish_card(struct host *host);

/* sim_store.c */
void store_attach(struct host *host, struct core_host *hooks);
void store_load(struct host *host);
void store_add_job(struct sim_job *job);
void store_save_roster(struct host *host);
void store_close(struct host *host, bool gracefully);

/* sim_spool.c */
struct executor_host spool_hooks(struct host *host);
void spool_adopt(struct host *host);
void spool_kill_workers(struct host *host);
void spool_lose_power(struct host *host);

/* sim_net.c */
void net_start(struct host *host);
/* The kernel of a host that has crashed closes its connections; one with no power says nothing. */
void net_break(struct end *end, bool tell_the_other);
/* Whether the child's end of a connection is up, and nothing stands in its way. */
bool net_is_sound(const struct end *end);
bool net_reaches(const struct host *host, const struct host *master);
/* A host that fails over connects to all of its parents instead. */
void net_join_all_parents(struct host *host);

/* sim_faults.c */
void faults_schedule(struct sim *sim);

/* sim_tamper.c */
/* Makes `sim` the one whose messages pass through the hands of bad relays. */
void tamper_attach(struct sim *sim);

/* sim_jobs.c */
void jobs_issue(struct host *issuer);
/* The job that a core means by `key`. */
struct sim_job *jobs_find(struct sim *sim, struct job_key key);
void jobs_expect(bool holds, const struct run *run, const char *otherwise);
void jobs_check_stored(struct sim_job *job, struct str row);
void jobs_check_start(const struct run *run, struct str call);
void jobs_check_route(const struct host *from, const struct host *to, const struct message *job);
/* Whether a host has business with an issuer that it cannot reach, and that has stopped waiting. */
bool jobs_are_stranded(const struct sim *sim);
/* This and the next give what the host has yet to finish, or NULL. */
const char *jobs_unfinished(const struct host *host);

/* sim_rollouts.c */
void rollouts_draw_plan(struct sim_job *job);
/* Notes the target's sites, as the issuer's roster has them. */
void rollouts_note_sites(struct run *run, const struct node *node);
void rollouts_check_start(const struct run *run);
/* Follows the checks of sim_jobs.c on the same entry. */
void rollouts_check_entry(struct run *run, const struct journal_entry *entry);

/* sim_roster.c */
const char *roster_unfinished(struct host *host);
