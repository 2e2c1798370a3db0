/* Linear probing, at most four fifths full. A removal shifts its successors back, so there are no
 * tombstones. A hash of 0 marks a free slot. */
#include "base/table.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>

/* Side by side, so that a lookup in a large table misses the cache once. */
struct __attribute__((packed, aligned(4))) table_slot {
    void *item;
    uint32_t hash;
};

static uint32_t hash_of(struct str key) {
    uint32_t hash = str_hash(key);
    return hash ? hash : 1;
}

void table_free(struct table *table) {
    free(table->slots);
    *table = (struct table){.key_of = table->key_of};
}

void *table_find(const struct table *table, struct str key) {
    if (table->len == 0)
        return NULL;
    uint32_t hash = hash_of(key);
    size_t mask = table->cap - 1;
    for (size_t at = hash & mask; table->slots[at].hash; at = (at + 1) & mask)
        if (table->slots[at].hash == hash && str_equal(table->key_of(table->slots[at].item), key))
            return table->slots[at].item;
    return NULL;
}

static void place(struct table *table, void *item, uint32_t hash) {
    size_t mask = table->cap - 1, at = hash & mask;
    while (table->slots[at].hash)
        at = (at + 1) & mask;
    table->slots[at] = (struct table_slot){item, hash};
    table->len++;
}

static void grow(struct table *table) {
    struct table old = *table;
    table->cap = old.cap ? 2 * old.cap : 8;
    table->slots = xcalloc(table->cap, sizeof *table->slots);
    table->len = 0;
    for (size_t at = 0; at < old.cap; at++)
        if (old.slots[at].hash)
            place(table, old.slots[at].item, old.slots[at].hash);
    free(old.slots);
}

void table_add(struct table *table, void *item) {
    if (5 * (table->len + 1) > 4 * table->cap)
        grow(table);
    place(table, item, hash_of(table->key_of(item)));
}

void table_remove(struct table *table, const void *item) {
    size_t mask = table->cap - 1, hole = hash_of(table->key_of(item)) & mask;
    for (; table->slots[hole].item != item; hole = (hole + 1) & mask)
        assert(table->slots[hole].hash);
    for (size_t at = (hole + 1) & mask; table->slots[at].hash; at = (at + 1) & mask) {
        size_t from_home = (at - table->slots[at].hash) & mask;
        if (from_home >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole] = (struct table_slot){0};
    table->len--;
}
