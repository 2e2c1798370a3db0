/* Splits a template into text and the tokens of its tags, and applies white space control. */
#include "render/jinja/parser.h"
#include "render/jinja/text.h"

#include <ctype.h>

enum opening_kind {
    OPENING_TAG,
    OPENING_OUTPUT,
    OPENING_COMMENT,
    OPENING_LINE_STATEMENT,
    OPENING_LINE_COMMENT,
    OPENING_KINDS,
};

struct opening {
    enum opening_kind kind;
    size_t from, to; /* With the indentation of a line prefix, and without the sign. */
};

struct lexer {
    struct parser *p;
    struct str source; /* Terminated, so one byte of lookahead is always safe. */
    struct str opens[OPENING_KINDS], closes[OPENING_COMMENT + 1];
    bool may_open[256];
    size_t at;
    size_t counted; /* `line` is that of this offset. */
    uint32_t line;
};

static uint32_t line_at(struct lexer *lx, size_t offset) {
    for (; lx->counted < offset; lx->counted++)
        lx->line += lx->source.data[lx->counted] == '\n';
    return lx->line;
}

static void emit(struct lexer *lx, enum token_kind kind, size_t from, size_t to) {
    struct parser *p = lx->p;
    if (p->token_count == p->token_cap)
        p->tokens = xgrow(p->tokens, p->token_count, &p->token_cap, sizeof *p->tokens);
    p->tokens[p->token_count++] =
        (struct token){kind, line_at(lx, from), str_slice(lx->source, from, to)};
}

static struct str rest_from(const struct lexer *lx, size_t at) {
    return str_slice(lx->source, at, lx->source.len);
}

static bool is_at(const struct lexer *lx, size_t at, struct str text) {
    return text.len && lx->source.data[at] == text.data[0] &&
           str_starts_with(rest_from(lx, at), text);
}

static size_t skip_space(const struct lexer *lx, size_t at) {
    return lx->source.len - jinja_strip_left(rest_from(lx, at)).len;
}

static bool starts_line(const struct lexer *lx, size_t at) {
    return at == 0 || lx->source.data[at - 1] == '\n';
}

/* Takes the "-" or "+" at `*at`, if there is one. */
static char take_sign(const struct lexer *lx, size_t *at) {
    char c = lx->source.data[*at];
    return c == '-' || c == '+' ? lx->source.data[(*at)++] : '\0';
}

/* Where the blanks before `at` begin. */
static size_t indentation_of(const struct lexer *lx, size_t at) {
    while (at > lx->at && !starts_line(lx, at) && isspace((unsigned char)lx->source.data[at - 1]))
        at--;
    return at;
}

/* Finds the first opening; of several at one place, the longest. */
static bool find_opening(const struct lexer *lx, struct opening *found) {
    for (size_t at = lx->at; at < lx->source.len; at++) {
        if (!lx->may_open[(unsigned char)lx->source.data[at]])
            continue;
        found->to = at;
        for (enum opening_kind kind = 0; kind < OPENING_KINDS; kind++) {
            size_t to = at + lx->opens[kind].len;
            if (to <= found->to || !is_at(lx, at, lx->opens[kind]))
                continue;
            size_t from = kind >= OPENING_LINE_STATEMENT ? indentation_of(lx, at) : at;
            if (kind < OPENING_LINE_STATEMENT || starts_line(lx, from) ||
                (kind == OPENING_LINE_COMMENT &&
                 !isspace((unsigned char)lx->source.data[from - 1])))
                *found = (struct opening){kind, from, to};
        }
        if (found->to > at)
            return true;
    }
    return false;
}

/* Emits the text up to an opening at `to` that has this sign. */
static void emit_text(struct lexer *lx, size_t to, char sign, bool is_output) {
    if (sign == '-') {
        to = lx->at + jinja_strip_right(str_slice(lx->source, lx->at, to)).len;
    } else if (!sign && !is_output && lx->p->options->lstrip_blocks) {
        size_t indented = indentation_of(lx, to);
        to = starts_line(lx, indented) ? indented : to;
    }
    if (to > lx->at)
        emit(lx, TOKEN_TEXT, lx->at, to);
}

/* If a tag of this kind closes at `at`, returns where the text after it begins; else 0. */
static size_t past_closing(const struct lexer *lx, size_t at, enum opening_kind kind) {
    struct str closing = lx->closes[kind];
    char c = lx->source.data[at];
    if (c == '-' && is_at(lx, at + 1, closing))
        return skip_space(lx, at + 1 + closing.len);
    if (c == '+' && kind != OPENING_OUTPUT && is_at(lx, at + 1, closing))
        return at + 1 + closing.len;
    if (!is_at(lx, at, closing))
        return 0;
    at += closing.len;
    return at + (kind != OPENING_OUTPUT && lx->p->options->trim_blocks && is_at(lx, at, STR("\n")));
}

/* A line statement takes the blank lines after it along. */
static size_t past_line_end(const struct lexer *lx, size_t at) {
    size_t end = skip_space(lx, at);
    if (end == lx->source.len)
        return end;
    while (end > at && !starts_line(lx, end))
        end--;
    return end > at ? end : 0;
}

/* If the tag whose inside begins at `at` holds just `word`, returns its end; else 0. */
static size_t past_bare_tag(const struct lexer *lx, size_t at, struct str word) {
    at = skip_space(lx, at);
    return is_at(lx, at, word) ? past_closing(lx, skip_space(lx, at + word.len), OPENING_TAG) : 0;
}

static bool lex_raw(struct lexer *lx) {
    size_t start = past_bare_tag(lx, lx->at, STR("raw"));
    if (!start)
        return false;
    /* The line break after "raw" is kept even under trim_blocks. */
    lx->at = start - (lx->source.data[start - 1] == '\n' &&
                      !memchr(lx->source.data + lx->at, '-', start - lx->at));
    for (size_t at = lx->at; at < lx->source.len; at++) {
        if (!is_at(lx, at, lx->opens[OPENING_TAG]))
            continue;
        size_t inside = at + lx->opens[OPENING_TAG].len;
        char sign = take_sign(lx, &inside);
        size_t end = past_bare_tag(lx, inside, STR("endraw"));
        if (end) {
            emit_text(lx, at, sign, false);
            lx->at = end;
            return true;
        }
    }
    jinja_refuse(lx->p, line_at(lx, lx->at), "this 'raw' has no 'endraw'");
}

static void skip_comment(struct lexer *lx) {
    size_t end = 0;
    for (size_t at = lx->at; !end && at < lx->source.len; at++)
        end = past_closing(lx, at, OPENING_COMMENT);
    if (!end)
        jinja_refuse(lx->p, line_at(lx, lx->at), "this comment is never closed");
    lx->at = end;
}

static size_t symbol_length(const char *s) {
    if ((s[1] == '=' && strchr("=!<>", s[0])) || (s[1] == s[0] && strchr("*/", s[0])))
        return 2;
    return strchr("+-*/%~[](){}<>=.:|,", s[0]) ? 1 : 0;
}

static void lex_string(struct lexer *lx) {
    const char *data = lx->source.data;
    size_t end = lx->at + 1;
    while (end < lx->source.len && data[end] != data[lx->at])
        end += data[end] == '\\' ? 2 : 1;
    if (end >= lx->source.len)
        jinja_refuse(lx->p, line_at(lx, lx->at), "this string is never closed");
    emit(lx, TOKEN_STRING, lx->at + 1, end);
    lx->at = end + 1;
}

/* Emits one token, and returns how it changes the count of open brackets. */
static int lex_token(struct lexer *lx) {
    struct str rest = rest_from(lx, lx->at);
    char c = rest.data[0];
    if (c == '\'' || c == '"') {
        lex_string(lx);
        return 0;
    }
    enum token_kind kind = TOKEN_NUMBER;
    size_t len = jinja_number_length(rest, rest.data[-1] != '.'); /* As in "a.0.1". */
    if (!len && (len = jinja_word_length(rest)))
        kind = TOKEN_NAME;
    if (!len && c && (len = symbol_length(rest.data)))
        kind = TOKEN_SYMBOL;
    if (!len)
        jinja_refuse(lx->p, line_at(lx, lx->at), "unexpected character '%c' (byte 0x%02x)",
                     isgraph((unsigned char)c) ? c : '?', (unsigned char)c);
    emit(lx, kind, lx->at, lx->at + len);
    lx->at += len;
    return (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
}

static void lex_tag(struct lexer *lx, enum opening_kind kind) {
    uint32_t line = line_at(lx, lx->at);
    bool by_line = kind == OPENING_LINE_STATEMENT;
    emit(lx, kind == OPENING_OUTPUT ? TOKEN_OUTPUT_START : TOKEN_TAG_START, lx->at, lx->at);
    for (int open = 0;; open += lex_token(lx)) {
        size_t next = skip_space(lx, lx->at), end = 0;
        if (open <= 0)
            end = by_line ? past_line_end(lx, lx->at) : past_closing(lx, next, kind);
        if (end) {
            emit(lx, kind == OPENING_OUTPUT ? TOKEN_OUTPUT_END : TOKEN_TAG_END, lx->at, lx->at);
            lx->at = end;
            return;
        }
        if (next == lx->source.len)
            jinja_refuse(lx->p, line, "this tag is never closed");
        lx->at = next;
    }
}

static void read_delimiters(struct lexer *lx, const struct jinja_options *options) {
    const char *const opens[OPENING_KINDS] = {
        options->block_start_string,   options->variable_start_string,
        options->comment_start_string, options->line_statement_prefix,
        options->line_comment_prefix,
    };
    for (size_t i = 0; i < OPENING_KINDS; i++) {
        if (opens[i]) {
            lx->opens[i] = str_of(opens[i]);
            lx->may_open[(unsigned char)opens[i][0]] = true;
        }
    }
    lx->closes[OPENING_TAG] = str_of(options->block_end_string);
    lx->closes[OPENING_OUTPUT] = str_of(options->variable_end_string);
    lx->closes[OPENING_COMMENT] = str_of(options->comment_end_string);
}

void jinja_lex(struct parser *p) {
    struct lexer lx = {.p = p, .source = p->template->source, .line = 1};
    read_delimiters(&lx, p->options);
    for (struct opening opening = {0}; find_opening(&lx, &opening);) {
        char sign = take_sign(&lx, &opening.to);
        emit_text(&lx, opening.from, sign, opening.kind == OPENING_OUTPUT);
        lx.at = opening.to;
        if (opening.kind == OPENING_COMMENT)
            skip_comment(&lx);
        else if (opening.kind == OPENING_LINE_COMMENT)
            lx.at += strcspn(lx.source.data + lx.at, "\n");
        else if (opening.kind != OPENING_TAG || !lex_raw(&lx))
            lex_tag(&lx, opening.kind);
    }
    emit_text(&lx, lx.source.len, '+', false);
    emit(&lx, TOKEN_END, lx.source.len, lx.source.len);
}
