/* libzmq's own reconnecting is off, because it can stop for good and does not back off. Each try
 * gets a new DEALER socket, which is writable exactly while its handshake has succeeded and its
 * connection lasts. */
#include "router/uplinks.h"

#include "base/clock.h"
#include "router/enrol_client.h"
#include "router/timer.h"
#include "router/zsocket.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    RETRY_MIN_MS = 200,
    RETRY_MAX_MS = 10 * 1000,
    STEADY_MS = 2000, /* A link that ends sooner does not count as the end of an outage. */
    INTAKE_CHECK_MS = 1000,
    ROUTING_ID_BYTES = 16,
};

struct candidate {
    const char *host, *place;
    int port;
    char *problem; /* The last one that was logged. */
    bool up;
};

/* One connection at a time, to each of its candidates in turn. */
struct dialer {
    struct transport transport;
    struct uplinks *uplinks;
    struct candidate *candidates;
    size_t count, current;
    struct event *timer; /* For whichever step is in progress. */
    struct enrolment *enrolment;
    struct zsocket *socket;
    struct buf lineage; /* The parent's, like `link_key`. */
    struct key link_key;
    struct parent *parent;
    int fd;
    uint64_t taken_bytes;
    int64_t outage_since_ms, opened_ms;
};

struct uplinks {
    struct arena *arena;
    struct pump *pump;
    struct conf_list fingerprints;
    struct tokens tokens;
    struct candidate *candidates;
    struct dialer *dialers;
    size_t candidate_count, dialer_count;
    bool stopping;
};

static struct candidate *current(const struct dialer *dialer) {
    return &dialer->candidates[dialer->current];
}

/* The longest wait grows with the outage, so a short one ends quickly and a long one costs little.
 */
static int64_t backoff_ms(const struct dialer *dialer) {
    return MIN(MAX((clock_monotonic_ms() - dialer->outage_since_ms) / 4, RETRY_MIN_MS),
               RETRY_MAX_MS);
}

static void hang_up(struct dialer *dialer) {
    enrolment_free(dialer->enrolment);
    zsocket_free(dialer->socket);
    dialer->enrolment = NULL;
    dialer->socket = NULL;
    dialer->parent = NULL;
}

static void retry(struct dialer *dialer, const char *problem, int64_t within_ms) {
    struct candidate *candidate = current(dialer);
    if (candidate->up || !candidate->problem || strcmp(candidate->problem, problem) != 0) {
        log_warning("%s %s: %s", candidate->up ? "lost the link to" : "cannot join",
                    candidate->place, problem);
        free(candidate->problem);
        candidate->problem = xstrdup(problem);
    }
    candidate->up = false;
    hang_up(dialer);
    dialer->current = (dialer->current + 1) % dialer->count;
    int64_t wait_ms = dialer->current ? RETRY_MIN_MS : within_ms;
    timer_start(dialer->timer,
                wait_ms / 8 + randombytes_uniform((uint32_t)(wait_ms - wait_ms / 8)));
}

static bool send_frame(struct transport *transport, struct str frame) {
    return zsocket_send(((struct dialer *)transport)->socket, frame, false);
}

static void on_closed(struct transport *transport, const char *reason) {
    struct dialer *dialer = (struct dialer *)transport;
    int64_t now_ms = clock_monotonic_ms();
    if (current(dialer)->up && now_ms - dialer->opened_ms > STEADY_MS)
        dialer->outage_since_ms = now_ms;
    if (!dialer->uplinks->stopping)
        retry(dialer, reason, backoff_ms(dialer));
}

static void open_link(struct dialer *dialer) {
    struct core *core = pump_enter(dialer->uplinks->pump);
    dialer->parent = parents_open(&core->parents, buf_str(&dialer->lineage), &dialer->transport);
    dialer->opened_ms = core->self.now_ms;
    dialer->taken_bytes = 0;
    timer_start(dialer->timer, INTAKE_CHECK_MS);
}

static void end_link(struct dialer *dialer, const char *reason) {
    parents_end(&pump_enter(dialer->uplinks->pump)->parents, dialer->parent, reason);
}

static void on_socket_ready(void *data) {
    struct dialer *dialer = data;
    struct zsocket *socket = dialer->socket;
    struct core *core = pump_enter(dialer->uplinks->pump);
    for (struct str frame;
         dialer->parent && !zsocket_should_yield(socket) && zsocket_receive(socket, &frame);) {
        dialer->taken_bytes += zsocket_wire_bytes(frame.len);
        if (zsocket_has_more(socket))
            end_link(dialer, "it sent a message in several parts");
        core_from_parent(core, dialer->parent, frame);
    }
    bool connected = zsocket_is_writable(socket);
    if (connected && !dialer->parent)
        open_link(dialer);
    else if (!connected && dialer->parent)
        end_link(dialer, "the connection closed");
    if (dialer->parent && parent_is_up(dialer->parent) && !current(dialer)->up) {
        log_write(current(dialer)->problem ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "joined %s",
                  current(dialer)->place);
        current(dialer)->up = true;
    }
    pump_settle(dialer->uplinks->pump);
}

/* No frame need ever arrive to name the descriptor: the first message may be the endless one. */
static void on_connected(void *data) {
    struct dialer *dialer = data;
    if (zsocket_next_event(dialer->socket, &(int){0}, &dialer->fd))
        zsocket_stop_monitor(dialer->socket);
}

static int learn_key(struct dialer *dialer, struct str lineage, struct error *err) {
    if (str_equal(lineage, buf_str(&dialer->lineage)))
        return 0;
    struct key key = lineage_current(lineage);
    dialer->lineage.len = 0;
    if (!key_to_link(&key, &dialer->link_key))
        return error_set(err, "its key is not valid");
    buf_add(&dialer->lineage, lineage);
    return 0;
}

static int connect_link(struct dialer *dialer, const struct enrolment_outcome *outcome,
                        struct error *err) {
    struct pump *pump = dialer->uplinks->pump;
    if (learn_key(dialer, outcome->verdict.verdict.lineage, err) < 0)
        return -1;
    struct zsocket *socket = zsocket_new(pump->base, ZMQ_DEALER, on_socket_ready, dialer, err);
    dialer->fd = -1;
    if (!(dialer->socket = socket) ||
        zsocket_monitor(socket, ZMQ_EVENT_CONNECTED, on_connected, err) < 0)
        return -1;
    /* Nobody can guess it, so nobody can take it over. libzmq keeps ids that start with 0. */
    unsigned char routing_id[ROUTING_ID_BYTES];
    randombytes_buf(routing_id, sizeof routing_id);
    routing_id[0] |= 1;
    zsocket_configure_link(socket);
    zsocket_set(socket, ZMQ_ROUTING_ID, str_bytes(routing_id, sizeof routing_id));
    zsocket_set(socket, ZMQ_CURVE_SERVERKEY, key_str(&dialer->link_key));
    zsocket_set(socket, ZMQ_CURVE_PUBLICKEY, key_str(&pump->identity->link_public));
    zsocket_set(socket, ZMQ_CURVE_SECRETKEY, key_str(&pump->identity->link_secret));
    zsocket_set_int(socket, ZMQ_IMMEDIATE, 1);
    zsocket_set_int(socket, ZMQ_RECONNECT_IVL, -1);
    zsocket_set_int(socket, ZMQ_IPV6, outcome->endpoint.any.sa_family == AF_INET6);

    struct endpoint endpoint = outcome->endpoint;
    endpoint_set_port(&endpoint, (int)outcome->verdict.verdict.link_port);
    CLEANUP(freep) char *url = xasprintf("tcp://%s", endpoint_format(&endpoint).text);
    if (libzmq.connect(zsocket_handle(socket), url) < 0)
        return error_set(err, "connecting to %s: %s", url, libzmq.strerror(errno));
    timer_start(dialer->timer,
                MIN(outcome->verdict.verdict.retry_ms + backoff_ms(dialer), HANDSHAKE_MAX_MS));
    return 0;
}

static void on_enrolled(void *data, const struct enrolment_outcome *outcome) {
    struct dialer *dialer = data;
    struct uplinks *uplinks = dialer->uplinks;
    const struct message *verdict = &outcome->verdict;
    struct error err;
    if (outcome->problem) {
        retry(dialer, outcome->problem, backoff_ms(dialer));
    } else if (pins_check_parent(uplinks->pump->pins, current(dialer)->place,
                                 verdict->verdict.lineage, &uplinks->fingerprints, &uplinks->tokens,
                                 &err) < 0) {
        retry(dialer, err.text, backoff_ms(dialer));
    } else if (verdict->verdict.code != VERDICT_ACCEPTED) {
        retry(dialer, verdict_text(verdict->verdict.code),
              MIN(MAX(verdict->verdict.retry_ms, RETRY_MIN_MS), RETRY_MAX_MS));
    } else if (connect_link(dialer, outcome, &err) < 0) {
        retry(dialer, err.text, RETRY_MAX_MS);
    } else {
        enrolment_free(dialer->enrolment);
        dialer->enrolment = NULL;
    }
}

static void on_timer(TIMER_PARAMS) {
    struct dialer *dialer = data;
    struct pump *pump = dialer->uplinks->pump;
    if (dialer->parent) {
        /* libzmq buffers an unfinished message out of our sight, but the kernel counts it. */
        if (net_bytes_received(dialer->fd) > dialer->taken_bytes + LINK_UNREAD_MAX_BYTES)
            end_link(dialer, "it sent more than its credit allows");
        timer_start(dialer->timer, INTAKE_CHECK_MS);
    } else if (dialer->socket) {
        retry(dialer, "it accepts our key, but its link port (publish_port) does not answer",
              backoff_ms(dialer));
    } else {
        dialer->enrolment = enrolment_new(
            pump->base, current(dialer)->host, current(dialer)->port,
            (struct applicant){str_of(pump->address), pump->identity, &dialer->uplinks->tokens},
            on_enrolled, dialer);
    }
}

static void copy_settings(struct uplinks *uplinks, const struct conf *conf) {
    struct arena *arena = uplinks->arena;
    uplinks->fingerprints.len = conf->master_finger.len;
    uplinks->fingerprints.items = arena_array(arena, conf->master_finger.len, sizeof(char *));
    for (size_t i = 0; i < conf->master_finger.len; i++)
        uplinks->fingerprints.items[i] =
            arena_str(arena, str_of(conf->master_finger.items[i])).data;

    uplinks->candidate_count = conf->parent_count;
    uplinks->candidates = arena_array(arena, conf->parent_count, sizeof *uplinks->candidates);
    for (size_t i = 0; i < conf->parent_count; i++) {
        const struct conf_parent *parent = &conf->parents[i];
        size_t place = conf->random_master ? randombytes_uniform((uint32_t)i + 1) : i;
        uplinks->candidates[i] = uplinks->candidates[place];
        uplinks->candidates[place] =
            (struct candidate){.host = arena_str(arena, str_of(parent->host)).data,
                               .place = pins_place(arena, parent),
                               .port = parent->port};
    }
}

struct uplinks *uplinks_new(struct pump *pump, const struct conf *conf, struct error *err) {
    if (!conf->failover && conf->parent_count > PARENTS_MAX) {
        error_set(err, "%zu parents are listed, and at most %d can be connected at once",
                  conf->parent_count, PARENTS_MAX);
        return NULL;
    }
    struct tokens tokens;
    if (tokens_parse(&tokens, conf->join_token.items, conf->join_token.len, err) < 0 ||
        (conf->parent_count && !libzmq_context(err)))
        return NULL;
    struct arena *arena = arena_new();
    struct uplinks *uplinks = arena_alloc(arena, sizeof *uplinks);
    *uplinks = (struct uplinks){.arena = arena, .pump = pump, .tokens = tokens};
    copy_settings(uplinks, conf);
    uplinks->dialer_count = conf->failover ? MIN(conf->parent_count, 1) : conf->parent_count;
    uplinks->dialers = arena_array(arena, uplinks->dialer_count, sizeof *uplinks->dialers);
    for (size_t i = 0; i < uplinks->dialer_count; i++) {
        struct dialer *dialer = &uplinks->dialers[i];
        *dialer = (struct dialer){.transport = {send_frame, on_closed},
                                  .uplinks = uplinks,
                                  .candidates = &uplinks->candidates[i],
                                  .count = conf->failover ? conf->parent_count : 1,
                                  .timer = evtimer_new(pump->base, on_timer, dialer),
                                  .outage_since_ms = clock_monotonic_ms()};
        timer_start(dialer->timer, 0);
    }
    return uplinks;
}

void uplinks_free(struct uplinks *uplinks) {
    if (!uplinks)
        return;
    uplinks->stopping = true;
    for (size_t i = 0; i < uplinks->dialer_count; i++)
        if (uplinks->dialers[i].parent)
            end_link(&uplinks->dialers[i], "this node is leaving");
    parents_flush(&uplinks->pump->core->parents);
    for (size_t i = 0; i < uplinks->dialer_count; i++) {
        hang_up(&uplinks->dialers[i]);
        event_free(uplinks->dialers[i].timer);
        buf_free(&uplinks->dialers[i].lineage);
    }
    for (size_t i = 0; i < uplinks->candidate_count; i++)
        free(uplinks->candidates[i].problem);
    arena_free(uplinks->arena);
}

static void describe_settings(const struct conf *conf, struct buf *out) {
    buf_printf(out, "%d %d %lld", conf->failover, conf->random_master,
               (long long)conf->heartbeat_interval_ms);
    for (size_t i = 0; i < conf->parent_count; i++)
        buf_printf(out, " parent %s %d", conf->parents[i].host, conf->parents[i].port);
    for (size_t i = 0; i < conf->master_finger.len; i++)
        buf_printf(out, " finger %s", conf->master_finger.items[i]);
    for (size_t i = 0; i < conf->join_token.len; i++)
        buf_printf(out, " token %s", conf->join_token.items[i]);
    for (size_t i = 0; i < conf->trusted_masters.len; i++)
        buf_printf(out, " trusted %s", conf->trusted_masters.items[i]);
}

void uplinks_reconfigure(struct uplinks **uplinks, struct pump *pump, const struct conf *before,
                         const struct conf *after) {
    CLEANUP(buf_free) struct buf a = {0}, b = {0};
    describe_settings(before, &a);
    describe_settings(after, &b);
    if (str_equal(buf_str(&a), buf_str(&b)))
        return;
    struct error err;
    struct uplinks *replacement = uplinks_new(pump, after, &err);
    if (!replacement) {
        log_error("keeping the parents as they were: %s", err.text);
        return;
    }
    uplinks_free(*uplinks);
    *uplinks = replacement;
}

struct value *uplinks_describe(const struct uplinks *uplinks, struct arena *arena) {
    struct value *list = value_list(arena);
    for (size_t i = 0; uplinks && i < uplinks->candidate_count; i++) {
        const struct candidate *candidate = &uplinks->candidates[i];
        struct value *item = value_map(arena);
        value_set_text(item, "host", candidate->place);
        value_set_bool(item, "up", candidate->up);
        value_set(item, "problem",
                  !candidate->up && candidate->problem ? value_text(arena, candidate->problem)
                                                       : value_null(arena));
        value_append(list, item);
    }
    return list;
}
