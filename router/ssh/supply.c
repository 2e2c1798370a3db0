#include "router/ssh/supply.h"

#include "agent/last_run.h"
#include "agent/mine_file.h"
#include "agent/schedule/agenda.h"
#include "base/pack.h"
#include "proto/address.h"
#include "router/ssh/kit.h"
#include "router/ssh/wire.h"

#include <errno.h>
#include <unistd.h>

enum {
    QUESTION_MAX_BYTES = 16 << 20,
    CHUNK_BYTES = 256 << 10,
};

struct question {
    const struct supply *supply;
    const struct content_source *source;
    struct arena *arena;
    struct value *fields;
    const char *env;
    struct str path;
};

static struct value *environments(const struct question *question, struct error *err) {
    return files_environments(question->source->files, question->arena, err);
}

static struct value *list(const struct question *question, struct error *err) {
    struct files_list found = {0};
    if (files_list(question->source->files, question->arena, question->env, question->path, &found,
                   err) < 0)
        return NULL;
    struct value *entries = value_list(question->arena);
    for (size_t i = 0; i < found.len; i++) {
        struct value *entry = value_map(question->arena);
        value_set_text(entry, "path", found.items[i].path);
        if (found.items[i].link)
            value_set_text(entry, "link", found.items[i].link);
        value_set_bool(entry, "folder", found.items[i].is_folder);
        value_set_bool(entry, "empty", found.items[i].is_empty);
        value_append(entries, entry);
    }
    return entries;
}

static struct value *info(const struct question *question, struct error *err) {
    struct files_info file;
    int found = files_info(question->source->files, question->env, question->path, &file, err);
    if (found <= 0)
        return found ? NULL : value_null(question->arena);
    struct value *answer = value_map(question->arena);
    value_set_int(answer, "size", (int64_t)file.size);
    value_set_int(answer, "mode", file.mode);
    value_set_str(answer, "sha256", str_bytes(file.sha256, sizeof file.sha256));
    return answer;
}

static struct value *content(const struct question *question, struct error *err) {
    CLEANUP(closep) int fd = -1;
    int found = files_open(question->source->files, question->env, question->path, &fd, NULL, err);
    char *chunk = arena_alloc(question->arena, CHUNK_BYTES);
    for (ssize_t len; found > 0 && (len = TEMP_FAILURE_RETRY(read(fd, chunk, CHUNK_BYTES)));) {
        if (len < 0)
            found = error_errno(err, "reading %.*s", STR_ARG(question->path));
        else if (local_send_frame(question->supply->fd, LOCAL_ROW, str_bytes(chunk, (size_t)len),
                                  err) < 0)
            found = -1;
    }
    return found < 0 ? NULL : value_bool(question->arena, found);
}

static struct value *settings(const struct question *question, struct error *err) {
    const struct content_source *source = question->source;
    return source->settings(source->data, question->arena, err);
}

static struct value *pillar(const struct question *question, struct error *err) {
    const struct content_source *source = question->source;
    const struct value *fields = question->fields, *grains = value_get(fields, "grains");
    struct pillar_request request = {
        question->supply->name, value_is(grains, VALUE_MAP) ? grains : question->supply->grains,
        value_get_text(fields, "saltenv", NULL), value_get_text(fields, "pillarenv", NULL)};
    int64_t age = value_get_int(fields, "age", PILLAR_FRESH);
    if (age != PILLAR_KEPT && age != PILLAR_RENEWED)
        age = PILLAR_FRESH;
    return source->pillar(source->data, question->arena, &request, (enum pillar_age)age, err);
}

/* An event, or a question about the mine. */
static struct value *pass_up(const struct question *question, struct error *err) {
    const struct content_source *source = question->source;
    return source->request(source->data, question->arena, question->fields, err);
}

static struct value *sync_mine(const struct question *question, struct error *err) {
    const struct value *mine = value_remove(question->fields, value_text(question->arena, "mine"));
    if (!value_is(mine, VALUE_MAP))
        mine = value_map(question->arena);
    return mine_file_change(question->supply->deputy, mine, true, err) < 0 ? NULL
                                                                           : pass_up(question, err);
}

static struct function_context at_deputy(const struct question *question) {
    return (struct function_context){question->supply->deputy, .arena = question->arena,
                                     .daemon = question->source};
}

static struct value *keep_report(const struct question *question, struct error *err UNUSED) {
    struct function_context ctx = at_deputy(question);
    const struct value *record = value_get(question->fields, "record");
    if (ctx.conf && value_is(record, VALUE_STR) && record->str.len < LAST_RUN_MAX_BYTES)
        last_run_keep(&ctx, record->str);
    return value_null(question->arena);
}

/* The deputy takes its schedule from pillar, and never from the host. */
static struct value *renew_schedule(const struct question *question, struct error *err) {
    struct function_context ctx = at_deputy(question);
    const struct value *own = ctx.conf ? pillar(question, err) : NULL;
    return ctx.conf && (!own || agenda_share_pillar(&ctx, own, err) < 0)
               ? NULL
               : value_null(question->arena);
}

/* The files by name, unless the host has them already. */
static struct value *library(const struct question *question, struct error *err) {
    struct kit kit;
    if (kit_of_library(question->arena, value_get_text(question->fields, "name", ""), &kit, err) <
        0)
        return NULL;
    struct value *answer = value_map(question->arena);
    value_set_text(answer, "hash", kit.hash);
    if (value_is_text(value_get(question->fields, "hash"), kit.hash))
        return answer;
    struct value *files = value_map(question->arena);
    for (size_t i = 0; i < kit.len; i++)
        value_set_str(files, kit.files[i].name, kit.files[i].content);
    value_set(answer, "files", files);
    return answer;
}

enum need {
    NEEDS_NOTHING,
    NEEDS_SOURCE,
    NEEDS_DEPUTY,
};

static const struct op {
    const char *name;
    struct value *(*answer)(const struct question *question, struct error *err);
    enum need need;
} ops[] = {
    {"library", library, NEEDS_NOTHING},
    {"environments", environments, NEEDS_SOURCE},
    {"list", list, NEEDS_SOURCE},
    {"info", info, NEEDS_SOURCE},
    {"content", content, NEEDS_SOURCE},
    {"settings", settings, NEEDS_SOURCE},
    {"pillar", pillar, NEEDS_SOURCE},
    {"report", keep_report, NEEDS_SOURCE},
    {"schedule", renew_schedule, NEEDS_SOURCE},
    {"send", pass_up, NEEDS_DEPUTY},
    {"mine_get", pass_up, NEEDS_DEPUTY},
    {"mine_sync", sync_mine, NEEDS_DEPUTY},
};

static const struct op *find_op(const struct supply *supply, const char *name, struct error *err) {
    enum need met = supply->deputy ? NEEDS_DEPUTY : (supply->source ? NEEDS_SOURCE : NEEDS_NOTHING);
    const struct op *op = ops;
    while (op < ops + COUNT_OF(ops) && strcmp(op->name, name) != 0)
        op++;
    if (op == ops + COUNT_OF(ops) || (op->need > met && !supply->source))
        error_set(err, "the request '%.64s' is not served here", name);
    else if (op->need > met)
        error_set(err, "events and the mine need a host that is in the tree: see ssh_tree_hosts");
    else
        return op;
    return NULL;
}

static int check_environments(const struct value *fields, struct error *err) {
    static const char *const keys[] = {"env", "saltenv", "pillarenv"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strlen(value_get_text(fields, keys[i], "")) > NAME_MAX_BYTES)
            return error_set(err, "an environment's name has at most %d bytes", NAME_MAX_BYTES);
    return 0;
}

static struct value *answer(struct question *question, struct str packed, struct error *err) {
    if (packed.len > QUESTION_MAX_BYTES) {
        error_set(err, "a host's request may have at most %d MiB", QUESTION_MAX_BYTES >> 20);
        return NULL;
    }
    struct value *fields = question->fields = unpack_value(question->arena, packed, err);
    if (!fields || check_environments(fields, err) < 0)
        return NULL;
    const struct value *path = value_get(fields, "path");
    question->env = value_get_text(fields, "env", "");
    question->path = value_is(path, VALUE_STR) ? path->str : STR("");
    const struct op *op = find_op(question->supply, value_get_text(fields, "op", ""), err);
    return op ? op->answer(question, err) : NULL;
}

int supply_answer(const struct supply *supply, struct str packed_question, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct question question = {supply, supply->source, .arena = arena};
    return wire_reply(supply->fd, LOCAL_ITEM, answer(&question, packed_question, err), err);
}
