/* A function's arguments from words of text, typed as Salt types them. */
#pragma once
#include "base/value.h"

struct arguments {
    struct value *positional; /* A list. */
    struct value *keywords;   /* A map. */
};

/* A number, boolean, null, quoted string, [list] or {map} if `word` reads as one; else the text. */
struct value *argument_type(struct arena *arena, const char *word);
/* Whether `word` has the form name=text. Both parts point into it. */
bool argument_split_keyword(const char *word, struct str *name, struct str *text);
/* For arguments that came as data: strings of that form become keywords, and other values stay as
 * they are. The list `positional` and the map `keywords` may be NULL. */
struct arguments arguments_sort(struct arena *arena, const struct value *positional,
                                const struct value *keywords);
