#include "agent/sources/mirror.h"

#include "agent/fs/tree.h"
#include "agent/sources/update.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/pack.h"
#include "base/process.h"
#include "conf/sources.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_MAX_BYTES = 64 << 20
};

/* A change of what is served gets a new folder, so that the old checkouts cannot pass for it. */
const char *mirror_folder(struct arena *arena, const char *cachedir, const struct value *remote) {
    static const char *const incidental[] = {"insecure_auth", "password",        "privkey",
                                             "ssl_verify",    "update_interval", "user"};
    struct value *layout = value_copy(arena, remote);
    for (size_t i = 0; i < COUNT_OF(incidental); i++)
        value_remove(layout, value_text(arena, incidental[i]));
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, layout);
    char hash[DIGEST_HEX_SIZE];
    digest_str(DIGEST_SHA256, buf_str(&packed), hash, &(struct error){0});
    return arena_printf(arena, "%s/" MIRROR_TOP "/%.24s", cachedir, hash);
}

const char *mirror_label(struct arena *arena, const struct value *remote) {
    const char *url = value_get_text(remote, "url", ""), *host = strstr(url, "://");
    const char *at = host ? memrchr(host, '@', strcspn(host + 3, "/") + 3) : NULL;
    return at ? arena_printf(arena, "%.*s://%s", (int)(host - url), url, at + 1) : url;
}

static int read_file(const char *folder, const char *name, struct buf *out, struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/%s", folder, name);
    return file_read(path, FILE_MAX_BYTES, out, err);
}

struct value *mirror_read(struct arena *arena, const char *cachedir, const struct value *remote,
                          struct error *err) {
    const char *folder = mirror_folder(arena, cachedir, remote);
    CLEANUP(buf_free) struct buf bytes = {0};
    if (read_file(folder, MIRROR_LIST, &bytes, err) < 0) {
        if (err->code != ENOENT)
            return NULL;
        bool failed = read_file(folder, MIRROR_PROBLEM, &bytes, err) == 0;
        error_format(err, failed ? EIO : EAGAIN, "the git remote %s has not been fetched yet%s%s",
                     mirror_label(arena, remote), failed ? ": " : "", buf_text(&bytes));
        return NULL;
    }
    struct value *envs = unpack_value(arena, buf_str(&bytes), err);
    bool is_sound = value_is(envs, VALUE_MAP);
    for (size_t i = 0; is_sound && i < envs->map.len; i++) {
        struct value_entry *env = &envs->map.entries[i];
        if ((is_sound = env->key->type == VALUE_STR && env->value->type == VALUE_STR))
            env->value =
                value_printf(arena, "%s/" MIRROR_TREES "/%s", folder, env->value->str.data);
    }
    if (!is_sound)
        error_format(err, 0, "%s/" MIRROR_LIST " is damaged", folder);
    return is_sound ? envs : NULL;
}

/* Root fetches as the master's user, who must be able to change the mirror later. */
static const char *fetching_user(struct arena *arena, const struct conf *conf) {
    struct stat info;
    if (geteuid() != 0)
        return NULL;
    bool is_anothers = stat(conf->cachedir, &info) == 0 && info.st_uid != 0;
    const struct passwd *owner = is_anothers ? getpwuid(info.st_uid) : NULL;
    return conf->user ?: owner ? arena_printf(arena, "%s", owner->pw_name) : NULL;
}

static struct value *folders_in_use(struct arena *arena, const struct conf *conf) {
    const struct value *lists[] = {sources_gitfs(arena, conf->settings),
                                   sources_git_pillar(arena, conf->settings, NULL)};
    struct value *names = value_list(arena);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t k = 0; k < lists[i]->list.len; k++)
            value_append(names, value_text(arena, tree_basename(mirror_folder(
                                                      arena, "", lists[i]->list.items[k]))));
    return names;
}

int mirror_fetch(const struct conf *conf, const struct value *remotes, bool background,
                 struct error *err) {
    if (!remotes->list.len)
        return 0;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *order = value_map(arena);
    value_set(order, "remotes", value_copy(arena, remotes));
    value_set_text(order, "cachedir", conf->cachedir);
    value_set(order, "in_use", folders_in_use(arena, conf));
    if (background) {
        value_set_text(order, "log_file", conf->log_file);
        value_set_int(order, "log_level", conf->log_level_logfile);
    }
    CLEANUP(buf_free) struct buf input = {0};
    pack_value(&input, order);
    struct process_spec spec = {(const char *[]){"/proc/self/exe", "git-worker", NULL},
                                .user = fetching_user(arena, conf), .input = buf_str(&input),
                                .background = background};
    CLEANUP(process_result_free) struct process_result result = {0};
    if (process_run(&spec, &result, err) < 0)
        return -1;
    return result.status ? error_set(err, "%.*s", STR_ARG(str_trim(buf_str(&result.err)))) : 0;
}

int mirror_worker_main(void) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf input = {0};
    struct error err;
    bool has_input =
        !isatty(STDIN_FILENO) && file_read_fd(STDIN_FILENO, FILE_MAX_BYTES, &input, &err) == 0;
    const struct value *order = has_input ? unpack_value(arena, buf_str(&input), &err) : NULL;
    const struct value *remotes = value_get(order, "remotes");
    const struct value *in_use = value_get(order, "in_use");
    const char *cachedir = value_get_text(order, "cachedir", NULL);
    const char *log_file = value_get_text(order, "log_file", NULL);
    if (!value_is(remotes, VALUE_LIST) || !value_is(in_use, VALUE_LIST) || !cachedir) {
        log_error("'mangrove git-worker' is for Mangrove to start");
        return 2;
    }
    prctl(PR_SET_NAME, "mangrove-git");
    umask(022);   /* The modes of a checkout are served. */
    if (log_file) /* It works on without a log. */
        log_to_file(log_file, (enum log_level)value_get_int(order, "log_level", 0), &err);
    int status = 0;
    for (size_t i = 0; i < remotes->list.len; i++) {
        if (update_mirror(arena, cachedir, remotes->list.items[i], !log_file, &err) == 0)
            continue;
        error_prefix(&err, "fetching %s", mirror_label(arena, remotes->list.items[i]));
        if (log_file)
            log_warning("%s", err.text);
        else
            fprintf(stderr, "%s\n", err.text);
        status = 1;
    }
    if (update_drop_others(arena, cachedir, in_use, &err) < 0 && log_file)
        log_warning("removing an unused git mirror: %s", err.text);
    return status;
}
