/* Limits the guessing of passwords. Time is passed in, and the caller does any locking. */
#pragma once
#include "base/table.h"

#include <sys/queue.h>

enum {
    /* So many failures at once, and then one more for each THROTTLE_PAUSE_MS. */
    THROTTLE_PER_USER = 10, /* At one address. */
    THROTTLE_PER_ADDRESS = 100,
    THROTTLE_PAUSE_MS = 6000,
    THROTTLE_MAX_RECORDS = 65536, /* Then the one that failed longest ago is forgotten. */
};

/* A zeroed one is ready. */
struct throttle {
    struct table records;
    TAILQ_HEAD(, failures) oldest_first;
};

void throttle_free(struct throttle *throttle);
/* How long until that address may try that user again; 0 if it may now. */
int64_t throttle_wait_ms(const struct throttle *throttle, const char *address, const char *user,
                         int64_t now_ms);
void throttle_note_failure(struct throttle *throttle, const char *address, const char *user,
                           int64_t now_ms);
