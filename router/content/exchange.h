/* A node's service of files and pillar: joins its parts, and hands each the messages that are its.
 * docs/files-and-pillar.md explains the whole. */
#pragma once
#include "router/content/desk.h"
#include "router/content/inquiry.h"
#include "router/content/transfers.h"

struct exchange {
    struct site site;
    struct asker *asker;
    struct transfers *transfers;
    struct content_host events; /* For TELL and HEARD. Set by whoever takes those. */
    /* The rest is NULL on an agent. */
    struct fetcher *fetcher;
    struct library *library;
    struct catalog *catalog;
    struct pillar_pool *pool;
    struct desk *desk;
    struct inquiries *inquiries;
    struct buf card; /* As last published. */
};

/* On a master, this also publishes the card. `conf` is borrowed until the next is given. */
RETURNS_NONNULL struct exchange *exchange_new(struct pump *pump, const struct conf *conf);
/* After the local socket, whose requests use it, and before the pump. NULL is a no-op. */
void exchange_free(struct exchange *exchange);
void exchange_configure(struct exchange *exchange, const struct conf *conf);
/* What this master serves: {files: the environments that held files when last walked, pillar}. */
RETURNS_NONNULL struct value *exchange_serves(const struct exchange *exchange, struct arena *arena);
