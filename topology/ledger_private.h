/* What the ledger's files share: ledger.c keeps the books, ledger_chase.c runs the timers,
 * ledger_notes.c hears from the targets, and ledger_rollout.c gives them the job in turn. */
#pragma once
#include "topology/ledger.h"

enum target_state {
    TARGET_QUEUED,  /* It waits for its turn. */
    TARGET_ABSENT,  /* It was away at its turn, and holds no place. */
    TARGET_OFFERED, /* The job is out, and it may claim it. */
    TARGET_GRANTED,
    TARGET_FINAL,
};

struct target {
    struct str address;
    uint64_t key_prefix; /* A later key for the same name inherits nothing. */
    int64_t nonce;
    int64_t since_ms; /* When it was offered the job, or last heard from. */
    int64_t resend_ms;
    struct transfer *transfer;
    struct turn *turn; /* In a rollout. */
    uint32_t epoch;    /* Of its node, when something was last sent. */
    uint16_t attempt;
    uint8_t state;
    bool running, pending; /* The journal says so. */
    bool deferred;         /* It is absent, and the journal says that nobody waits for it. */
};

struct job {
    struct job_spec spec;
    struct arena *arena;
    struct message message; /* Signed. */
    struct buf message_storage;
    TAILQ_ENTRY(job) in_ledger;
    SLIST_ENTRY(job) in_written_to;

    struct table by_address; /* Filled only when a node's own pointer to its target will not do. */
    struct target **targets; /* In order of issue. Those that are final are removed by and by. */
    size_t len, cap;
    size_t open, out, pending; /* Targets not final; of those, with the job; of those, pending. */
    int64_t wake_ms, last_news_ms;
    uint64_t roster_epoch; /* At the last sweep. */
    bool settled, written_to, row_urgent;
    struct buf row;
    int64_t rows;

    struct rollout *rollout; /* NULL if all get the job at once. The rest is only for a rollout. */
    size_t absent, deferred;
    int64_t queue_ends_ms, stall_ends_ms;
    int64_t rejoin_ms; /* Until then, no target has been away for too long. */
    bool withdrawn;    /* No target is left without a grant. */
};

/* Whether nobody is waited for. */
static inline bool job_is_idle(const struct job *job) {
    return job->open == job->pending + job->deferred;
}

struct reason {
    char text[NAME_MAX_BYTES + 100];
};

/* A large result on its way. The issuer pulls it, so that all of them together stay bounded. */
struct transfer {
    TAILQ_ENTRY(transfer) in_waiting;
    struct job *job;
    struct target *target;
    enum {
        TRANSFER_STALLED,
        TRANSFER_WAITING,
        TRANSFER_PULLING
    } state;
    int64_t retcode, size, received, requested, attempt;
    int64_t moved_ms; /* When it last made progress. */
};

struct held_note {
    uint64_t ticket;
    struct node *to;
    enum message_type type;
    int64_t jid, number, size, attempt;
};

struct job *ledger_find(const struct ledger *ledger, int64_t jid);
/* The roster's node for a target, or NULL if its key is gone. */
struct node *ledger_node(const struct ledger *ledger, const struct target *target);
/* The job's target for this node and key. NULL if there is none, and perhaps if it is final. */
struct target *ledger_target(struct job *job, const struct node *node);
void ledger_record(struct ledger *ledger, struct job *job, const struct target *target,
                   enum journal_kind kind, int64_t number, struct str data);
/* Records a final entry. */
void ledger_conclude(struct ledger *ledger, struct job *job, struct target *target,
                     enum journal_kind kind, int64_t number, struct str data);
/* Ends each target that has no grant as not delivered. Returns how many they were. */
size_t ledger_withdraw(struct ledger *ledger, struct job *job, const char *reason);
/* Has the job looked at in the next flush, as any entry does. */
void ledger_mark_changed(struct ledger *ledger, struct job *job);
/* Sends a note once everything recorded so far is stored. */
void ledger_send_when_stored(struct ledger *ledger, struct held_note note);
void ledger_wake_by(struct ledger *ledger, struct job *job, int64_t when_ms);
/* The same, but never so soon that a large job does nothing but sweep. */
void ledger_wake_soon_after(struct ledger *ledger, struct job *job, int64_t when_ms);

/* Offers the job to a queued target whose node is `node`. Follow it with children_finish_job. */
void ledger_offer(struct ledger *ledger, struct job *job, struct target *target, struct node *node);
/* Why a target is silent. In these three, `node` is NULL if its key is gone. */
struct reason ledger_describe(const struct ledger *ledger, const struct job *job,
                              const struct node *node);
void ledger_give_up(struct ledger *ledger, struct job *job, struct target *target,
                    const struct node *node);
/* When a node that is not up will have been away for a whole window. */
int64_t ledger_away_too_long_ms(const struct job *job, const struct node *node);

/* Lines up the targets that have no grant. */
void ledger_begin_rollout(struct ledger *ledger, struct job *job, int64_t age_ms, bool restarted);
/* Offers the job to as many targets as the plan allows, or stops the rollout. */
void ledger_advance(struct ledger *ledger, struct job *job);
/* Returns when to look again, short of a change in the roster. */
int64_t ledger_chase_absent(struct ledger *ledger, struct job *job, struct target *target);
/* Sends a target that made no claim to the back of its line. False, unless the job has an open
 * queue or the fault lies with our own store. */
bool ledger_requeue(struct ledger *ledger, struct job *job, struct target *target);

/* Gives up the transfer's turn. With `forget`, frees it too. */
void ledger_stop_transfer(struct ledger *ledger, struct target *target, bool forget);
