#include "ops/argument.h"

#include "base/merge.h"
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
bool argument_split_keyword(const char *word, struct str *name, struct str *text) {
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

struct arguments arguments_sort(struct arena *arena, const struct value *positional,
                                const struct value *keywords) {
    struct arguments sorted = {value_list(arena), value_map(arena)};
    for (size_t i = 0; positional && i < positional->list.len; i++) {
        struct value *item = positional->list.items[i];
        struct str name, text;
        if (item->type == VALUE_STR && argument_split_keyword(item->str.data, &name, &text))
            value_put(sorted.keywords, value_str(arena, name),
                      argument_type(arena, arena_str(arena, text).data));
        else
            value_append(sorted.positional, item);
    }
    if (keywords)
        merge_shallow(sorted.keywords, keywords);
    return sorted;
}
