/* file.*: owners, modes, sizes and hashes. */
#include "agent/modules/file/status.h"

#include "agent/fs/sums.h"
#include "agent/modules/file/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>

struct value *status_hash(struct arena *arena, const char *path, const char *form,
                          struct error *err) {
    enum digest_type type;
    if (digest_type_named(str_of(form), &type, err) < 0)
        return NULL;
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    char hex[DIGEST_HEX_SIZE];
    if (fd < 0)
        error_format_errno(err, "reading %s", path);
    else if (digest_fd(type, fd, hex, err) < 0)
        error_prefix(err, "%s", path);
    else
        return value_text(arena, hex);
    return NULL;
}

struct status_args {
    const char *path, *hash_type;
    bool follow_symlinks;
};

#define FOLLOW_ROW                                                                                 \
    ARG(struct status_args, follow_symlinks, ARG_BOOL, "Look at a link's target.",                 \
        .fallback = "True")

static const struct arg_spec field_spec[] = {PATH_ROW(struct status_args), FOLLOW_ROW, {0}};

static const struct arg_spec stats_spec[] = {
    PATH_ROW(struct status_args),
    ARG(struct status_args, hash_type, ARG_TEXT, "Add this hash of the content, as `sum`."),
    FOLLOW_ROW,
    {0},
};

static const char *type_name(mode_t mode) {
    return S_ISDIR(mode)    ? "dir"
           : S_ISLNK(mode)  ? "link"
           : S_ISCHR(mode)  ? "char"
           : S_ISBLK(mode)  ? "block"
           : S_ISFIFO(mode) ? "pipe"
           : S_ISSOCK(mode) ? "socket"
                            : "file";
}

static struct value *seconds(struct arena *arena, struct timespec time) {
    return value_float(arena, (double)time.tv_sec + (double)time.tv_nsec / 1e9);
}

static struct value *file_stats(struct function_context *ctx, const void *raw, struct error *err) {
    const struct status_args *args = raw;
    struct arena *arena = ctx->arena;
    const char *path = PATH_OF(ctx, args);
    struct stat status;
    if ((!args->follow_symlinks || stat(path, &status) < 0) && lstat(path, &status) < 0) {
        error_format_errno(err, "examining %s", path);
        return NULL;
    }
    struct value *stats = value_map(arena);
    value_set_int(stats, "inode", (int64_t)status.st_ino);
    value_set_int(stats, "uid", status.st_uid);
    value_set_int(stats, "gid", status.st_gid);
    value_set(stats, "group", attrs_group_name(ctx, status.st_gid));
    value_set(stats, "user", attrs_user_name(ctx, status.st_uid));
    value_set(stats, "atime", seconds(arena, status.st_atim));
    value_set(stats, "mtime", seconds(arena, status.st_mtim));
    value_set(stats, "ctime", seconds(arena, status.st_ctim));
    value_set_int(stats, "size", status.st_size);
    value_set(stats, "mode", attrs_mode_text(arena, status.st_mode));
    if (args->hash_type) {
        struct value *sum = status_hash(arena, path, args->hash_type, err);
        if (!sum)
            return NULL;
        value_set(stats, "sum", sum);
    }
    value_set_text(stats, "type", type_name(status.st_mode));
    value_set_text(stats, "target", tree_resolve(arena, path));
    return stats;
}

#define DEFINE_GETTER(field)                                                                       \
    static struct value *get_##field(struct function_context *ctx, const void *args,               \
                                     struct error *err) {                                          \
        return value_get(file_stats(ctx, args, err), #field);                                      \
    }

DEFINE_GETTER(gid)
DEFINE_GETTER(group)
DEFINE_GETTER(mode)
DEFINE_GETTER(uid)
DEFINE_GETTER(user)

static struct value *file_lstat(struct function_context *ctx, const void *raw,
                                UNUSED struct error *err) {
    const struct path_args *args = raw;
    struct value *fields = value_map(ctx->arena);
    struct stat status;
    if (lstat(PATH_OF(ctx, args), &status) < 0)
        return fields;
    value_set(fields, "st_atime", seconds(ctx->arena, status.st_atim));
    value_set(fields, "st_ctime", seconds(ctx->arena, status.st_ctim));
    value_set_int(fields, "st_gid", status.st_gid);
    value_set_int(fields, "st_mode", status.st_mode);
    value_set(fields, "st_mtime", seconds(ctx->arena, status.st_mtim));
    value_set_int(fields, "st_nlink", (int64_t)status.st_nlink);
    value_set_int(fields, "st_size", status.st_size);
    value_set_int(fields, "st_uid", status.st_uid);
    return fields;
}

static struct value *file_statvfs(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct path_args *args = raw;
    struct statvfs fs;
    if (statvfs(PATH_OF(ctx, args), &fs) < 0) {
        error_format_errno(err, "examining %s", args->path);
        return NULL;
    }
    const struct {
        const char *name;
        uint64_t number;
    } fields[] = {{"f_bavail", fs.f_bavail},  {"f_bfree", fs.f_bfree},   {"f_blocks", fs.f_blocks},
                  {"f_bsize", fs.f_bsize},    {"f_favail", fs.f_favail}, {"f_ffree", fs.f_ffree},
                  {"f_files", fs.f_files},    {"f_flag", fs.f_flag},     {"f_frsize", fs.f_frsize},
                  {"f_namemax", fs.f_namemax}};
    struct value *map = value_map(ctx->arena);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        value_set_int(map, fields[i].name, (int64_t)fields[i].number);
    return map;
}

struct usage {
    int64_t bytes;
    struct value *shared; /* The inodes with several names that were counted, as keys. */
};

static int add_usage(void *data, const struct tree_entry *entry, UNUSED struct error *err) {
    struct usage *usage = data;
    if (!S_ISREG(entry->status.st_mode))
        return TREE_ENTER;
    if (entry->status.st_nlink > 1) {
        struct value *inode = value_int(usage->shared->map.arena, (int64_t)entry->status.st_ino);
        if (value_find(usage->shared, inode))
            return TREE_ENTER;
        value_put(usage->shared, inode, inode);
    }
    usage->bytes += entry->status.st_size;
    return TREE_ENTER;
}

static struct value *file_diskusage(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    const struct path_args *args = raw;
    const char *path = PATH_OF(ctx, args);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return value_int(ctx->arena, status.st_size);
    struct usage usage = {.shared = value_map(ctx->arena)};
    return tree_walk(path, add_usage, &usage, err) < 0 ? NULL : value_int(ctx->arena, usage.bytes);
}

struct hash_args {
    const char *path, *form;
    struct str file_hash;
};

static const struct arg_spec hash_spec[] = {
    PATH_ROW(struct hash_args),
    ARG(struct hash_args, form, ARG_TEXT, "md5, sha1, sha224, sha256, sha384 or sha512.",
        .fallback = "sha256"),
    ARG_IGNORE("chunk_size"),
    {0},
};

static const struct arg_spec check_hash_spec[] = {
    PATH_ROW(struct hash_args),
    ARG(struct hash_args, file_hash, ARG_STR, "HEX or TYPE=HEX.", .required = true),
    {0},
};

static struct value *get_hash(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hash_args *args = raw;
    return status_hash(ctx->arena, PATH_OF(ctx, args), args->form, err);
}

static struct value *get_sum(struct function_context *ctx, const void *args, struct error *err) {
    struct value *sum = get_hash(ctx, args, err);
    return sum || (err->code != ENOENT && err->code != EISDIR)
               ? sum
               : value_text(ctx->arena, "File not found");
}

static struct value *check_hash(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hash_args *args = raw;
    struct sum sum;
    if (sums_parse(args->file_hash, &sum, err) < 0)
        return NULL;
    const struct value *actual =
        status_hash(ctx->arena, PATH_OF(ctx, args), digest_name(sum.type), err);
    return actual ? value_bool(ctx->arena, value_is_text(actual, sum.hex)) : NULL;
}

struct account_args {
    const char *name;
    int64_t id;
};

static const struct arg_spec user_spec[] = {
    ARG_AS("user", struct account_args, name, ARG_TEXT, "A name.", .required = true), {0}};
static const struct arg_spec group_spec[] = {
    ARG_AS("group", struct account_args, name, ARG_TEXT, "A name.", .required = true), {0}};
static const struct arg_spec uid_spec[] = {
    ARG_AS("uid", struct account_args, id, ARG_INT, "A number.", .required = true), {0}};
static const struct arg_spec gid_spec[] = {
    ARG_AS("gid", struct account_args, id, ARG_INT, "A number.", .required = true), {0}};

static struct value *user_to_uid(struct function_context *ctx, const void *raw, struct error *err) {
    const struct account_args *args = raw;
    struct attrs attrs;
    attrs_resolve(ctx, args->name, NULL, ATTRS_ANY_MODE, &attrs, err);
    return attrs.uid == ATTRS_ANY_USER ? value_text(ctx->arena, "")
                                       : value_int(ctx->arena, attrs.uid);
}

static struct value *group_to_gid(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct account_args *args = raw;
    struct attrs attrs;
    attrs_resolve(ctx, NULL, args->name, ATTRS_ANY_MODE, &attrs, err);
    return attrs.gid == ATTRS_ANY_GROUP ? value_text(ctx->arena, "")
                                        : value_int(ctx->arena, attrs.gid);
}

static struct value *uid_to_user(struct function_context *ctx, const void *raw,
                                 UNUSED struct error *err) {
    const struct account_args *args = raw;
    return attrs_user_name(ctx, (uid_t)args->id);
}

static struct value *gid_to_group(struct function_context *ctx, const void *raw,
                                  UNUSED struct error *err) {
    const struct account_args *args = raw;
    return attrs_group_name(ctx, (gid_t)args->id);
}

const struct function_def file_status_functions[] = {
    {"file.check_hash", check_hash, check_hash_spec, .doc = "Say whether a file has this hash."},
    {"file.diskusage", file_diskusage, path_spec,
     .doc = "Add up the bytes of the files in a folder."},
    {"file.get_gid", get_gid, field_spec, .doc = "Return the number of a file's group."},
    {"file.get_group", get_group, field_spec, .doc = "Return the name of a file's group."},
    {"file.get_hash", get_hash, hash_spec, .doc = "Return the hash of a file."},
    {"file.get_mode", get_mode, field_spec, .doc = "Return a file's mode, as in 0644."},
    {"file.get_sum", get_sum, hash_spec, .doc = "Return the hash of a file, or 'File not found'."},
    {"file.get_uid", get_uid, field_spec, .doc = "Return the number of a file's owner."},
    {"file.get_user", get_user, field_spec, .doc = "Return the name of a file's owner."},
    {"file.gid_to_group", gid_to_group, gid_spec,
     .doc = "Return a group's name, or else its number."},
    {"file.group_to_gid", group_to_gid, group_spec,
     .doc = "Return a group's number, or empty text."},
    {"file.lstat", file_lstat, path_spec, .doc = "Return the fields of lstat(2), or an empty map."},
    {"file.stats", file_stats, stats_spec,
     .doc = "Return a file's type, size, owner, mode and times."},
    {"file.statvfs", file_statvfs, path_spec,
     .doc = "Return the size and free space of a file system."},
    {"file.uid_to_user", uid_to_user, uid_spec, .doc = "Return a user's name, or else the number."},
    {"file.user_to_uid", user_to_uid, user_spec, .doc = "Return a user's number, or empty text."},
    {0},
};
