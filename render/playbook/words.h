/* The small languages inside Ansible's strings: key=value arguments, and Python's literals. Time is
 * linear in the text. */
#pragma once
#include "base/error.h"
#include "base/value.h"

#define WORDS_RAW "_raw_params"

bool words_have_template(struct str text);
/* Moves the next word from `*rest`, and gives 1; or 0 at the end. White space inside quotes and
 * template tags belongs to the word. Fails if one of those is left open. */
int words_next(struct str *rest, struct str *word, struct error *err);
/* As a shell would take it: without its quotes and backslashes. Terminated. */
struct str words_unquote(struct arena *arena, struct str word);
/* A map of the key=value words, with all others under WORDS_RAW. In a `command`, only the options
 * of the modules that run commands count as keys, and the rest keeps its spacing. */
struct value *words_to_arguments(struct arena *arena, struct str text, bool command,
                                 struct error *err);
/* Whether `word` is among the space-separated `list`. */
bool words_include(const char *list, struct str word);

/* What Python's literal_eval makes of `text`, or NULL if it is no literal. */
struct value *words_literal(struct arena *arena, struct str text);
/* Ansible's booleans: 1, 0, or -1 for anything else. */
int words_boolean(const struct value *value);
/* Python's str(). */
RETURNS_NONNULL const char *words_as_text(struct arena *arena, const struct value *value);
