/* A link keeps its order and loses a message only when it breaks or its queue is full. So chunks
 * are taken in order alone; a gap or a new link orders the rest again; and mere silence, which may
 * be a slow link, repeats only the first missing chunk. */
#include "router/content/transfers.h"

#include "base/clock.h"
#include "router/content/janitor.h"
#include "router/timer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_TRANSFERS = 512,
    FIRST_WINDOW = 2,
    RTT_US_PER_CHUNK = 2000, /* Allows about 32 MB/s over a distance. */
    PROBE_MS = 3000,
    /* Chunks on order in all, past which a transfer gets one at a time. They fit a link's queue. */
    AGENT_ORDERS = 24,
    RELAY_ORDERS = 128,
    SERVED_CHUNKS = 1024, /* Shared out as windows among a master's agents. */
};

struct waiter {
    LIST_ENTRY(waiter) in_transfer;
    answer_handler *handler; /* NULL for a child. */
    void *data;
    int64_t next, end; /* The chunks that a child has on order. */
    char address[];
};

struct transfer {
    struct blob blob;
    struct transfers *transfers;
    LIST_ENTRY(transfer) in_transfers;
    struct blob_writer writer;
    int64_t received, ordered, window, rewound_at; /* In chunks. */
    size_t unheard;
    struct event *timer;
    int64_t heard_ms;
    LIST_HEAD(, waiter) waiters;
    struct table children; /* Those of the waiters, by address. */
};

struct transfers {
    const struct site *site;
    const struct library *library;
    struct janitor *janitor;
    struct table by_blob;
    LIST_HEAD(, transfer) all;
    int64_t on_order;
};

static struct str key_of_transfer(const void *transfer) {
    return blob_key(&((const struct transfer *)transfer)->blob);
}

static struct str key_of_waiter(const void *waiter) {
    return str_of(((const struct waiter *)waiter)->address);
}

/* An empty blob has one empty chunk. */
static int64_t chunk_count(const struct blob *blob) {
    return blob->size ? (blob->size - 1) / CHUNK_BYTES + 1 : 1;
}

static size_t chunk_bytes(const struct blob *blob, int64_t index) {
    return (size_t)MIN(blob->size - index * CHUNK_BYTES, CHUNK_BYTES);
}

static struct subtree *subtree_of(const struct transfers *transfers) {
    return pump_enter(transfers->site->pump)->subtree;
}

static void send_lack(const struct transfers *transfers, struct session *session,
                      const struct blob *blob, enum setback setback, struct str reason) {
    children_send(&subtree_of(transfers)->children, session,
                  &(struct message){.type = MESSAGE_LACK,
                                    .blob = {blob_name(blob), .setback = setback,
                                             .data = site_short_reason(reason)}});
}

/* Pings wait behind whatever is in flight, so a child gets no more than its distance calls for. */
static int64_t window_for(const struct children *children, const struct session *session) {
    int64_t needed = FIRST_WINDOW + session->status.rtt_us / RTT_US_PER_CHUNK;
    int64_t share = session->link.to_relay ? needed : SERVED_CHUNKS / (int64_t)children->count;
    int64_t window = MIN(needed, share);
    return window < 1 ? 1 : MIN(window, CHUNK_WINDOW_MAX);
}

static void send_chunk(const struct transfers *transfers, struct session *session,
                       const struct blob *blob, int fd, int64_t index) {
    struct children *children = &subtree_of(transfers)->children;
    char bytes[CHUNK_BYTES];
    size_t len = chunk_bytes(blob, index);
    if (pread(fd, bytes, len, index * CHUNK_BYTES) != (ssize_t)len)
        send_lack(transfers, session, blob, SETBACK_GONE, STR("a master could not read it"));
    else
        children_send(children, session,
                      &(struct message){.type = MESSAGE_CHUNK,
                                        .blob = {blob_name(blob), index,
                                                 .window = window_for(children, session),
                                                 .data = str_bytes(bytes, len)}});
}

/* NULL unless it is a child that is connected and has chunks on order. */
static struct session *session_of(const struct transfer *transfer, const struct waiter *waiter) {
    if (waiter->next >= waiter->end)
        return NULL;
    const struct child *child =
        keyring_holder(&subtree_of(transfer->transfers)->keyring, str_of(waiter->address));
    return child ? child->session : NULL;
}

static void serve_waiters(struct transfer *transfer) {
    struct waiter *waiter;
    LIST_FOREACH (waiter, &transfer->waiters, in_transfer)
        for (struct session *session;
             waiter->next < transfer->received && (session = session_of(transfer, waiter));)
            send_chunk(transfer->transfers, session, &transfer->blob, transfer->writer.fd,
                       waiter->next++);
}

void waiter_cancel(struct waiter *waiter) {
    if (waiter)
        LIST_REMOVE(waiter, in_transfer);
    free(waiter);
}

static void rewind_orders(struct transfer *transfer) {
    transfer->transfers->on_order -= transfer->ordered - transfer->received;
    transfer->ordered = transfer->rewound_at = transfer->received;
}

static void drop(struct transfer *transfer) {
    for (struct waiter *waiter = LIST_FIRST(&transfer->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, in_transfer);
        free(waiter);
    }
    rewind_orders(transfer);
    table_remove(&transfer->transfers->by_blob, transfer);
    LIST_REMOVE(transfer, in_transfers);
    table_free(&transfer->children);
    blob_writer_close(&transfer->writer);
    event_free(transfer->timer);
    free(transfer);
}

static void finish(struct transfer *transfer, enum setback setback, struct str reason) {
    for (struct waiter *waiter = LIST_FIRST(&transfer->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, in_transfer);
        struct session *session = setback ? session_of(transfer, waiter) : NULL;
        if (session)
            send_lack(transfer->transfers, session, &transfer->blob, setback, reason);
        if (waiter->handler)
            waiter->handler(waiter->data, setback, reason);
    }
    janitor_note_use(transfer->transfers->janitor, transfer->received * CHUNK_BYTES);
    drop(transfer);
}

static void send_up(const struct transfer *transfer, enum message_type type, int64_t index) {
    const struct blob *blob = &transfer->blob;
    site_send_up(
        transfer->transfers->site, blob->origin, transfer->unheard / 2,
        &(struct message){.type = type, .blob = {blob_name(blob), index, .origin = blob->origin}});
}

static void order_more(struct transfer *transfer) {
    struct transfers *transfers = transfer->transfers;
    int64_t budget = transfers->library ? RELAY_ORDERS : AGENT_ORDERS;
    int64_t end = MIN(transfer->received + transfer->window, chunk_count(&transfer->blob));
    while (transfer->ordered < end &&
           (transfer->ordered == transfer->received || transfers->on_order < budget)) {
        send_up(transfer, MESSAGE_FETCH, transfer->ordered++);
        transfers->on_order++;
    }
    timer_start(transfer->timer, PROBE_MS);
}

static void fail_here(struct transfer *transfer, struct error *err) {
    error_prefix(err, "at %s %.*s",
                 ADDRESS_ARG(transfer->transfers->site->pump->core->self.address));
    log_error("fetching a file: %s", err->text);
    finish(transfer, SETBACK_FAILED, str_of(err->text));
}

static void on_timer(TIMER_PARAMS) {
    struct transfer *transfer = data;
    const struct site *site = transfer->transfers->site;
    int64_t now_ms = clock_monotonic_ms();
    struct error err;
    if (site_is_cut_off(site)) {
        CLEANUP(freep) char *reason = site_cut_off_text_new(site);
        finish(transfer, SETBACK_CUT_OFF, str_of(reason));
    } else if (!site_has_parent_up(site)) {
        transfer->heard_ms = now_ms;
        timer_start(transfer->timer, site->lost_at_ms - now_ms);
    } else if (now_ms - transfer->heard_ms > site_patience_ms(site)) {
        finish(transfer, SETBACK_CUT_OFF, STR("its content stopped coming"));
    } else if (!transfer->writer.path &&
               blob_writer_open(&transfer->writer, site->conf->cachedir, &err) < 0) {
        fail_here(transfer, &err);
    } else if (transfer->ordered == transfer->received) {
        order_more(transfer);
    } else {
        transfer->unheard++;
        transfer->rewound_at = -1;
        send_up(transfer, MESSAGE_FETCH, transfer->received);
        timer_start(transfer->timer, PROBE_MS);
    }
}

/* NULL if too many are under way. */
static struct transfer *find_or_begin(struct transfers *transfers, const struct blob *blob) {
    struct transfer *transfer = table_find(&transfers->by_blob, blob_key(blob));
    if (transfer || transfers->by_blob.len == MAX_TRANSFERS)
        return transfer;
    transfer = xmalloc(sizeof *transfer);
    *transfer =
        (struct transfer){*blob,
                          transfers,
                          .writer.fd = -1,
                          .window = FIRST_WINDOW,
                          .rewound_at = -1,
                          .timer = evtimer_new(transfers->site->pump->base, on_timer, transfer),
                          .heard_ms = clock_monotonic_ms(),
                          .children.key_of = key_of_waiter};
    table_add(&transfers->by_blob, transfer);
    LIST_INSERT_HEAD(&transfers->all, transfer, in_transfers);
    event_active(transfer->timer, EV_TIMEOUT, 0);
    return transfer;
}

static struct waiter *add_waiter(struct transfer *transfer, struct str address) {
    struct waiter *waiter = xcalloc(1, sizeof *waiter + address.len + 1);
    memcpy(waiter->address, address.data, address.len);
    LIST_INSERT_HEAD(&transfer->waiters, waiter, in_transfer);
    return waiter;
}

struct waiter *transfers_fetch(struct transfers *transfers, const struct blob *blob,
                               answer_handler *handler, void *data) {
    struct transfer *transfer = find_or_begin(transfers, blob);
    if (!transfer)
        return NULL;
    struct waiter *waiter = add_waiter(transfer, STR(""));
    waiter->handler = handler;
    waiter->data = data;
    return waiter;
}

/* False if the child had that chunk on order already. */
static bool park(struct transfer *transfer, struct str address, int64_t index) {
    struct waiter *waiter = table_find(&transfer->children, address);
    if (!waiter)
        table_add(&transfer->children, waiter = add_waiter(transfer, address));
    if (index >= waiter->next && index < waiter->end)
        return false;
    if (index != waiter->end)
        waiter->next = index;
    waiter->end = index + 1;
    return true;
}

static void on_fetch(struct transfers *transfers, struct session *session, const struct blob *blob,
                     int64_t index) {
    const struct site *site = transfers->site;
    CLEANUP(closep) int own = library_open(transfers->library, blob);
    CLEANUP(closep) int cached = own < 0 ? blob_open(site->conf->cachedir, blob) : -1;
    struct transfer *transfer;
    janitor_note_use(transfers->janitor, 0);
    if (own >= 0 || cached >= 0)
        send_chunk(transfers, session, blob, MAX(own, cached), index);
    else if (site->conf->parent_count == 0 || blob->origin == site->pump->core->self.id)
        send_lack(transfers, session, blob, SETBACK_GONE, STR("it changed at its source"));
    else if ((transfer = find_or_begin(transfers, blob)) && index < transfer->received)
        send_chunk(transfers, session, blob, transfer->writer.fd, index);
    else if (!transfer || !park(transfer, session->child->branch.address, index))
        send_lack(transfers, session, blob, SETBACK_WAIT, STR(""));
}

/* A child that orders more than it takes must not cost a read for each order. */
static bool has_room(const struct link *link) {
    return link->queued_bytes <
           (link->to_relay ? LINK_RELAY_QUEUE_BYTES : LINK_AGENT_QUEUE_BYTES) / 2;
}

void transfers_from_child(struct transfers *transfers, struct session *session,
                          const struct message *message) {
    bool is_fetch = message->type == MESSAGE_FETCH;
    struct blob blob = blob_named(message->blob.name, is_fetch ? message->blob.origin : 0);
    if (!is_fetch)
        janitor_check(transfers->janitor, &blob);
    else if (message->blob.index < chunk_count(&blob) && has_room(&session->link))
        on_fetch(transfers, session, &blob, message->blob.index);
}

static int store_chunk(struct transfer *transfer, struct str bytes, struct error *err) {
    if (bytes.len != chunk_bytes(&transfer->blob, transfer->received))
        return error_set_code(err, EBADMSG, "its parent sent a chunk of the wrong size");
    if (blob_writer_add(&transfer->writer, bytes, err) < 0)
        return -1;
    transfer->transfers->on_order--;
    if (++transfer->received < chunk_count(&transfer->blob))
        return 0;
    return blob_writer_commit(&transfer->writer, transfer->transfers->site->conf->cachedir,
                              &transfer->blob, err);
}

static void on_chunk(struct transfer *transfer, const struct message *chunk) {
    struct error err;
    transfer->window = chunk->blob.window;
    if (chunk->blob.index > transfer->received && transfer->rewound_at != transfer->received) {
        rewind_orders(transfer);
        order_more(transfer);
    }
    if (chunk->blob.index != transfer->received)
        return;
    if (store_chunk(transfer, chunk->blob.data, &err) < 0) {
        if (err.code == EBADMSG)
            send_up(transfer, MESSAGE_DOUBT, 0);
        fail_here(transfer, &err);
        return;
    }
    serve_waiters(transfer);
    if (transfer->received == chunk_count(&transfer->blob))
        finish(transfer, SETBACK_NONE, STR(""));
    else
        order_more(transfer);
}

void transfers_from_parent(struct transfers *transfers, const struct message *message) {
    struct blob blob = blob_named(message->blob.name, 0);
    struct transfer *transfer = table_find(&transfers->by_blob, blob_key(&blob));
    if (!transfer || transfer->ordered == transfer->received)
        return;
    transfer->heard_ms = clock_monotonic_ms();
    transfer->unheard -= transfer->unheard % 2;
    if (message->type == MESSAGE_CHUNK)
        on_chunk(transfer, message);
    else if (message->blob.setback != SETBACK_WAIT)
        finish(transfer, (enum setback)message->blob.setback, message->blob.data);
}

void transfers_retry_now(struct transfers *transfers) {
    struct transfer *transfer;
    LIST_FOREACH (transfer, &transfers->all, in_transfers) {
        rewind_orders(transfer);
        timer_start(transfer->timer, 0);
    }
}

struct transfers *transfers_new(const struct site *site, const struct library *library) {
    struct transfers *transfers = xmalloc(sizeof *transfers);
    *transfers =
        (struct transfers){site, library, janitor_new(site), .by_blob.key_of = key_of_transfer};
    return transfers;
}

void transfers_free(struct transfers *transfers) {
    for (struct transfer *transfer = LIST_FIRST(&transfers->all), *next; transfer;
         transfer = next) {
        next = LIST_NEXT(transfer, in_transfers);
        drop(transfer);
    }
    table_free(&transfers->by_blob);
    janitor_free(transfers->janitor);
    free(transfers);
}
