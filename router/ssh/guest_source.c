#include "router/ssh/guest_source.h"

#include "agent/last_run.h"
#include "agent/mine_file.h"
#include "base/file.h"
#include "base/pack.h"
#include "router/content/blob.h"
#include "router/ssh/wire.h"

#include <errno.h>

enum {
    MAX_TRIES = 4, /* At a file that keeps changing between its hash and its content. */
    HASH_MAX_BYTES = 256,
};

static struct value *question_of(struct arena *arena, const char *op, const char *env,
                                 const char *path) {
    struct value *question = value_map(arena);
    value_set_text(question, "op", op);
    if (env)
        value_set_text(question, "env", env);
    if (path)
        value_set_text(question, "path", path);
    return question;
}

/* A file's content goes to `writer`. All of an answer is read, even if that cannot be kept. No
 * failure may pass for a file that is merely absent, so each is EIO. */
static struct value *ask(const struct guest_line *line, struct arena *arena,
                         const struct value *question, struct blob_writer *writer,
                         struct error *err) {
    CLEANUP(buf_free) struct buf frame = {0};
    bool is_kept = true;
    int kind = wire_send(line->out, LOCAL_REQUEST, question, err);
    while (kind >= 0 && (kind = wire_receive(line->in, &frame, err)) == LOCAL_ROW)
        is_kept = is_kept && writer && blob_writer_add(writer, buf_str(&frame), err) == 0;
    if (kind == LOCAL_ITEM && is_kept)
        return unpack_value(arena, buf_str(&frame), err);
    if (kind == LOCAL_REFUSAL)
        error_set(err, "%s", buf_text(&frame));
    err->code = EIO;
    return NULL;
}

static struct value *guest_environments(void *line, struct arena *arena, struct error *err) {
    return ask(line, arena, question_of(arena, "environments", NULL, NULL), NULL, err);
}

static int guest_list(void *line, struct arena *arena, const char *env, const char *folder,
                      struct files_list *list, struct error *err) {
    const struct value *entries =
        ask(line, arena, question_of(arena, "list", env, folder), NULL, err);
    if (!entries)
        return -1;
    list->len = list->cap = entries->list.len;
    list->items = arena_array(arena, list->len, sizeof *list->items);
    for (size_t i = 0; i < list->len; i++) {
        const struct value *entry = entries->list.items[i];
        list->items[i] = (struct files_entry){value_get_text(entry, "path", ""),
                                              value_get_text(entry, "link", NULL),
                                              .is_folder = value_truthy(value_get(entry, "folder")),
                                              .is_empty = value_truthy(value_get(entry, "empty"))};
    }
    return 0;
}

static int guest_info(void *line, const char *env, const char *path, struct files_info *info,
                      struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *file = ask(line, arena, question_of(arena, "info", env, path), NULL, err);
    const struct value *hash = value_get(file, "sha256");
    if (!hash)
        return file ? 0 : -1;
    *info = (struct files_info){(uint64_t)value_get_int(file, "size", 0),
                                .mode = (mode_t)value_get_int(file, "mode", 0)};
    memcpy(info->sha256, hash->str.data, sizeof info->sha256);
    return 1;
}

/* Fails with EBADMSG if the file has changed. */
static int fetch(struct guest_line *line, const char *env, const char *path,
                 const struct blob *blob, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(blob_writer_close) struct blob_writer writer;
    line->has_fetched = true;
    if (blob_writer_open(&writer, line->conf->cachedir, err) < 0 ||
        !ask(line, arena, question_of(arena, "content", env, path), &writer, err) ||
        blob_writer_commit(&writer, line->conf->cachedir, blob, err) < 0)
        return -1;
    int fd = blob_open(line->conf->cachedir, blob);
    return fd < 0 ? error_set_code(err, EBADMSG, "it was removed from the cache") : fd;
}

static int guest_open(void *data, const char *env, const char *path, int *fd, struct buf *location,
                      struct error *err) {
    struct guest_line *line = data;
    struct blob blob;
    for (int tries = 1;; tries++) {
        struct files_info info;
        int found = guest_info(line, env, path, &info, err);
        if (found <= 0)
            return found;
        blob = blob_named(
            (struct blob_name){str_bytes(info.sha256, sizeof info.sha256), (int64_t)info.size}, 0);
        if ((*fd = blob_open_checked(line->conf->cachedir, &blob)) >= 0 ||
            (*fd = fetch(line, env, path, &blob, err)) >= 0)
            break;
        if (err->code != EBADMSG || tries == MAX_TRIES) {
            err->code = EIO;
            return error_wrap(err, "fetching salt://%s", path);
        }
    }
    if (location) {
        CLEANUP(freep) char *cached = blob_path_new(line->conf->cachedir, &blob);
        buf_add_text(location, cached);
    }
    return 1;
}

static struct value *guest_pillar(void *data, struct arena *arena,
                                  const struct pillar_request *request, enum pillar_age age,
                                  struct error *err) {
    const struct guest_line *line = data;
    struct value *question = question_of(arena, "pillar", NULL, NULL);
    value_set_int(question, "age", age);
    if (request->saltenv)
        value_set_text(question, "saltenv", request->saltenv);
    if (request->pillarenv)
        value_set_text(question, "pillarenv", request->pillarenv);
    if (request->grains != line->known_grains)
        value_set(question, "grains", (struct value *)request->grains);
    return ask(line, arena, question, NULL, err);
}

static struct value *guest_settings(void *line, struct arena *arena, struct error *err) {
    return ask(line, arena, question_of(arena, "settings", NULL, NULL), NULL, err);
}

/* The mine goes along, since the agent that would read its file is not here. */
static struct value *guest_request(void *data, struct arena *arena, struct value *request,
                                   struct error *err) {
    const struct guest_line *line = data;
    if (value_is_text(value_get(request, "op"), "mine_sync")) {
        struct value *mine = mine_file_read(arena, line->conf, err);
        if (!mine)
            return NULL;
        value_set(request, "mine", mine);
    }
    return ask(line, arena, request, NULL, err);
}

static struct value *guest_ask(void *line, struct arena *arena, const struct value *request,
                               struct error *err) {
    if (!value_is_text(value_get(request, "op"), "schedule"))
        return value_null(arena);
    if (value_is_text(value_get(request, "action"), "pillar"))
        return ask(line, arena, question_of(arena, "schedule", NULL, NULL), NULL, err);
    error_set(err, "the schedule of an SSH host can be set only in its pillar");
    return NULL;
}

/* An agent is told only that a state run has ended. */
static void guest_tell(void *data, const struct value *request UNUSED) {
    const struct guest_line *line = data;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf record = {0};
    if (!last_run_read(line->conf->cachedir, &record))
        return;
    struct value *question = question_of(arena, "report", NULL, NULL);
    value_set_str(question, "record", buf_str(&record));
    ask(line, arena, question, NULL, &(struct error){0});
}

const struct content_source *guest_source(struct arena *arena, struct guest_line *line) {
    static const struct files_ops ops = {guest_environments, guest_list, guest_open, guest_info};
    struct files *files = arena_alloc(arena, sizeof *files);
    *files = (struct files){&ops, line};
    struct content_source *source = arena_alloc(arena, sizeof *source);
    *source = (struct content_source){line,
                                      files,
                                      guest_pillar,
                                      guest_settings,
                                      .ask = guest_ask,
                                      .tell = guest_tell,
                                      .request = guest_request};
    return source;
}

int guest_fetch_library(void *data, const char *library, struct error *err) {
    const struct guest_line *line = data;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *stamp = arena_printf(arena, "%s/%s.hash", line->kit_folder, library);
    CLEANUP(buf_free) struct buf hash = {0};
    file_read(stamp, HASH_MAX_BYTES, &hash, err); /* Without one, the files are sent. */
    struct value *question = question_of(arena, "library", NULL, NULL);
    value_set_text(question, "name", library);
    value_set_str(question, "hash", buf_str(&hash));
    const struct value *answer = ask(line, arena, question, NULL, err);
    const struct value *files = value_get(answer, "files");
    if (!files)
        return answer ? 0 : -1;
    for (size_t i = 0; i < files->map.len; i++) {
        struct value_entry file = files->map.entries[i];
        const char *path = arena_printf(arena, "%s/%s", line->kit_folder, file.key->str.data);
        if (file_replace(path, file.value->str, 0600, err) < 0)
            return -1;
    }
    return file_replace(stamp, str_of(value_get_text(answer, "hash", "")), 0600, err);
}
