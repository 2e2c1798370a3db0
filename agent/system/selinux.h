/* SELinux's mode, booleans and modules, through its own tools. */
#pragma once
#include "agent/system/work.h"

/* A mode is "Enforcing", "Permissive" or "Disabled". This reads one, also from 1, 0, on or off. */
const char *selinux_mode_named(const char *given, struct error *err);
const char *selinux_mode(struct function_context *ctx, struct error *err);
/* The mode after the next boot. Empty if none is configured. */
const char *selinux_boot_mode(struct arena *arena, struct error *err);
/* Adds the work, if any, and notes "old" and "new". To or from Disabled takes a boot. */
int selinux_set_mode(struct work *work, const char *name, struct error *err);

/* A map from each boolean to {State, Default, Description}. */
struct value *selinux_booleans(struct function_context *ctx, struct error *err);
RETURNS_NONNULL struct program *selinux_set_boolean(struct function_context *ctx, const char *name,
                                                    bool on, bool persist);
/* A map from each module to {Enabled, Version}. */
struct value *selinux_modules(struct function_context *ctx, struct error *err);
