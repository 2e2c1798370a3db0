/* Takes one event at a time, so reactions start in the order of their events.
 *
 * Whatever a reaction starts carries its cause: a mark for each reaction that led to it. That is
 * how a loop shows. */
#include "ops/reactor.h"

#include "base/clock.h"
#include "base/glob.h"
#include "ops/home.h"
#include "ops/job.h"
#include "ops/reaction_pool.h"
#include "router/events/allowance.h"
#include "router/events/reactor_host.h"
#include "router/local_wire.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    EVENT_MAX_SECONDS = 60, /* Then the alarm ends this process, and the master starts another. */
    REAP_MS = 20,
    MARK_LEN = 8,
    CHAIN_MAX = 16,
    /* A reaction may follow from itself, as a retry does, 100 times a minute. */
    REPEAT_BURST_US = 60 * 1000 * 1000,
    REPEAT_COST_US = REPEAT_BURST_US / 100,
};

struct reactor {
    const struct conf *conf;
    struct reaction_pool pool;
    struct allowance repeats;
    const struct value *grains; /* Collected for the first file, and kept in the conf's arena. */
};

static bool chain_holds(struct str chain, const char *mark) {
    for (size_t at = 0; at + MARK_LEN <= chain.len; at += MARK_LEN)
        if (memcmp(chain.data + at, mark, MARK_LEN) == 0)
            return true;
    return false;
}

static const char *mark_of(struct arena *arena, const char *file, const char *step) {
    return arena_printf(arena, "%0*x", MARK_LEN,
                        str_hash(str_of(arena_printf(arena, "%s\n%s", file, step))));
}

static int check_chain(struct reactor *reactor, const char *chain, const char *mark,
                       struct error *err) {
    int64_t now_us = clock_monotonic_us();
    if (strlen(chain) >= (size_t)CHAIN_MAX * MARK_LEN)
        return error_set(err, "stopping a loop: %d reactions in a row led to this event",
                         CHAIN_MAX);
    if (!chain_holds(str_of(chain), mark))
        return 0;
    if (!allowance_is_left(&reactor->repeats, now_us, REPEAT_BURST_US))
        return error_set(err,
                         "stopping a loop: this reaction keeps causing the event that starts it");
    allowance_spend(&reactor->repeats, now_us, REPEAT_COST_US);
    return 0;
}

/* A watched job is answered without waiting for the disk, and goes on once we hang up. */
static int publish(struct arena *arena, const struct conf *conf, const struct reaction *reaction,
                   const char *cause, struct error *err) {
    struct session session = session_of(arena, conf, err);
    session.cause = cause;
    session.timeout_ms = reaction->timeout_ms;
    struct value *request = job_request(&session, reaction->tgt_type, reaction->tgt, reaction->fun);
    value_set(request, "arg", reaction->positional);
    value_set(request, "kwarg", reaction->keywords);
    CLEANUP(client_freep) struct client *client = client_new(conf, CLIENT_RUNNING_MASTER, err);
    struct client_event reply;
    if (!client || client_send(client, request, err) < 0 ||
        client_next(client, arena, &reply, err) < 0)
        return -1;
    if (!value_get_int(reply.value, "targets", 0))
        log_warning("reactor %s: %s: no agent matches the target", reaction->file, reaction->id);
    return 0;
}

static int start(struct reactor *reactor, struct arena *arena, const struct reaction *reaction,
                 const char *chain, struct error *err) {
    const char *mark = mark_of(arena, reaction->file, reaction->id);
    const char *cause = arena_printf(arena, "%s%s", chain, mark);
    if (check_chain(reactor, chain, mark, err) < 0)
        return -1;
    return reaction->kind == REACTION_LOCAL
               ? publish(arena, reactor->conf, reaction, cause, err)
               : reaction_pool_add(&reactor->pool, reaction, cause, err);
}

static int render(struct reactor *reactor, struct arena *arena, const struct value *event,
                  const char *file, struct reactions *reactions, struct error *err) {
    const char *chain = value_get_text(event, "cause", "");
    const char *mark = mark_of(arena, file, ""); /* For what the template itself may start. */
    if (check_chain(reactor, chain, mark, err) < 0)
        return -1;
    struct session *session = arena_alloc(arena, sizeof *session);
    *session = session_of(arena, reactor->conf, arena_alloc(arena, sizeof *err));
    session->cause = arena_printf(arena, "%s%s", chain, mark);
    struct function_context *ctx = home_context_given(session, reactor->grains);
    if (!ctx)
        return error_set(err, "%s", session->err->text);
    reactor->grains = reactor->grains ?: value_copy(reactor->conf->arena, ctx->grains);
    return reactions_render(ctx, file, event, reactions, err);
}

static void react_with_file(struct reactor *reactor, const struct value *event, const char *file) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *tag = value_get_text(event, "tag", ""), *chain = value_get_text(event, "cause", "");
    struct reactions reactions = {0};
    struct error err;
    if (render(reactor, arena, event, file, &reactions, &err) < 0) {
        log_error("reactor %s, for %s: %s", file, tag, err.text);
        return;
    }
    for (const struct reaction *next = reactions.items; reactions.len--; next++)
        if (start(reactor, arena, next, chain, &err) < 0)
            log_error("reactor %s, for %s: %s: %s", file, tag, next->id, err.text);
}

static void react_with_files(struct reactor *reactor, const struct value *event,
                             const struct value *patterns) {
    for (size_t i = 0; i < patterns->list.len; i++) {
        const char *pattern = patterns->list.items[i]->str.data;
        CLEANUP(globfree) glob_t found = {0};
        if (*pattern != '/' || glob(pattern, 0, NULL, &found) != 0)
            react_with_file(reactor, event, pattern);
        for (size_t j = 0; j < found.gl_pathc; j++)
            react_with_file(reactor, event, found.gl_pathv[j]);
    }
}

static void react(struct reactor *reactor, const struct value *event) {
    const char *tag = value_get_text(event, "tag", "");
    const struct value *rules = value_get(reactor->conf->settings, "reactor");
    if (strcmp(tag, "mangrove/gap") == 0)
        log_error("the reactor fell too far behind, and has missed at least %lld events",
                  (long long)value_get_int(value_get(event, "data"), "missed", 0));
    for (size_t i = 0; i < rules->map.len; i++)
        if (glob_matches(rules->map.entries[i].key->str.data, tag))
            react_with_files(reactor, event, rules->map.entries[i].value);
}

static const struct value *next_event(struct arena *arena) {
    struct value **order = local_receive_order(REACTOR_FD, arena, 1);
    return order ? unpack_value(arena, order[0]->str, &(struct error){0}) : NULL;
}

static void serve(struct reactor *reactor, struct arena *arena) {
    for (struct pollfd master = {REACTOR_FD, POLLIN, 0};
         master.fd >= 0 || reactor->pool.waiting_count; arena_reset(arena)) {
        if (poll(&master, 1, reactor->pool.running ? REAP_MS : -1) > 0) {
            const struct value *event = next_event(arena);
            alarm(EVENT_MAX_SECONDS);
            if (event)
                react(reactor, event);
            alarm(0);
            if (!event || send(REACTOR_FD, "", 1, MSG_NOSIGNAL) < 0)
                master.fd = -1;
        }
        reaction_pool_advance(&reactor->pool);
    }
}

int reactor_main(void) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct value **setup = fcntl(REACTOR_FD, F_SETFD, FD_CLOEXEC) < 0
                               ? NULL
                               : local_receive_order(REACTOR_FD, arena, 2);
    CLEANUP(conf_freep)
    struct conf *conf =
        setup ? conf_from_settings(CONF_MASTER, setup[0]->str.data, setup[1], &err) : NULL;
    if (!conf) {
        log_error("'mangrove reactor' is for a master to start");
        return 2;
    }
    prctl(PR_SET_NAME, "mangrove-react");
    log_to_file(conf->log_file, conf->log_level_logfile, &err); /* It works on without a log. */
    struct reactor reactor = {conf, .pool.conf = conf};
    STAILQ_INIT(&reactor.pool.waiting);
    serve(&reactor, arena);
    return 0;
}
