/* Values as Python prints them, which is what Salt's users see in templates and raw output.
 * Whatever lies deeper than VALUE_MAX_DEPTH, or inside itself, is printed as "...". */
#pragma once
#include "base/buf.h"
#include "base/value.h"

/* Python's repr(). Controls and invalid UTF-8 are escaped, so this is safe for a terminal. */
void repr_add(struct buf *out, const struct value *value);
/* Python's str(): a string is copied as it is, and anything else gets its repr. */
void repr_add_str(struct buf *out, const struct value *value);
/* The fewest digits that read back as `real`: 0.1, 1.0, 1e+16, 1e-05, inf, nan. */
void repr_add_float(struct buf *out, double real);
