#include "api/throttle.h"

#include "base/alloc.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/param.h>

struct failures {
    TAILQ_ENTRY(failures) by_age;
    char *key;
    int64_t forgiven_at_ms; /* Each failure puts this off by one pause. */
};

static struct str key_of(const void *failures) {
    return str_of(((const struct failures *)failures)->key);
}

/* One machine commonly has a whole /64 of IPv6. No user's name is empty. */
static char *key_new(const char *address, const char *user) {
    struct in6_addr v6;
    if (inet_pton(AF_INET6, address, &v6) == 1)
        return xasprintf("%08x%08x %s", v6.s6_addr32[0], v6.s6_addr32[1], user);
    return xasprintf("%s %s", address, user);
}

static void forget(struct throttle *throttle, struct failures *failures) {
    table_remove(&throttle->records, failures);
    TAILQ_REMOVE(&throttle->oldest_first, failures, by_age);
    free(failures->key);
    free(failures);
}

void throttle_free(struct throttle *throttle) {
    for (struct failures *at = TAILQ_FIRST(&throttle->oldest_first), *next; at; at = next) {
        next = TAILQ_NEXT(at, by_age);
        forget(throttle, at);
    }
    table_free(&throttle->records);
}

static int64_t free_at_ms(const struct throttle *throttle, const char *address, const char *user,
                          int64_t allowance) {
    CLEANUP(freep) char *key = key_new(address, user);
    const struct failures *failures = table_find(&throttle->records, str_of(key));
    return failures ? failures->forgiven_at_ms - (allowance - 1) * THROTTLE_PAUSE_MS : 0;
}

int64_t throttle_wait_ms(const struct throttle *throttle, const char *address, const char *user,
                         int64_t now_ms) {
    int64_t for_user_ms = free_at_ms(throttle, address, user, THROTTLE_PER_USER);
    int64_t for_address_ms = free_at_ms(throttle, address, "", THROTTLE_PER_ADDRESS);
    return MAX(MAX(for_user_ms, for_address_ms) - now_ms, 0);
}

static void count(struct throttle *throttle, const char *address, const char *user,
                  int64_t now_ms) {
    CLEANUP(freep) char *key = key_new(address, user);
    struct failures *failures = table_find(&throttle->records, str_of(key));
    if (failures) {
        TAILQ_REMOVE(&throttle->oldest_first, failures, by_age);
    } else {
        failures = xcalloc(1, sizeof *failures);
        failures->key = xstrdup(key);
        table_add(&throttle->records, failures);
    }
    failures->forgiven_at_ms = MAX(failures->forgiven_at_ms, now_ms) + THROTTLE_PAUSE_MS;
    TAILQ_INSERT_TAIL(&throttle->oldest_first, failures, by_age);
    if (throttle->records.len > THROTTLE_MAX_RECORDS)
        forget(throttle, TAILQ_FIRST(&throttle->oldest_first));
}

void throttle_note_failure(struct throttle *throttle, const char *address, const char *user,
                           int64_t now_ms) {
    if (!throttle->records.key_of) {
        throttle->records.key_of = key_of;
        TAILQ_INIT(&throttle->oldest_first);
    }
    count(throttle, address, user, now_ms);
    count(throttle, address, "", now_ms);
}
