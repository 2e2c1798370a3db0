#include "render/playbook/words.h"

#include "base/buf.h"
#include "base/repr.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define COMMAND_OPTIONS "creates removes chdir executable stdin stdin_add_newline strip_empty_ends"

static bool opens_tag(struct str s, size_t at) {
    return at + 1 < s.len && s.data[at] == '{' && s.data[at + 1] && strchr("{%#", s.data[at + 1]);
}

static bool closes_tag(struct str s, size_t at) {
    return at + 1 < s.len && s.data[at + 1] == '}' && s.data[at] && strchr("}%#", s.data[at]);
}

bool words_have_template(struct str text) {
    for (size_t i = 0; i < text.len; i++)
        if (opens_tag(text, i))
            return true;
    return false;
}

static void skip_space(struct str *rest) {
    while (rest->len && isspace((unsigned char)rest->data[0]))
        *rest = str_slice(*rest, 1, rest->len);
}

int words_next(struct str *rest, struct str *word, struct error *err) {
    skip_space(rest);
    struct str s = *rest;
    size_t at = 0, tags = 0;
    char quote = 0;
    for (; at < s.len && (quote || tags || !isspace((unsigned char)s.data[at])); at++) {
        char c = s.data[at];
        if (c == '\\' && at + 1 < s.len && !isspace((unsigned char)s.data[at + 1]))
            at++;
        else if (opens_tag(s, at))
            tags++, at++;
        else if (tags && closes_tag(s, at))
            tags--, at++;
        else if (!tags && (quote ? c == quote : c == '"' || c == '\''))
            quote = quote ? 0 : c;
    }
    *word = str_slice(s, 0, at);
    *rest = str_slice(s, at, s.len);
    if (quote || tags)
        return error_set(err, "a %s is left open in: %.*s", quote ? "quote" : "template tag",
                         STR_ARG(*word));
    return at > 0;
}

struct str words_unquote(struct arena *arena, struct str word) {
    char *text = arena_alloc(arena, word.len + 1), quote = 0;
    size_t len = 0;
    for (size_t i = 0; i < word.len; i++) {
        char c = word.data[i], next = i + 1 < word.len ? word.data[i + 1] : 0;
        if (c == '\\' && next && (!quote || (quote == '"' && strchr("\\\"", next))))
            text[len++] = word.data[++i];
        else if (quote ? c == quote : c == '"' || c == '\'')
            quote = quote ? 0 : c;
        else
            text[len++] = c;
    }
    return str_bytes(text, len);
}

/* Python's escapes of one letter. Any other backslash stays. */
static struct value *unescape(struct arena *arena, struct str s) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    CLEANUP(buf_free) struct buf out = {0};
    for (size_t i = 0; i < s.len; i++) {
        bool escapes = s.data[i] == '\\' && i + 1 < s.len && s.data[i + 1];
        const char *letter = escapes ? strchr(letters, s.data[i + 1]) : NULL;
        buf_add_char(&out, letter ? meanings[letter - letters] : s.data[i]);
        i += letter != NULL;
    }
    return value_str(arena, buf_str(&out));
}

static struct value *argument_value(struct arena *arena, struct str s) {
    bool quoted =
        s.len > 1 && (s.data[0] == '"' || s.data[0] == '\'') && s.data[s.len - 1] == s.data[0];
    return unescape(arena, quoted ? str_slice(s, 1, s.len - 1) : s);
}

bool words_include(const char *list, struct str word) {
    for (struct str rest = str_of(list), known; str_next_field(&rest, ' ', &known);)
        if (str_equal(known, word))
            return true;
    return false;
}

/* Empty if the word is no key=value. */
static struct str key_of(struct str word, bool command) {
    ptrdiff_t equals = str_find(word, STR("="));
    struct str key = str_slice(word, 0, equals < 0 ? 0 : (size_t)equals);
    if (command ? !words_include(COMMAND_OPTIONS, key) : words_have_template(key))
        return STR("");
    return key;
}

struct value *words_to_arguments(struct arena *arena, struct str text, bool command,
                                 struct error *err) {
    struct value *arguments = value_map(arena);
    CLEANUP(buf_free) struct buf raw = {0};
    for (struct str word, before = text; text.len; before = text) {
        /* A script may hold a lone quote, as in a comment. */
        if (words_next(&text, &word, err) < 0 && !command)
            return NULL;
        struct str key = key_of(word, command);
        if (key.len)
            value_put(arguments, value_str(arena, key),
                      argument_value(arena, str_slice(word, key.len + 1, word.len)));
        else if (str_is(word, "\\") && str_starts_with(text, STR("\n")))
            text = str_slice(text, 1, text.len), buf_add_char(&raw, ' ');
        else
            buf_add(&raw, str_slice(before, 0, before.len - text.len));
    }
    struct str kept = buf_str(&raw);
    skip_space(&kept);
    if (kept.len)
        value_set_str(arguments, WORDS_RAW, command ? kept : str_trim(kept));
    return arguments;
}

static bool take(struct str *rest, const char *text) {
    skip_space(rest);
    if (!str_starts_with(*rest, str_of(text)))
        return false;
    *rest = str_slice(*rest, strlen(text), rest->len);
    return true;
}

static struct value *read_string(struct arena *arena, struct str *rest, char quote) {
    size_t end = 0;
    while (end < rest->len && rest->data[end] != quote && rest->data[end] != '\n')
        end += rest->data[end] == '\\' ? 2 : 1;
    if (end >= rest->len || rest->data[end] != quote)
        return NULL;
    struct value *string = unescape(arena, str_slice(*rest, 0, end));
    *rest = str_slice(*rest, end + 1, rest->len);
    return string;
}

static struct value *read_number(struct arena *arena, struct str *rest) {
    size_t len = 0;
    while (len < rest->len && rest->data[len] && strchr("0123456789+-.eE", rest->data[len]))
        len++;
    struct str text = arena_str(arena, str_slice(*rest, 0, len));
    *rest = str_slice(*rest, len, rest->len);
    int64_t integer;
    const char *digits = text.data + strspn(text.data, "+-");
    if (str_to_int(text, &integer))
        return digits[0] == '0' && integer ? NULL : value_int(arena, integer);
    char *end;
    double real = strtod(text.data, &end);
    return len && !*end && strpbrk(text.data, ".eE") ? value_float(arena, real) : NULL;
}

static struct value *read_literal(struct arena *arena, struct str *rest, int depth);

static struct value *read_members(struct arena *arena, struct str *rest, const char *closer,
                                  int depth) {
    bool is_map = *closer == '}';
    struct value *whole = is_map ? value_map(arena) : value_list(arena);
    while (!take(rest, closer)) {
        struct value *first = read_literal(arena, rest, depth), *second = NULL;
        if (first && is_map && first->type < VALUE_LIST && take(rest, ":"))
            second = read_literal(arena, rest, depth);
        if (is_map ? !second : !first)
            return NULL;
        if (is_map)
            value_put(whole, first, second);
        else
            value_append(whole, first);
        if (!take(rest, ","))
            return take(rest, closer) ? whole : NULL;
    }
    return whole;
}

static struct value *read_literal(struct arena *arena, struct str *rest, int depth) {
    if (depth >= VALUE_MAX_DEPTH)
        return NULL;
    const char *closer = take(rest, "[") ? "]" : take(rest, "{") ? "}" : NULL;
    if (closer)
        return read_members(arena, rest, closer, depth + 1);
    char quote = take(rest, "'") ? '\'' : take(rest, "\"") ? '"' : 0;
    if (quote)
        return read_string(arena, rest, quote);
    bool truth = take(rest, "True");
    if (truth || take(rest, "False"))
        return value_bool(arena, truth);
    return take(rest, "None") ? value_null(arena) : read_number(arena, rest);
}

struct value *words_literal(struct arena *arena, struct str text) {
    struct value *value = read_literal(arena, &text, 0);
    return str_trim(text).len ? NULL : value;
}

int words_boolean(const struct value *value) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on",
                                        "n",  "y",   "f",     "t",    "0",   "1"};
    if (value_is(value, VALUE_BOOL) || (value_is(value, VALUE_INT) && !(value->integer & ~1)))
        return value_truthy(value);
    for (size_t i = 0; value_is(value, VALUE_STR) && i < COUNT_OF(words); i++)
        if (strcasecmp(value->str.data, words[i]) == 0)
            return (int)(i % 2);
    return -1;
}

const char *words_as_text(struct arena *arena, const struct value *value) {
    if (value->type == VALUE_STR)
        return value->str.data;
    CLEANUP(buf_free) struct buf text = {0};
    repr_add(&text, value);
    return arena_str(arena, buf_str(&text)).data;
}
