#include "router/content/pillar_pool.h"

#include "agent/spawn.h"
#include "base/clock.h"
#include "render/roots.h"
#include "router/content/pillar_worker.h"
#include "router/local.h"
#include "router/timer.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    HELD_UP_MS = 50, /* A worker that has been on one task for longer no longer claims a core. */
    IDLE_MS = 10 * 1000,
};

struct pillar_task {
    struct pillar_pool *pool;
    enum pillar_lane lane;
    TAILQ_ENTRY(pillar_task) in_queue;
    struct compiler *compiler; /* NULL while it is queued. */
    struct node *agent;
    struct str question;
    answer_handler *handler;
    void *data;
};

/* One worker process. */
struct compiler {
    struct pillar_pool *pool;
    LIST_ENTRY(compiler) in_pool;
    pid_t pid; /* 0 once it has been reaped. */
    struct bufferevent *stream;
    struct event *timer;
    bool busy, outdated;
    struct pillar_task *task; /* NULL if it is idle, or its task was cancelled. */
    int64_t began_ms;
};

struct pillar_pool {
    const struct site *site;
    TAILQ_HEAD(, pillar_task) queues[PILLAR_FOR_TARGET + 1];
    enum pillar_lane last_lane;
    LIST_HEAD(, compiler) compilers;
    int64_t count, cores;
    struct event *dispatch, *child_ended;
};

static bool has_top(const struct files *roots, const char *env, const struct conf *conf) {
    struct error ignored;
    struct str path = str_of(conf->state_top);
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    files_parse_url(arena, path, &path, &(const char *){NULL});
    CLEANUP(closep) int fd = -1;
    return files_open(roots, env, path, &fd, NULL, &ignored) != 0;
}

bool pillar_is_here(const struct conf *conf, const char *pillarenv) {
    if (value_truthy(value_get(conf->settings, "ext_pillar")))
        return true;
    struct error ignored;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct files *roots = roots_for_pillar(arena, conf->pillar_roots);
    const struct value *envs = files_environments(roots, arena, &ignored);
    for (size_t i = 0; i < envs->list.len; i++)
        if (has_top(roots, envs->list.items[i]->str.data, conf))
            return true;
    return value_get(conf->pillar_roots, "__env__") &&
           (has_top(roots, "base", conf) || (pillarenv && has_top(roots, pillarenv, conf)));
}

void pillar_task_cancel(struct pillar_task *task) {
    if (!task)
        return;
    if (task->compiler)
        task->compiler->task = NULL;
    else
        TAILQ_REMOVE(&task->pool->queues[task->lane], task, in_queue);
    node_release(task->agent);
    free(task);
}

static void finish(struct pillar_task *task, enum setback setback, struct str bytes) {
    if (!task)
        return;
    struct pillar_task ended = *task;
    pillar_task_cancel(task);
    ended.handler(ended.data, setback, bytes);
}

static void fail(struct pillar_task *task, const char *cause) {
    if (!task)
        return;
    log_error("compiling the pillar of %s: %s", task->agent->address, cause);
    CLEANUP(freep) char *reason = xasprintf("at master %s: %s", task->pool->site->conf->id, cause);
    finish(task, SETBACK_FAILED, str_of(reason));
}

/* An idle worker ends when its socket closes. SIGINT also ends the command that a template runs. */
static void dismiss(struct compiler *compiler) {
    if (compiler->busy && compiler->pid)
        kill(compiler->pid, SIGINT);
    LIST_REMOVE(compiler, in_pool);
    compiler->pool->count--;
    event_active(compiler->pool->dispatch, EV_TIMEOUT, 0);
    bufferevent_free(compiler->stream);
    event_free(compiler->timer);
    free(compiler);
}

static void on_overdue(TIMER_PARAMS) {
    struct compiler *compiler = data;
    fail(compiler->task, "rendering it took longer than pillar_timeout allows");
    dismiss(compiler);
}

static void on_hang_up(struct bufferevent *stream UNUSED, short what UNUSED, void *data) {
    struct compiler *compiler = data;
    fail(compiler->task, "the process that was rendering it ended");
    dismiss(compiler);
}

static void on_readable(struct bufferevent *stream, void *data) {
    struct compiler *compiler = data;
    struct evbuffer *input = bufferevent_get_input(stream);
    enum local_kind kind;
    struct str bytes;
    if (!local_peek_frame(input, &kind, &bytes))
        return;
    finish(compiler->task, kind == LOCAL_ITEM ? SETBACK_NONE : SETBACK_FAILED, bytes);
    evbuffer_drain(input, LOCAL_HEADER_BYTES + bytes.len);
    compiler->busy = false;
    timer_start(compiler->timer, compiler->outdated ? 0 : IDLE_MS);
    event_active(compiler->pool->dispatch, EV_TIMEOUT, 0);
}

static void send_setup(struct compiler *compiler, const struct site *site) {
    CLEANUP(buf_free) struct buf setup = {0};
    pack_list(&setup, 3);
    pack_str(&setup, str_of(site->conf->folder));
    pack_value(&setup, site->conf->settings);
    pack_int(&setup, site->pump->core->self.id);
    local_queue_frame(compiler->stream, LOCAL_REQUEST, buf_str(&setup));
}

static struct compiler *hire(struct pillar_pool *pool, struct error *err) {
    struct event_base *base = pool->site->pump->base;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        error_errno(err, "starting a worker");
        return NULL;
    }
    pid_t pid = spawn_self("pillar-worker", &ends[1], 1, err);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return NULL;
    }
    evutil_make_socket_nonblocking(ends[0]);
    struct compiler *compiler = xmalloc(sizeof *compiler);
    *compiler = (struct compiler){
        pool, .pid = pid, .stream = bufferevent_socket_new(base, ends[0], BEV_OPT_CLOSE_ON_FREE),
        .timer = evtimer_new(base, on_overdue, compiler)};
    bufferevent_setcb(compiler->stream, on_readable, NULL, on_hang_up, compiler);
    bufferevent_enable(compiler->stream, EV_READ);
    LIST_INSERT_HEAD(&pool->compilers, compiler, in_pool);
    pool->count++;
    send_setup(compiler, pool->site);
    return compiler;
}

static void assign(struct compiler *compiler, struct pillar_task *task) {
    TAILQ_REMOVE(&task->pool->queues[task->lane], task, in_queue);
    task->pool->last_lane = task->lane;
    task->compiler = compiler;
    compiler->task = task;
    compiler->busy = true;
    compiler->began_ms = clock_monotonic_ms();
    timer_start(compiler->timer, task->pool->site->conf->pillar_timeout_ms);
    CLEANUP(buf_free) struct buf order = {0};
    pack_list(&order, 3);
    pack_str(&order, node_address(task->agent));
    if (task->agent->grains)
        grainset_pack(task->agent->grains, &order);
    else
        pack_map(&order, 0);
    buf_add(&order, task->question);
    local_queue_frame(compiler->stream, LOCAL_REQUEST, buf_str(&order));
}

/* Also says whether the cores leave room for another worker. */
static struct compiler *find_idle(const struct pillar_pool *pool, bool *has_room) {
    int64_t now_ms = clock_monotonic_ms(), brisk = 0;
    struct compiler *compiler;
    LIST_FOREACH (compiler, &pool->compilers, in_pool) {
        if (!compiler->busy && !compiler->outdated)
            return compiler;
        brisk += compiler->busy && now_ms - compiler->began_ms < HELD_UP_MS;
    }
    *has_room = brisk < pool->cores && pool->count < pool->site->conf->pillar_workers_max;
    return NULL;
}

static struct pillar_task *first_task(const struct pillar_pool *pool) {
    return TAILQ_FIRST(&pool->queues[!pool->last_lane])
               ?: TAILQ_FIRST(&pool->queues[pool->last_lane]);
}

static void on_dispatch(TIMER_PARAMS) {
    struct pillar_pool *pool = data;
    struct pillar_task *task = first_task(pool);
    if (!task)
        return;
    struct error err;
    bool has_room = true;
    struct compiler *compiler = find_idle(pool, &has_room);
    if (compiler || (has_room && (compiler = hire(pool, &err)))) {
        assign(compiler, task);
    } else if (has_room && !pool->count) {
        fail(task, err.text);
    } else {
        timer_start(pool->dispatch, HELD_UP_MS);
        return;
    }
    event_active(pool->dispatch, EV_TIMEOUT, 0);
}

struct pillar_task *pillar_pool_submit(struct pillar_pool *pool, enum pillar_lane lane,
                                       struct node *agent, struct str question,
                                       answer_handler *handler, void *data) {
    struct pillar_task *task = xmalloc(sizeof *task);
    *task = (struct pillar_task){pool,
                                 .lane = lane,
                                 .agent = node_hold(agent),
                                 .question = question,
                                 .handler = handler,
                                 .data = data};
    TAILQ_INSERT_TAIL(&pool->queues[lane], task, in_queue);
    event_active(pool->dispatch, EV_TIMEOUT, 0);
    return task;
}

/* This reaps a master's other workers too, whose ends their sockets tell of. */
static void on_child_ended(TIMER_PARAMS) {
    const struct pillar_pool *pool = data;
    struct compiler *compiler;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        LIST_FOREACH (compiler, &pool->compilers, in_pool)
            if (compiler->pid == pid)
                compiler->pid = 0;
}

void pillar_pool_renew(struct pillar_pool *pool) {
    struct compiler *compiler;
    LIST_FOREACH (compiler, &pool->compilers, in_pool) {
        compiler->outdated = true;
        if (!compiler->busy)
            timer_start(compiler->timer, 0);
    }
}

struct pillar_pool *pillar_pool_new(const struct site *site) {
    struct event_base *base = site->pump->base;
    struct pillar_pool *pool = xmalloc(sizeof *pool);
    *pool = (struct pillar_pool){site, .cores = sysconf(_SC_NPROCESSORS_ONLN),
                                 .dispatch = evtimer_new(base, on_dispatch, pool),
                                 .child_ended = evsignal_new(base, SIGCHLD, on_child_ended, pool)};
    for (size_t i = 0; i < COUNT_OF(pool->queues); i++)
        TAILQ_INIT(&pool->queues[i]);
    event_add(pool->child_ended, NULL);
    return pool;
}

void pillar_pool_free(struct pillar_pool *pool) {
    for (struct compiler *compiler = LIST_FIRST(&pool->compilers), *next; compiler;
         compiler = next) {
        next = LIST_NEXT(compiler, in_pool);
        dismiss(compiler);
    }
    event_free(pool->dispatch);
    event_free(pool->child_ended);
    free(pool);
}
