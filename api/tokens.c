#include "api/tokens.h"

#include "base/clock.h"
#include "base/pack.h"
#include "base/table.h"

#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    TOKEN_BYTES = 20
};

struct hash {
    unsigned char bytes[crypto_generichash_BYTES];
};

struct grant {
    TAILQ_ENTRY(grant) by_age;
    struct hash hash;
    char *user, *eauth;
    struct buf groups; /* Packed. */
    int64_t start_us, lifetime_ms, deadline_ms;
};

static struct str key_of(const void *grant) {
    return str_bytes(&((const struct grant *)grant)->hash, sizeof(struct hash));
}

/* Calls may outlive the server that began them, so this lasts as long as the process. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table grants = {.key_of = key_of};
static TAILQ_HEAD(, grant) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);

/* The time that a lookup takes then says nothing of any token. */
static struct hash hash_of(const char *token) {
    struct hash hash;
    crypto_generichash(hash.bytes, sizeof hash.bytes, (const unsigned char *)token, strlen(token),
                       NULL, 0);
    return hash;
}

static void drop(struct grant *grant) {
    table_remove(&grants, grant);
    TAILQ_REMOVE(&oldest_first, grant, by_age);
    free(grant->user);
    free(grant->eauth);
    buf_free(&grant->groups);
    free(grant);
}

/* One who logs in without end pushes out their own tokens first. */
static struct grant *choose_surplus(const char *user) {
    struct grant *grant = TAILQ_FIRST(&oldest_first);
    if (grant && grant->deadline_ms <= clock_monotonic_ms())
        return grant;
    if (grants.len < TOKENS_MAX)
        return NULL;
    while (grant && strcmp(grant->user, user) != 0)
        grant = TAILQ_NEXT(grant, by_age);
    return grant ?: TAILQ_FIRST(&oldest_first);
}

void tokens_issue(struct arena *arena, struct login *login) {
    unsigned char secret[TOKEN_BYTES];
    char *token = arena_alloc(arena, 2 * sizeof secret + 1);
    randombytes_buf(secret, sizeof secret);
    login->token = sodium_bin2hex(token, 2 * sizeof secret + 1, secret, sizeof secret);
    login->start_us = clock_wall_us();
    struct grant *grant = xmalloc(sizeof *grant);
    *grant = (struct grant){.hash = hash_of(token),
                            .user = xstrdup(login->user),
                            .eauth = xstrdup(login->eauth),
                            .start_us = login->start_us,
                            .lifetime_ms = login->lifetime_ms,
                            .deadline_ms = clock_monotonic_ms() + login->lifetime_ms};
    pack_value(&grant->groups, login->groups);
    pthread_mutex_lock(&lock);
    struct grant *surplus = choose_surplus(login->user);
    if (surplus)
        drop(surplus);
    table_add(&grants, grant);
    TAILQ_INSERT_TAIL(&oldest_first, grant, by_age);
    pthread_mutex_unlock(&lock);
}

/* Returns with the lock held. */
static struct grant *lock_grant(const char *token) {
    struct hash hash = hash_of(token);
    pthread_mutex_lock(&lock);
    struct grant *grant = table_find(&grants, str_bytes(&hash, sizeof hash));
    return grant && clock_monotonic_ms() < grant->deadline_ms ? grant : NULL;
}

bool tokens_find(struct arena *arena, const char *token, struct login *login) {
    struct error unused;
    const struct grant *grant = lock_grant(token);
    if (grant)
        *login = (struct login){.user = arena_printf(arena, "%s", grant->user),
                                .eauth = arena_printf(arena, "%s", grant->eauth),
                                .groups = unpack_value(arena, buf_str(&grant->groups), &unused),
                                .token = arena_printf(arena, "%s", token),
                                .start_us = grant->start_us,
                                .lifetime_ms = grant->lifetime_ms};
    pthread_mutex_unlock(&lock);
    return grant;
}

bool tokens_hold(const char *token) {
    bool holds = lock_grant(token);
    pthread_mutex_unlock(&lock);
    return holds;
}

void tokens_revoke(const char *token) {
    struct grant *grant = lock_grant(token);
    if (grant)
        drop(grant);
    pthread_mutex_unlock(&lock);
}
