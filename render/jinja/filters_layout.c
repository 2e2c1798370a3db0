/* Filters that lay text out in lines: indent, wordwrap and pprint. */
#include "render/jinja/builtin.h"
#include "render/jinja/text.h"

#include <ctype.h>

enum {
    PPRINT_WIDTH = 80,
};

static struct value *run_indent(struct render *r, const struct call *c) {
    struct str s = jinja_need_str(r, c->self), line;
    size_t start = r->out.len;
    if (value_is(c->arg[0], VALUE_STR))
        jinja_emit(r, c->arg[0]->str);
    else
        jinja_emit_repeated(r, STR(" "), jinja_int_or(r, c->arg[0], 4));
    struct str indentation = jinja_take(r, start)->str;
    bool first = jinja_truth(r, c->arg[1]), blank = jinja_truth(r, c->arg[2]);
    jinja_emit(r, s);
    jinja_emit(r, STR("\n")); /* So that a final line break is followed by an empty line. */
    s = jinja_take(r, start)->str;
    for (size_t i = 0; jinja_take_line(&s, false, &line); i++) {
        jinja_emit(r, i ? STR("\n") : STR(""));
        jinja_emit(r, (i ? line.len || blank : first) ? indentation : STR(""));
        jinja_emit(r, line);
    }
    return jinja_take(r, start);
}

struct wrapper {
    struct str line;
    size_t width;
    bool break_words, break_hyphens;
};

/* The byte at an offset that may lie off either end. */
static int byte_at(const struct wrapper *w, size_t at) {
    return at < w->line.len ? (unsigned char)w->line.data[at] : ' ';
}

static bool is_letter(const struct wrapper *w, size_t at) {
    return isalpha(byte_at(w, at)) || byte_at(w, at) == '_' || byte_at(w, at) >= 0x80;
}

static bool is_word_byte(const struct wrapper *w, size_t at) {
    return is_letter(w, at) || isdigit(byte_at(w, at));
}

/* The length of a dash made of hyphens that starts at `at` between two words, or 0. */
static size_t dash_length(const struct wrapper *w, size_t at) {
    int before = byte_at(w, at - 1);
    size_t end = at;
    if (!is_word_byte(w, at - 1) && !(before && strchr("!\"'&.,?", before)))
        return 0;
    while (byte_at(w, end) == '-')
        end++;
    return end - at > 1 && is_word_byte(w, end) ? end - at : 0;
}

/* Whether `at` is a hyphen that joins two words of at least two letters. */
static bool joins_words(const struct wrapper *w, size_t at) {
    return byte_at(w, at) == '-' && is_letter(w, at - 1) && is_letter(w, at + 1) &&
           is_letter(w, at - 2 - (byte_at(w, at - 2) == '-')) &&
           is_letter(w, at + 2 + (byte_at(w, at + 2) == '-'));
}

/* The next place after `at` where a line may break. */
static size_t next_break(const struct wrapper *w, size_t at) {
    bool space = isspace(byte_at(w, at));
    if (w->break_hyphens && dash_length(w, at))
        return at + dash_length(w, at);
    while (++at < w->line.len && space == !!isspace(byte_at(w, at))) {
        if (w->break_hyphens && joins_words(w, at))
            return at + 1;
        if (w->break_hyphens && dash_length(w, at))
            break;
    }
    return at;
}

/* How many bytes of a word that is longer than any line go on one with `room` left. */
static size_t cut_word(const struct wrapper *w, struct str word, size_t room) {
    size_t len = jinja_char_offset(word, room);
    const char *hyphen = w->break_hyphens ? memrchr(word.data, '-', len) : NULL;
    size_t before = hyphen ? (size_t)(hyphen - word.data) : 0;
    for (size_t i = 0; i < before; i++)
        if (word.data[i] != '-')
            return before + 1;
    return len;
}

/* Fills one line from `*at`, where the piece up to `*end` comes next. */
static struct str fill_line(const struct wrapper *w, size_t *at, size_t *end) {
    size_t start = *at, last = start, room = w->width;
    while (*at < w->line.len) {
        *end = *end > *at ? *end : next_break(w, *at);
        struct str piece = str_slice(w->line, *at, *end);
        bool fits = jinja_char_offset(piece, room) == piece.len;
        if (!fits &&
            (jinja_char_offset(piece, w->width) == piece.len || (!w->break_words && *at > start)))
            break;
        last = *at;
        *at += !fits && w->break_words ? cut_word(w, piece, room) : piece.len;
        if (!fits)
            break;
        room -= jinja_char_count(piece);
    }
    return str_slice(w->line, start, jinja_strip(str_slice(w->line, last, *at)).len ? *at : last);
}

static void wrap_line(struct render *r, const struct wrapper *w, struct str newline) {
    bool any = false;
    for (size_t at = 0, end = 0; at < w->line.len;) {
        while (any && at < w->line.len && isspace(byte_at(w, at)))
            at++;
        struct str filled = fill_line(w, &at, &end);
        jinja_emit(r, any && filled.len ? newline : STR(""));
        jinja_emit(r, filled);
        any |= filled.len > 0;
    }
}

static struct value *run_wordwrap(struct render *r, const struct call *c) {
    struct str rest = jinja_need_str(r, c->self);
    struct str newline = jinja_str_or(r, c->arg[2], r->env->options.newline_sequence);
    int64_t width = jinja_int_or(r, c->arg[0], 79);
    if (width < 1 && rest.len)
        jinja_fail(r, "the width must be at least 1");
    struct wrapper w = {
        .width = (size_t)width,
        .break_words = !c->arg[1] || jinja_truth(r, c->arg[1]),
        .break_hyphens = !c->arg[3] || jinja_truth(r, c->arg[3]),
    };
    size_t start = r->out.len;
    for (size_t i = 0; jinja_take_line(&rest, false, &w.line); i++) {
        jinja_emit(r, i ? newline : STR(""));
        wrap_line(r, &w, newline);
    }
    return jinja_take(r, start);
}

/* Prints on one line what fits there, with `reserve` columns kept for closing brackets. */
static void pprint(struct render *r, struct value *value, size_t column, size_t reserve) {
    size_t start = r->out.len;
    bool is_map = value->type == VALUE_MAP;
    jinja_print_repr(r, value);
    size_t width = jinja_char_count(str_slice(buf_str(&r->out), start, r->out.len));
    size_t count = is_map ? value->map.len : value->type == VALUE_LIST ? value->list.len : 0;
    if (!count || column + width + reserve <= PPRINT_WIDTH)
        return;
    struct str closing = is_map             ? STR("}")
                         : !value->is_tuple ? STR("]")
                         : count == 1       ? STR(",)")
                                            : STR(")");
    r->out.len = start + 1;
    for (size_t i = 0; i < count; i++) {
        jinja_emit(r, i ? STR(",\n") : STR(""));
        jinja_emit_repeated(r, STR(" "), i ? (int64_t)column + 1 : 0);
        size_t key_start = r->out.len;
        if (is_map) {
            jinja_print_repr(r, value->map.entries[i].key);
            jinja_emit(r, STR(": "));
        }
        pprint(r, is_map ? value->map.entries[i].value : value->list.items[i],
               column + 1 + jinja_char_count(str_slice(buf_str(&r->out), key_start, r->out.len)),
               i + 1 == count ? reserve + closing.len : 1);
    }
    jinja_emit(r, closing);
}

static struct value *run_pprint(struct render *r, const struct call *c) {
    size_t start = r->out.len;
    pprint(r, jinja_with_sorted_keys(r, c->self, true), 0, 0);
    return jinja_take(r, start);
}

const struct builtin jinja_layout_filters[] = {
    {"indent", run_indent, .parameters = {"width", "first", "blank"}},
    {"pprint", .run = run_pprint},
    {"python", .run = run_pprint},
    {"wordwrap", run_wordwrap,
     .parameters = {"width", "break_long_words", "wrapstring", "break_on_hyphens"}},
    {0},
};
