/* The ways in, and the steps that every rule of the grammar is made of. */
#include "render/puppet/parser.h"

#include "base/utf8.h"

#include <sys/param.h>

enum {
    QUOTED_BYTES = 40
};

void pp_fail(struct pp_parser *parser, uint32_t line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (!parser->failed)
        error_format(parser->err, 0, "%s:%u: %s", parser->file, line,
                     arena_vprintf(parser->arena, format, args));
    va_end(args);
    parser->failed = true;
    parser->at.token = (struct pp_token){.line = line};
}

struct pp_node *pp_node_new(struct pp_parser *parser, enum pp_kind kind, uint32_t line,
                            struct str text) {
    struct pp_node *node = arena_alloc(parser->arena, sizeof *node);
    *node = (struct pp_node){kind, line, .file = parser->file,
                             .text = text.len ? arena_str(parser->arena, text) : STR("")};
    return node;
}

struct pp_node *pp_add(struct pp_parser *parser, struct pp_node *node, struct pp_node *part) {
    node->parts = arena_grow(parser->arena, node->parts, node->len, &node->cap, sizeof(void *));
    node->parts[node->len++] = part;
    node->height = part ? MAX(node->height, part->height + 1) : node->height;
    if (node->height > PUPPET_MAX_HEIGHT)
        pp_fail(parser, node->line, "this chain is longer than %d", PUPPET_MAX_HEIGHT);
    return node;
}

bool pp_descend(struct pp_parser *parser) {
    if (parser->nesting == PUPPET_MAX_NESTING)
        pp_fail(parser, parser->at.line, "this nests deeper than %d levels", PUPPET_MAX_NESTING);
    parser->nesting += !parser->failed;
    return !parser->failed;
}

bool pp_is(const struct pp_parser *parser, const char *text) {
    const struct pp_token *token = &parser->at.token;
    return (token->kind == PP_TOKEN_MARK || token->kind == PP_TOKEN_WORD) &&
           token->text.data[0] == text[0] && str_is(token->text, text);
}

bool pp_take(struct pp_parser *parser, const char *text) {
    bool found = pp_is(parser, text);
    if (found)
        pp_advance(parser);
    return found;
}

/* A string is not quoted back, since it may be a secret. */
void pp_fail_expecting(struct pp_parser *parser, const char *what) {
    const struct pp_token token = parser->at.token;
    if (!token.kind)
        pp_fail(parser, token.line, "the text ends where it needs %s", what);
    else if (token.node && (token.node->kind == PP_STRING || token.node->kind == PP_INTERPOLATED))
        pp_fail(parser, token.line, "there is text where it needs %s", what);
    else
        pp_fail(parser, token.line, "there is '%.*s' where it needs %s",
                (int)MIN(token.text.len, QUOTED_BYTES), token.text.data, what);
}

void pp_expect(struct pp_parser *parser, const char *text) {
    if (!pp_take(parser, text))
        pp_fail_expecting(parser, arena_printf(parser->arena, "'%s'", text));
}

bool pp_goes_on(struct pp_parser *parser, const char *closer, bool is_first) {
    if (!is_first && !pp_take(parser, ",") && !pp_is(parser, closer))
        pp_fail_expecting(parser, arena_printf(parser->arena, "',' or '%s'", closer));
    return !pp_take(parser, closer) && !parser->failed;
}

/* These need no parentheses. */
static bool starts_bare_call(const struct pp_parser *parser) {
    static const char *const names[] = {"include", "require", "contain", "realize", "tag",
                                        "fail",    "err",     "warning", "notice",  "info",
                                        "debug",   "return",  "next",    "import"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (pp_is(parser, names[i]))
            return !pp_is_next(parser, "(") && !pp_is_next(parser, "{") && !pp_is_next(parser, "}");
    return false;
}

static struct pp_node *statement(struct pp_parser *parser) {
    const struct pp_token token = parser->at.token;
    if (token.kind == PP_TOKEN_TEXT || pp_is(parser, "<%=")) {
        struct pp_node *node = pp_node_new(parser, PP_RENDER, token.line, STR(""));
        pp_advance(parser);
        pp_add(parser, node, token.node ?: pp_assignment(parser));
        if (!token.node)
            pp_expect(parser, "%>");
        return node;
    }
    if (!starts_bare_call(parser))
        return pp_assignment(parser);
    struct pp_node *call =
        pp_add(parser, pp_node_new(parser, PP_CALL, token.line, token.text), NULL);
    pp_advance(parser);
    do
        pp_add(parser, call, pp_assignment(parser));
    while (pp_take(parser, ","));
    return call;
}

/* A misspelt `include` would otherwise be two bare words, and do nothing in silence. */
static void check_effect(struct pp_parser *parser, const struct pp_node *node) {
    if (node->kind <= PP_HASH)
        pp_fail(parser, node->line, "%s%s has no effect here",
                node->kind == PP_WORD ? "the word " : "this value",
                node->kind == PP_WORD ? node->text.data : "");
}

static struct pp_node *statements(struct pp_parser *parser) {
    struct pp_node *block = pp_node_new(parser, PP_BLOCK, parser->at.token.line, STR(""));
    while (parser->at.token.kind && !pp_is(parser, "}")) {
        if (pp_take(parser, ";"))
            continue;
        if (block->len && parser->at.mode == PP_IN_MANIFEST)
            check_effect(parser, block->parts[block->len - 1]);
        pp_add(parser, block, statement(parser));
    }
    return block;
}

struct pp_node *pp_braced(struct pp_parser *parser) {
    pp_expect(parser, "{");
    struct pp_node *block = statements(parser);
    pp_expect(parser, "}");
    return block;
}

static struct pp_node *parse(struct pp_parser *parser, struct str text, enum pp_mode mode) {
    parser->at = (struct pp_cursor){utf8_without_bom(text), .line = 1, .mode = mode};
    struct pp_node *template = pp_node_new(parser, PP_TEMPLATE, 1, STR(""));
    pp_advance(parser);
    if (mode == PP_IN_TEXT)
        pp_add(parser, template, pp_take(parser, "|") ? pp_parameters(parser, "|") : NULL);
    struct pp_node *block = statements(parser);
    if (parser->at.token.kind)
        pp_fail(parser, parser->at.token.line, "this '}' closes nothing");
    pp_add(parser, template, block);
    return parser->failed ? NULL : mode == PP_IN_TEXT ? template : block;
}

static bool fits(struct str text, const char *file, struct error *err) {
    if (text.len > PUPPET_MAX_BYTES)
        error_format(err, 0, "%s is over %d MiB", file, PUPPET_MAX_BYTES >> 20);
    return text.len <= PUPPET_MAX_BYTES;
}

struct pp_node *puppet_parse(struct arena *arena, struct str text, const char *file,
                             struct error *err) {
    CLEANUP(buf_free) struct buf plain = {0};
    if (!fits(text, file, err))
        return NULL;
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] != '\r' || i + 1 == text.len || text.data[i + 1] != '\n')
            buf_add_char(&plain, text.data[i]);
    struct pp_parser parser = {arena, file, .err = err};
    return parse(&parser, str_bytes(buf_text(&plain), plain.len), PP_IN_MANIFEST);
}

struct pp_node *puppet_parse_epp(struct arena *arena, struct str text, const char *file,
                                 struct error *err) {
    struct pp_parser parser = {arena, file, .err = err};
    return fits(text, file, err) ? parse(&parser, arena_str(arena, text), PP_IN_TEXT) : NULL;
}
