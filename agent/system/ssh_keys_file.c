/* The part of ssh_keys.h that touches the file, and with whose rights. */
#include "agent/fs/tree.h"
#include "agent/system/ssh_keys.h"
#include "base/process.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <unistd.h>

static const char *expand_path(struct arena *arena, const char *config, const struct ssh_keys *keys,
                               struct error *err) {
    CLEANUP(buf_free) struct buf path = {0};
    for (const char *c = config; *c; c++) {
        if (*c != '%') {
            buf_add_char(&path, *c);
        } else if (*++c && strchr("uh%", *c)) {
            buf_add_text(&path, *c == 'u' ? keys->user : *c == 'h' ? keys->home : "%");
        } else {
            error_format(err, 0, "config knows only %%u, %%h and %%%%: %s", config);
            return NULL;
        }
    }
    return tree_normalize(arena,
                          tree_join(arena, keys->home, arena_str(arena, buf_str(&path)).data));
}

/* True if the path has no link, and nobody but root can change any folder on it. The folders are
 * checked from the top, so that each one found sound vouches for the next. */
static bool only_root_controls(const char *path) {
    CLEANUP(freep) char *prefix = xstrdup(path);
    struct stat status;
    for (char *slash = prefix; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (lstat(prefix, &status) < 0)
            return errno == ENOENT;
        if (!S_ISDIR(status.st_mode) || status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
            return false;
    }
    return lstat(path, &status) < 0 || !S_ISLNK(status.st_mode);
}

/* Our own identity, while we act as the user. */
struct identity {
    bool lent;
    gid_t gid, *groups;
    int group_count;
};

static void resume(struct identity *own) {
    /* To go on as somebody else would be worse than to stop. */
    if (own->lent && (seteuid(0) < 0 || setegid(own->gid) < 0 ||
                      setgroups((size_t)own->group_count, own->groups) < 0))
        abort();
}

static int act_as_user(const struct ssh_keys *keys, const char *path, struct identity *own,
                       struct error *err) {
    if (geteuid() != 0 || keys->uid == 0 || only_root_controls(path))
        return 0;
    int count = getgroups(0, NULL);
    own->groups = arena_array(keys->ctx->arena, (size_t)count + 1, sizeof *own->groups);
    own->group_count = getgroups(count, own->groups);
    own->gid = getegid();
    own->lent = true;
    if (initgroups(keys->user, keys->gid) < 0 || setegid(keys->gid) < 0 || seteuid(keys->uid) < 0)
        return error_errno(err, "acting as %s", keys->user);
    return 0;
}

int ssh_keys_load(struct function_context *ctx, const char *user, const char *config,
                  struct ssh_keys *keys, struct error *err) {
    const struct passwd *account = process_find_user(user, err);
    if (!account)
        return error_set_code(err, ENOENT, "there is no user '%s'", user);
    *keys =
        (struct ssh_keys){ctx, arena_printf(ctx->arena, "%s", account->pw_name), account->pw_uid,
                          account->pw_gid, .home = tree_normalize(ctx->arena, account->pw_dir)};
    keys->home = arena_printf(ctx->arena, "%s", keys->home);
    const char *path = expand_path(ctx->arena, config, keys, err);
    CLEANUP(resume) struct identity own = {0};
    if (!path || act_as_user(keys, path, &own, err) < 0)
        return -1;
    if (textfile_load(ctx->arena, path, &keys->file, err) < 0)
        return own.lent ? error_wrap(err, "with the rights of %s", user) : -1;
    return 0;
}

static int make_folder(const struct ssh_keys *keys, struct error *err) {
    struct arena *arena = keys->ctx->arena;
    const char *path = keys->file.path;
    bool at_home = str_starts_with(str_of(path), str_of(arena_printf(arena, "%s/", keys->home)));
    struct stat status;
    if (at_home && stat(keys->home, &status) < 0)
        return error_errno(err, "the home folder %s", keys->home);
    /* A folder elsewhere, such as /etc/ssh/keys, serves every user and must not become one's. */
    struct attrs folder = at_home ? (struct attrs){keys->uid, keys->gid, 0700}
                                  : (struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP, 0755};
    return tree_make_folders(tree_dirname(arena, path), folder, err);
}

static int write_file(const struct ssh_keys *keys, struct error *err) {
    return textfile_store(&keys->file, (struct attrs){keys->uid, keys->gid, 0600}, err);
}

static int with_right_identity(const struct ssh_keys *keys,
                               int (*step)(const struct ssh_keys *, struct error *),
                               struct error *err) {
    CLEANUP(resume) struct identity own = {0};
    if (act_as_user(keys, keys->file.path, &own, err) < 0)
        return -1;
    if (step(keys, err) < 0)
        return own.lent ? error_wrap(err, "with the rights of %s", keys->user) : -1;
    return 0;
}

int ssh_keys_store(const struct ssh_keys *keys, struct error *err) {
    if (!keys->edited)
        return 0;
    /* Each step decides anew, as a folder that root makes for the user is at once theirs. */
    if (with_right_identity(keys, make_folder, err) < 0)
        return -1;
    return with_right_identity(keys, write_file, err);
}
