/* Modes as playbooks write them. */
#pragma once
#include "base/error.h"
#include "base/value.h"

#include <sys/types.h>

/* The permission bits that `mode` asks for: a number, octal digits, or clauses as chmod has them,
 * such as "u=rw,go-x". Those start from `current`, which is a whole st_mode. -1 on failure. */
int mode_resolve(const struct value *mode, mode_t current, struct error *err);
