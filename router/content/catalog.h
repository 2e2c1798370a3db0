/* Tells a master's descendants which manifest each environment has: its own where it holds files,
 * and otherwise what its ancestors say, or last said. Requests share walks and asks, but only those
 * that begin after they arrived, so an edit is never missed. */
#pragma once
#include "router/content/asker.h"
#include "router/content/library.h"

struct catalog;

/* `walked` is told whenever the library may have changed. */
RETURNS_NONNULL struct catalog *catalog_new(const struct site *site, struct library *library,
                                            struct asker *asker, void (*walked)(void *data),
                                            void *data);
/* Requests that are open get no answer. */
void catalog_free(struct catalog *catalog);

/* The answer is a packed map from an environment to its manifest's blob, or to null if it holds no
 * files anywhere. It has `env` alone, or for an empty `env` all that are known. Only masters in the
 * list `trust` are heeded. */
void catalog_ask(struct catalog *catalog, struct str env, struct str trust, int64_t toward,
                 answer_handler *handler, void *data);
/* The handler that was given with `data` is not to be called. O(open requests). */
void catalog_forget(struct catalog *catalog, const void *data);
/* Has every configured environment walked, ahead of any request. */
void catalog_survey(struct catalog *catalog);
