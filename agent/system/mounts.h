/* What is mounted now, and the tools that change it. */
#pragma once
#include "agent/system/fstab.h"

struct mount_request {
    struct fstab_entry entry;
    const char *user;
    bool mkmnt;
};

/* A map from each mount point to {device, fstype, opts, superopts, major, minor, root}. */
struct value *mounts_active(struct arena *arena, struct error *err);
/* The entry of that map for the folder `path`, or an empty map. */
struct value *mounts_at(struct arena *arena, const char *path, struct error *err);
/* A map from each active swap area to {type, size, used, priority}. */
struct value *mounts_swaps(struct function_context *ctx, struct error *err);

/* The device that a name such as UUID=... stands for, with links resolved. NULL if none does. */
const char *mounts_resolve(struct function_context *ctx, const char *device);
/* Whether the entry `active` of mounts_active is a mount of the wanted device. */
bool mounts_has_device(struct function_context *ctx, const struct value *active,
                       const struct fstab_entry *wanted);
/* Those of the list `opts` that it lacks. Some are never shown by the kernel, and are taken as met,
 * like those in the list `hidden`. */
RETURNS_NONNULL struct value *mounts_lacking(struct function_context *ctx,
                                             const struct value *active, const struct value *opts,
                                             const struct value *hidden);

/* These add the work. Without a device, the table in `config` says what to mount. */
void mounts_mount(struct work *work, const struct mount_request *request);
void mounts_remount(struct work *work, const struct mount_request *request);
void mounts_unmount(struct work *work, const struct mount_request *request);
