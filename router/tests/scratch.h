/* A node's config for tests, rooted in a temporary folder that goes when the process exits. */
#pragma once
#include "conf/conf.h"

/* Once in a process. `settings` is YAML, in which each @ stands for the folder. */
RETURNS_NONNULL const struct conf *scratch_conf(enum conf_kind kind, const char *settings);
void scratch_write(const char *path, const char *text);
void scratch_empty_cache(void);
