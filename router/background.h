/* Work that may block, such as a name lookup, done in a thread of its own. */
#pragma once
#include "base/error.h"

#include <event2/event.h>
#include <pthread.h>

struct background;

/* Runs `work(state)` in a new thread, then `done(data, state)` in the loop, then `release(state)`.
 * Until it is done, `work` alone may touch `state`. On failure, `state` is released at once. */
struct background *background_start(struct event_base *base, void (*work)(void *state),
                                    void (*release)(void *state), void *state,
                                    void (*done)(void *data, void *state), void *data,
                                    struct error *err);
/* Never waits: `done` is not called, and `state` is released when the work ends. NULL is a no-op.
 */
void background_cancel(struct background *background);
/* Like pthread_create, for a thread that takes no signals. */
int background_thread(pthread_t *thread, void *(*run)(void *), void *data, struct error *err);
