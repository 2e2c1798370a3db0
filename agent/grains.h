/* Grains: facts about this machine, overlaid with those that its operator has set. */
#pragma once
#include "conf/conf.h"

/* Returns a map: what /proc, /sys and /etc say, then the `grains` file in the config folder, then
 * the `grains` setting. Fails only if that file is bad. Runs no program, takes about a millisecond,
 * and may be called from any thread. */
struct value *grains_collect(struct arena *arena, const struct conf *conf, struct error *err);
