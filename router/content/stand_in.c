#include "router/content/stand_in.h"

#include "agent/grains.h"
#include "router/content/counter.h"
#include "router/premises.h"
#include "router/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CALLER_FD = 3,
    REVIEW_MS = 500, /* Time for a few tries at each parent. */
};

struct service {
    const struct conf *conf;
    struct pump *pump;
    struct uplinks *uplinks;
    struct counter *counter;
    struct event *collect;
};

static int publish_grains(struct service *service, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *grains = grains_collect(arena, service->conf, err);
    if (grains)
        counter_publish_card(service->counter, grains);
    return grains ? 0 : -1;
}

static void on_collect(TIMER_PARAMS) {
    struct error ignored; /* The grains stay as they were. */
    publish_grains(data, &ignored);
    counter_grains_published(((struct service *)data)->counter);
}

static void refresh_grains(void *service) {
    event_active(((struct service *)service)->collect, EV_TIMEOUT, 0);
}

/* Somebody is at the terminal, so parents that have each refused are not waited for. */
static void on_review(TIMER_PARAMS) {
    struct service *service = data;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *parents = uplinks_describe(service->uplinks, arena);
    for (size_t i = 0; i < parents->list.len; i++)
        if (!value_get_text(parents->list.items[i], "problem", NULL))
            return;
    counter_stop_waiting(service->counter);
}

static void on_dismissed(TIMER_PARAMS) {
    event_base_loopbreak(data);
}

/* Returns a descriptor that becomes readable when another process waits for the lock. */
static int take_lock(const struct conf *conf, struct error *err) {
    int lock = premises_lock(conf, 0, err); /* Held until we exit. */
    if (lock < 0)
        return -1;
    CLEANUP(freep) char *path = xasprintf("/proc/self/fd/%d", lock);
    int watch = inotify_init1(IN_CLOEXEC);
    if (watch < 0 || inotify_add_watch(watch, path, IN_ATTRIB) < 0)
        return error_errno(err, "watching the agent's lock");
    return watch;
}

static int open_service(struct service *service, struct event_base *base, struct error *err) {
    const struct conf *conf = service->conf;
    struct counter_host host = {service, &service->uplinks, .refresh_grains = refresh_grains};
    int watch = take_lock(conf, err);
    if (watch < 0 || premises_become(conf, conf->user, NULL, err) < 0 ||
        !(service->pump = pump_open_new(base, conf, (struct core_host){0}, err)) ||
        !(service->counter = counter_new(service->pump, conf, host, err)) ||
        !(service->uplinks = uplinks_new(service->pump, conf, err)))
        return -1;
    service->collect = evtimer_new(base, on_collect, service);
    struct timeval review = timer_span(REVIEW_MS);
    event_add(event_new(base, -1, EV_PERSIST, on_review, service), &review);
    event_base_once(base, watch, EV_READ, on_dismissed, base, NULL);
    event_base_once(base, CALLER_FD, EV_READ, on_dismissed, base, NULL);
    return publish_grains(service, err);
}

/* Tells the caller how it started, with a struct error whose text is empty for success. */
static _Noreturn void serve(const struct conf *conf, int caller) {
    dup2(caller, CALLER_FD);
    closefrom(CALLER_FD + 1);
    signal(SIGPIPE, SIG_IGN);
    log_to_console(LOG_LEVEL_QUIET);
    struct service service = {.conf = conf};
    struct error err = {0};
    struct event_base *base = event_base_new();
    int status =
        base ? open_service(&service, base, &err) : error_errno(&err, "starting the event loop");
    if (status == 0)
        err = (struct error){0};
    send(CALLER_FD, &err, sizeof err, 0);
    if (status == 0)
        event_base_dispatch(base);
    counter_free(service.counter);
    _exit(0);
}

int stand_in_start(struct stand_in *stand_in, const struct conf *conf, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "starting a link to the master");
    *stand_in = (struct stand_in){fork(), ends[0]};
    if (stand_in->pid == 0)
        serve(conf, ends[1]);
    if (stand_in->pid < 0)
        error_errno(err, "starting a link to the master");
    close(ends[1]);
    if (stand_in->pid > 0 &&
        TEMP_FAILURE_RETRY(recv(ends[0], err, sizeof *err, MSG_WAITALL)) != sizeof *err)
        error_set(err, "the process for the link to the master ended");
    if (!*err->text)
        return 0;
    stand_in_stop(stand_in);
    return -1;
}

void stand_in_stop(struct stand_in *stand_in) {
    if (stand_in->pid)
        close(stand_in->fd);
    if (stand_in->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(stand_in->pid, NULL, 0));
    stand_in->pid = 0;
}
