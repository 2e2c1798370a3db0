#include "router/background.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct background {
    atomic_int owners; /* The thread and the loop. The last to let go frees it. */
    atomic_bool finished;
    int signal_fd;
    struct event *event;
    void (*work)(void *state);
    void (*release)(void *state);
    void (*done)(void *data, void *state);
    void *state, *data;
};

int background_thread(pthread_t *thread, void *(*run)(void *), void *data, struct error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? error_set_code(err, code, "starting a thread: %s", strerror(code)) : 0;
}

static void let_go(struct background *background) {
    if (atomic_fetch_sub(&background->owners, 1) > 1)
        return;
    background->release(background->state);
    closep(&background->signal_fd);
    free(background);
}

static void *run(void *data) {
    struct background *background = data;
    background->work(background->state);
    atomic_store(&background->finished, true);
    eventfd_write(background->signal_fd, 1);
    let_go(background);
    return NULL;
}

static void on_finished(evutil_socket_t fd UNUSED, short what UNUSED, void *data) {
    struct background *background = data;
    if (atomic_load(&background->finished)) { /* Always true; it orders the thread's writes. */
        background->done(background->data, background->state);
        background_cancel(background);
    }
}

struct background *background_start(struct event_base *base, void (*work)(void *state),
                                    void (*release)(void *state), void *state,
                                    void (*done)(void *data, void *state), void *data,
                                    struct error *err) {
    struct background *background = xmalloc(sizeof *background);
    *background = (struct background){.owners = 2,
                                      .signal_fd = eventfd(0, EFD_CLOEXEC),
                                      .work = work,
                                      .release = release,
                                      .done = done,
                                      .state = state,
                                      .data = data};
    pthread_t thread;
    int status = background->signal_fd < 0 ? error_errno(err, "starting a thread")
                                           : background_thread(&thread, run, background, err);
    if (status < 0) {
        background->owners = 1;
        let_go(background);
        return NULL;
    }
    pthread_detach(thread);
    background->event =
        event_new(base, background->signal_fd, EV_READ | EV_PERSIST, on_finished, background);
    event_add(background->event, NULL);
    return background;
}

void background_cancel(struct background *background) {
    if (!background)
        return;
    event_free(background->event);
    let_go(background);
}
