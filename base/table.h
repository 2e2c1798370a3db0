/* A hash table of borrowed items, each of which holds its own key. Operations are expected O(1).
 * There is no iteration: its order would differ from run to run. */
#pragma once
#include "base/str.h"

struct table {
    struct str (*key_of)(const void *item); /* Set this; zero the rest. */
    struct table_slot *slots;
    size_t len, cap;
};

/* Frees the table's own memory, not the items, and leaves it empty. */
void table_free(struct table *table);
void *table_find(const struct table *table, struct str key);
/* No item with the same key may be present. */
void table_add(struct table *table, void *item);
/* `item` must be present. */
void table_remove(struct table *table, const void *item);
