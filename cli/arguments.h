/* A function's arguments from the words of a command line, typed as Salt types them. */
#pragma once
#include "cli/options.h"
#include "ops/argument.h"

/* Words of the form name=value become keywords. Those named in `untyped`, a list or NULL, stay
 * text. */
struct arguments arguments_parse(struct arena *arena, struct words words,
                                 const struct value *untyped);
/* Shares `words` out among `count` functions, at `separator`. If it stands alone often enough, it
 * separates only there; otherwise it also separates inside words. */
struct words *arguments_share(struct arena *arena, struct words words, const char *separator,
                              size_t count, struct error *err);
/* The non-empty parts of `text` between any of the `separators`, as a list. */
struct value *arguments_split(struct arena *arena, const char *text, const char *separators);
