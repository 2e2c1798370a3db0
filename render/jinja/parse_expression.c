/* Expressions, by recursive descent. From loosest to tightest: if-else, or, and, not, comparisons,
 * + and -, ~, products, **, filters and tests, signs, and then calls and subscripts. */
#include "render/jinja/builtin.h"
#include "render/jinja/parser.h"

enum level {
    LEVEL_COMPARISON,
    LEVEL_SUM,
    LEVEL_CONCAT,
    LEVEL_PRODUCT,
    LEVEL_POWER,
    LEVEL_UNARY,
};

static const enum level levels[] = {
    [OP_ADD] = LEVEL_SUM,        [OP_SUBTRACT] = LEVEL_SUM,   [OP_MULTIPLY] = LEVEL_PRODUCT,
    [OP_DIVIDE] = LEVEL_PRODUCT, [OP_MODULO] = LEVEL_PRODUCT, [OP_FLOOR_DIVIDE] = LEVEL_PRODUCT,
    [OP_POWER] = LEVEL_POWER,    [OP_IN] = LEVEL_COMPARISON,
};

static struct node *parse_or(struct parser *p);

/* Whether the token after the next one, which is not the end, is this name or symbol. */
static bool sees_second(struct parser *p, const char *text) {
    p->at++;
    bool seen = jinja_sees(p, text);
    p->at--;
    return seen;
}

static struct node *parse_name(struct parser *p) {
    static const struct {
        const char *name;
        struct value *constant;
        unsigned use;
    } specials[] = {
        {"true", &jinja_true, 0},      {"True", &jinja_true, 0},
        {"false", &jinja_false, 0},    {"False", &jinja_false, 0},
        {"none", &jinja_none, 0},      {"None", &jinja_none, 0},
        {"loop", NULL, USES_LOOP},     {"caller", NULL, USES_CALLER},
        {"kwargs", NULL, USES_KWARGS}, {"varargs", NULL, USES_VARARGS},
    };
    for (size_t i = 0; i < COUNT_OF(specials); i++) {
        if (specials[i].constant && jinja_accept(p, specials[i].name))
            return jinja_constant_node(p, specials[i].constant);
        if (specials[i].use && jinja_sees(p, specials[i].name))
            p->uses |= specials[i].use;
    }
    struct node *node = jinja_node(p, NODE_NAME, NULL);
    node->value = jinja_expect_name(p);
    return node;
}

static struct node *parse_strings(struct parser *p) {
    struct node *node = jinja_constant_node(p, NULL);
    for (p->text.len = 0; p->at->kind == TOKEN_STRING; p->at++)
        jinja_add_literal(p, p->at);
    node->value = value_str(p->arena, buf_str(&p->text));
    return node;
}

/* After an item of a bracketed list: takes the comma, or else expects `closing` to come. */
static void end_item(struct parser *p, const char *closing) {
    if (!jinja_accept(p, ",") && !jinja_sees(p, closing))
        jinja_expected(p, arena_printf(p->scratch, "',' or '%s'", closing));
}

static struct node *parse_display(struct parser *p, enum node_kind kind, const char *closing) {
    struct node *node = jinja_node(p, kind, NULL), **tail = &node->right;
    for (; !jinja_accept(p, closing); end_item(p, closing)) {
        tail = jinja_chain(tail, jinja_parse_expression(p));
        if (kind == NODE_DICT) {
            jinja_expect(p, ":");
            tail = jinja_chain(tail, jinja_parse_expression(p));
        }
    }
    return node;
}

static struct node *parse_primary(struct parser *p) {
    if (p->at->kind == TOKEN_NAME)
        return parse_name(p);
    if (p->at->kind == TOKEN_STRING)
        return parse_strings(p);
    if (p->at->kind == TOKEN_NUMBER)
        return jinja_constant_node(p, jinja_number_literal(p, p->at++));
    if (jinja_accept(p, "["))
        return parse_display(p, NODE_LIST, "]");
    if (jinja_accept(p, "{"))
        return parse_display(p, NODE_DICT, "}");
    if (!jinja_accept(p, "("))
        jinja_expected(p, "an expression");
    struct node *node =
        jinja_sees(p, ")") ? jinja_node(p, NODE_TUPLE, NULL) : jinja_parse_tuple(p, true);
    jinja_expect(p, ")");
    return node;
}

static struct node *parse_argument(struct parser *p) {
    struct node *node;
    if (jinja_accept(p, "*")) {
        node = jinja_node(p, NODE_STAR, NULL);
    } else if (jinja_accept(p, "**")) {
        node = jinja_node(p, NODE_STARS, NULL);
    } else if (p->at->kind == TOKEN_NAME && sees_second(p, "=")) {
        node = jinja_node(p, NODE_KEYWORD, NULL);
        node->value = jinja_expect_name(p);
        p->at++;
    } else {
        return jinja_parse_expression(p);
    }
    node->left = jinja_parse_expression(p);
    return node;
}

/* Reads "(...)" if it comes next. */
static struct node *parse_arguments(struct parser *p) {
    struct node *first = NULL, **tail = &first;
    if (!jinja_accept(p, "("))
        return NULL;
    for (bool only_named = false; !jinja_accept(p, ")"); end_item(p, ")")) {
        struct node *argument = parse_argument(p);
        if (argument->kind >= NODE_KEYWORD && argument->kind <= NODE_STARS)
            only_named = true;
        else if (only_named)
            jinja_refuse(p, argument->line, "a plain argument follows a named or starred one");
        tail = jinja_chain(tail, argument);
    }
    return first;
}

static struct node *parse_call(struct parser *p, struct node *callee) {
    struct node *node = jinja_node(p, NODE_CALL, callee);
    node->right = parse_arguments(p);
    return node;
}

static struct node *parse_bound(struct parser *p) {
    bool absent = jinja_sees(p, ":") || jinja_sees(p, "]");
    return absent ? jinja_constant_node(p, &jinja_none) : jinja_parse_expression(p);
}

static struct node *parse_subscript(struct parser *p, struct node *subject) {
    struct node *node = jinja_node(p, NODE_ITEM, subject);
    node->right = jinja_sees(p, ":") ? parse_bound(p) : jinja_parse_tuple(p, true);
    if (jinja_accept(p, ":")) {
        node->kind = NODE_SLICE;
        struct node *stop = node->right->next = parse_bound(p);
        stop->next = jinja_accept(p, ":") ? parse_bound(p) : jinja_constant_node(p, &jinja_none);
    }
    jinja_expect(p, "]");
    return node;
}

static struct node *parse_attribute(struct parser *p, struct node *subject) {
    struct node *node = jinja_node(p, NODE_ATTR, subject);
    if (p->at->kind == TOKEN_NUMBER) {
        node->kind = NODE_ITEM;
        node->right = parse_primary(p);
        return node;
    }
    node->value = jinja_expect_name(p);
    struct methods methods;
    if (jinja_find_methods(node->value->str, &methods))
        node->methods = memcpy(arena_alloc(p->arena, sizeof methods), &methods, sizeof methods);
    return node;
}

static struct node *parse_postfix(struct parser *p, struct node *node) {
    for (;;) {
        if (jinja_accept(p, "."))
            node = parse_attribute(p, node);
        else if (jinja_accept(p, "["))
            node = parse_subscript(p, node);
        else if (jinja_sees(p, "("))
            node = parse_call(p, node);
        else
            return node;
    }
}

static struct value *parse_dotted_name(struct parser *p) {
    struct value *name = jinja_expect_name(p);
    if (!jinja_sees(p, "."))
        return name;
    p->text.len = 0;
    buf_add(&p->text, name->str);
    while (jinja_accept(p, "."))
        buf_printf(&p->text, ".%s", jinja_expect_name(p)->str.data);
    return value_str(p->arena, buf_str(&p->text));
}

/* Jinja's `select` is lazy, so `first` never has it test, and fail on, the items after a match. */
static void stop_at_first_match(struct node *subject) {
    while (subject->kind == NODE_FILTER && value_is_text(subject->value, "map"))
        subject = subject->left;
    const struct builtin *lazy =
        subject->kind == NODE_FILTER
            ? jinja_find_builtin(jinja_first_match_filters, subject->value->str)
            : NULL;
    if (lazy)
        subject->builtin = lazy;
}

struct node *jinja_parse_filter(struct parser *p, struct node *subject) {
    struct node *node = jinja_node(p, NODE_FILTER, subject);
    node->value = parse_dotted_name(p);
    node->builtin = jinja_find_filter(p->options->dialect, node->value->str);
    node->right = parse_arguments(p);
    if (value_is_text(node->value, "first"))
        stop_at_first_match(subject);
    bool gives_html = value_is_text(node->value, "xmlattr") || value_is_text(node->value, "urlize");
    return p->autoescape && gives_html ? jinja_filter_node(p, "safe", node) : node;
}

/* Whether a test's one argument follows without parentheses, as in "is divisibleby 3". */
static bool sees_bare_argument(const struct parser *p) {
    if (p->at->kind == TOKEN_NAME)
        return !jinja_sees(p, "else") && !jinja_sees(p, "or") && !jinja_sees(p, "and") &&
               !jinja_sees(p, "if");
    return p->at->kind == TOKEN_STRING || p->at->kind == TOKEN_NUMBER || jinja_sees(p, "[") ||
           jinja_sees(p, "{");
}

static struct node *parse_test(struct parser *p, struct node *subject) {
    struct node *node = jinja_node(p, NODE_TEST, subject);
    bool negated = jinja_accept(p, "not");
    node->value = parse_dotted_name(p);
    node->builtin = jinja_find_test(p->options->dialect, node->value->str);
    node->right = sees_bare_argument(p) ? parse_postfix(p, parse_primary(p)) : parse_arguments(p);
    return negated ? jinja_node(p, NODE_NOT, node) : node;
}

static struct node *parse_signed(struct parser *p) {
    bool negative = jinja_accept(p, "-");
    if (!negative && !jinja_accept(p, "+"))
        return parse_postfix(p, parse_primary(p));
    jinja_nest(p);
    struct node *node = jinja_node(p, NODE_SIGN, NULL);
    node->op = negative ? OP_SUBTRACT : OP_ADD;
    node->left = parse_signed(p);
    p->depth--;
    return node;
}

static struct node *parse_filtered(struct parser *p) {
    for (struct node *node = parse_signed(p);;) {
        if (jinja_accept(p, "|"))
            node = jinja_parse_filter(p, node);
        else if (jinja_accept(p, "is"))
            node = parse_test(p, node);
        else if (jinja_sees(p, "("))
            node = parse_call(p, node);
        else
            return node;
    }
}

/* Takes an operator of this level, and gives a node for it; else NULL. */
static struct node *take_operator(struct parser *p, enum level level, enum node_kind kind) {
    enum operation op = OP_ADD;
    if (p->at->kind != TOKEN_SYMBOL && p->at->kind != TOKEN_NAME)
        return NULL;
    while (op < OP_NOT_IN && !(levels[op] == level && jinja_accept(p, jinja_operator_names[op])))
        op++;
    if (op == OP_NOT_IN) {
        if (level != LEVEL_COMPARISON || !jinja_sees(p, "not") || !sees_second(p, "in"))
            return NULL;
        p->at += 2;
    }
    struct node *node = jinja_node(p, kind, NULL);
    node->op = op;
    return node;
}

static struct node *parse_arithmetic(struct parser *p, enum level level) {
    if (level == LEVEL_UNARY)
        return parse_filtered(p);
    struct node *left = parse_arithmetic(p, level + 1), *node;
    if (level == LEVEL_CONCAT && jinja_sees(p, "~")) {
        node = jinja_node(p, NODE_CONCAT, NULL);
        node->flags = p->autoescape ? FLAG_AUTOESCAPE : 0;
        for (struct node **tail = jinja_chain(&node->right, left); jinja_accept(p, "~");)
            tail = jinja_chain(tail, parse_arithmetic(p, level + 1));
        return node;
    }
    for (; (node = take_operator(p, level, NODE_BINARY)); left = node) {
        node->left = left;
        node->right = parse_arithmetic(p, level + 1);
    }
    return left;
}

static struct node *parse_comparison(struct parser *p) {
    struct node *left = parse_arithmetic(p, LEVEL_SUM), *first = NULL, **tail = &first, *operand;
    while ((operand = take_operator(p, LEVEL_COMPARISON, NODE_OPERAND))) {
        operand->left = parse_arithmetic(p, LEVEL_SUM);
        tail = jinja_chain(tail, operand);
    }
    if (!first)
        return left;
    struct node *node = jinja_node(p, NODE_COMPARE, left);
    node->right = first;
    return node;
}

static struct node *parse_not(struct parser *p) {
    if (!jinja_accept(p, "not"))
        return parse_comparison(p);
    jinja_nest(p);
    struct node *node = jinja_node(p, NODE_NOT, parse_not(p));
    p->depth--;
    return node;
}

static struct node *parse_and(struct parser *p) {
    struct node *node = parse_not(p);
    while (jinja_accept(p, "and")) {
        node = jinja_node(p, NODE_AND, node);
        node->right = parse_not(p);
    }
    return node;
}

static struct node *parse_or(struct parser *p) {
    jinja_nest(p);
    struct node *node = parse_and(p);
    while (jinja_accept(p, "or")) {
        node = jinja_node(p, NODE_OR, node);
        node->right = parse_and(p);
    }
    p->depth--;
    return node;
}

struct node *jinja_parse_expression(struct parser *p) {
    struct node *node = parse_or(p);
    while (jinja_accept(p, "if")) {
        struct node *choice = jinja_node(p, NODE_CHOICE, NULL);
        jinja_nest(p);
        choice->body = node;
        choice->left = parse_or(p);
        choice->orelse = jinja_accept(p, "else") ? jinja_parse_expression(p) : NULL;
        p->depth--;
        node = choice;
    }
    return node;
}

static struct node *parse_commas(struct parser *p, struct node *(*parse_item)(struct parser *)) {
    struct node *first = parse_item(p);
    if (!jinja_sees(p, ","))
        return first;
    struct node *tuple = jinja_node(p, NODE_TUPLE, NULL);
    struct node **tail = jinja_chain(&tuple->right, first);
    while (jinja_accept(p, ",") && p->at->kind != TOKEN_TAG_END &&
           p->at->kind != TOKEN_OUTPUT_END && !jinja_sees(p, ")") && !jinja_sees(p, "in"))
        tail = jinja_chain(tail, parse_item(p));
    return tuple;
}

struct node *jinja_parse_tuple(struct parser *p, bool with_choice) {
    return parse_commas(p, with_choice ? jinja_parse_expression : parse_or);
}

static void check_target(struct parser *p, const struct node *target) {
    if (target->kind != NODE_NAME && target->kind != NODE_TUPLE)
        jinja_refuse(p, target->line, "only names can be assigned to");
    for (const struct node *item = target->right; item; item = item->next)
        check_target(p, item);
}

struct node *jinja_parse_target(struct parser *p) {
    unsigned uses = p->uses;
    struct node *target = parse_commas(p, parse_primary);
    p->uses = uses;
    check_target(p, target);
    return target;
}
