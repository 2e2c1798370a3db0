/* mount: file systems and swap, now and in /etc/fstab. */
#include "agent/system/mounts.h"

#define ENTRY(field, kind, ...) ARG_AS(#field, struct mount_request, entry.field, kind, __VA_ARGS__)
#define NAME ENTRY(name, ARG_TEXT, "The mount point.", .required = true)
#define DEVICE(needed) ENTRY(device, ARG_TEXT, "What is mounted.", .required = (needed))
#define FSTYPE(needed) ENTRY(fstype, ARG_TEXT, "The type of file system.", .required = (needed))
#define OPTS ENTRY(opts, ARG_TEXTS, "Its options.", .fallback = "defaults")
#define CONFIG FSTAB_CONFIG(struct mount_request, entry.config)
#define USER ARG(struct mount_request, user, ARG_TEXT, "Run the tool as this user.")

static const struct arg_spec active_spec[] = {ARG_IGNORE("extended"), {0}};
static const struct arg_spec name_spec[] = {NAME, {0}};
static const struct arg_spec config_spec[] = {CONFIG, {0}};
static const struct arg_spec umount_spec[] = {NAME, ARG_IGNORE("device"), USER, {0}};
static const struct arg_spec rm_fstab_spec[] = {NAME, DEVICE(true), CONFIG, {0}};

static const struct arg_spec mount_spec[] = {
    NAME,
    DEVICE(false),
    ARG(struct mount_request, mkmnt, ARG_BOOL, "Make the mount point."),
    FSTYPE(false),
    OPTS,
    USER,
    {0},
};

static const struct arg_spec set_fstab_spec[] = {
    NAME,
    DEVICE(true),
    FSTYPE(true),
    OPTS,
    ENTRY(dump, ARG_INT, "The table's fifth field."),
    ENTRY(pass_num, ARG_INT, "The order in which it is checked at boot."),
    CONFIG,
    ENTRY(match_on, ARG_TEXTS, "The fields by which its line is known.", .keyword_only = true),
    ENTRY(not_change, ARG_BOOL, "Leave a line that exists as it is.", .keyword_only = true),
    {0},
};

static const struct fstab_entry *entry_of(const void *args) {
    return &((const struct mount_request *)args)->entry;
}

static struct value *active(struct function_context *ctx, UNUSED const void *args,
                            struct error *err) {
    return mounts_active(ctx->arena, err);
}

static struct value *swaps(struct function_context *ctx, UNUSED const void *args,
                           struct error *err) {
    return mounts_swaps(ctx, err);
}

static struct value *fstab(struct function_context *ctx, const void *args, struct error *err) {
    return fstab_list(ctx->arena, entry_of(args)->config, err);
}

static struct value *is_mounted(struct function_context *ctx, const void *args, struct error *err) {
    const struct value *mount = mounts_at(ctx->arena, entry_of(args)->name, err);
    return mount ? value_bool(ctx->arena, mount->map.len) : NULL;
}

static struct value *act(struct function_context *ctx,
                         void (*plan)(struct work *, const struct mount_request *),
                         const void *args, struct error *err) {
    struct work *work = work_new(ctx);
    plan(work, args);
    return work_finish(work, value_bool(ctx->arena, true), err);
}

static struct value *mount(struct function_context *ctx, const void *args, struct error *err) {
    return act(ctx, mounts_mount, args, err);
}

static struct value *remount(struct function_context *ctx, const void *args, struct error *err) {
    const struct value *mounted = is_mounted(ctx, args, err);
    return mounted ? act(ctx, mounted->boolean ? mounts_remount : mounts_mount, args, err) : NULL;
}

static struct value *umount(struct function_context *ctx, const void *args, struct error *err) {
    return act(ctx, mounts_unmount, args, err);
}

static struct value *set_fstab(struct function_context *ctx, const void *args, struct error *err) {
    static const char *const answers[] = {"present", "new", "change"};
    struct work *work = work_new(ctx);
    int change = fstab_set(work, entry_of(args), err);
    return change < 0 ? NULL : work_finish(work, value_text(ctx->arena, answers[change]), err);
}

static struct value *rm_fstab(struct function_context *ctx, const void *args, struct error *err) {
    struct work *work = work_new(ctx);
    if (fstab_remove(work, entry_of(args), err) < 0)
        return NULL;
    return work_finish(work, value_bool(ctx->arena, true), err);
}

const struct function_def mount_functions[] = {
    {"mount.active", active, active_spec, .doc = "Describe each mount."},
    {"mount.is_mounted", is_mounted, name_spec, .doc = "Return whether a folder is a mount point."},
    {"mount.mount", mount, mount_spec, .doc = "Mount a file system."},
    {"mount.remount", remount, mount_spec, .doc = "Mount a file system anew, or at all."},
    {"mount.umount", umount, umount_spec, .doc = "Unmount a file system."},
    {"mount.swaps", swaps, .doc = "Describe each swap area in use."},
    {"mount.fstab", fstab, config_spec, .doc = "Return the table of file systems."},
    {"mount.set_fstab", set_fstab, set_fstab_spec, .doc = "Set a line: new, change or present."},
    {"mount.rm_fstab", rm_fstab, rm_fstab_spec, .doc = "Remove a line from the table."},
    {0},
};
