/* The shape of a YAML document, also of one that is only a template's outline: there a key may come
 * twice, and a line may make no sense. The members of lists and maps alike are children. */
#pragma once
#include "base/value.h"

struct sketch {
    struct value *key; /* A string. NULL for a bare value. */
    /* A scalar. Null where there are children or nothing, and a hole where it cannot be told. */
    struct value *value;
    uint32_t line;
    bool is_listed; /* It opens an item of a list. */
    bool is_open;   /* Nothing follows the key's colon. */
    struct sketch *children, *next;
    struct sketch *last; /* Private, like `column`. */
    size_t column;
};

/* These return a root, whose children are the document's members, in `arena`. */
RETURNS_NONNULL struct sketch *sketch_of_data(struct arena *arena, struct value *data);
/* `lines` is an outline, as a jinja_survey has it. */
RETURNS_NONNULL struct sketch *sketch_of_outline(struct arena *arena, const struct value *lines);
