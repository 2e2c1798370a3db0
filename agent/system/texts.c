#include "agent/system/texts.h"

#include "base/buf.h"

#include <ctype.h>

const char *texts_unless_empty(const char *text) {
    return text && *text ? text : NULL;
}

struct value *texts_value_or_null(struct arena *arena, const char *text) {
    return text ? value_text(arena, text) : value_null(arena);
}

bool texts_next_word(struct str *rest, struct str *word) {
    size_t start = 0;
    while (start < rest->len && isspace((unsigned char)rest->data[start]))
        start++;
    size_t end = start;
    while (end < rest->len && !isspace((unsigned char)rest->data[end]))
        end++;
    *word = str_slice(*rest, start, end);
    *rest = str_slice(*rest, end, rest->len);
    return word->len > 0;
}

struct value *texts_words(struct arena *arena, struct str line) {
    struct value *words = value_list(arena);
    for (struct str word; texts_next_word(&line, &word);)
        value_append(words, value_str(arena, word));
    return words;
}

static void add_parts(struct value *list, struct str rest, char separator) {
    for (struct str item; str_next_field(&rest, separator, &item);)
        if (str_trim(item).len)
            value_append(list, value_str(list->list.arena, str_trim(item)));
}

struct value *texts_split(struct arena *arena, struct str text, char separator) {
    struct value *list = value_list(arena);
    add_parts(list, text, separator);
    return list;
}

struct value *texts_of_args(struct arena *arena, struct arg_texts texts) {
    struct value *list = value_list(arena);
    for (size_t i = 0; i < texts.len; i++)
        add_parts(list, str_of(texts.items[i]), ',');
    return list;
}

struct value *texts_of_keys(struct arena *arena, const struct value *map) {
    struct value *keys = value_list(arena);
    for (size_t i = 0; i < map->map.len; i++)
        value_append(keys, map->map.entries[i].key);
    return keys;
}

bool texts_have(const struct value *list, const char *text) {
    for (size_t i = 0; list && i < list->list.len; i++)
        if (value_is_text(list->list.items[i], text))
            return true;
    return false;
}

const char *texts_join(struct arena *arena, const struct value *list, const char *separator) {
    CLEANUP(buf_free) struct buf joined = {0};
    for (size_t i = 0; i < list->list.len; i++) {
        buf_add_text(&joined, i ? separator : "");
        buf_add(&joined, list->list.items[i]->str);
    }
    return arena_str(arena, buf_str(&joined)).data;
}

static struct value *add_to_set(struct value *set, const struct value *list) {
    for (size_t i = 0; list && i < list->list.len; i++)
        value_put(set, list->list.items[i], list->list.items[i]);
    return set;
}

struct value *texts_without(struct arena *arena, const struct value *list,
                            const struct value *unwanted) {
    const struct value *set = add_to_set(value_map(arena), unwanted);
    struct value *kept = value_list(arena);
    for (size_t i = 0; i < list->list.len; i++)
        if (!value_find(set, list->list.items[i]))
            value_append(kept, list->list.items[i]);
    return kept;
}

struct value *texts_union(struct arena *arena, const struct value *list, const struct value *more) {
    struct value *set = add_to_set(add_to_set(value_map(arena), list), more);
    value_sort_keys(set);
    return texts_of_keys(arena, set);
}

void texts_file_under(struct value *map, struct str key, struct str text) {
    struct arena *arena = map->map.arena;
    struct value *list = value_find_str(map, key);
    if (!list) {
        list = value_list(arena);
        value_put(map, value_str(arena, key), list);
    }
    value_append(list, value_str(arena, text));
}
