/* The file is the run's end, then the record. It is not synced: a state run is not worth slowing
 * for it, and one that a power loss damages is passed over. */
#include "agent/last_run.h"

#include "agent/content.h"
#include "agent/schedule/agenda.h"
#include "agent/system/texts.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/pack.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define FILE_NAME "mangrove-last-run"

/* These keep a record within its limit. */
enum {
    SHOWN_STATES = 20,
    TEXT_MAX_BYTES = 400,
};

static void set_short(struct value *map, const char *key, const struct value *value) {
    struct str text = value ? args_as_str(map->map.arena, value) : STR("");
    size_t len = MIN(text.len, TEXT_MAX_BYTES);
    while (len && (text.data[len] & 0xc0) == 0x80)
        len--; /* Back to the start of a UTF-8 character. */
    value_set(
        map, key,
        value_printf(map->map.arena, "%.*s%s", (int)len, text.data, len < text.len ? "..." : ""));
}

static const char *outcome_of(const struct value *result) {
    const struct value *verdict = value_get(result, "result");
    if (value_is(verdict, VALUE_NULL))
        return "pending";
    if (!value_truthy(verdict))
        return "failed";
    return value_truthy(value_get(result, "changes")) ? "changed" : "unchanged";
}

/* The key is "module_|-id_|-name_|-function". */
static struct value *describe_state(struct arena *arena, struct value_entry result) {
    struct value *state = value_map(arena);
    const char *key = result.key->str.data, *last = strrchr(key, '|');
    const char *function = last && last[1] ? last + 2 : "";
    set_short(state, "function",
              value_printf(arena, "%.*s.%s", (int)MAX(str_find(result.key->str, STR("_|-")), 0),
                           key, function));
    set_short(state, "id", value_get(result.value, "__id__") ?: value_get(result.value, "name"));
    set_short(state, "sls", value_get(result.value, "__sls__"));
    value_set_text(state, "outcome", outcome_of(result.value));
    set_short(state, "comment", value_get(result.value, "comment"));
    return state;
}

static void add_results(struct value *record, const struct value *results) {
    static const char *const notable[] = {"failed", "pending", "changed"};
    struct value *states = value_list(record->map.arena);
    size_t total = results ? results->map.len : 0;
    value_set_int(record, "total", (int64_t)total);
    for (size_t kind = 0; kind < COUNT_OF(notable); kind++) {
        int64_t count = 0;
        for (size_t i = 0; i < total; i++) {
            if (strcmp(outcome_of(results->map.entries[i].value), notable[kind]) != 0)
                continue;
            count++;
            if (states->list.len < SHOWN_STATES)
                value_append(states, describe_state(record->map.arena, results->map.entries[i]));
        }
        value_set_int(record, notable[kind], count);
    }
    value_set(record, "states", states);
}

static struct value *describe(const struct function_context *ctx, const struct last_run *run) {
    struct arena *arena = ctx->arena;
    struct value *record = value_map(arena);
    bool by_call = value_is_text(ctx->job.tgt, "salt-call");
    value_set_text(record, "fun", run->function);
    set_short(record, "mods",
              value_text(arena, texts_join(arena, texts_of_args(arena, run->mods), ",")));
    set_short(record, "user", value_text(arena, by_call ? "salt-call" : ctx->job.user ?: ""));
    set_short(record, "jid", value_text(arena, ctx->job.jid ?: ""));
    value_set_bool(record, "test", run->test);
    value_set_int(record, "duration_ms", run->duration_ms);
    add_results(record, run->results);
    if (!run->results && value_truthy(run->problems))
        set_short(record, "error", run->problems->list.items[0]);
    return record;
}

static int store(const char *cachedir, struct str bytes, struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/" FILE_NAME, cachedir);
    CLEANUP(freep) char *draft = xasprintf("%s.XXXXXX", path);
    CLEANUP(closep) int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "creating %s", draft);
    int status = file_write_all(fd, bytes, err);
    if (status == 0 && rename(draft, path) < 0)
        status = error_errno(err, "replacing %s", path);
    if (status < 0)
        unlink(draft);
    return status;
}

void last_run_keep(struct function_context *ctx, struct str record) {
    struct error err;
    CLEANUP(buf_free) struct buf bytes = {0};
    pack_int(&bytes, clock_wall_us());
    buf_add(&bytes, record);
    if (store(ctx->conf->cachedir, buf_str(&bytes), &err) < 0)
        log_info("this state run will not be in the masters' reports: %s", err.text);
    else
        ctx->daemon->tell(ctx->daemon->data, agenda_request(ctx, "state run"));
}

void last_run_record(struct function_context *ctx, const struct last_run *run) {
    if (!ctx->daemon || ctx->conf->kind != CONF_MINION)
        return;
    CLEANUP(buf_free) struct buf record = {0};
    pack_value(&record, describe(ctx, run));
    last_run_keep(ctx, buf_str(&record));
}

int64_t last_run_read(const char *cachedir, struct buf *record) {
    struct error ignored;
    CLEANUP(freep) char *path = xasprintf("%s/" FILE_NAME, cachedir);
    CLEANUP(buf_free) struct buf bytes = {0};
    if (file_read(path, LAST_RUN_MAX_BYTES, &bytes, &ignored) < 0)
        return 0;
    struct unpacker in = {.rest = buf_str(&bytes)};
    int64_t ended_us = unpack_int(&in);
    buf_add(record, unpack_skip(&in));
    return unpack_done(&in) ? ended_us : 0;
}
