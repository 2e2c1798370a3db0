#include "agent/grains.h"

#include "agent/custom/custom.h"
#include "agent/grains/probe.h"
#include "base/file.h"
#include "conf/yaml.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    FILE_MAX_BYTES = 16 << 20,
    /* The release of Salt whose behaviour we follow. Formulas compare against it. */
    SALT_MAJOR = 3006,
    SALT_MINOR = 0,
};

static const char *variable(const char *name, const char *otherwise) {
    const char *text = getenv(name);
    return text && *text ? text : otherwise;
}

/* A number for MySQL and the like. It must equal Salt's, or a migration would renumber servers. */
static int64_t server_id(const char *id) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)id, strlen(id));
    return (hash[28] & 0x7f) << 24 | hash[29] << 16 | hash[30] << 8 | hash[31];
}

struct value *grains_salt_version(struct arena *arena) {
    struct value *version = value_list(arena);
    value_append(version, value_int(arena, SALT_MAJOR));
    value_append(version, value_int(arena, SALT_MINOR));
    return version;
}

static void add_agent(const struct probe *probe, const struct conf *conf) {
    struct value *grains = probe->grains;
    const struct value *master = value_get(conf->settings, "master");
    value_set_text(grains, "id", conf->id);
    value_set_int(grains, "server_id", server_id(conf->id));
    if (master)
        value_set(grains, "master", value_copy(probe->arena, master));
    value_set(grains, "saltversion", value_printf(probe->arena, "%d.%d", SALT_MAJOR, SALT_MINOR));
    value_set(grains, "saltversioninfo", grains_salt_version(probe->arena));
    value_set_text(grains, "mangroveversion", MANGROVE_VERSION);
}

static void add_account(const struct probe *probe) {
    char room[16384];
    struct passwd user, *found_user = NULL;
    getpwuid_r(geteuid(), &user, room, sizeof room, &found_user);
    if (found_user)
        value_set_text(probe->grains, "username", user.pw_name);
    struct group group, *found_group = NULL;
    getgrgid_r(getegid(), &group, room, sizeof room, &found_group);
    if (found_group)
        value_set_text(probe->grains, "groupname", group.gr_name);
    value_set_int(probe->grains, "uid", geteuid());
    value_set_int(probe->grains, "gid", getegid());
    value_set_int(probe->grains, "pid", getpid());
}

static void add_environment(const struct probe *probe) {
    struct value *folders = value_list(probe->arena);
    for (struct str rest = str_of(variable("PATH", "")), part; str_next_field(&rest, ':', &part);)
        value_append(folders, value_str(probe->arena, part));
    value_set_text(probe->grains, "path", variable("PATH", ""));
    value_set(probe->grains, "systempath", folders);
    value_set_text(probe->grains, "shell", variable("SHELL", "/bin/sh"));
    value_set_text(probe->grains, "ps", "ps -efHww");
    char cwd[PATH_MAX];
    if (getcwd(cwd, sizeof cwd))
        value_set_text(probe->grains, "cwd", cwd);
}

static void add_locale(const struct probe *probe) {
    struct str encoding = str_of(variable("LC_ALL", variable("LC_CTYPE", variable("LANG", "C"))));
    struct str language;
    str_next_field(&encoding, '.', &language);
    char link[PATH_MAX] = "";
    const char *zone =
        readlink("/etc/localtime", link, sizeof link - 1) > 0 ? strstr(link, "zoneinfo/") : NULL;
    struct value *info = value_map(probe->arena);
    value_set_str(info, "defaultlanguage", language);
    value_set_str(info, "defaultencoding", encoding.len ? encoding : STR("UTF-8"));
    value_set_text(info, "detectedencoding", "utf-8");
    value_set_text(info, "timezone", zone ? strchr(zone, '/') + 1 : "unknown");
    value_set(probe->grains, "locale_info", info);
}

static void add_system(const struct probe *probe) {
    struct utsname names;
    uname(&names);
    value_set_text(probe->grains, "kernel", names.sysname);
    value_set_text(probe->grains, "kernelrelease", names.release);
    value_set_text(probe->grains, "kernelversion", names.version);
    value_set_text(probe->grains, "nodename", names.nodename);
    value_set_text(probe->grains, "cpuarch", names.machine);
    probe_os(probe, names.machine);
    probe_hardware(probe);
    probe_network(probe, names.nodename);
}

static void overlay(struct value *grains, const struct value *over) {
    for (size_t i = 0; i < over->map.len; i++)
        value_put(grains, over->map.entries[i].key, over->map.entries[i].value);
}

struct value *grains_collect(struct arena *arena, const struct conf *conf, struct error *err) {
    const struct value *stored = grains_file_load(arena, conf, err);
    if (!stored)
        return NULL;
    /* Detection reads far more than it keeps, and a daemon keeps its grains. */
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct probe probe = {scratch, "", value_map(scratch)};
    add_agent(&probe, conf);
    add_system(&probe);
    add_account(&probe);
    add_environment(&probe);
    add_locale(&probe);
    struct value *grains = value_copy(arena, probe.grains);
    overlay(grains, custom_grains_stored(arena, conf));
    overlay(grains, stored);
    overlay(grains, value_copy(arena, conf->grains));
    return grains;
}

int grains_reload(struct function_context *ctx, struct error *err) {
    const struct value *grains = grains_collect(ctx->arena, ctx->conf, err);
    if (!grains)
        return -1;
    ctx->grains = grains;
    ctx->grains_changed = true;
    return 0;
}

/* The folder is what gets locked, as the file itself is replaced. */
int grains_file_lock(const struct conf *conf, struct error *err) {
    if (file_make_folder(conf->folder, 0755, err) < 0)
        return -1;
    int fd = open(conf->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX) == 0)
        return fd;
    error_errno(err, "locking %s", conf->folder);
    closep(&fd);
    return -1;
}

struct value *grains_file_load(struct arena *arena, const struct conf *conf, struct error *err) {
    const char *path = arena_printf(arena, "%s/grains", conf->folder);
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(path, FILE_MAX_BYTES, &text, err) < 0)
        return err->code == ENOENT ? value_map(arena) : NULL;
    struct value *grains = yaml_load(arena, buf_str(&text), path, NULL, err);
    if (!grains || grains->type == VALUE_MAP)
        return grains;
    if (grains->type == VALUE_NULL)
        return value_map(arena);
    error_set(err, "%s:%u: grains must be a map, but this is %s", path, grains->line,
              value_type_name(grains));
    return NULL;
}

int grains_file_store(const struct conf *conf, const struct value *grains, struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/grains", conf->folder);
    CLEANUP(freep) char *target = realpath(path, NULL);
    CLEANUP(buf_free) struct buf text = {0};
    yaml_add(&text, grains, &(struct yaml_style){.sort_keys = true, .allow_unicode = true});
    /* A file that cannot be read back would keep the agent from starting. */
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    if (text.len > FILE_MAX_BYTES)
        return error_set(err, "%s would be over the limit of %d bytes", path, FILE_MAX_BYTES);
    if (!yaml_load(scratch, buf_str(&text), NULL, NULL, err))
        return error_wrap(err, "%s would be unreadable", path);
    struct stat old;
    if (!target || stat(target, &old) < 0)
        return file_replace(path, buf_str(&text), 0644, err);
    if (file_replace(target, buf_str(&text), old.st_mode & 0777, err) < 0)
        return -1;
    if (geteuid() == 0 && chown(target, old.st_uid, old.st_gid) < 0)
        return error_errno(err, "keeping the owner of %s", target);
    return 0;
}
