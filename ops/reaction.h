/* Renders a reactor file for one event, into the calls that it asks for. Whatever the template
 * prints is a value, never structure: see render/jinja/shield.h. */
#pragma once
#include "agent/function.h"

enum reaction_kind {
    REACTION_LOCAL,
    REACTION_RUNNER,
    REACTION_WHEEL,
};

struct reaction {
    const char *file, *id;
    enum reaction_kind kind;
    const char *fun;
    struct value *positional, *keywords;
    struct value *tgt; /* These three are for REACTION_LOCAL. */
    const char *tgt_type;
    int64_t timeout_ms;
};

struct reactions {
    struct reaction *items;
    size_t len, cap;
};

/* `file` is a path or a salt:// URL, and `event` an item of the bus. Fills the zeroed `reactions`,
 * in the context's arena; after a failure none may run. */
int reactions_render(struct function_context *ctx, const char *file, const struct value *event,
                     struct reactions *reactions, struct error *err);
