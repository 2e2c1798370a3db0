/* Conditionals, definitions and resources. */
#include "render/puppet/parser.h"

#include "base/buf.h"

/* Takes the keyword. */
static struct pp_node *begin(struct pp_parser *parser, enum pp_kind kind) {
    struct pp_node *node = pp_node_new(parser, kind, parser->at.token.line, STR(""));
    pp_advance(parser);
    return node;
}

static struct pp_node *conditional(struct pp_parser *parser) {
    bool is_unless = pp_is(parser, "unless");
    struct pp_node *node = begin(parser, PP_IF);
    do {
        struct pp_node *test = pp_expression(parser);
        if (is_unless)
            test = pp_add(parser, pp_node_new(parser, PP_NOT, node->line, STR("")), test);
        pp_add(parser, node, test);
        pp_add(parser, node, pp_braced(parser));
    } while (!is_unless && pp_take(parser, "elsif"));
    return pp_take(parser, "else") ? pp_add(parser, node, pp_braced(parser)) : node;
}

static struct pp_node *cases(struct pp_parser *parser) {
    struct pp_node *node = begin(parser, PP_CASE);
    pp_add(parser, node, pp_expression(parser));
    pp_expect(parser, "{");
    while (!pp_take(parser, "}") && !parser->failed) {
        struct pp_node *options = pp_node_new(parser, PP_ARRAY, parser->at.token.line, STR(""));
        while (pp_goes_on(parser, ":", !options->len))
            pp_add(parser, options, pp_expression(parser));
        pp_add(parser, pp_add(parser, node, options), pp_braced(parser));
    }
    return node;
}

static struct str take_name(struct pp_parser *parser) {
    struct pp_token name = parser->at.token;
    if (name.kind != PP_TOKEN_WORD || memchr(name.text.data, '-', name.text.len))
        pp_fail_expecting(parser, "a name of letters, digits and _, that starts in lower case");
    pp_advance(parser);
    return arena_str(parser->arena, name.text);
}

static struct pp_node *definition(struct pp_parser *parser) {
    enum pp_kind kind = pp_is(parser, "class")    ? PP_CLASS
                        : pp_is(parser, "define") ? PP_DEFINE
                                                  : PP_FUNCTION;
    struct pp_node *node = begin(parser, kind), *third = NULL;
    node->text = take_name(parser);
    pp_add(parser, node,
           pp_take(parser, "(") ? pp_parameters(parser, ")")
                                : pp_node_new(parser, PP_PARAMETERS, node->line, STR("")));
    if (kind == PP_CLASS && pp_take(parser, "inherits"))
        third = pp_node_new(parser, PP_WORD, node->line, take_name(parser));
    else if (kind == PP_FUNCTION && pp_take(parser, ">>"))
        third = pp_type_name(parser);
    return pp_add(parser, pp_add(parser, node, third), pp_braced(parser));
}

/* A name needs no quotes, even one with dots. */
static struct pp_node *node_name(struct pp_parser *parser) {
    CLEANUP(buf_free) struct buf name = {0};
    const struct pp_token first = parser->at.token;
    if (pp_is(parser, "default"))
        return pp_expression(parser);
    if (first.node && (first.node->kind == PP_STRING || first.node->kind == PP_REGEX)) {
        pp_advance(parser);
        return first.node;
    }
    do {
        const struct pp_token part = parser->at.token;
        if (part.kind != PP_TOKEN_WORD &&
            (!part.node || (part.node->kind != PP_INT && part.node->kind != PP_FLOAT)))
            pp_fail_expecting(parser, "a node's name, a regular expression or default");
        buf_printf(&name, "%s%.*s", name.len ? "." : "", STR_ARG(part.text));
        pp_advance(parser);
    } while (pp_take(parser, "."));
    return pp_node_new(parser, PP_STRING, first.line, buf_str(&name));
}

static struct pp_node *node_block(struct pp_parser *parser) {
    struct pp_node *node = begin(parser, PP_NODE);
    struct pp_node *names = pp_node_new(parser, PP_ARRAY, node->line, STR(""));
    do
        pp_add(parser, names, node_name(parser));
    while (pp_take(parser, ",") && !pp_is(parser, "{"));
    return pp_add(parser, pp_add(parser, node, names), pp_braced(parser));
}

static struct pp_node *alias(struct pp_parser *parser) {
    struct pp_node *node = begin(parser, PP_ALIAS);
    node->text = pp_type_name(parser)->text;
    if (!node->text.len)
        pp_fail(parser, node->line, "the name of a type takes no brackets");
    pp_expect(parser, "=");
    return pp_add(parser, node, pp_expression(parser));
}

/* `type` and `function` are also a function's name, and keys. */
static bool is_followed_by_name(const struct pp_parser *parser) {
    static const char *const others[] = {"(", "{", "=", ",", ")", "]", "}", ":", ";", "."};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (pp_is_next(parser, others[i]) && !pp_is_next(parser, "::"))
            return false;
    return true;
}

struct pp_node *pp_keyword_form(struct pp_parser *parser) {
    static const struct {
        const char *keyword;
        struct pp_node *(*parse)(struct pp_parser *parser);
        bool is_also_word;
    } forms[] = {
        {"if", conditional, false},     {"unless", conditional, false}, {"case", cases, false},
        {"node", node_block, false},    {"define", definition, false},  {"class", definition, true},
        {"function", definition, true}, {"type", alias, true},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (pp_is(parser, forms[i].keyword))
            return forms[i].is_also_word && !is_followed_by_name(parser) ? NULL
                                                                         : forms[i].parse(parser);
    return NULL;
}

static bool is_at_attribute(const struct pp_parser *parser) {
    return (parser->at.token.kind == PP_TOKEN_WORD || pp_is(parser, "*")) &&
           (pp_is_next(parser, "=>") || pp_is_next(parser, "+>"));
}

/* Stops at the brace or semicolon that ends them. */
static struct pp_node *attributes(struct pp_parser *parser) {
    struct pp_node *list = pp_node_new(parser, PP_ATTRIBUTES, parser->at.token.line, STR(""));
    while (!parser->failed && !pp_is(parser, "}") && !pp_is(parser, ";")) {
        const struct pp_token name = parser->at.token;
        if (!is_at_attribute(parser))
            pp_fail_expecting(parser, "an attribute's name and '=>'");
        pp_advance(parser);
        struct pp_node *node = begin(parser, pp_is(parser, "+>") ? PP_ADDITION : PP_ATTRIBUTE);
        node->text = arena_str(parser->arena, name.text);
        pp_add(parser, list, pp_add(parser, node, pp_expression(parser)));
        if (!pp_take(parser, ",") && !pp_is(parser, "}") && !pp_is(parser, ";"))
            pp_fail_expecting(parser, "',' or '}'");
    }
    return list;
}

struct pp_node *pp_braced_attributes(struct pp_parser *parser) {
    pp_expect(parser, "{");
    struct pp_node *list = attributes(parser);
    pp_expect(parser, "}");
    return list;
}

bool pp_may_be_resource_type(const struct pp_node *node) {
    return node->kind == PP_WORD || node->kind == PP_TYPE || node->kind == PP_ACCESS ||
           node->kind == PP_VARIABLE || node->kind == PP_STRING || node->kind == PP_INTERPOLATED;
}

struct pp_node *pp_resource_bodies(struct pp_parser *parser, struct pp_node *type,
                                   enum pp_form form) {
    struct pp_node *node =
        pp_add(parser, pp_node_new(parser, PP_RESOURCE, type->line, STR("")), type);
    node->form = form;
    pp_expect(parser, "{");
    if (is_at_attribute(parser) || pp_is(parser, "}")) {
        if (type->kind == PP_WORD || form != PP_REGULAR)
            pp_fail(parser, node->line, "this resource needs a title and a colon");
        node->kind = type->kind == PP_TYPE ? PP_DEFAULTS : PP_OVERRIDE;
        pp_add(parser, node, attributes(parser));
    } else {
        do {
            pp_add(parser, node, pp_expression(parser));
            pp_expect(parser, ":");
            pp_add(parser, node, attributes(parser));
        } while (pp_take(parser, ";") && !pp_is(parser, "}"));
    }
    pp_expect(parser, "}");
    return node;
}
