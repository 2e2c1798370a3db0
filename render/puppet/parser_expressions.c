/* Values and operators, by precedence climbing. */
#include "render/puppet/parser.h"

enum level {
    LEVEL_ASSIGNMENT,
    LEVEL_ARROW,
    LEVEL_RESOURCE,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_SELECTOR,
    LEVEL_ORDER,
    LEVEL_EQUALITY,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_MATCH,
    LEVEL_IN,
    LEVEL_UNARY,
};

static const struct {
    const char *text;
    enum level level;
} operators[] = {
    [PP_OP_IN] = {"in", LEVEL_IN},
    [PP_OP_MATCH] = {"=~", LEVEL_MATCH},
    [PP_OP_MISMATCH] = {"!~", LEVEL_MATCH},
    [PP_OP_TIMES] = {"*", LEVEL_PRODUCT},
    [PP_OP_DIVIDE] = {"/", LEVEL_PRODUCT},
    [PP_OP_MODULO] = {"%", LEVEL_PRODUCT},
    [PP_OP_PLUS] = {"+", LEVEL_SUM},
    [PP_OP_MINUS] = {"-", LEVEL_SUM},
    [PP_OP_SHIFT_LEFT] = {"<<", LEVEL_SHIFT},
    [PP_OP_SHIFT_RIGHT] = {">>", LEVEL_SHIFT},
    [PP_OP_EQUAL] = {"==", LEVEL_EQUALITY},
    [PP_OP_UNEQUAL] = {"!=", LEVEL_EQUALITY},
    [PP_OP_LESS] = {"<", LEVEL_ORDER},
    [PP_OP_AT_MOST] = {"<=", LEVEL_ORDER},
    [PP_OP_GREATER] = {">", LEVEL_ORDER},
    [PP_OP_AT_LEAST] = {">=", LEVEL_ORDER},
    [PP_OP_AND] = {"and", LEVEL_AND},
    [PP_OP_OR] = {"or", LEVEL_OR},
    [PP_OP_BEFORE] = {"->", LEVEL_ARROW},
    [PP_OP_NOTIFY] = {"~>", LEVEL_ARROW},
    [PP_OP_REQUIRE] = {"<-", LEVEL_ARROW},
    [PP_OP_SUBSCRIBE] = {"<~", LEVEL_ARROW},
    [PP_OP_ASSIGN] = {"=", LEVEL_ASSIGNMENT},
};

const char *puppet_op_text(enum pp_op op) {
    return operators[op].text;
}

static struct pp_node *here(struct pp_parser *parser, enum pp_kind kind) {
    return pp_node_new(parser, kind, parser->at.token.line, STR(""));
}

/* Pairs need no braces here: a run of them is one hash. */
static struct pp_node *add_items(struct pp_parser *parser, struct pp_node *node,
                                 const char *closer) {
    struct pp_node *hash = NULL;
    for (bool is_first = true; pp_goes_on(parser, closer, is_first); is_first = false) {
        struct pp_node *item = pp_assignment(parser);
        if (pp_take(parser, "=>")) {
            node->len -= hash != NULL; /* It is added again, with its new height. */
            item = hash = pp_add(parser, hash ?: here(parser, PP_HASH), item);
            pp_add(parser, hash, pp_assignment(parser));
        } else {
            hash = NULL;
        }
        pp_add(parser, node, item);
    }
    return node;
}

static struct pp_node *add_pairs(struct pp_parser *parser, struct pp_node *node) {
    pp_expect(parser, "{");
    for (bool is_first = true; pp_goes_on(parser, "}", is_first); is_first = false) {
        pp_add(parser, node, pp_expression(parser));
        pp_expect(parser, "=>");
        pp_add(parser, node, pp_assignment(parser));
    }
    return node;
}

static bool take_access(struct pp_parser *parser) {
    return !parser->at.token.after_space && pp_take(parser, "[");
}

static struct pp_node *access(struct pp_parser *parser, struct pp_node *subject) {
    struct pp_node *node = pp_node_new(parser, PP_ACCESS, subject->line, STR(""));
    if (add_items(parser, pp_add(parser, node, subject), "]")->len == 1)
        pp_fail(parser, node->line, "these brackets need a key inside them");
    return node;
}

struct pp_node *pp_type_name(struct pp_parser *parser) {
    struct pp_node *type = parser->at.token.node;
    if (!type || type->kind != PP_TYPE) {
        pp_fail_expecting(parser, "a type");
        return here(parser, PP_TYPE);
    }
    pp_advance(parser);
    return take_access(parser) ? access(parser, type) : type;
}

static struct pp_node *parameter(struct pp_parser *parser) {
    const struct pp_node *first = parser->at.token.node;
    struct pp_node *type = first && first->kind == PP_TYPE ? pp_type_name(parser) : NULL;
    enum pp_kind kind = pp_take(parser, "*") ? PP_REST : PP_PARAMETER;
    const struct pp_node *variable = parser->at.token.node;
    if (!variable || variable->kind != PP_VARIABLE) {
        pp_fail_expecting(parser, "a parameter");
        return here(parser, kind);
    }
    struct pp_node *node =
        pp_add(parser, pp_node_new(parser, kind, variable->line, variable->text), type);
    pp_advance(parser);
    return pp_add(parser, node, pp_take(parser, "=") ? pp_expression(parser) : NULL);
}

struct pp_node *pp_parameters(struct pp_parser *parser, const char *closer) {
    struct pp_node *list = here(parser, PP_PARAMETERS);
    while (pp_goes_on(parser, closer, !list->len)) {
        if (list->len && list->parts[list->len - 1]->kind == PP_REST)
            pp_fail(parser, parser->at.token.line, "a *$parameter must be the last");
        pp_add(parser, list, parameter(parser));
    }
    return list;
}

/* A parenthesis at the start of a line opens a statement of its own. */
static bool opens_arguments(const struct pp_parser *parser) {
    return pp_is(parser, "(") && !parser->at.token.starts_line;
}

/* In "|$x = f()| {", the bar closes a list of parameters, and opens no lambda. */
static struct pp_node *lambda(struct pp_parser *parser) {
    if (!pp_is(parser, "|") || pp_is_next(parser, "{") || pp_is_next(parser, ">>") ||
        pp_is_next(parser, "%>") || pp_is_next(parser, "-%>"))
        return NULL;
    struct pp_node *node = here(parser, PP_LAMBDA);
    pp_advance(parser);
    pp_add(parser, node, pp_parameters(parser, "|"));
    pp_add(parser, node, pp_take(parser, ">>") ? pp_type_name(parser) : NULL);
    return pp_add(parser, node, pp_braced(parser));
}

static struct pp_node *call(struct pp_parser *parser, struct pp_token name,
                            struct pp_node *receiver) {
    struct pp_node *node = pp_add(parser, pp_node_new(parser, PP_CALL, name.line, name.text), NULL);
    if (receiver)
        pp_add(parser, node, receiver);
    if (opens_arguments(parser) && pp_take(parser, "("))
        add_items(parser, node, ")");
    pp_add(parser, node, lambda(parser)); /* For its height. It belongs first. */
    node->parts[0] = node->parts[--node->len];
    return node;
}

static struct pp_node *word(struct pp_parser *parser) {
    static const char *const reserved[] = {"and", "or", "in", "else", "elsif", "inherits"};
    const struct pp_token token = parser->at.token;
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (pp_is(parser, reserved[i]))
            pp_fail_expecting(parser, "a value");
    struct pp_node *node = pp_node_new(parser, PP_WORD, token.line, token.text);
    if (pp_is(parser, "true") || pp_is(parser, "false"))
        node->kind = PP_BOOL;
    else if (pp_is(parser, "undef") || pp_is(parser, "default"))
        node->kind = pp_is(parser, "undef") ? PP_UNDEF : PP_DEFAULT;
    node->integer = pp_is(parser, "true");
    pp_advance(parser);
    return node->kind == PP_WORD && opens_arguments(parser) ? call(parser, token, NULL) : node;
}

static struct pp_node *primary(struct pp_parser *parser) {
    const struct pp_token token = parser->at.token;
    if (token.kind == PP_TOKEN_VALUE) {
        pp_advance(parser);
        return token.node;
    }
    if (token.kind == PP_TOKEN_WORD)
        return pp_keyword_form(parser) ?: word(parser);
    if (pp_is(parser, "{"))
        return add_pairs(parser, here(parser, PP_HASH));
    struct pp_node *node = here(parser, PP_ARRAY);
    if (pp_take(parser, "["))
        return add_items(parser, node, "]");
    if (!pp_take(parser, "("))
        pp_fail_expecting(parser, "a value");
    node = pp_assignment(parser);
    pp_expect(parser, ")");
    return node;
}

static struct pp_node *collector(struct pp_parser *parser, struct pp_node *type) {
    struct pp_node *node = pp_add(parser, here(parser, PP_COLLECTOR), type);
    node->form = pp_is(parser, "<<|") ? PP_EXPORTED : PP_VIRTUAL;
    const char *closer = node->form == PP_EXPORTED ? "|>>" : "|>";
    pp_advance(parser);
    pp_add(parser, node, pp_is(parser, closer) ? NULL : pp_expression(parser));
    pp_expect(parser, closer);
    return pp_add(parser, node, pp_is(parser, "{") ? pp_braced_attributes(parser) : NULL);
}

static struct pp_node *postfix(struct pp_parser *parser) {
    for (struct pp_node *node = primary(parser);;) {
        bool is_type = (node->kind == PP_ACCESS ? node->parts[0] : node)->kind == PP_TYPE;
        if (take_access(parser)) {
            node = access(parser, node);
        } else if (pp_take(parser, ".")) {
            struct pp_token name = parser->at.token;
            if (name.kind != PP_TOKEN_WORD)
                pp_fail_expecting(parser, "a function's name");
            pp_advance(parser);
            node = call(parser, name, node);
        } else if (is_type && opens_arguments(parser)) {
            node = call(parser, (struct pp_token){.text = STR("new"), .line = node->line}, node);
        } else if (node->kind == PP_TYPE && (pp_is(parser, "<|") || pp_is(parser, "<<|"))) {
            node = collector(parser, node);
        } else {
            return node;
        }
    }
}

static struct pp_node *binary(struct pp_parser *parser, enum level least);

static struct pp_node *unary(struct pp_parser *parser) {
    if (!pp_is(parser, "!") && !pp_is(parser, "-") && !pp_is(parser, "*"))
        return postfix(parser);
    struct pp_node *node = here(parser, pp_is(parser, "!")   ? PP_NOT
                                        : pp_is(parser, "-") ? PP_NEGATE
                                                             : PP_SPLAT);
    pp_advance(parser);
    return pp_add(parser, node, binary(parser, LEVEL_UNARY));
}

static void check_assignable(struct pp_parser *parser, const struct pp_node *node) {
    for (size_t i = 0; node->kind == PP_ARRAY && i < node->len; i++)
        check_assignable(parser, node->parts[i]);
    if (node->kind != PP_ARRAY && (node->kind != PP_VARIABLE || strchr(node->text.data, ':') ||
                                   strchr("0123456789", node->text.data[0])))
        pp_fail(parser, node->line, "only a variable of this scope can be assigned to");
}

/* NULL if no operator of that level or a higher one follows. */
static struct pp_node *extend(struct pp_parser *parser, struct pp_node *left, enum level least) {
    if (least <= LEVEL_SELECTOR && pp_take(parser, "?"))
        return add_pairs(parser, pp_add(parser, here(parser, PP_SELECTOR), left));
    if (least <= LEVEL_RESOURCE && pp_is(parser, "{") && pp_may_be_resource_type(left))
        return pp_resource_bodies(parser, left, PP_REGULAR);
    for (enum pp_op op = 0; op < COUNT_OF(operators); op++) {
        if (operators[op].level < least || !pp_is(parser, operators[op].text))
            continue;
        struct pp_node *node = pp_add(parser, here(parser, PP_BINARY), left);
        node->op = op;
        if (op == PP_OP_ASSIGN)
            check_assignable(parser, left);
        pp_advance(parser);
        return pp_add(parser, node,
                      op == PP_OP_ASSIGN ? pp_assignment(parser)
                                         : binary(parser, operators[op].level + 1));
    }
    return NULL;
}

static struct pp_node *binary(struct pp_parser *parser, enum level least) {
    if (!pp_descend(parser))
        return here(parser, PP_UNDEF);
    struct pp_node *node;
    if (least <= LEVEL_RESOURCE && (pp_is(parser, "@") || pp_is(parser, "@@"))) {
        enum pp_form form = pp_is(parser, "@") ? PP_VIRTUAL : PP_EXPORTED;
        pp_advance(parser);
        node = pp_resource_bodies(parser, postfix(parser), form);
    } else {
        node = unary(parser);
    }
    for (struct pp_node *longer; (longer = extend(parser, node, least));)
        node = longer;
    parser->nesting--;
    return node;
}

struct pp_node *pp_expression(struct pp_parser *parser) {
    return binary(parser, LEVEL_OR);
}

struct pp_node *pp_assignment(struct pp_parser *parser) {
    return binary(parser, LEVEL_ASSIGNMENT);
}
