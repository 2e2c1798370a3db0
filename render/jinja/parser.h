/* What the stages of parsing share: text to tokens, tokens to a tree, names to slots.
 *
 * A syntax error jumps back to jinja_parse, so these stages allocate only in the two arenas. */
#pragma once
#include "base/buf.h"
#include "render/jinja/tree.h"

#include <setjmp.h>

enum token_kind {
    TOKEN_END,
    TOKEN_TEXT,
    TOKEN_OUTPUT_START,
    TOKEN_OUTPUT_END,
    TOKEN_TAG_START,
    TOKEN_TAG_END,
    TOKEN_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    uint32_t line;
    struct str text; /* As written. A string is without its quotes. */
};

struct parser {
    struct arena *arena;   /* The tree's. */
    struct arena *scratch; /* Freed after parsing, like `tokens` and `text`. */
    const struct jinja_options *options;
    struct template *template;
    struct token *tokens;
    size_t token_count, token_cap;
    struct buf text;
    const struct token *at;
    int depth;
    unsigned uses; /* The USES_ flags of the body being read. */
    bool autoescape;
    struct error *err;
    jmp_buf escape;
};

_Noreturn void jinja_refuse(struct parser *p, uint32_t line, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Fills `tokens`, the last of which is TOKEN_END. */
void jinja_lex(struct parser *p);
/* The length of the number that `s` starts with, or 0. */
size_t jinja_number_length(struct str s, bool allow_fraction);
struct value *jinja_number_literal(struct parser *p, const struct token *token);
/* Appends to `text` a string with its escapes decoded, or plain text. */
void jinja_add_literal(struct parser *p, const struct token *token);

/* Whether the next token is this name or symbol. */
static inline bool jinja_sees(const struct parser *p, const char *text) {
    return (p->at->kind == TOKEN_NAME || p->at->kind == TOKEN_SYMBOL) &&
           p->at->text.data[0] == text[0] && str_is(p->at->text, text);
}

static inline bool jinja_accept(struct parser *p, const char *text) {
    return jinja_sees(p, text) && p->at++;
}

_Noreturn void jinja_expected(struct parser *p, const char *what);
void jinja_expect(struct parser *p, const char *text);
struct value *jinja_expect_name(struct parser *p);
/* Enters one level of nesting. The caller leaves it by lowering `depth`. */
void jinja_nest(struct parser *p);

/* A node on the line of the next token. */
RETURNS_NONNULL struct node *jinja_node(struct parser *p, enum node_kind kind, struct node *left);
RETURNS_NONNULL struct node *jinja_constant_node(struct parser *p, struct value *value);
RETURNS_NONNULL struct node *jinja_filter_node(struct parser *p, const char *name,
                                               struct node *subject);

/* Links `node` at `*tail`, and returns the new tail. */
static inline struct node **jinja_chain(struct node **tail, struct node *node) {
    *tail = node;
    return &node->next;
}

struct node *jinja_parse_expression(struct parser *p);
/* Expressions with optional commas. Unless `with_choice`, an "if" ends them. */
struct node *jinja_parse_tuple(struct parser *p, bool with_choice);
/* A name, or names to unpack into. */
struct node *jinja_parse_target(struct parser *p);
struct node *jinja_parse_filter(struct parser *p, struct node *subject);
struct node *jinja_parse_template(struct parser *p);

/* Gives every variable of the parsed template its slot. */
void jinja_resolve(struct parser *p);
