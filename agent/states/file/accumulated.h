/* Text that file.accumulated gathers during a run, for a later state to put in a file. */
#pragma once
#include "agent/state.h"

/* A map from each accumulator of the file `path` to its list, or NULL if there are none. With
 * `own_only`, and if some were filled for the running state in particular, just those. */
struct value *accumulated_for(struct state *state, const char *path, bool own_only);
