/* Listing and changing a master's keys, for its own operator or for a master above it.
 * docs/local-api.md gives the shapes. */
#pragma once
#include "topology/keyring.h"

struct value *key_admin_list(const struct keyring *keyring, struct arena *arena);
/* `order` is a map {action, keys}. Returns the list of keys that changed. */
struct value *key_admin_change(struct keyring *keyring, const struct value *order,
                               struct arena *arena, struct error *err);
