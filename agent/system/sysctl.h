/* The kernel's parameters in /proc/sys, and the file that sets them at boot. */
#pragma once
#include "agent/system/work.h"

struct sysctl_args {
    const char *name, *config;
    struct value *value;
};

/* The name, the value and the file. */
extern const struct arg_spec sysctl_spec[];

RETURNS_NONNULL const char *sysctl_default_config(void);
/* Fails with code ENOENT if the kernel has no such parameter. */
const char *sysctl_get(struct arena *arena, const char *name, struct error *err);
int sysctl_assign(struct arena *arena, const struct sysctl_args *args, struct error *err);
/* Adds the work of setting it in the file and in the kernel. */
int sysctl_persist(struct work *work, const struct sysctl_args *args, struct error *err);
