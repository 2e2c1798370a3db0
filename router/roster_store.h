/* Keeps the keyring and the roster on disk, in the pki folder: both say who is trusted under which
 * name, so neither may be lost with a cache. */
#pragma once
#include "router/db.h"
#include "router/pump.h"

struct roster_store;

/* Loads them into the pump's core. Every node starts as down. `progress` follows each commit. */
struct roster_store *roster_store_new(struct pump *pump, const char *pki_dir, bool is_top,
                                      void (*progress)(void *data), void *data, struct error *err);
void roster_store_free(struct roster_store *store); /* NULL is a no-op. */
struct db *roster_store_db(const struct roster_store *store);
void roster_store_save_key(struct roster_store *store, const struct child *child);
/* Queues a slice of the roster's changes, and arranges for the rest. */
void roster_store_save_changes(struct roster_store *store);
/* Tells the roster which nodes are now safe on disk. */
void roster_store_on_commit(struct roster_store *store);
