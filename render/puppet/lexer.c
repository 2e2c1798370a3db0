/* Tokens, one at a time: what a slash or a bracket means turns on what came before it. */
#include "render/puppet/parser.h"

#include "base/buf.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

/* Each comes before any that it starts with. */
static const char *const marks[] = {
    "<<|", "|>>", "<|", "|>", "=>", "+>", "->", "~>", "<-", "<~", "==", "!=", "=~", "!~",
    "<=",  ">=",  "<<", ">>", "@@", "{",  "}",  "[",  "]",  "(",  ")",  ",",  ";",  ":",
    ".",   "|",   "?",  "@",  "=",  "<",  ">",  "!",  "+",  "-",  "*",  "/",  "%",
};

static bool is_word_byte(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool opens_with(struct str text, const char *prefix) {
    return str_starts_with(text, str_of(prefix));
}

struct str pp_skip(struct pp_parser *parser, size_t count) {
    struct pp_cursor *at = &parser->at;
    struct str skipped = str_slice(at->rest, 0, count);
    for (size_t i = 0; i < count; i++)
        at->line += skipped.data[i] == '\n';
    at->rest = str_slice(at->rest, count, at->rest.len);
    return skipped;
}

/* The length of one space or comment. SIZE_MAX for a comment that never ends. */
static size_t blank_len(struct str text, bool in_template) {
    size_t len = 0;
    if (opens_with(text, "/*")) {
        ptrdiff_t end = str_find(str_slice(text, 2, text.len), STR("*/"));
        return end < 0 ? SIZE_MAX : (size_t)end + 4;
    }
    if (opens_with(text, "\xc2\xa0")) /* A no-break space, as pasted from a web page. */
        return 2;
    if (!opens_with(text, "#"))
        return text.len && isspace((unsigned char)text.data[0]);
    for (struct str rest = text; len < text.len && text.data[len] != '\n';
         rest = str_slice(text, ++len, text.len))
        if (in_template && (opens_with(rest, "%>") || opens_with(rest, "-%>")))
            break;
    return len;
}

static void skip_blanks(struct pp_parser *parser, struct pp_token *token) {
    struct pp_cursor *at = &parser->at;
    for (size_t len; (len = blank_len(at->rest, at->mode != PP_IN_MANIFEST));) {
        if (len == SIZE_MAX) {
            pp_fail(parser, at->line, "this comment has no end");
            return;
        }
        bool ends_line = at->rest.data[0] == '\n';
        if (ends_line && at->heredocs_end > at->rest.data)
            len = (size_t)(at->heredocs_end - at->rest.data);
        token->after_space = true;
        token->starts_line |= ends_line;
        pp_skip(parser, len);
    }
}

bool pp_is_next(const struct pp_parser *parser, const char *text) {
    struct str rest = parser->at.rest;
    for (size_t len; (len = blank_len(rest, false)) && len != SIZE_MAX;)
        rest = str_slice(rest, len, rest.len);
    return opens_with(rest, text);
}

/* Segments parted by "::". With `dashes`, one may have those inside it. */
static size_t name_len(struct str text, bool dashes) {
    size_t len = 0;
    for (size_t at = opens_with(text, "::") ? 2 : 0; at < text.len; at++) {
        if (is_word_byte(text.data[at]))
            len = at + 1;
        else if (len == at && len && opens_with(str_slice(text, at, text.len), "::"))
            at++;
        else if (!dashes || text.data[at] != '-' || !len || text.data[at - 1] == ':')
            break;
    }
    return len;
}

size_t pp_variable_len(struct str text) {
    return name_len(text, false);
}

static struct pp_node *lex_number(struct pp_parser *parser) {
    struct str rest = parser->at.rest;
    struct pp_node *node = pp_node_new(parser, PP_INT, parser->at.line, STR(""));
    size_t len = name_len(rest, false);
    if (len + 1 < rest.len && rest.data[len] == '.' && isdigit((unsigned char)rest.data[len + 1]))
        len += 1 + name_len(str_slice(rest, len + 1, rest.len), false);
    bool is_hex = len > 1 && tolower((unsigned char)rest.data[1]) == 'x';
    if (!is_hex && tolower((unsigned char)rest.data[len - 1]) == 'e' &&
        opens_with(str_slice(rest, len, rest.len), "-"))
        len += 1 + name_len(str_slice(rest, len + 1, rest.len), false);
    const char *text = arena_str(parser->arena, pp_skip(parser, len)).data;
    char *end;
    errno = 0;
    if (!is_hex && strpbrk(text, ".eE")) {
        node->kind = PP_FLOAT;
        node->real = strtod(text, &end);
    } else {
        node->integer = strtoll(text, &end, 0);
    }
    if (*end || errno)
        pp_fail(parser, node->line, "%s is not a number, or is out of range", text);
    return node;
}

static bool ends_value(const struct pp_token *token) {
    static const char *const leading[] = {"node", "in",    "and",    "or",
                                          "if",   "elsif", "unless", "case"};
    for (size_t i = 0; token->kind == PP_TOKEN_WORD && i < COUNT_OF(leading); i++)
        if (str_is(token->text, leading[i]))
            return false;
    return token->kind == PP_TOKEN_WORD || token->kind == PP_TOKEN_VALUE ||
           str_is(token->text, ")") || str_is(token->text, "]");
}

static struct pp_node *lex_regex(struct pp_parser *parser) {
    CLEANUP(buf_free) struct buf pattern = {0};
    struct str rest = parser->at.rest;
    size_t at = 1;
    for (; at < rest.len && rest.data[at] != '/'; at++) {
        if (rest.data[at] == '\\' && at + 1 < rest.len && rest.data[++at] != '/')
            buf_add_char(&pattern, '\\');
        buf_add_char(&pattern, rest.data[at]);
    }
    struct pp_node *node = pp_node_new(parser, PP_REGEX, parser->at.line, buf_str(&pattern));
    if (at == rest.len)
        pp_fail(parser, node->line, "this regular expression has no end");
    else
        pp_skip(parser, at + 1);
    return node;
}

static struct pp_node *lex_variable(struct pp_parser *parser) {
    pp_skip(parser, 1);
    struct str name = pp_skip(parser, pp_variable_len(parser->at.rest));
    if (!name.len)
        pp_fail(parser, parser->at.line, "a $ needs a variable's name after it");
    return pp_node_new(parser, PP_VARIABLE, parser->at.line, name);
}

/* NULL if no such token starts here. */
static struct pp_node *lex_value(struct pp_parser *parser) {
    struct str rest = parser->at.rest;
    char first = rest.data[0];
    if (first == '\'' || first == '"')
        return pp_lex_string(parser);
    if (opens_with(rest, "@("))
        return pp_lex_heredoc(parser);
    if (first == '$')
        return lex_variable(parser);
    if (isdigit((unsigned char)first))
        return lex_number(parser);
    if (first == '/' && !ends_value(&parser->at.token))
        return lex_regex(parser);
    size_t len = name_len(rest, false);
    if (len && isupper((unsigned char)rest.data[first == ':' ? 2 : 0]))
        return pp_node_new(parser, PP_TYPE, parser->at.line, pp_skip(parser, len));
    return NULL;
}

static void lex_code(struct pp_parser *parser, struct pp_token *token) {
    struct str rest = parser->at.rest;
    size_t len;
    if ((token->node = lex_value(parser))) {
        token->kind = PP_TOKEN_VALUE;
        token->text = str_slice(rest, 0, rest.len - parser->at.rest.len);
    } else if ((len = name_len(rest, true))) {
        token->kind = PP_TOKEN_WORD;
        token->text = pp_skip(parser, len);
    }
    for (size_t i = 0; !token->kind && i < COUNT_OF(marks); i++) {
        if (marks[i][0] == rest.data[0] && opens_with(rest, marks[i])) {
            token->kind = PP_TOKEN_MARK;
            token->text = pp_skip(parser, strlen(marks[i]));
        }
    }
    if (!token->kind)
        pp_fail(parser, token->line, "the byte 0x%02x has no meaning here", (uint8_t)rest.data[0]);
}

/* Steps over "%>" or "-%>", if that is next. */
static bool close_tag(struct pp_parser *parser) {
    struct pp_cursor *at = &parser->at;
    bool trims = opens_with(at->rest, "-%>");
    if (!trims && !opens_with(at->rest, "%>"))
        return false;
    pp_skip(parser, 2 + trims);
    while (trims && at->rest.len && isblank((unsigned char)at->rest.data[0]))
        pp_skip(parser, 1);
    if (trims && (opens_with(at->rest, "\n") || opens_with(at->rest, "\r\n")))
        pp_skip(parser, at->rest.data[0] == '\r' ? 2 : 1);
    at->mode = PP_IN_TEXT;
    return true;
}

static void skip_comment_tag(struct pp_parser *parser) {
    uint32_t line = parser->at.line;
    while (parser->at.rest.len && !close_tag(parser))
        pp_skip(parser, opens_with(parser->at.rest, "%%>") ? 3 : 1);
    if (parser->at.mode != PP_IN_TEXT)
        pp_fail(parser, line, "this comment has no end");
}

static void open_tag(struct pp_parser *parser, struct buf *text) {
    struct pp_cursor *at = &parser->at;
    bool trims = opens_with(at->rest, "<%-"), is_comment = opens_with(at->rest, "<%#");
    while ((trims || opens_with(at->rest, "<%#-")) && text->len &&
           isblank((unsigned char)text->data[text->len - 1]))
        text->len--;
    pp_skip(parser, 2 + trims);
    at->mode = PP_IN_CODE_TAG;
    if (is_comment)
        skip_comment_tag(parser);
}

/* Reads up to the next tag. A tag that prints is left for the next call, which makes it a mark. */
static void lex_text(struct pp_parser *parser, struct pp_token *token) {
    CLEANUP(buf_free) struct buf text = {0};
    struct pp_cursor *at = &parser->at;
    if (opens_with(at->rest, "<%=")) {
        *token = (struct pp_token){PP_TOKEN_MARK, pp_skip(parser, 3), .line = token->line};
        at->mode = PP_IN_PRINT_TAG;
    }
    while (at->rest.len && at->mode == PP_IN_TEXT && !opens_with(at->rest, "<%=")) {
        if (opens_with(at->rest, "<%%") || opens_with(at->rest, "%%>"))
            buf_add_text(&text, pp_skip(parser, 3).data[0] == '<' ? "<%" : "%>");
        else if (opens_with(at->rest, "<%"))
            open_tag(parser, &text);
        else
            buf_add(&text, pp_skip(parser, 1));
    }
    if (text.len)
        *token = (struct pp_token){PP_TOKEN_TEXT, STR("text"),
                                   pp_node_new(parser, PP_STRING, token->line, buf_str(&text)),
                                   .line = token->line};
}

void pp_advance(struct pp_parser *parser) {
    struct pp_cursor *at = &parser->at;
    struct pp_token token = {0};
    while (!token.kind && at->rest.len && !parser->failed) {
        enum pp_mode mode = at->mode;
        if (mode != PP_IN_TEXT)
            skip_blanks(parser, &token);
        token.line = at->line;
        if (mode == PP_IN_TEXT)
            lex_text(parser, &token);
        else if (mode != PP_IN_MANIFEST && close_tag(parser))
            token = mode == PP_IN_PRINT_TAG
                        ? (struct pp_token){PP_TOKEN_MARK, STR("%>"), .line = token.line}
                        : (struct pp_token){.after_space = true, .starts_line = true};
        else if (at->rest.len && !parser->failed)
            lex_code(parser, &token);
    }
    if (!token.kind && at->mode > PP_IN_TEXT)
        pp_fail(parser, at->line, "the last tag is not closed");
    at->token = token.kind && !parser->failed ? token : (struct pp_token){.line = at->line};
}
