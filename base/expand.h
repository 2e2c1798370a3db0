/* Environment variables in text, as Python's os.path.expandvars has them. */
#pragma once
#include "base/arena.h"

/* Fills in each $NAME and ${NAME} that is set, and leaves the others as they are. */
RETURNS_NONNULL const char *expand_variables(struct arena *arena, const char *text);
