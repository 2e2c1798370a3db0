/* The table of file systems in /etc/fstab. Only the lines concerned are changed. */
#pragma once
#include "agent/system/work.h"

#define FSTAB_CONFIG(owner, field)                                                                 \
    ARG_AS("config", owner, field, ARG_ABS_PATH, "The table.", .fallback = "/etc/fstab")

struct fstab_entry {
    const char *name, *device, *fstype; /* `name` is the mount point. */
    struct arg_texts opts;
    int64_t dump, pass_num;
    const char *config;
    struct arg_texts match_on; /* The fields by which a line is known as this entry's. */
    bool not_change;           /* Leave such a line as it is. */
};

enum fstab_change {
    FSTAB_PRESENT,
    FSTAB_NEW,
    FSTAB_CHANGE,
};

/* A map from each mount point to {device, fstype, opts, dump, pass}. */
struct value *fstab_list(struct arena *arena, const char *config, struct error *err);
/* Adds the work, if any, and returns a fstab_change or -1. */
int fstab_set(struct work *work, const struct fstab_entry *entry, struct error *err);
/* The same for the lines with the entry's name, and its device unless that is NULL: 1, 0 or -1. */
int fstab_remove(struct work *work, const struct fstab_entry *entry, struct error *err);
/* A field of this file or of the kernel's, with \040 and the like made plain. */
RETURNS_NONNULL const char *fstab_unescape(struct arena *arena, const char *field);
