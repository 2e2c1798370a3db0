/* PCRE2 can itself skip over invalid UTF-8, but then "." stops at a Latin-1 letter, and each step
 * of an iteration checks the whole subject again. So a subject is checked once, and one that is not
 * UTF-8 is matched by a second, bytewise compilation of the pattern. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include "base/regex.h"

#include "base/utf8.h"

#include <ctype.h>
#include <pcre2.h>
#include <stdlib.h>
#include <sys/param.h>

/* Honest patterns backtrack a few times for each byte, so the allowance grows with the subject. */
enum {
    BASE_STEPS = 5000000,
    STEPS_PER_BYTE = 50,
    MAX_HEAP_KIB = 512 * 1024,
};

struct regex {
    struct str pattern, translated;
    unsigned flags;
    pcre2_code *for_text, *for_bytes; /* The latter is made on first use. */
    pcre2_match_data *match;
    pcre2_match_context *limits;
    struct str subject;
};

static const struct {
    const char *name;
    char letter;
    enum regex_flag flag;
    uint32_t option;
} known_flags[] = {
    {"IGNORECASE", 'i', REGEX_IGNORECASE, PCRE2_CASELESS},
    {"MULTILINE", 'm', REGEX_MULTILINE, PCRE2_MULTILINE},
    {"DOTALL", 's', REGEX_DOTALL, PCRE2_DOTALL},
    {"VERBOSE", 'x', REGEX_VERBOSE, PCRE2_EXTENDED},
    {"UNICODE", 'u', REGEX_UNICODE, 0},
    {"ASCII", 'a', REGEX_ASCII, 0},
};

unsigned regex_flag_named(struct str name) {
    for (size_t i = 0; i < COUNT_OF(known_flags); i++)
        if ((name.len == 1 && tolower((unsigned char)name.data[0]) == known_flags[i].letter) ||
            (name.len == strlen(known_flags[i].name) &&
             strncasecmp(name.data, known_flags[i].name, name.len) == 0))
            return known_flags[i].flag;
    return 0;
}

void regex_add_escaped(struct buf *out, struct str text) {
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] && strchr("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", text.data[i]))
            buf_add_char(out, '\\');
        buf_add_char(out, text.data[i]);
    }
}

/* The translators below take a place in a terminated pattern, and return how much they used. */

static size_t copy(struct buf *out, const char *at, size_t len) {
    buf_add(out, str_bytes(at, len));
    return len;
}

static size_t translate_escape(struct buf *out, const char *at) {
    if (at[1] == 'Z' || at[1] == 'v') {
        buf_add_text(out, at[1] == 'Z' ? "\\z" : "\\x0b");
        return 2;
    }
    size_t width = at[1] == 'u' ? 4 : at[1] == 'U' ? 8 : 0;
    char digits[9] = {0};
    if (!width || strspn(strncpy(digits, at + 2, width), "0123456789abcdefABCDEF") < width)
        return copy(out, at, at[1] ? 2 : 1);
    long c = strtol(digits, NULL, 16);
    if (c < 0x80 || c > 0x10ffff)
        buf_printf(out, "\\x{%lx}", c);
    else
        utf8_add(out, (int32_t)c); /* Which the bytewise compilation can take too. */
    return 2 + width;
}

/* Python has no [:alpha:] and the like, so those brackets are plain members. */
static size_t translate_set(struct buf *out, const char *start, const char *end) {
    const char *first = start + copy(out, start, start[1] == '^' ? 2 : 1), *at = first;
    while (at < end && (*at != ']' || at == first)) {
        if (*at && strchr("[:.=", *at))
            buf_add_char(out, '\\');
        at += *at == '\\' ? translate_escape(out, at) : copy(out, at, 1);
    }
    return (size_t)(at - start);
}

/* Takes up "(?aiu)", as PCRE2 lacks two of these letters. Other groups pass through. */
static size_t translate_group(struct buf *out, const char *at, unsigned *flags) {
    if (at[1] == '?' && at[2] == '#')
        return copy(out, at, strcspn(at, ")"));
    size_t letters = at[1] == '?' ? strspn(at + 2, "aimsux") : 0;
    if (!letters || at[2 + letters] != ')')
        return copy(out, at, 1);
    for (size_t i = 0; i < letters; i++)
        *flags |= regex_flag_named(str_bytes(at + 2 + i, 1));
    return letters + 3;
}

/* Rewrites the few forms that mean something else, or nothing, to PCRE2. */
static void translate(struct buf *out, struct str pattern, unsigned *flags) {
    for (const char *at = pattern.data, *end = at + pattern.len; at < end;) {
        if (*at == '\\') {
            at += translate_escape(out, at);
        } else if (*at == '[') {
            at += translate_set(out, at, end);
        } else if (*at == '(') {
            at += translate_group(out, at, flags);
        } else if (*at == '#' && *flags & REGEX_VERBOSE) {
            at += copy(out, at, strcspn(at, "\n"));
        } else if (*at == '{' && at[1] == ',' && at[2 + strspn(at + 2, "0123456789")] == '}') {
            buf_add_text(out, "{0");
            at++;
        } else {
            at += copy(out, at, 1);
        }
    }
}

static int report(const struct regex *regex, const char *what, int code, struct error *err) {
    PCRE2_UCHAR cause[128];
    pcre2_get_error_message(code, cause, sizeof cause);
    return error_set(err, "the regular expression '%s' %s: %s", regex->pattern.data, what, cause);
}

static pcre2_code *compile(const struct regex *regex, uint32_t options, struct error *err) {
    options |= PCRE2_ALT_CIRCUMFLEX | PCRE2_NEVER_BACKSLASH_C;
    for (size_t i = 0; i < COUNT_OF(known_flags); i++)
        options |= regex->flags & known_flags[i].flag ? known_flags[i].option : 0;
    int problem;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)regex->translated.data, regex->translated.len,
                                     options, &problem, &offset, NULL);
    if (!code)
        report(regex, "is not valid", problem, err);
    return code;
}

static void release(void *object) {
    struct regex *regex = object;
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->for_bytes);
    pcre2_code_free(regex->for_text);
}

struct regex *regex_compile(struct arena *arena, struct str pattern, unsigned flags,
                            struct error *err) {
    struct regex *regex = arena_alloc(arena, sizeof *regex);
    CLEANUP(buf_free) struct buf translated = {0};
    regex->pattern = arena_str(arena, pattern);
    translate(&translated, regex->pattern, &flags);
    regex->translated = arena_str(arena, buf_str(&translated));
    regex->flags = flags;
    regex->for_text = compile(regex, PCRE2_UTF | (flags & REGEX_ASCII ? 0 : PCRE2_UCP), err);
    if (!regex->for_text)
        return NULL;
    regex->match = pcre2_match_data_create_from_pattern(regex->for_text, NULL);
    regex->limits = pcre2_match_context_create(NULL);
    if (!regex->match || !regex->limits)
        abort();
    pcre2_set_heap_limit(regex->limits, MAX_HEAP_KIB);
    arena_defer(arena, release, regex);
    return regex;
}

static int run(struct regex *regex, struct str subject, const struct regex_cursor *from,
               uint32_t options, struct error *err) {
    if (from->bytewise && !regex->for_bytes &&
        !(regex->for_bytes = compile(regex, PCRE2_NEVER_UTF, err)))
        return -1;
    regex->subject = subject.data ? subject : STR("");
    pcre2_set_match_limit(regex->limits,
                          MIN(BASE_STEPS + STEPS_PER_BYTE * subject.len, UINT32_MAX));
    int found = pcre2_match(from->bytewise ? regex->for_bytes : regex->for_text,
                            (PCRE2_SPTR)regex->subject.data, subject.len, from->offset,
                            options | PCRE2_NO_UTF_CHECK, regex->match, regex->limits);
    if (found < 0 && found != PCRE2_ERROR_NOMATCH)
        return report(regex, "was stopped", found, err);
    return found > 0;
}

int regex_find(struct regex *regex, struct str subject, enum regex_mode mode, struct error *err) {
    static const uint32_t anchors[] = {
        [REGEX_MATCH] = PCRE2_ANCHORED,
        [REGEX_FULLMATCH] = PCRE2_ANCHORED | PCRE2_ENDANCHORED,
    };
    return run(regex, subject, &(struct regex_cursor){.bytewise = !utf8_valid(subject)},
               anchors[mode], err);
}

int regex_next(struct regex *regex, struct str subject, struct regex_cursor *cursor,
               struct error *err) {
    if (cursor->offset == 0)
        cursor->bytewise = !utf8_valid(subject);
    int found = run(regex, subject, cursor, cursor->after_empty ? PCRE2_NOTEMPTY_ATSTART : 0, err);
    if (found > 0) {
        const PCRE2_SIZE *span = pcre2_get_ovector_pointer(regex->match);
        cursor->offset = span[1];
        cursor->after_empty = span[0] == span[1];
    }
    return found;
}

size_t regex_group_count(const struct regex *regex) {
    return pcre2_get_ovector_count(regex->match) - 1;
}

int regex_group_number(const struct regex *regex, struct str name) {
    CLEANUP(freep) char *text = str_dup(name);
    int number = pcre2_substring_number_from_name(regex->for_text, (PCRE2_SPTR)text);
    return number < 0 ? -1 : number;
}

const char *regex_group_name(const struct regex *regex, size_t group) {
    uint32_t count, size;
    PCRE2_SPTR entry; /* A number in two bytes, then the name. */
    pcre2_pattern_info(regex->for_text, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(regex->for_text, PCRE2_INFO_NAMEENTRYSIZE, &size);
    pcre2_pattern_info(regex->for_text, PCRE2_INFO_NAMETABLE, &entry);
    for (; count; count--, entry += size)
        if ((size_t)entry[0] * 256 + entry[1] == group)
            return (const char *)entry + 2;
    return NULL;
}

struct str regex_group(const struct regex *regex, size_t group) {
    const PCRE2_SIZE *spans = pcre2_get_ovector_pointer(regex->match);
    if (group > regex_group_count(regex) || spans[2 * group] == PCRE2_UNSET)
        return (struct str){0};
    return str_slice(regex->subject, spans[2 * group], spans[2 * group + 1]);
}

/* The expanders below take what follows a backslash, and return how much they used, or -1. */

static int expand_group(const struct regex *regex, struct str name, struct buf *out,
                        struct error *err) {
    int64_t group;
    if (!str_to_int(name, &group))
        group = regex_group_number(regex, name);
    if (group < 0 || (size_t)group > regex_group_count(regex))
        return error_set(err, "the replacement names group %.*s, which '%s' does not have",
                         STR_ARG(name), regex->pattern.data);
    buf_add(out, regex_group(regex, (size_t)group));
    return (int)name.len;
}

/* A leading zero or three octal digits make a character. Other digits name a group. */
static int expand_digits(const struct regex *regex, struct str rest, struct buf *out,
                         struct error *err) {
    int32_t c = 0;
    size_t len = 0;
    for (; len < MIN(rest.len, 3) && rest.data[len] >= '0' && rest.data[len] <= '7'; len++)
        c = c * 8 + rest.data[len] - '0';
    if (rest.data[0] == '0' || len == 3) {
        utf8_add(out, c);
        return (int)len;
    }
    len = rest.len > 1 && isdigit((unsigned char)rest.data[1]) ? 2 : 1;
    return expand_group(regex, str_slice(rest, 0, len), out, err);
}

static int expand_escape(const struct regex *regex, struct str rest, struct buf *out,
                         struct error *err) {
    static const char letters[] = "abfnrtv\\", meanings[] = "\a\b\f\n\r\t\v\\";
    if (!rest.len)
        return error_set(err, "the replacement ends in a lone backslash");
    unsigned char c = rest.data[0];
    if (isdigit(c))
        return expand_digits(regex, rest, out, err);
    ptrdiff_t end = str_starts_with(rest, STR("g<")) ? str_find(rest, STR(">")) : -1;
    if (end > 0)
        return expand_group(regex, str_slice(rest, 2, (size_t)end), out, err) < 0 ? -1 : end + 1;
    const char *known = c ? strchr(letters, c) : NULL;
    if (!known && isalpha(c))
        return error_set(err, "the replacement has the unknown escape \\%c", c);
    buf_add_char(out, known ? meanings[known - letters] : '\\');
    return known != NULL;
}

int regex_expand(const struct regex *regex, struct str replacement, struct buf *out,
                 struct error *err) {
    ptrdiff_t at;
    while ((at = str_find(replacement, STR("\\"))) >= 0) {
        buf_add(out, str_slice(replacement, 0, (size_t)at));
        replacement = str_slice(replacement, (size_t)at + 1, replacement.len);
        int used = expand_escape(regex, replacement, out, err);
        if (used < 0)
            return -1;
        if (out->len > REGEX_MAX_OUTPUT_BYTES)
            break;
        replacement = str_slice(replacement, (size_t)used, replacement.len);
    }
    buf_add(out, replacement);
    if (out->len > REGEX_MAX_OUTPUT_BYTES)
        return error_set(err, "the replaced text grows past %zu bytes", REGEX_MAX_OUTPUT_BYTES);
    return 0;
}

int64_t regex_replace(struct regex *regex, struct str subject, struct str replacement, size_t count,
                      struct buf *out, struct error *err) {
    subject = subject.data ? subject : STR("");
    struct regex_cursor cursor = {0};
    size_t done = 0, copied = 0;
    int found = 0;
    while ((!count || done < count) && (found = regex_next(regex, subject, &cursor, err)) > 0) {
        buf_add(out, str_slice(subject, copied, cursor.offset - regex_group(regex, 0).len));
        if (regex_expand(regex, replacement, out, err) < 0)
            return -1;
        copied = cursor.offset;
        done++;
    }
    buf_add(out, str_slice(subject, copied, subject.len));
    return found < 0 ? -1 : (int64_t)done;
}
