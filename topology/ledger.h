/* The issuer's side of jobs: it accounts for every target until each has one final state.
 *
 * All that happens goes into the job's journal, which the host stores. Whatever depends on the
 * journal surviving a crash (a grant, the acknowledgement of a result) waits until the host says
 * that it is stored. Lost messages are made good by repeating the job, or the grant, until an
 * answer comes. */
#pragma once
#include "proto/journal.h"
#include "proto/note.h"
#include "topology/children.h"
#include "topology/rollout.h"

struct job_spec {
    int64_t jid;
    struct str call;
    bool pure;
    int64_t window_ms; /* How long each target has to claim the job, or to answer a read. */
    struct rollout_plan plan;
};

/* None of these may call back into the ledger. */
struct ledger_host {
    void *data;
    /* Appends row `index` to a journal. Someone is waiting for an `urgent` row to be stored.
     * Returns a ticket, never less than an earlier one, for ledger_stored. */
    uint64_t (*write_row)(void *data, int64_t jid, int64_t index, struct str row, bool urgent);
    /* Each target is now final or pending, in the rows written so far. */
    void (*settled)(void *data, int64_t jid);
    /* Each target is final, and the ledger has forgotten the job. */
    void (*closed)(void *data, int64_t jid);
    /* Optional. A target that is running the job has sent live lines, which nobody stores. */
    void (*output)(void *data, int64_t jid, struct str address, struct str lines);
};

struct ledger {
    struct self *self;
    struct children *children;
    struct ledger_host host;
    struct table by_jid;
    TAILQ_HEAD(, job) jobs;
    SLIST_HEAD(, job) written_to; /* Jobs with entries that are not yet in a row. */
    struct held_note *held;       /* Waiting for the store, oldest first. */
    size_t held_len, held_cap, held_ticketed;
    uint64_t written, stored;       /* Tickets. */
    TAILQ_HEAD(, transfer) waiting; /* Large results that wait their turn. */
    size_t pulling;
    bool stalled; /* Set by the host while its store fails or lags: nothing more is taken in. */
    uint64_t roster_epoch;
    int64_t recheck_ms; /* When to look at every job, after routes have changed. */
    int64_t wake_ms;
    struct buf encoded, opened;
};

void ledger_init(struct ledger *ledger, struct children *children, struct ledger_host host);
void ledger_free(struct ledger *ledger);

/* Signs a job and sends it to `targets`, which are distinct and not empty. */
void ledger_issue(struct ledger *ledger, const struct job_spec *spec, struct node *const *targets,
                  size_t count);
/* Targets that have no grant will never get one. Returns how many they are. */
size_t ledger_cancel(struct ledger *ledger, int64_t jid);
/* Whether someone is still waited for. */
bool ledger_is_waiting(const struct ledger *ledger, int64_t jid);

/* After a restart: restore a job with effects, replay its stored rows in order, then resume it.
 * `age_ms` is the time since it was issued, by the wall clock. */
struct job *ledger_restore(struct ledger *ledger, const struct job_spec *spec);
int ledger_replay(struct ledger *ledger, struct job *job, struct str row, struct error *err);
void ledger_resume(struct ledger *ledger, struct job *job, int64_t age_ms);

/* Handles a note addressed to this master, which came through a link that leads to `from`. */
void ledger_receive(struct ledger *ledger, struct node *from, const struct message *message);
/* Every row up to this ticket is safe on disk. */
void ledger_stored(struct ledger *ledger, uint64_t ticket);
void ledger_tick(struct ledger *ledger);
/* Hands the new entries to the host. */
void ledger_flush(struct ledger *ledger);
