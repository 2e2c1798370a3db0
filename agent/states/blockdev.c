/* blockdev: the file system on a device. */
#include "agent/ensure.h"
#include "agent/fs/tree.h"

#define BLKID_FOUND_NOTHING 2

struct formatted_args {
    const char *name, *fs_type, *inode_size, *lazy_itable_init, *fat;
    bool force;
};

static const struct arg_spec formatted_spec[] = {
    ARG(struct formatted_args, name, ARG_ABS_PATH, "The device."),
    ARG(struct formatted_args, fs_type, ARG_TEXT, "The type of file system.", .fallback = "ext4"),
    ARG(struct formatted_args, force, ARG_BOOL,
        "Destroy another file system, or a partition table, that is there."),
    ARG(struct formatted_args, inode_size, ARG_TEXT, "Passed to -i, for ext and xfs."),
    ARG(struct formatted_args, lazy_itable_init, ARG_TEXT, "1 or 0, for ext."),
    ARG(struct formatted_args, fat, ARG_TEXT, "12, 16 or 32, for FAT."),
    {0},
};

/* The type of file system, else of partition table, else "". It reads the device, not a cache. */
static const char *probe(struct function_context *ctx, const char *device, struct error *err) {
    static const char *const tags[] = {"TYPE", "PTTYPE"};
    for (size_t i = 0; i < COUNT_OF(tags) && tree_exists(device); i++) {
        struct program *blkid =
            program_new(ctx, "blkid", "-p", "-o", "value", "-s", tags[i], device, NULL);
        int code = program_try(blkid, err);
        if (code < 0)
            return NULL;
        if (code && (code != BLKID_FOUND_NOTHING || blkid->result.err->str.len)) {
            program_failure(blkid, err);
            return NULL;
        }
        if (blkid->result.out->str.len)
            return blkid->result.out->str.data;
    }
    return "";
}

static struct program *mkfs(struct function_context *ctx, const struct formatted_args *args) {
    struct program *tool =
        program_new(ctx, arena_printf(ctx->arena, "mkfs.%s", args->fs_type), NULL);
    bool ext = str_starts_with(str_of(args->fs_type), STR("ext"));
    bool xfs = strcmp(args->fs_type, "xfs") == 0;
    if (args->inode_size && (ext || xfs))
        program_add(tool, "-i",
                    arena_printf(ctx->arena, "%s%s", xfs ? "size=" : "", args->inode_size), NULL);
    if (args->lazy_itable_init && ext)
        program_add(tool, "-E",
                    arena_printf(ctx->arena, "lazy_itable_init=%s", args->lazy_itable_init), NULL);
    if (str_ends_with(str_of(args->fs_type), STR("fat")))
        program_add_option(tool, "-F", args->fat);
    program_add_if(tool, args->force && ext, "-F");
    program_add_if(tool, args->force && (xfs || strcmp(args->fs_type, "btrfs") == 0), "-f");
    program_add(tool, args->name, NULL);
    return tool;
}

static int formatted_inspect(struct state *state, const void *raw, struct error *err) {
    const struct formatted_args *args = raw;
    struct work *work = ensure_begin(state);
    const char *have = probe(state->ctx, args->name, err);
    if (!have || program_check_name(args->fs_type, "a type of file system", "/", err) < 0)
        return -1;
    bool right = strcmp(have, args->fs_type) == 0;
    if (*have && !right && !args->force)
        return error_set(err, "%s holds %s, which force would destroy", args->name, have);
    if (!tree_exists(args->name))
        work_fail(work, "there is no device %s", args->name);
    if (!right)
        work_run(work, mkfs(state->ctx, args));
    work_note_text(work, "new", args->fs_type);
    work_note_text(work, "old", have);
    return ensure_verdict(state, "The file system on %s", args->name);
}

const struct state_def blockdev_states[] = {
    {"blockdev.formatted", formatted_inspect, ensure_apply, formatted_spec,
     .doc = "Keep a type of file system on a device."},
    {0},
};
