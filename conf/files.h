/* Reads a config file and all that it includes into one map. */
#pragma once
#include "conf/conf.h"

#define CONF_MAX_FILE_BYTES ((size_t)64 << 20)
#define CONF_MAX_INCLUDE_DEPTH 16

/* Each file's keys are checked as it is read, so that an error can name the file and line.
 * If `only` is a NULL-terminated list of keys, all others are passed over in silence.
 * If `skipped` is not NULL, so are files that this user may not read, which sets it. */
struct value *conf_files_read(struct arena *arena, enum conf_kind kind, const char *folder,
                              const char *const *only, bool *skipped, struct error *err);

/* Hears of each key that is ignored, with `problem` NULL, or that would stop a daemon. */
struct conf_critic {
    void (*hear)(void *data, const char *path, const struct value *key, const char *problem);
    void *data;
};

/* The same, but tells `critic` in place of a warning or a failure, and makes a bad value None. */
struct value *conf_files_review(struct arena *arena, enum conf_kind kind, const char *folder,
                                const struct conf_critic *critic, struct error *err);
