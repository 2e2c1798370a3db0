/* Words, and lists of strings, as the output of tools and the machine's files bring them. */
#pragma once
#include "agent/args.h"

/* These two take NULL for a text that was not given. */
const char *texts_unless_empty(const char *text);
RETURNS_NONNULL struct value *texts_value_or_null(struct arena *arena, const char *text);

/* Moves the next run of characters other than white space from `*rest` to `*word`. */
bool texts_next_word(struct str *rest, struct str *word);
RETURNS_NONNULL struct value *texts_words(struct arena *arena, struct str line);
/* The parts of `text` between separators, trimmed, and without those that are empty. */
RETURNS_NONNULL struct value *texts_split(struct arena *arena, struct str text, char separator);
/* A list of the arguments, of which each may be several with commas between. */
RETURNS_NONNULL struct value *texts_of_args(struct arena *arena, struct arg_texts texts);
/* The keys of a map. */
RETURNS_NONNULL struct value *texts_of_keys(struct arena *arena, const struct value *map);

/* The rest take lists of strings. O(len), or O(len log len) to sort. */
static inline const char *texts_at(const struct value *list, size_t index) {
    return index < list->list.len ? list->list.items[index]->str.data : "";
}
bool texts_have(const struct value *list, const char *text);
RETURNS_NONNULL const char *texts_join(struct arena *arena, const struct value *list,
                                       const char *separator);
/* Those of `list` that are not in `unwanted`, in their order. */
RETURNS_NONNULL struct value *texts_without(struct arena *arena, const struct value *list,
                                            const struct value *unwanted);
/* Those that are in either, sorted and each once. `more` may be NULL. */
RETURNS_NONNULL struct value *texts_union(struct arena *arena, const struct value *list,
                                          const struct value *more);
/* Appends `text` to the list that `map` has under `key`, which is made if need be. */
void texts_file_under(struct value *map, struct str key, struct str text);
