/* Keys that are not in the table of settings: Salt's others, users' own, and slips of the hand. */
#pragma once
#include "conf/conf.h"

/* Whether ignoring this would weaken access control, or change the data that is served. */
bool foreign_is_unsafe(const char *key, const struct value *value);
/* Whether the key only tunes machinery of Salt's that has no counterpart here. */
bool foreign_is_tuning(const char *key);
/* The name in the table that `key` is most like. */
const char *foreign_nearest(enum conf_kind kind, struct str key);
