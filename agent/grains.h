/* Grains: facts about this machine, overlaid with those that its operator has set. */
#pragma once
#include "conf/conf.h"

/* Returns a map: what /proc, /sys and /etc say, then the `grains` file in the config folder, then
 * the `grains` setting. Fails only if that file is bad. Runs no program, takes about a millisecond,
 * and may be called from any thread. */
struct value *grains_collect(struct arena *arena, const struct conf *conf, struct error *err);

/* Locks the `grains` file against other editors, until the returned descriptor is closed. */
int grains_file_lock(const struct conf *conf, struct error *err);
/* The file's map, which is empty if there is no file. */
struct value *grains_file_load(struct arena *arena, const struct conf *conf, struct error *err);
/* Replaces the file atomically, keeping its owner and mode, and any link that leads to it. */
int grains_file_store(const struct conf *conf, const struct value *grains, struct error *err);
