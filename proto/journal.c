#include "proto/journal.h"

void journal_write(struct buf *row, const struct journal_entry *entry) {
    pack_int(row, entry->kind);
    pack_str(row, entry->name);
    pack_int(row, entry->number);
    pack_str(row, entry->data);
}

bool journal_read(struct unpacker *row, struct journal_entry *entry) {
    if (!unpack_more(row))
        return false;
    int64_t kind = unpack_int(row);
    entry->name = unpack_str(row);
    entry->number = unpack_int(row);
    entry->data = unpack_str(row);
    if (kind < JOURNAL_TARGET || kind > JOURNAL_INTERRUPTED)
        unpack_fail(row);
    else
        entry->kind = (enum journal_kind)kind;
    return !row->failed;
}
