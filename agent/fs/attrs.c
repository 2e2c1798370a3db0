#include "agent/fs/attrs.h"

#include "agent/job_data.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

/* Users or groups. Only hits are kept: the next state may create what this one missed. */
struct accounts {
    struct stat file; /* As it was when the maps were begun. */
    struct value *ids, *names;
};

static struct accounts *accounts_of(struct function_context *ctx, bool groups) {
    static const char *const files[] = {"/etc/passwd", "/etc/group"};
    struct accounts *accounts = job_data(ctx, &files[groups], sizeof *accounts);
    struct stat now;
    if (stat(files[groups], &now) < 0)
        now = (struct stat){0};
    if (!accounts->ids || now.st_ino != accounts->file.st_ino ||
        memcmp(&now.st_ctim, &accounts->file.st_ctim, sizeof now.st_ctim) != 0)
        *accounts = (struct accounts){now, value_map(ctx->arena), value_map(ctx->arena)};
    return accounts;
}

static int64_t look_up_id(const char *name, bool groups) {
    if (groups) {
        const struct group *group = getgrnam(name);
        return group ? (int64_t)group->gr_gid : -1;
    }
    const struct passwd *user = getpwnam(name);
    return user ? (int64_t)user->pw_uid : -1;
}

/* -1 if there is no such account. A number needs none. */
static int64_t find_id(struct function_context *ctx, const char *name, bool groups) {
    int64_t id;
    if (str_to_int(str_of(name), &id))
        return id >= 0 && id < UINT32_MAX ? id : -1;
    struct accounts *accounts = accounts_of(ctx, groups);
    id = value_get_int(accounts->ids, name, -1);
    if (id < 0 && (id = look_up_id(name, groups)) >= 0)
        value_set_int(accounts->ids, name, id);
    return id;
}

int attrs_resolve(struct function_context *ctx, const char *user, const char *group, int mode,
                  struct attrs *attrs, struct error *err) {
    *attrs =
        (struct attrs){user && *user ? (uid_t)find_id(ctx, user, false) : ATTRS_ANY_USER,
                       group && *group ? (gid_t)find_id(ctx, group, true) : ATTRS_ANY_GROUP, mode};
    if (user && *user && attrs->uid == ATTRS_ANY_USER)
        return error_set_code(err, ENOENT, "there is no user '%s'", user);
    if (group && *group && attrs->gid == ATTRS_ANY_GROUP)
        return error_set_code(err, ENOENT, "there is no group '%s'", group);
    return 0;
}

struct attrs attrs_of(const struct stat *status) {
    return (struct attrs){status->st_uid, status->st_gid, (int)(status->st_mode & ALLPERMS)};
}

static struct value *find_name(struct function_context *ctx, uint32_t id, bool groups) {
    struct accounts *accounts = accounts_of(ctx, groups);
    struct value *key = value_int(ctx->arena, id), *name = value_find(accounts->names, key);
    if (name)
        return name;
    const struct group *group = groups ? getgrgid(id) : NULL;
    const struct passwd *user = groups ? NULL : getpwuid(id);
    if (!group && !user)
        return key;
    name = value_text(ctx->arena, group ? group->gr_name : user->pw_name);
    value_put(accounts->names, key, name);
    return name;
}

struct value *attrs_user_name(struct function_context *ctx, uid_t uid) {
    return find_name(ctx, uid, false);
}

struct value *attrs_group_name(struct function_context *ctx, gid_t gid) {
    return find_name(ctx, gid, true);
}

struct value *attrs_mode_text(struct arena *arena, mode_t mode) {
    return value_printf(arena, "%04o", mode & ALLPERMS);
}

struct attrs attrs_lacking(struct attrs wanted, const struct stat *status) {
    struct attrs present = attrs_of(status);
    bool mode_fits = wanted.mode == present.mode || S_ISLNK(status->st_mode);
    return (struct attrs){wanted.uid == present.uid ? ATTRS_ANY_USER : wanted.uid,
                          wanted.gid == present.gid ? ATTRS_ANY_GROUP : wanted.gid,
                          mode_fits ? ATTRS_ANY_MODE : wanted.mode};
}

bool attrs_are_any(struct attrs attrs) {
    return attrs.uid == ATTRS_ANY_USER && attrs.gid == ATTRS_ANY_GROUP &&
           attrs.mode == ATTRS_ANY_MODE;
}

int attrs_apply_at(int folder, const char *name, struct attrs attrs, bool follow,
                   struct error *err) {
    int flags = follow ? 0 : AT_SYMLINK_NOFOLLOW;
    /* The owner goes first, as changing it clears the set-id bits. */
    if ((attrs.uid != ATTRS_ANY_USER || attrs.gid != ATTRS_ANY_GROUP) &&
        fchownat(folder, name, attrs.uid, attrs.gid, flags) < 0)
        return error_errno(err, "changing the owner of %s", name);
    if (attrs.mode == ATTRS_ANY_MODE || fchmodat(folder, name, (mode_t)attrs.mode, flags) == 0)
        return 0;
    struct stat status;
    if (errno == EOPNOTSUPP && fstatat(folder, name, &status, flags) == 0 &&
        S_ISLNK(status.st_mode))
        return 0;
    return error_errno(err, "changing the mode of %s", name);
}

int attrs_apply(const char *path, struct attrs attrs, bool follow, struct error *err) {
    return attrs_apply_at(AT_FDCWD, path, attrs, follow, err);
}

mode_t attrs_masked(mode_t mode) {
    mode_t mask = umask(077);
    umask(mask);
    return mode & ~mask;
}
