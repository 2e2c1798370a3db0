#include "api/feeds.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/table.h"
#include "base/utf8.h"
#include "router/timer.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    PAUSE_PER_LISTENER_MS = 1,
    BATCH_MAX_BYTES = 1 << 20,
    UNSENT_MAX_BYTES = 16 << 20, /* Batches are shared, so this much is not held for each. */
    TICK_MS = 1000,
    QUIET_MAX_MS = 15000, /* Only a write shows that a listener has gone. */
};

struct listener {
    LIST_ENTRY(listener) in_feed;
    struct evhttp_request *request;
    char *token; /* NULL if it came with a password. */
    int64_t deadline_ms;
    int64_t missed; /* Events, since it fell too far behind. */
};

struct feed {
    LIST_ENTRY(feed) in_feeds;
    struct feeds *owner;
    char *key;
    char *opener; /* The user who listened first. */
    struct client *client;
    struct event *readable, *flush;
    LIST_HEAD(, listener) listeners;
    struct buf batch;
    int64_t batch_events, sent_at_ms;
};

struct feeds {
    struct event_base *base;
    LIST_HEAD(, feed) all;
    struct table by_key;
    int64_t listener_count;
    struct event *tick;
};

static struct str key_of(const void *feed) {
    return str_of(((const struct feed *)feed)->key);
}

/* TLS writes a batch in many small pieces. Corked, they leave in a few large packets. */
static void set_cork(struct evhttp_connection *connection, int corked) {
    setsockopt(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), IPPROTO_TCP,
               TCP_CORK, &corked, sizeof corked);
}

static void end_listener(struct feed *feed, struct listener *listener) {
    struct evhttp_connection *connection = evhttp_request_get_connection(listener->request);
    if (connection)
        set_cork(connection, false);
    evhttp_send_reply_end(listener->request);
    LIST_REMOVE(listener, in_feed);
    feed->owner->listener_count--;
    free(listener->token);
    free(listener);
}

static void end_feed(struct feed *feed) {
    for (struct listener *at = LIST_FIRST(&feed->listeners), *next; at; at = next) {
        next = LIST_NEXT(at, in_feed);
        end_listener(feed, at);
    }
    table_remove(&feed->owner->by_key, feed);
    LIST_REMOVE(feed, in_feeds);
    event_free(feed->readable);
    event_free(feed->flush);
    client_free(feed->client);
    buf_free(&feed->batch);
    free(feed->key);
    free(feed->opener);
    free(feed);
}

/* When a connection ends, libevent detaches its request, and leaves that to us. */
static bool is_listening(const struct listener *listener) {
    return evhttp_request_get_connection(listener->request) &&
           clock_monotonic_ms() < listener->deadline_ms &&
           (!listener->token || tokens_hold(listener->token));
}

static size_t unsent_bytes(const struct listener *listener) {
    struct evhttp_connection *connection = evhttp_request_get_connection(listener->request);
    return evbuffer_get_length(
        bufferevent_get_output(evhttp_connection_get_bufferevent(connection)));
}

static void on_written(struct evhttp_connection *connection, void *data UNUSED) {
    set_cork(connection, false);
}

/* One that has fallen behind gets nothing until it has read all that it was sent. */
static void offer(struct listener *listener, struct evbuffer *batch, int64_t events,
                  struct evbuffer *chunk) {
    if (unsent_bytes(listener) > (listener->missed ? 0 : UNSENT_MAX_BYTES)) {
        listener->missed += events;
        return;
    }
    if (listener->missed)
        evbuffer_add_printf(chunk,
                            "tag: mangrove/gap\ndata: {\"tag\": \"mangrove/gap\", \"data\": "
                            "{\"missed\": %lld}, \"origin\": \"master\"}\n\n",
                            (long long)listener->missed);
    listener->missed = 0;
    evbuffer_add_buffer_reference(chunk, batch);
    if (!evbuffer_get_length(chunk))
        return;
    set_cork(evhttp_request_get_connection(listener->request), true);
    evhttp_send_reply_chunk_with_cb(listener->request, chunk, on_written, NULL);
}

/* Sends the batch, which may be empty, and ends the listeners whose time is up. */
static void flush(struct feed *feed) {
    struct evbuffer *batch = evbuffer_new(), *chunk = evbuffer_new();
    if (feed->batch.len) {
        evbuffer_add(batch, feed->batch.data, feed->batch.len);
        feed->sent_at_ms = clock_monotonic_ms();
    }
    for (struct listener *at = LIST_FIRST(&feed->listeners), *next; at; at = next) {
        next = LIST_NEXT(at, in_feed);
        if (is_listening(at))
            offer(at, batch, feed->batch_events, chunk);
        else
            end_listener(feed, at);
    }
    evbuffer_free(chunk);
    evbuffer_free(batch);
    buf_free(&feed->batch);
    feed->batch_events = 0;
    event_del(feed->flush);
}

static void on_flush(TIMER_PARAMS) {
    flush(data);
}

static void add_event(struct feed *feed, const struct value *event) {
    buf_add_text(&feed->batch, "tag: ");
    utf8_add_harmless(&feed->batch, str_of(value_get_text(event, "tag", "")), "");
    buf_add_text(&feed->batch, "\ndata: ");
    json_add(&feed->batch, event, &(struct json_style){.ensure_ascii = true});
    buf_add_text(&feed->batch, "\n\n");
    feed->batch_events++;
}

/* Takes what one read brings, so that a flood holds up nothing else. False once the master has
 * ended the listening. */
static bool take_events(struct feed *feed) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct client_event event;
    struct error err;
    do {
        if (client_next(feed->client, scratch, &event, &err) < 0)
            return err.code == EAGAIN || err.code == EINTR;
        if (event.kind != CLIENT_ITEM)
            return false;
        add_event(feed, event.value);
        arena_reset(scratch);
    } while (client_has_event(feed->client));
    return true;
}

static void on_readable(TIMER_PARAMS) {
    struct feed *feed = data;
    bool goes_on = take_events(feed);
    int64_t pause_ms = feed->owner->listener_count * PAUSE_PER_LISTENER_MS;
    if (!goes_on || feed->batch.len >= BATCH_MAX_BYTES)
        flush(feed);
    else if (feed->batch.len && !evtimer_pending(feed->flush, NULL))
        timer_start(feed->flush, feed->sent_at_ms + pause_ms - clock_monotonic_ms());
    if (!goes_on)
        end_feed(feed);
}

static void on_tick(TIMER_PARAMS) {
    struct feeds *feeds = data;
    for (struct feed *feed = LIST_FIRST(&feeds->all), *next; feed; feed = next) {
        next = LIST_NEXT(feed, in_feeds);
        if (clock_monotonic_ms() - feed->sent_at_ms >= QUIET_MAX_MS)
            buf_add_text(&feed->batch, ":\n");
        if (!evtimer_pending(feed->flush, NULL))
            flush(feed);
        if (LIST_EMPTY(&feed->listeners))
            end_feed(feed);
    }
    if (feeds->listener_count)
        timer_start(feeds->tick, TICK_MS);
}

/* Takes the session's client. */
static struct feed *feed_new(struct feeds *feeds, struct api_call *call) {
    struct feed *feed = xmalloc(sizeof *feed);
    struct client *client = call->session.client;
    call->session.client = NULL;
    int fd = client_fd(client);
    *feed = (struct feed){.owner = feeds,
                          .key = xstrdup(call->feed),
                          .opener = xstrdup(call->login.user),
                          .client = client,
                          .readable =
                              event_new(feeds->base, fd, EV_READ | EV_PERSIST, on_readable, feed),
                          .flush = evtimer_new(feeds->base, on_flush, feed),
                          .sent_at_ms = clock_monotonic_ms()};
    evutil_make_socket_nonblocking(fd);
    event_add(feed->readable, NULL);
    event_active(feed->readable, EV_READ, 0); /* The client may hold events already. */
    table_add(&feeds->by_key, feed);
    LIST_INSERT_HEAD(&feeds->all, feed, in_feeds);
    return feed;
}

static void start_reply(struct evhttp_request *request) {
    struct evbuffer *opening = evbuffer_new();
    evbuffer_add_printf(opening, "retry: 400\n");
    evhttp_send_reply_start(request, STATUS_OK, NULL);
    evhttp_send_reply_chunk(request, opening);
    evbuffer_free(opening);
}

bool feeds_have_room(const struct feeds *feeds, const struct api_call *call) {
    if (table_find(&feeds->by_key, str_of(call->feed)))
        return true;
    int opened = 0;
    for (const struct feed *feed = LIST_FIRST(&feeds->all); feed; feed = LIST_NEXT(feed, in_feeds))
        opened += strcmp(feed->opener, call->login.user) == 0;
    return opened < FEEDS_PER_USER;
}

void feeds_join(struct feeds *feeds, struct api_call *call, struct evhttp_request *request) {
    if (!evhttp_request_get_connection(request)) {
        evhttp_send_reply_end(request);
        return;
    }
    struct feed *feed = table_find(&feeds->by_key, str_of(call->feed)) ?: feed_new(feeds, call);
    struct listener *listener = xmalloc(sizeof *listener);
    *listener =
        (struct listener){.request = request,
                          .token = call->login.token ? xstrdup(call->login.token) : NULL,
                          .deadline_ms = clock_monotonic_ms() + call->settings->token_expire_ms};
    LIST_INSERT_HEAD(&feed->listeners, listener, in_feed);
    feeds->listener_count++;
    start_reply(request);
    if (!evtimer_pending(feeds->tick, NULL))
        timer_start(feeds->tick, TICK_MS);
}

struct feeds *feeds_new(struct event_base *base) {
    struct feeds *feeds = xmalloc(sizeof *feeds);
    *feeds = (struct feeds){
        .base = base, .by_key = {.key_of = key_of}, .tick = evtimer_new(base, on_tick, feeds)};
    return feeds;
}

void feeds_end_all(struct feeds *feeds) {
    for (struct feed *feed = LIST_FIRST(&feeds->all), *next; feed; feed = next) {
        next = LIST_NEXT(feed, in_feeds);
        end_feed(feed);
    }
}

void feeds_free(struct feeds *feeds) {
    feeds_end_all(feeds);
    event_free(feeds->tick);
    table_free(&feeds->by_key);
    free(feeds);
}
