/* What the lexer and the parser share. The lexer calls back for the expressions inside a string.
 *
 * After the first failure every token is the end of the input, and every rule still returns a
 * node, so that no rule needs to check. */
#pragma once
#include "render/puppet/syntax.h"

enum pp_token_kind {
    PP_TOKEN_END,
    PP_TOKEN_MARK,  /* Punctuation. */
    PP_TOKEN_WORD,  /* A bare word or a keyword. */
    PP_TOKEN_VALUE, /* Whatever is a node by itself: a number, string, regex, type or variable. */
    PP_TOKEN_TEXT,  /* A template's own text. */
};

struct pp_token {
    enum pp_token_kind kind;
    struct str text; /* As written. */
    struct pp_node *node;
    uint32_t line;
    bool after_space, starts_line;
};

enum pp_mode {
    PP_IN_MANIFEST,
    PP_IN_TEXT,
    PP_IN_CODE_TAG,
    PP_IN_PRINT_TAG,
};

/* Where the lexer is. A string's expression or a heredoc gets one of its own. */
struct pp_cursor {
    struct str rest; /* A NUL follows it, though not always at once. */
    uint32_t line;
    enum pp_mode mode;
    const char *heredocs_end; /* Where the next line starts, if heredocs lie between. */
    struct pp_token token;
};

struct pp_parser {
    struct arena *arena;
    const char *file;
    struct pp_cursor at;
    int nesting;
    bool failed;
    struct error *err;
};

void pp_fail(struct pp_parser *parser, uint32_t line, const char *format, ...) PRINTF_LIKE(3, 4);
RETURNS_NONNULL struct pp_node *pp_node_new(struct pp_parser *parser, enum pp_kind kind,
                                            uint32_t line, struct str text);
/* Appends a part, which may be NULL, and returns `node`. */
struct pp_node *pp_add(struct pp_parser *parser, struct pp_node *node, struct pp_node *part);
/* False, with a failure, past the limit. Otherwise the caller lowers `nesting` again. */
bool pp_descend(struct pp_parser *parser);

/* Reads the next token into `parser->at.token`. */
void pp_advance(struct pp_parser *parser);
/* Moves on by `count` bytes, counting lines, and returns them. */
struct str pp_skip(struct pp_parser *parser, size_t count);
/* Whether `text` follows the present token, after any space and comments. */
bool pp_is_next(const struct pp_parser *parser, const char *text);
/* The length of the variable's name that starts `text`, or 0. */
size_t pp_variable_len(struct str text);

/* The cursor is at the opening quote, or at "@(". */
struct pp_node *pp_lex_string(struct pp_parser *parser);
struct pp_node *pp_lex_heredoc(struct pp_parser *parser);

/* The rest is the parser's own. */

bool pp_is(const struct pp_parser *parser, const char *text); /* A mark or a word. */
bool pp_take(struct pp_parser *parser, const char *text);
void pp_expect(struct pp_parser *parser, const char *text);
void pp_fail_expecting(struct pp_parser *parser, const char *what);
/* Whether a list goes on, before its first item or after a comma. It takes `closer`. */
bool pp_goes_on(struct pp_parser *parser, const char *closer, bool is_first);

struct pp_node *pp_expression(struct pp_parser *parser);
/* An expression, or a resource, an arrow or an assignment. */
struct pp_node *pp_assignment(struct pp_parser *parser);
/* A name with any parameters in brackets. */
struct pp_node *pp_type_name(struct pp_parser *parser);
struct pp_node *pp_parameters(struct pp_parser *parser, const char *closer);
struct pp_node *pp_braced(struct pp_parser *parser);
/* From the brace that opens them to the one that closes them. */
struct pp_node *pp_braced_attributes(struct pp_parser *parser);
/* NULL if the present word starts no conditional or definition. */
struct pp_node *pp_keyword_form(struct pp_parser *parser);
bool pp_may_be_resource_type(const struct pp_node *node);
/* From the brace after `type`. It may turn out to be defaults or an override. */
struct pp_node *pp_resource_bodies(struct pp_parser *parser, struct pp_node *type,
                                   enum pp_form form);
