/* What the ledger's files share: ledger.c keeps the books, ledger_chase.c runs the timers, and
 * ledger_notes.c hears from the targets. */
#pragma once
#include "topology/ledger.h"

enum target_state {
    TARGET_QUEUED,  /* Behind the batch window. */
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
    uint32_t epoch; /* Of its node, when something was last sent. */
    uint16_t attempt;
    uint8_t state;
    bool running, pending; /* The journal says so. */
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
    size_t next_queued;        /* No target before this index is queued. */
    size_t open, out, pending; /* Targets not final; of those, not queued; of those, pending. */
    int64_t wake_ms, last_news_ms;
    uint64_t roster_epoch; /* At the last sweep. */
    bool settled, written_to, row_urgent;
    struct buf row;
    int64_t rows;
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
/* Sends a note once everything recorded so far is stored. */
void ledger_send_when_stored(struct ledger *ledger, struct held_note note);
void ledger_wake_by(struct ledger *ledger, struct job *job, int64_t when_ms);

/* Offers the job to a queued target whose node is `node`. Follow it with ledger_offer_more. */
void ledger_offer(struct ledger *ledger, struct job *job, struct target *target, struct node *node);
/* Offers the job to as many queued targets as the batch window allows. */
void ledger_offer_more(struct ledger *ledger, struct job *job);
/* Gives up the transfer's turn. With `forget`, frees it too. */
void ledger_stop_transfer(struct ledger *ledger, struct target *target, bool forget);
