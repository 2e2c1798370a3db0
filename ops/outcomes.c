#include "ops/outcomes.h"

struct transfer {
    struct str name;
    struct buf bytes;
};

static struct str transfer_name(const void *item) {
    return ((const struct transfer *)item)->name;
}

static void transfer_release(void *item) {
    buf_free(&((struct transfer *)item)->bytes);
}

static bool add_part(struct outcome_reader *reader, const struct journal_entry *entry) {
    struct transfer *transfer = table_find(&reader->transfers, entry->name);
    if (!transfer) {
        transfer = arena_alloc(reader->arena, sizeof *transfer);
        transfer->name = arena_str(reader->arena, entry->name);
        arena_defer(reader->arena, transfer_release, transfer);
        table_add(&reader->transfers, transfer);
    }
    if (entry->number < 0 || (uint64_t)entry->number > transfer->bytes.len)
        return false;
    transfer->bytes.len = (size_t)entry->number;
    buf_add(&transfer->bytes, entry->data);
    return true;
}

static void read_result(struct arena *arena, struct str packed, struct outcome *outcome) {
    struct error err;
    if ((outcome->value = unpack_value(arena, packed, &err)))
        return;
    outcome->value = value_printf(arena, "The agent's result cannot be read: %s", err.text);
    outcome->retcode = outcome->retcode ?: 1;
}

static void settle(struct outcome_reader *reader, const struct journal_entry *entry) {
    struct outcome outcome = {.name = entry->name, .kind = entry->kind};
    struct transfer *transfer = table_find(&reader->transfers, entry->name);
    if (entry->kind == JOURNAL_RETURNED) {
        if (transfer)
            buf_add(&transfer->bytes, entry->data);
        outcome.retcode = entry->number;
        read_result(reader->keep ?: reader->scratch,
                    transfer ? buf_str(&transfer->bytes) : entry->data, &outcome);
    } else {
        outcome.reason = entry->data;
    }
    if (transfer) {
        table_remove(&reader->transfers, transfer);
        transfer_release(transfer);
    }
    reader->settled++;
    reader->visit(reader->visitor, &outcome);
    arena_reset(reader->scratch);
}

static void advance(struct outcome *outcome, const struct journal_entry *entry) {
    if (entry->kind == JOURNAL_RUNNING)
        outcome->pid = entry->number;
    outcome->kind = entry->kind;
    outcome->queued = entry->kind == JOURNAL_PENDING && entry->number == PENDING_QUEUED;
    outcome->reason = entry->kind == JOURNAL_PENDING ? entry->data : STR("");
}

static bool read_entry(struct outcome_reader *reader, struct journal_entry entry) {
    if (entry.kind == JOURNAL_PART)
        return add_part(reader, &entry);
    if (journal_is_final(entry.kind))
        settle(reader, &entry);
    reader->targets += entry.kind == JOURNAL_TARGET;
    if (entry.kind == JOURNAL_PENDING && reader->on_pending) {
        struct outcome outcome = {.name = entry.name};
        advance(&outcome, &entry);
        reader->on_pending(reader->visitor, &outcome);
    }
    if (journal_is_final(entry.kind))
        entry.data = STR("");
    journal_write(&reader->history, &entry);
    return true;
}

int outcomes_read(struct outcome_reader *reader, struct str row, struct error *err) {
    if (!reader->arena) {
        reader->arena = arena_new();
        reader->scratch = arena_new();
        reader->transfers.key_of = transfer_name;
    }
    struct unpacker in = {.rest = row};
    for (struct journal_entry entry; journal_read(&in, &entry);)
        if (!read_entry(reader, entry))
            unpack_fail(&in);
    if (in.failed)
        return error_set(err, "row %lld of the job's journal is damaged", (long long)reader->rows);
    reader->rows++;
    return 0;
}

static struct str outcome_name(const void *item) {
    return ((const struct outcome *)item)->name;
}

void outcomes_close(struct outcome_reader *reader) {
    if (reader->settled >= reader->targets)
        return;
    struct outcome *outcomes = arena_array(reader->arena, reader->targets, sizeof *outcomes);
    size_t count = 0;
    CLEANUP(table_free) struct table by_name = {.key_of = outcome_name};
    struct unpacker in = {.rest = buf_str(&reader->history)};
    for (struct journal_entry entry; journal_read(&in, &entry);) {
        struct outcome *outcome = table_find(&by_name, entry.name);
        if (outcome) {
            advance(outcome, &entry);
        } else if (entry.kind == JOURNAL_TARGET) {
            outcomes[count] = (struct outcome){.name = entry.name, .kind = JOURNAL_TARGET};
            table_add(&by_name, &outcomes[count++]);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!journal_is_final(outcomes[i].kind))
            reader->visit(reader->visitor, &outcomes[i]);
}

void outcomes_free(struct outcome_reader *reader) {
    table_free(&reader->transfers);
    buf_free(&reader->history);
    arena_free(reader->scratch);
    arena_free(reader->arena);
}

static const char *verdict(const struct outcome *outcome, bool pure) {
    enum journal_kind kind = outcome->kind;
    if (outcome->queued)
        return "Queued";
    if (pure)
        return "No response";
    return kind == JOURNAL_NOT_DELIVERED
               ? "Not delivered"
               : (kind == JOURNAL_INTERRUPTED ? "Interrupted" : "Pending");
}

/* Scripts written for Salt look for the opening words. */
struct value *outcome_describe(struct arena *arena, const struct outcome *outcome, const char *jid,
                               bool pure) {
    struct str reason = outcome->reason.len ? outcome->reason : STR("no word from it yet");
    bool may_come = !pure && !journal_is_final(outcome->kind);
    return value_printf(arena, "Minion did not return. [%s] %.*s%s%s", verdict(outcome, pure),
                        STR_ARG(reason),
                        may_come ? "\nLook for its result with: salt-run jobs.lookup_jid " : "",
                        may_come ? jid : "");
}
