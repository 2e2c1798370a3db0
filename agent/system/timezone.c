#include "agent/system/timezone.h"

#include "agent/fs/tree.h"
#include "agent/system/service.h"
#include "agent/system/texts.h"
#include "base/file.h"

#define LOCALTIME "/etc/localtime"
#define ADJTIME "/etc/adjtime"
#define ADJTIME_CLOCK_LINE 2
#define MAX_RULES_BYTES ((size_t)1 << 20)

static const char *rules_of(struct arena *arena, const char *zone) {
    return arena_printf(arena, "/usr/share/zoneinfo/%s", zone);
}

const char *timezone_get(struct arena *arena, struct error *err) {
    const char *link = tree_read_link(arena, LOCALTIME, err);
    const char *folder = link ? strstr(link, "zoneinfo/") : NULL;
    if (folder)
        return folder + strlen("zoneinfo/");
    struct textfile file;
    if (textfile_load(arena, "/etc/timezone", &file, err) < 0)
        return NULL;
    if (file.lines->list.len)
        return texts_at(file.lines, 0);
    if (!tree_exists(LOCALTIME))
        return "UTC";
    error_format(err, 0, LOCALTIME " is no link to a zone, so its name is unknown");
    return NULL;
}

static bool read_rules(const char *path, struct buf *rules) {
    struct error ignored;
    return file_read(path, MAX_RULES_BYTES, rules, &ignored) == 0 &&
           str_starts_with(buf_str(rules), STR("TZif"));
}

bool timezone_is(struct arena *arena, const char *zone) {
    CLEANUP(buf_free) struct buf have = {0};
    CLEANUP(buf_free) struct buf wanted = {0};
    return read_rules(LOCALTIME, &have) && read_rules(rules_of(arena, zone), &wanted) &&
           str_equal(buf_str(&have), buf_str(&wanted));
}

/* systemd watches the link, so it needs no telling. */
static int link_rules(UNUSED struct function_context *ctx, const void *rules, struct error *err) {
    return tree_link(rules, LOCALTIME, err);
}

int timezone_set(struct work *work, const char *zone, struct error *err) {
    struct arena *arena = work->ctx->arena;
    CLEANUP(buf_free) struct buf rules = {0};
    struct textfile clock, name = {.path = "/etc/timezone", .lines = value_list(arena)};
    if (program_check_name(zone, "a time zone", ".\"", err) < 0 ||
        textfile_load(arena, "/etc/sysconfig/clock", &clock, err) < 0)
        return -1;
    if (!read_rules(rules_of(arena, zone), &rules))
        return work_fail(work, "there is no time zone %s in /usr/share/zoneinfo", zone);
    work_call(work, link_rules, rules_of(arena, zone));
    if (textfile_setting(&clock, "ZONE")) {
        textfile_put_setting(&clock, "ZONE", arena_printf(arena, "ZONE=\"%s\"", zone));
        work_publish(work, &clock);
    }
    textfile_add(&name, zone);
    if (tree_exists(name.path) ||
        value_is_text(value_get(work->ctx->grains, "os_family"), "Debian"))
        work_publish(work, &name);
    return 0;
}

const char *timezone_get_clock(struct arena *arena, struct error *err) {
    struct textfile file;
    if (textfile_load(arena, ADJTIME, &file, err) < 0)
        return NULL;
    return strcmp(texts_at(file.lines, ADJTIME_CLOCK_LINE), "LOCAL") == 0 ? "localtime" : "UTC";
}

int timezone_set_clock(struct work *work, bool utc, struct error *err) {
    if (service_backend() == &service_systemd) {
        work_run(work,
                 program_new(work->ctx, "timedatectl", "set-local-rtc", utc ? "0" : "1", NULL));
        return 0;
    }
    struct textfile file;
    if (textfile_load(work->ctx->arena, ADJTIME, &file, err) < 0)
        return -1;
    while (file.lines->list.len < ADJTIME_CLOCK_LINE)
        textfile_add(&file, file.lines->list.len ? "0" : "0.0 0 0.0");
    textfile_set(&file, ADJTIME_CLOCK_LINE, utc ? "UTC" : "LOCAL");
    work_publish(work, &file);
    return 0;
}
