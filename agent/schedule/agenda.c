#include "agent/schedule/agenda.h"

#include "agent/content.h"
#include "base/file.h"
#include "conf/files.h"
#include "conf/yaml.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

bool agenda_is_job(const struct value *key) {
    return key->type == VALUE_STR && !str_is(key->str, "enabled") &&
           !str_is(key->str, "skip_during_range") && !str_starts_with(key->str, STR("__"));
}

static const char *saved_path(struct arena *arena, const struct conf *conf) {
    return arena_printf(arena, "%s/minion.d/_schedule.conf", conf->folder);
}

static struct value *schedule_in(struct arena *arena, const struct value *settings) {
    struct value *schedule = value_get(settings, "schedule");
    return value_is(schedule, VALUE_MAP) ? schedule : value_map(arena);
}

static struct value *read_saved(struct arena *arena, const char *path, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(path, CONF_MAX_FILE_BYTES, &text, err) < 0)
        return err->code == ENOENT ? value_map(arena) : NULL;
    const struct value *settings = yaml_load(arena, buf_str(&text), path, NULL, err);
    return settings ? schedule_in(arena, settings) : NULL;
}

void agenda_apply(struct value *schedule, const struct value *changes) {
    for (size_t i = 0; i < changes->map.len; i++) {
        struct value_entry change = changes->map.entries[i];
        if (change.value->type == VALUE_NULL)
            value_remove(schedule, change.key);
        else
            value_put(schedule, change.key, change.value);
    }
}

struct value *agenda_load(struct arena *arena, const struct conf *conf, struct error *err) {
    const struct value *settings = conf_files_read(arena, CONF_MINION, conf->folder,
                                                   (const char *[]){"schedule", NULL}, NULL, err);
    const struct value *saved = settings ? read_saved(arena, saved_path(arena, conf), err) : NULL;
    if (!saved)
        return NULL;
    struct value *schedule = schedule_in(arena, settings);
    agenda_apply(schedule, saved);
    return schedule;
}

int agenda_save(const struct conf *conf, const struct value *changes, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *path = saved_path(arena, conf);
    if (file_make_parents(path, 0755, err) < 0)
        return -1;
    CLEANUP(closep) int folder = open(conf->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX) < 0) /* Several jobs may save at once. */
        return error_errno(err, "locking %s", conf->folder);
    struct value *saved = read_saved(arena, path, err), *settings = value_map(arena);
    if (!saved)
        return -1;
    agenda_apply(saved, changes);
    value_set(settings, "schedule", saved);
    CLEANUP(buf_free) struct buf text = {0};
    yaml_add(&text, settings, NULL);
    return file_replace(path, buf_str(&text), 0600, err);
}

struct value *agenda_request(const struct function_context *ctx, const char *action) {
    struct value *request = value_map(ctx->arena);
    value_set_text(request, "op", "schedule");
    value_set_text(request, "action", action);
    return request;
}

struct value *agenda_ask(const struct function_context *ctx, const struct value *request,
                         struct error *err) {
    return ctx->daemon ? ctx->daemon->ask(ctx->daemon->data, ctx->arena, request, err)
                       : value_null(ctx->arena);
}

/* salt-call can be given another name or source of pillar, which the agent must not take over. Nor
 * does it take anything from another user. */
int agenda_share_pillar(const struct function_context *ctx, const struct value *pillar,
                        struct error *err) {
    struct value *request = agenda_request(ctx, "pillar");
    value_set(request, "jobs", value_get(pillar, "schedule") ?: value_map(ctx->arena));
    value_set_bool(request, "has_mine", value_truthy(value_get(pillar, "mine_functions")));
    value_set_text(request, "id", ctx->conf->id);
    value_set_bool(request, "local", ctx->conf->file_client_local);
    return agenda_ask(ctx, request, err) || err->code == EACCES ? 0 : -1;
}
