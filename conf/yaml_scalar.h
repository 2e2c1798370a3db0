/* What an unquoted YAML scalar means. The reader and the writer share this, so that they agree. */
#pragma once
#include "base/value.h"

/* Fills in `*out` and returns true if `text` is null, a boolean, or a number that fits. */
bool yaml_scalar_parse(struct str text, struct value *out);
/* Whether any YAML 1.1 reader would take `text` for something other than a string. */
bool yaml_scalar_needs_quotes(struct str text);
