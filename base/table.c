/* Linear probing, at most four fifths full. A removal shifts its successors back, so there are no
 * tombstones. A hash of 0 marks a free slot. */
#include "base/table.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>

static uint32_t hash_of(struct str key) {
    uint32_t hash = str_hash(key);
    return hash ? hash : 1;
}

void table_free(struct table *table) {
    free(table->items);
    free(table->hashes);
    *table = (struct table){.key_of = table->key_of};
}

void *table_find(const struct table *table, struct str key) {
    if (table->len == 0)
        return NULL;
    uint32_t hash = hash_of(key);
    size_t mask = table->cap - 1;
    for (size_t at = hash & mask; table->hashes[at]; at = (at + 1) & mask)
        if (table->hashes[at] == hash && str_equal(table->key_of(table->items[at]), key))
            return table->items[at];
    return NULL;
}

static void place(struct table *table, void *item, uint32_t hash) {
    size_t mask = table->cap - 1, at = hash & mask;
    while (table->hashes[at])
        at = (at + 1) & mask;
    table->items[at] = item;
    table->hashes[at] = hash;
    table->len++;
}

static void grow(struct table *table) {
    struct table larger = {.key_of = table->key_of, .cap = table->cap ? 2 * table->cap : 8};
    larger.items = xcalloc(larger.cap, sizeof *larger.items);
    larger.hashes = xcalloc(larger.cap, sizeof *larger.hashes);
    for (size_t at = 0; at < table->cap; at++)
        if (table->hashes[at])
            place(&larger, table->items[at], table->hashes[at]);
    table_free(table);
    *table = larger;
}

void table_add(struct table *table, void *item) {
    if (5 * (table->len + 1) > 4 * table->cap)
        grow(table);
    place(table, item, hash_of(table->key_of(item)));
}

void table_remove(struct table *table, const void *item) {
    size_t mask = table->cap - 1, hole = hash_of(table->key_of(item)) & mask;
    for (; table->items[hole] != item; hole = (hole + 1) & mask)
        assert(table->hashes[hole]);
    for (size_t at = (hole + 1) & mask; table->hashes[at]; at = (at + 1) & mask) {
        size_t from_home = (at - table->hashes[at]) & mask;
        if (from_home >= ((at - hole) & mask)) {
            table->items[hole] = table->items[at];
            table->hashes[hole] = table->hashes[at];
            hole = at;
        }
    }
    table->items[hole] = NULL;
    table->hashes[hole] = 0;
    table->len--;
}
