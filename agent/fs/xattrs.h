/* Extended attributes, for a file that takes another's place. */
#pragma once
#include "base/error.h"

#include <sys/types.h>

/* Gives `fd` those of `path`. An ACL is narrowed to `mode`, which the caller sets afterwards. */
int xattrs_carry_over(const char *path, int fd, mode_t mode, struct error *err);
