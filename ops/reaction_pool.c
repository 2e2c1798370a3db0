#include "ops/reaction_pool.h"

#include "ops/runner.h"
#include "router/events/reactor_host.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WAITING_MAX_BYTES = 64 << 20
};

struct queued_reaction {
    STAILQ_ENTRY(queued_reaction) in_pool;
    struct buf packed;
};

int reaction_pool_add(struct reaction_pool *pool, const struct reaction *reaction,
                      const char *cause, struct error *err) {
    if (pool->waiting_count >= value_get_int(pool->conf->settings, "reactor_worker_hwm", 0) ||
        pool->waiting_bytes > WAITING_MAX_BYTES)
        return error_set(err,
                         "too many runners are waiting already (reactor_worker_hwm, or %d MiB)",
                         WAITING_MAX_BYTES >> 20);
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *order = value_map(arena);
    value_set_text(order, "label", arena_printf(arena, "%s: %s", reaction->file, reaction->id));
    value_set_bool(order, "wheel", reaction->kind == REACTION_WHEEL);
    value_set_text(order, "fun", reaction->fun);
    value_set(order, "arg", reaction->positional);
    value_set(order, "kwarg", reaction->keywords);
    value_set_text(order, "cause", cause);
    struct queued_reaction *queued = xcalloc(1, sizeof *queued);
    pack_value(&queued->packed, order);
    STAILQ_INSERT_TAIL(&pool->waiting, queued, in_pool);
    pool->waiting_count++;
    pool->waiting_bytes += queued->packed.len;
    reaction_pool_advance(pool);
    return 0;
}

static void run(const struct conf *conf, struct str packed) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    const struct value *order = unpack_value(arena, packed, &err);
    const char *label = value_get_text(order, "label", ""), *fun = value_get_text(order, "fun", "");
    struct session *session = arena_alloc(arena, sizeof *session);
    *session = session_of(arena, conf, &err);
    session->cause = value_get_text(order, "cause", NULL);
    struct runner_call call = {.session = session};
    /* Connecting first keeps a runner from opening the stores of a master that has stopped. */
    if (master_connect(session, CLIENT_RUNNING_MASTER) < 0 ||
        !runner_invoke(&call, flag_of(order, "wheel") ? RUNNER_WHEEL : RUNNER_PLAIN, fun,
                       value_get(order, "arg"), value_get(order, "kwarg")))
        log_error("reactor %s: %s", label, err.text);
    else if (call.retcode)
        log_error("reactor %s: %s failed, with return code %d", label, fun, call.retcode);
}

void reaction_pool_advance(struct reaction_pool *pool) {
    while (pool->running && waitpid(-1, NULL, WNOHANG) > 0)
        pool->running--;
    int64_t most = value_get_int(pool->conf->settings, "reactor_worker_threads", 1);
    for (struct queued_reaction *next;
         pool->running < most && (next = STAILQ_FIRST(&pool->waiting));) {
        pid_t pid = fork();
        if (pid == 0) {
            close(REACTOR_FD);
            run(pool->conf, buf_str(&next->packed));
            _exit(0);
        }
        if (pid < 0)
            log_error("the reactor drops a runner, as it cannot start it: %s", strerror(errno));
        pool->running += pid > 0;
        STAILQ_REMOVE_HEAD(&pool->waiting, in_pool);
        pool->waiting_count--;
        pool->waiting_bytes -= next->packed.len;
        buf_free(&next->packed);
        free(next);
    }
}
