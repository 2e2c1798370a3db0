/* Grains: facts about this machine, overlaid with those that its operator has set. */
#pragma once
#include "agent/function.h"

/* Returns a map: what /proc, /sys and /etc say, then what custom modules last said, then the
 * `grains` file in the config folder, then the `grains` setting. Fails only if that file is bad.
 * Runs no program, takes about a millisecond, and may be called from any thread. */
struct value *grains_collect(struct arena *arena, const struct conf *conf, struct error *err);
/* Collects them again for a running job, whose agent then does so too. */
int grains_reload(struct function_context *ctx, struct error *err);

/* The grain saltversioninfo: a list of integers. */
RETURNS_NONNULL struct value *grains_salt_version(struct arena *arena);

/* Locks the `grains` file against other editors, until the returned descriptor is closed. */
int grains_file_lock(const struct conf *conf, struct error *err);
/* The file's map, which is empty if there is no file. */
struct value *grains_file_load(struct arena *arena, const struct conf *conf, struct error *err);
/* Replaces the file atomically, keeping its owner and mode, and any link that leads to it. */
int grains_file_store(const struct conf *conf, const struct value *grains, struct error *err);
