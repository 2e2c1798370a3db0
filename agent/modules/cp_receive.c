/* cp.*: files that arrive in a job's arguments. Those of salt-cp come in pieces, which gather in
 * the cache until the last one shows that the whole is right. */
#include "agent/fs/tree.h"
#include "agent/fs/writer.h"
#include "base/base64.h"
#include "base/digest.h"
#include "base/file.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

enum {
    ABANDONED_AFTER_SECONDS = 24 * 3600
};

struct receive_args {
    struct value *files;
    const char *dest, *name, *transfer, *sha256;
    struct str data;
    int64_t offset;
    int mode;
    bool makedirs;
};

#define ROW(...) ARG(struct receive_args, __VA_ARGS__)
#define DEST_ROW                                                                                   \
    ROW(dest, ARG_TEXT, "The path to write, or a folder to write in.", .required = true)

static const struct arg_spec recv_spec[] = {
    ROW(files, ARG_MAP, "The content of each file, by its name.", .required = true),
    DEST_ROW,
    {0},
};

static const struct arg_spec piece_spec[] = {
    DEST_ROW,
    ROW(name, ARG_TEXT, "The file's name, for a dest that is a folder.", .required = true),
    ROW(transfer, ARG_TEXT, "Hex digits that the pieces of one file share.", .required = true),
    ROW(data, ARG_STR, "The piece, in base64. Without it, dest is a folder to make."),
    ROW(offset, ARG_INT, "Where in the file it belongs."),
    ROW(sha256, ARG_TEXT, "The hash of the whole file, which marks the last piece."),
    ROW(mode, ARG_MODE, "The mode of the file, if it is new."),
    ROW(makedirs, ARG_BOOL, "Make missing parent folders."),
    {0},
};

static const char *destination(struct arena *arena, const char *dest, const char *name) {
    return tree_is_folder(dest) || !*tree_basename(dest)
               ? tree_join(arena, dest, tree_basename(name))
               : dest;
}

static struct value *cp_recv(struct function_context *ctx, const void *raw, struct error *err) {
    const struct receive_args *args = raw;
    if (args->files->map.len > 1 && !tree_is_folder(args->dest)) {
        error_format(err, 0, "%s must be a folder to take several files", args->dest);
        return NULL;
    }
    struct value *written = value_map(ctx->arena);
    for (size_t i = 0; i < args->files->map.len; i++) {
        struct value_entry file = args->files->map.entries[i];
        const char *path =
            destination(ctx->arena, args->dest, args_as_str(ctx->arena, file.key).data);
        if (writer_put(path, args_as_str(ctx->arena, file.value), ATTRS_ANY, err) < 0)
            return NULL;
        value_set_bool(written, path, true);
    }
    return written;
}

static int drop_if_abandoned(UNUSED void *data, const struct tree_entry *entry,
                             UNUSED struct error *err) {
    if (entry->status.st_mtime < time(NULL) - ABANDONED_AFTER_SECONDS)
        unlinkat(entry->folder, entry->name, 0);
    return TREE_SKIP;
}

static int add_piece(const struct receive_args *args, int fd, struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0};
    if (!base64_decode(&bytes, args->data))
        return error_set(err, "the piece is not valid base64");
    if (lseek(fd, 0, SEEK_END) != args->offset)
        return error_set(err, "an earlier piece of %s is missing", args->name);
    return file_write_all(fd, buf_str(&bytes), err) < 0
               ? error_wrap(err, "keeping a piece of %s", args->name)
               : 0;
}

static int finish(const struct receive_args *args, int fd, const char *path, struct error *err) {
    char hex[DIGEST_HEX_SIZE];
    if (digest_whole_fd(DIGEST_SHA256, fd, hex, err) < 0)
        return -1;
    if (strcmp(hex, args->sha256) != 0)
        return error_set(err, "the pieces of %s do not add up to its hash", args->name);
    struct attrs attrs = {ATTRS_ANY_USER, ATTRS_ANY_GROUP,
                          tree_exists(path) ? ATTRS_ANY_MODE : args->mode};
    return writer_put_file(path, fd, attrs, err);
}

static int receive(struct function_context *ctx, const struct receive_args *args, const char *path,
                   struct error *err) {
    const char *parent = tree_dirname(ctx->arena, path);
    const char *folder = tree_join(ctx->arena, ctx->conf->cachedir, "incoming");
    if (!*args->transfer || args->transfer[strspn(args->transfer, "0123456789abcdef")])
        return error_set(err, "the transfer must be named in hex digits");
    if (args->makedirs && tree_make_folders(parent, ATTRS_ANY, err) < 0)
        return -1;
    if (!tree_is_folder(parent))
        return error_set(err, "the folder %s does not exist", parent);
    if (!args->offset && (file_make_folder(folder, 0700, err) < 0 ||
                          tree_walk(folder, drop_if_abandoned, NULL, err) < 0))
        return -1;
    const char *partial = tree_join(ctx->arena, folder, args->transfer);
    CLEANUP(closep) int fd = open(partial, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "writing %s", partial);
    int result = add_piece(args, fd, err);
    if (result < 0 || args->sha256)
        unlink(partial);
    return result == 0 && args->sha256 ? finish(args, fd, path, err) : result;
}

static struct value *cp_recv_piece(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct receive_args *args = raw;
    if (*args->dest != '/') {
        error_format(err, 0, "'%s' is not an absolute path", args->dest);
        return NULL;
    }
    const char *path =
        args->data.data ? destination(ctx->arena, args->dest, args->name) : args->dest;
    int result =
        args->data.data ? receive(ctx, args, path, err) : tree_make_folders(path, ATTRS_ANY, err);
    return result < 0 ? NULL : value_text(ctx->arena, path);
}

const struct function_def cp_receive_functions[] = {
    {"cp.recv", cp_recv, recv_spec, .doc = "Write files whose content is in the arguments."},
    {"cp.recv_piece", cp_recv_piece, piece_spec,
     .doc = "Take a piece of a file from salt-cp, and return the file's path."},
    {0},
};
