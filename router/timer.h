/* libevent's timers, in milliseconds. */
#pragma once
#include <event2/event.h>

static inline struct timeval timer_span(int64_t ms) {
    return (struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000};
}

static inline void timer_start(struct event *timer, int64_t ms) {
    struct timeval span = timer_span(ms < 0 ? 0 : ms);
    event_add(timer, &span);
}

/* The parameters of a timer's callback. */
#define TIMER_PARAMS evutil_socket_t fd UNUSED, short what UNUSED, void *data
