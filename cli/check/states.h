/* Finds the states in the sketch of an SLS file, with their arguments and the functions they call.
 */
#pragma once
#include "cli/check/judge.h"
#include "cli/check/sketch.h"

struct state_reader {
    struct judge *judge;
    struct arena *arena; /* For scratch. */
    struct place place;
    /* A macro or an included file, which may as well hold a piece of anything else. */
    bool is_fragment;
    struct value *templates; /* A list, which gains the path of each source that a state renders. */
};

void check_states(const struct state_reader *reader, const struct sketch *root);
