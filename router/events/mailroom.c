#include "router/events/mailroom.h"

#include "proto/note.h"
#include "router/events/allowance.h"

#include <stdlib.h>
#include <sys/param.h>

/* A sender may use a second's worth of these each second: 1,000 events, or about 1 MiB. */
enum {
    LETTER_COST_US = 1000,
    BYTE_COST_US = 1,
    BURST_US = 1000 * 1000,
};

struct account {
    struct node *sender;
    TAILQ_ENTRY(account) by_age, in_waiting;
    int64_t turn;           /* That of the next batch. */
    int64_t nonce, attempt; /* Of the last one taken. */
    uint64_t ticket;        /* Not 0 while that waits for the store. */
    int64_t used_ms;
    struct allowance allowance;
};

struct mailroom {
    struct pump *pump;
    struct mailroom_host host;
    struct table by_address;
    TAILQ_HEAD(, account) by_age, waiting;
};

static struct str address_of(const void *account) {
    return node_address(((const struct account *)account)->sender);
}

static void close_account(struct mailroom *mailroom, struct account *account) {
    table_remove(&mailroom->by_address, account);
    TAILQ_REMOVE(&mailroom->by_age, account, by_age);
    if (account->ticket)
        TAILQ_REMOVE(&mailroom->waiting, account, in_waiting);
    node_release(account->sender);
    free(account);
}

static void close_accounts_before(struct mailroom *mailroom, int64_t time_ms) {
    for (struct account *account = TAILQ_FIRST(&mailroom->by_age), *next;
         account && account->used_ms < time_ms; account = next) {
        next = TAILQ_NEXT(account, by_age);
        close_account(mailroom, account);
    }
}

/* An account outlasts any batch that its sender may still repeat. */
static struct account *account_of(struct mailroom *mailroom, struct node *sender) {
    int64_t now_ms = mailroom->pump->core->self.now_ms;
    close_accounts_before(mailroom, now_ms - 2 * (int64_t)EVENT_KEPT_MS);
    struct account *account = table_find(&mailroom->by_address, node_address(sender));
    if (account && account->sender != sender) {
        close_account(mailroom, account);
        account = NULL;
    }
    if (account) {
        TAILQ_REMOVE(&mailroom->by_age, account, by_age);
    } else {
        account = xmalloc(sizeof *account);
        *account = (struct account){node_hold(sender), .turn = event_fresh_number()};
        table_add(&mailroom->by_address, account);
    }
    account->used_ms = now_ms;
    TAILQ_INSERT_TAIL(&mailroom->by_age, account, by_age);
    return account;
}

static void reply(const struct mailroom *mailroom, const struct account *account, int64_t nonce,
                  int64_t attempt) {
    struct core *core = pump_enter(mailroom->pump);
    struct node *sender = account->sender;
    const struct key *pair =
        node_is_up(sender) ? roster_pair_key(&core->subtree->roster, sender) : NULL;
    if (!pair)
        return;
    struct note note = {MESSAGE_HEARD, core->self.id, node_address(sender),           attempt,
                        nonce,         account->turn, .size = nonce == account->nonce};
    CLEANUP(buf_free) struct buf sealed = {0};
    note_seal(&sealed, &note, pair, false);
    children_send_note(&core->subtree->children, sender, note.type, attempt, buf_str(&sealed));
}

static void take_batch(struct mailroom *mailroom, struct account *account,
                       const struct note *note) {
    struct self *self = &mailroom->pump->core->self;
    struct unpacker in = {.rest = note->data};
    int64_t cost_us = (int64_t)note->data.len * BYTE_COST_US, letters = 0;
    for (struct letter letter; letter_read(&in, &letter); letters++) {
        uint64_t ticket = mailroom->host.deliver(mailroom->host.data, account->sender, &letter);
        account->ticket = MAX(account->ticket, ticket);
        in.failed |= letters >= EVENT_BATCH_MAX_LETTERS;
    }
    if (in.failed)
        self_refuse(self, "malformed events from %s %.*s", ADDRESS_ARG(address_of(account)));
    allowance_spend(&account->allowance, self->now_us, MAX(cost_us, letters * LETTER_COST_US));
    account->turn++;
    account->nonce = note->jid;
    account->attempt = note->attempt;
    if (account->ticket)
        TAILQ_INSERT_TAIL(&mailroom->waiting, account, in_waiting);
}

void mailroom_take(struct mailroom *mailroom, struct node *sender, const struct message *tell) {
    struct core *core = mailroom->pump->core;
    const struct key *pair = roster_pair_key(&core->subtree->roster, sender);
    CLEANUP(buf_free) struct buf opened = {0};
    struct note note;
    if (!pair || !note_open(tell, pair, &opened, &note)) {
        self_refuse(&core->self, "events that are not from %s %.*s",
                    ADDRESS_ARG(node_address(sender)));
        return;
    }
    struct account *account = account_of(mailroom, sender);
    if (!account->ticket && note.number == account->turn && note.jid != account->nonce) {
        if (!allowance_is_left(&account->allowance, core->self.now_us, BURST_US) ||
            !mailroom->host.has_room(mailroom->host.data))
            return; /* It will be repeated. */
        take_batch(mailroom, account, &note);
    }
    if (!account->ticket)
        reply(mailroom, account, note.jid, note.attempt);
}

void mailroom_stored(struct mailroom *mailroom, uint64_t ticket) {
    for (struct account *account;
         (account = TAILQ_FIRST(&mailroom->waiting)) && account->ticket <= ticket;) {
        TAILQ_REMOVE(&mailroom->waiting, account, in_waiting);
        account->ticket = 0;
        reply(mailroom, account, account->nonce, account->attempt);
    }
}

struct mailroom *mailroom_new(struct pump *pump, struct mailroom_host host) {
    struct mailroom *mailroom = xmalloc(sizeof *mailroom);
    *mailroom = (struct mailroom){pump, host, .by_address.key_of = address_of};
    TAILQ_INIT(&mailroom->by_age);
    TAILQ_INIT(&mailroom->waiting);
    return mailroom;
}

void mailroom_free(struct mailroom *mailroom) {
    close_accounts_before(mailroom, NEVER);
    table_free(&mailroom->by_address);
    free(mailroom);
}
