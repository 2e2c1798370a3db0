#include "cli/arguments.h"

static bool is_listed(const struct value *list, struct str name) {
    for (size_t i = 0; list && i < list->list.len; i++)
        if (str_equal(list->list.items[i]->str, name))
            return true;
    return false;
}

struct arguments arguments_parse(struct arena *arena, struct words words,
                                 const struct value *untyped) {
    struct arguments arguments = {value_list(arena), value_map(arena)};
    for (size_t i = 0; i < words.len; i++) {
        struct str name, text;
        if (!argument_split_keyword(words.items[i], &name, &text)) {
            value_append(arguments.positional, argument_type(arena, words.items[i]));
            continue;
        }
        struct value *value = value_str(arena, text);
        if (!is_listed(untyped, name))
            value = argument_type(arena, value->str.data);
        value_put(arguments.keywords, value_str(arena, name), value);
    }
    return arguments;
}

static size_t count_word(struct words words, const char *word) {
    size_t count = 0;
    for (size_t i = 0; i < words.len; i++)
        count += strcmp(words.items[i], word) == 0;
    return count;
}

struct shares {
    struct arena *arena;
    struct words *items;
    size_t len, cap, word_cap;
};

static void start_share(struct shares *shares) {
    shares->items =
        arena_grow(shares->arena, shares->items, shares->len++, &shares->cap, sizeof(struct words));
    shares->word_cap = 0;
}

static void add_word(struct shares *shares, struct str word) {
    struct words *share = &shares->items[shares->len - 1];
    share->items =
        arena_grow(shares->arena, share->items, share->len, &shares->word_cap, sizeof(char *));
    share->items[share->len++] = arena_printf(shares->arena, "%.*s", STR_ARG(word));
}

static void add_pieces(struct shares *shares, const char *word, const char *separator) {
    for (const char *end; (end = strstr(word, separator)); word = end + strlen(separator)) {
        if (end > word)
            add_word(shares, str_bytes(word, (size_t)(end - word)));
        start_share(shares);
    }
    if (*word)
        add_word(shares, str_of(word));
}

struct words *arguments_share(struct arena *arena, struct words words, const char *separator,
                              size_t count, struct error *err) {
    if (!*separator) {
        error_format(err, 0, "the separator of arguments cannot be empty");
        return NULL;
    }
    bool only_alone = count_word(words, separator) == count - 1;
    struct shares shares = {.arena = arena};
    start_share(&shares);
    for (size_t i = 0; i < words.len; i++) {
        const char *word = words.items[i];
        if (only_alone ? strcmp(word, separator) == 0 : strstr(word, separator) != NULL)
            add_pieces(&shares, word, separator);
        else
            add_word(&shares, str_of(word));
    }
    if (shares.len == count)
        return shares.items;
    error_format(err, 0, "%zu functions need %zu lists of arguments, parted by '%s', not %zu",
                 count, count, separator, shares.len);
    return NULL;
}

struct value *arguments_split(struct arena *arena, const char *text, const char *separators) {
    struct value *list = value_list(arena);
    while (*(text += strspn(text, separators))) {
        size_t len = strcspn(text, separators);
        value_append(list, value_str(arena, str_bytes(text, len)));
        text += len;
    }
    return list;
}
