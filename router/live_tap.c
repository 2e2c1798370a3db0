#include "router/live_tap.h"

#include "proto/live_line.h"
#include "router/timer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 64 << 10,
    READ_BYTES = 8 << 10,
    PAUSE_MS = 100,
};

struct live_tap {
    struct pump *pump;
    struct job_key key;
    int fd;
    struct event *readable, *pause;
    struct buf input; /* Between reads, the start of one line. */
};

static ssize_t forward(struct live_tap *tap) {
    ssize_t got = read(tap->fd, buf_reserve(&tap->input, READ_BYTES), READ_BYTES);
    if (got <= 0)
        return got;
    tap->input.len += (size_t)got;
    size_t whole = 0;
    struct unpacker in = {.rest = buf_str(&tap->input)};
    for (struct live_line line; live_line_read(&in, &line);)
        whole = tap->input.len - in.rest.len;
    if (whole)
        executor_output(&pump_enter(tap->pump)->executor, tap->key,
                        str_bytes(tap->input.data, whole));
    buf_consume(&tap->input, whole);
    /* No line of the worker's is this long, and a note that is too long would cost us the link. */
    if (tap->input.len > OUTPUT_MAX_BYTES - READ_BYTES)
        tap->input.len = 0;
    return got;
}

static void on_readable(TIMER_PARAMS) {
    struct live_tap *tap = data;
    if (forward(tap) != 0)
        timer_start(tap->pause, PAUSE_MS);
}

static void on_pause_over(TIMER_PARAMS) {
    event_add(((struct live_tap *)data)->readable, NULL);
}

struct live_tap *live_tap_new(struct pump *pump, struct job_key key, int *worker_fd) {
    int ends[2];
    *worker_fd = -1;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return NULL;
    *worker_fd = ends[1];
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES); /* The default grows with the size of a page. */
    struct live_tap *tap = xmalloc(sizeof *tap);
    *tap = (struct live_tap){pump, key, ends[0],
                             .readable = event_new(pump->base, ends[0], EV_READ, on_readable, tap),
                             .pause = evtimer_new(pump->base, on_pause_over, tap)};
    event_add(tap->readable, NULL);
    return tap;
}

void live_tap_drain(struct live_tap *tap) {
    for (int reads = 0; reads < PIPE_BYTES / READ_BYTES && forward(tap) > 0; reads++)
        continue;
}

void live_tap_free(struct live_tap *tap) {
    if (!tap)
        return;
    event_free(tap->readable);
    event_free(tap->pause);
    close(tap->fd);
    buf_free(&tap->input);
    free(tap);
}
