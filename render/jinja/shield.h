/* Keeps what a template prints from being read as YAML.
 *
 * Under a shield, `{{ }}` writes a token in place of its value, so the structure of the output
 * comes from the template's own text alone. After that has been parsed, the values are put back.
 * Templates never see a token: expressions work on the real values, and the text of a macro or a
 * `set` block is real too, with its shielded twin kept aside for when it is printed. */
#pragma once
#include "base/value.h"

struct shield;

/* It lives in `arena`, which must be that of every render that uses it. */
RETURNS_NONNULL struct shield *shield_new(struct arena *arena);
/* A copy of parsed output. A token that is a whole unquoted scalar becomes the value that was
 * printed, or that `json` or `yaml` was given. Any other becomes its text. */
RETURNS_NONNULL struct value *shield_lift(const struct shield *shield, struct value *parsed);
