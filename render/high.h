/* SLS files gathered into Salt's "high data", which state.show_sls prints:
 *
 *     {ID: {MODULE: [FUNCTION, {ARGUMENT: VALUE}, ...], __sls__: NAME, __env__: NAME},
 *      __extend__: [{ID: ...}], __exclude__: [...]}
 *
 * Whatever is wrong is appended to the list `problems`, and then the result must not be used. */
#pragma once
#include "render/renderer.h"

/* `matches` maps environments to lists of SLS names or globs. Follows includes, and numbers the
 * states that give no `order`. */
RETURNS_NONNULL struct value *high_gather(struct arena *arena, struct renderer *renderer,
                                          const struct value *matches, struct value *problems);
/* The same from the data of one SLS that is already in hand, which it changes. Numbers nothing. */
RETURNS_NONNULL struct value *high_from_data(struct arena *arena, struct renderer *renderer,
                                             const char *env, struct value *data,
                                             struct value *problems);
/* The same from the text of one SLS, which `input` holds with its `path` and `sls`. */
RETURNS_NONNULL struct value *high_from_text(struct arena *arena, struct renderer *renderer,
                                             const struct render_input *input,
                                             struct value *problems);
/* Checks the shape of every declaration. The functions below rely on that. */
void high_verify(const struct value *high, struct value *problems);
/* Carries out `extend`, `use`, the `_in` requisites and `exclude`, in place. */
void high_resolve(struct arena *arena, struct value *high, struct value *problems);
/* The "low data": a list with a flat map for each state, by `order`, with `names` spread out. */
RETURNS_NONNULL struct value *high_to_low(struct arena *arena, const struct value *high);
/* Whether a key of the low data goes to the step, and is not the compiler's own. */
bool high_is_argument(const struct value *key);

/* For keys such as "__sls__", which are no ID, module or argument. */
static inline bool high_is_private(const struct value *key) {
    return key->type == VALUE_STR && str_starts_with(key->str, STR("__"));
}
