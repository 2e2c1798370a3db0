/* Writes TOML, laid out as Python's `toml` package does. A key whose value is None is left out. */
#pragma once
#include "base/buf.h"
#include "base/value.h"

/* `table` is a map that holds no cycle. */
void toml_add(struct buf *out, struct arena *scratch, const struct value *table);
