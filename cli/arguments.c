#include "cli/arguments.h"

#include "base/utf8.h"
#include "conf/yaml.h"

#include <ctype.h>

/* Words that YAML would read, but that people mean as text. */
static bool is_plain_text(const char *word) {
    struct str trimmed = str_trim(str_of(word));
    if (!trimmed.len || str_is(trimmed, "---") || str_is(trimmed, "..."))
        return true;
    return strpbrk(word, "\t\r\n") || !utf8_valid(trimmed) ||
           (strchr(word, '_') && strspn(trimmed.data, "0123456789_") == trimmed.len);
}

static bool is_meant(const struct value *typed, const char *word) {
    switch (typed->type) {
    case VALUE_MAP: /* Not "echo note: done". */
        return word[0] == '{';
    case VALUE_LIST:
        return word[0] == '[';
    case VALUE_STR: /* Neither a cut at a comment, nor a bare indicator such as "|". */
        return !strchr(word, '#') && (typed->str.len || strpbrk(word, "'\""));
    case VALUE_NULL:
        return !strpbrk(word, "#!&");
    default:
        return true;
    }
}

struct value *argument_type(struct arena *arena, const char *word) {
    if (strcmp(word, "None") == 0)
        return value_null(arena);
    struct error not_yaml;
    struct value *typed =
        is_plain_text(word) ? NULL : yaml_load(arena, str_of(word), NULL, NULL, &not_yaml);
    return typed && is_meant(typed, word) ? typed : value_text(arena, word);
}

static bool starts_name(unsigned char c) {
    return isalpha(c) || c == '_' || c >= 0x80;
}

/* As in Salt, a word of several lines is no keyword: it may be a script that opens with NAME=. */
static bool split_keyword(const char *word, struct str *name, struct str *text) {
    const char *at = word;
    if (!starts_name(*at))
        return false;
    while (starts_name(*at) || isdigit((unsigned char)*at) || *at == '.' || *at == '-')
        at++;
    if (at[0] != '=' || at[1] == '=')
        return false;
    *name = str_bytes(word, (size_t)(at - word));
    *text = str_bytes(at + 1, strcspn(at + 1, "\n"));
    return strlen(text->data) <= text->len + 1;
}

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
        if (!split_keyword(words.items[i], &name, &text)) {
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
