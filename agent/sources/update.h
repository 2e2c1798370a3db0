/* Fetches one remote with the `git` program, and checks out its environments. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* For the git worker alone, as it changes the process's environment. If another is at work on this
 * remote, it `waits` its turn or else does nothing. A failure leaves what is served as it was. */
int update_mirror(struct arena *arena, const char *cachedir, const struct value *remote, bool waits,
                  struct error *err);
/* Removes the mirrors that the list `folders` does not name, unless they were lately in use. */
int update_drop_others(struct arena *arena, const char *cachedir, const struct value *folders,
                       struct error *err);
