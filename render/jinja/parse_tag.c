/* Tags. Most are put together from a few kinds of node: an import, a macro and a load_yaml are
 * all assignments, and a call block is a call with one more argument. */
#include "render/jinja/parser.h"

enum {
    USES_OF_MACROS = USES_CALLER | USES_KWARGS | USES_VARARGS,
};

struct tag {
    const char *name;
    /* Starts after the name, and stops before the end of the last tag that it reads. */
    struct node *(*parse)(struct parser *p, const struct tag *tag);
    const char *filter; /* That Salt's import and load tags apply. */
    enum node_kind kind;
};

static const struct tag *find_tag(const struct parser *p);

static void expect_end(struct parser *p, enum token_kind kind) {
    if (p->at->kind != kind)
        jinja_expected(p, "the end of the tag");
    p->at++;
}

static struct node *output_of(struct parser *p, struct node *expression) {
    return jinja_node(p, NODE_OUTPUT,
                      p->autoescape ? jinja_filter_node(p, "escape", expression) : expression);
}

/* Reads one statement. Gives NULL at the end, and at the name of a tag that opens nothing. */
static struct node *parse_statement(struct parser *p) {
    const struct token *start = p->at;
    struct node *node;
    if (start->kind == TOKEN_END)
        return NULL;
    if (start->kind == TOKEN_TEXT) {
        node = jinja_node(p, NODE_TEXT, NULL);
        p->text.len = 0;
        jinja_add_literal(p, p->at++);
        node->value = value_str(p->arena, buf_str(&p->text));
        return node;
    }
    p->at++;
    if (start->kind == TOKEN_OUTPUT_START) {
        node = output_of(p, jinja_parse_tuple(p, true));
        expect_end(p, TOKEN_OUTPUT_END);
    } else {
        const struct tag *tag = find_tag(p);
        if (!tag)
            return NULL;
        p->at++;
        node = tag->parse(p, tag);
        expect_end(p, TOKEN_TAG_END);
    }
    node->line = start->line;
    return node;
}

static struct node *parse_statements(struct parser *p) {
    struct node *first = NULL, **tail = &first;
    for (struct node *node; (node = parse_statement(p));)
        tail = jinja_chain(tail, node);
    return first;
}

/* Ends the tag that opens a body, and reads that body. */
static struct node *parse_body(struct parser *p) {
    jinja_accept(p, ":");
    expect_end(p, TOKEN_TAG_END);
    jinja_nest(p);
    struct node *body = parse_statements(p);
    p->depth--;
    return body;
}

static void expect_closing(struct parser *p, const char *closing, uint32_t opened_at) {
    if (p->at->kind == TOKEN_END)
        jinja_refuse(p, opened_at, "this tag has no '%s'", closing);
    if (!jinja_accept(p, closing))
        jinja_expected(p, arena_printf(p->scratch, "a known tag, or the '%s' for line %u", closing,
                                       opened_at));
}

static struct node *parse_body_until(struct parser *p, const char *closing) {
    uint32_t line = p->at->line;
    struct node *body = parse_body(p);
    expect_closing(p, closing, line);
    return body;
}

static struct node *parse_if(struct parser *p, UNUSED const struct tag *tag) {
    uint32_t line = p->at->line;
    struct node *first = NULL, **orelse = &first;
    do {
        struct node *branch = *orelse = jinja_node(p, NODE_IF, NULL);
        branch->left = jinja_parse_tuple(p, false);
        branch->body = parse_body(p);
        orelse = &branch->orelse;
    } while (jinja_accept(p, "elif"));
    if (jinja_accept(p, "else"))
        *orelse = parse_body(p);
    expect_closing(p, "endif", line);
    return first;
}

static struct node *parse_for(struct parser *p, UNUSED const struct tag *tag) {
    struct node *node = jinja_node(p, NODE_FOR, NULL);
    const struct token *target = p->at;
    node->left = jinja_parse_target(p);
    jinja_expect(p, "in");
    node->right = jinja_parse_tuple(p, false);
    if (jinja_accept(p, "if")) {
        /* The condition gets its own variables, as `loop.last` makes it look ahead. */
        const struct token *condition = p->at;
        p->at = target;
        node->filter = jinja_node(p, NODE_FOR_IF, jinja_parse_target(p));
        p->at = condition;
        node->filter->right = jinja_parse_expression(p);
    }
    node->flags = jinja_accept(p, "recursive") ? FLAG_RECURSIVE | USES_LOOP : 0;
    unsigned outer_uses = p->uses;
    p->uses = 0;
    node->body = parse_body(p);
    node->flags |= p->uses & USES_LOOP;
    p->uses |= outer_uses;
    if (jinja_accept(p, "else")) {
        node->orelse = jinja_node(p, NODE_WITH, NULL);
        node->orelse->body = parse_body(p);
    }
    expect_closing(p, "endfor", node->line);
    return node;
}

static bool adds_to(const struct node *target, const struct node *value) {
    const struct node *first = value->kind == NODE_CONCAT && !value->flags         ? value->right
                               : value->kind == NODE_BINARY && value->op == OP_ADD ? value->left
                                                                                   : NULL;
    return first && first->kind == NODE_ATTR && target->kind == NODE_ATTR &&
           first->left->kind == NODE_NAME && value_equal(first->value, target->value) &&
           value_equal(first->left->value, target->left->value);
}

static struct node *assignment(struct parser *p, struct node *target, struct node *value) {
    struct node *node = jinja_node(p, NODE_SET, target);
    node->line = target->line;
    node->right = value;
    node->flags = adds_to(target, value) ? FLAG_ACCUMULATES : 0;
    return node;
}

static struct node *parse_plain_name(struct parser *p) {
    struct node *node = jinja_node(p, NODE_NAME, NULL);
    node->value = jinja_expect_name(p);
    return node;
}

static struct node *parse_filters(struct parser *p, struct node *subject) {
    while (jinja_accept(p, "|"))
        subject = jinja_parse_filter(p, subject);
    return subject;
}

static struct node *captured_text(struct parser *p) {
    struct node *text = jinja_node(p, NODE_CAPTURED, NULL);
    return p->autoescape ? jinja_filter_node(p, "safe", text) : text;
}

static struct node *parse_capture(struct parser *p, struct node *user, const char *closing) {
    struct node *node = jinja_node(p, NODE_CAPTURE, user);
    node->body = parse_body_until(p, closing);
    return node;
}

static struct node *parse_set(struct parser *p, UNUSED const struct tag *tag) {
    struct node *target = jinja_parse_target(p);
    if (target->kind == NODE_NAME && jinja_accept(p, ".")) {
        target = jinja_node(p, NODE_ATTR, target);
        target->value = jinja_expect_name(p);
    }
    if (jinja_accept(p, "="))
        return assignment(p, target, jinja_parse_tuple(p, true));
    if (jinja_sees(p, "["))
        jinja_refuse(p, target->line, "'set' cannot assign to an item; use 'do' with update()");
    return parse_capture(p, assignment(p, target, parse_filters(p, captured_text(p))), "endset");
}

static struct node *parse_filter_block(struct parser *p, UNUSED const struct tag *tag) {
    struct node *filters = parse_filters(p, jinja_parse_filter(p, captured_text(p)));
    return parse_capture(p, jinja_node(p, NODE_OUTPUT, filters), "endfilter");
}

static struct node *parse_load(struct parser *p, const struct tag *tag) {
    jinja_expect(p, "as");
    struct node *target = jinja_parse_target(p);
    struct node *value = jinja_filter_node(p, tag->filter, jinja_node(p, NODE_CAPTURED, NULL));
    return parse_capture(p, assignment(p, target, value), "endload");
}

static struct node *parse_with(struct parser *p, UNUSED const struct tag *tag) {
    struct node *node = jinja_node(p, NODE_WITH, NULL), **tail = &node->right;
    while (p->at->kind != TOKEN_TAG_END) {
        if (node->right)
            jinja_expect(p, ",");
        struct node *target = jinja_parse_target(p);
        jinja_expect(p, "=");
        tail = jinja_chain(tail, assignment(p, target, jinja_parse_expression(p)));
    }
    node->body = parse_body_until(p, "endwith");
    return node;
}

static struct node *parse_autoescape(struct parser *p, UNUSED const struct tag *tag) {
    struct node *node = jinja_node(p, NODE_WITH, NULL), *setting = jinja_parse_expression(p);
    if (setting->kind != NODE_CONSTANT)
        jinja_refuse(p, setting->line, "'autoescape' takes true or false");
    bool outer = p->autoescape;
    p->autoescape = value_truthy(setting->value);
    node->body = parse_body_until(p, "endautoescape");
    p->autoescape = outer;
    return node;
}

/* Salt logs how long the body took. Here it only runs, in the enclosing scope. */
static struct node *parse_profile(struct parser *p, UNUSED const struct tag *tag) {
    jinja_expect(p, "as");
    jinja_parse_expression(p);
    struct node *node = jinja_node(p, NODE_IF, jinja_constant_node(p, value_bool(p->arena, true)));
    node->body = parse_body_until(p, "endprofile");
    return node;
}

static struct node *parse_parameters(struct parser *p) {
    struct node *first = NULL, **tail = &first;
    jinja_expect(p, "(");
    for (bool defaults = false; !jinja_accept(p, ")");) {
        if (first)
            jinja_expect(p, ",");
        struct node *parameter = parse_plain_name(p);
        if (jinja_accept(p, "="))
            parameter->left = jinja_parse_expression(p);
        else if (defaults)
            jinja_refuse(p, parameter->line, "'%s' needs a default, like the parameter before it",
                         parameter->value->str.data);
        defaults = parameter->left;
        tail = jinja_chain(tail, parameter);
    }
    return first;
}

static void parse_macro_body(struct parser *p, struct node *macro, const char *closing) {
    unsigned outer_uses = p->uses;
    p->uses = 0;
    macro->body = parse_body_until(p, closing);
    macro->flags = (p->uses & USES_OF_MACROS) | (p->autoescape ? FLAG_AUTOESCAPE : 0);
    p->uses |= outer_uses;
}

static struct node *parse_macro(struct parser *p, UNUSED const struct tag *tag) {
    struct node *macro = jinja_node(p, NODE_MACRO, NULL), *name = parse_plain_name(p);
    macro->value = name->value;
    macro->right = parse_parameters(p);
    parse_macro_body(p, macro, "endmacro");
    return assignment(p, name, macro);
}

static struct node *parse_call_block(struct parser *p, UNUSED const struct tag *tag) {
    struct node *macro = jinja_node(p, NODE_MACRO, NULL);
    struct node *caller = jinja_node(p, NODE_KEYWORD, macro);
    macro->value = caller->value = value_text(p->arena, "caller");
    macro->right = jinja_sees(p, "(") ? parse_parameters(p) : NULL;
    struct node *call = jinja_parse_expression(p), **tail = &call->right;
    if (call->kind != NODE_CALL)
        jinja_refuse(p, call->line, "'call' needs a call to a macro");
    while (*tail)
        tail = &(*tail)->next;
    *tail = caller;
    parse_macro_body(p, macro, "endcall");
    return jinja_node(p, NODE_OUTPUT, call);
}

/* Reads "with context" or "without context" into the node's flags, if either comes next. */
static bool take_context(struct parser *p, struct node *node) {
    bool with = jinja_sees(p, "with");
    if ((!with && !jinja_sees(p, "without")) || !str_is(p->at[1].text, "context"))
        return false;
    p->at += 2;
    node->flags = (node->flags & ~FLAG_WITH_CONTEXT) | (with ? FLAG_WITH_CONTEXT : 0);
    return true;
}

static struct node *parse_template_name(struct parser *p, enum node_kind kind) {
    struct node *node = jinja_node(p, kind, NULL);
    node->left = jinja_parse_expression(p);
    return node;
}

static struct node *parse_import(struct parser *p, const struct tag *tag) {
    struct node *module = parse_template_name(p, NODE_MODULE);
    jinja_expect(p, "as");
    struct node *name = parse_plain_name(p);
    take_context(p, module);
    name->flags = tag->filter ? 0 : FLAG_PRIVATE;
    return assignment(p, name, tag->filter ? jinja_filter_node(p, tag->filter, module) : module);
}

static struct node *parse_from(struct parser *p, UNUSED const struct tag *tag) {
    struct node *module = parse_template_name(p, NODE_MODULE);
    struct node *node = jinja_node(p, NODE_FROM, module), **tail = &node->right;
    jinja_expect(p, "import");
    while (!take_context(p, module)) {
        struct node *name = parse_plain_name(p);
        if (name->value->str.data[0] == '_')
            jinja_refuse(p, name->line, "'%s' is private, as it starts with an underscore",
                         name->value->str.data);
        name->left = jinja_constant_node(p, name->value);
        name->flags = FLAG_PRIVATE;
        if (jinja_accept(p, "as"))
            name->value = jinja_expect_name(p);
        tail = jinja_chain(tail, name);
        if (take_context(p, module) || !jinja_accept(p, ","))
            break;
    }
    return node;
}

static struct node *parse_include(struct parser *p, UNUSED const struct tag *tag) {
    struct node *node = parse_template_name(p, NODE_INCLUDE);
    node->flags = FLAG_WITH_CONTEXT;
    if (jinja_accept(p, "ignore")) {
        jinja_expect(p, "missing");
        node->flags |= FLAG_IGNORE_MISSING;
    }
    take_context(p, node);
    return node;
}

static struct node *parse_block(struct parser *p, UNUSED const struct tag *tag) {
    struct node *node = jinja_node(p, NODE_BLOCK, NULL);
    struct node *block = node->body = jinja_node(p, NODE_MACRO, NULL);
    node->value = block->value = jinja_expect_name(p);
    node->flags = jinja_accept(p, "scoped") ? FLAG_WITH_CONTEXT : 0;
    block->flags = jinja_accept(p, "required") ? FLAG_REQUIRED : 0;
    unsigned outer_uses = p->uses;
    block->body = parse_body_until(p, "endblock");
    p->uses = outer_uses | (node->flags ? USES_LOOP : 0);
    jinja_accept(p, block->value->str.data);
    block->next = p->template->blocks;
    p->template->blocks = block;
    return node;
}

static struct node *parse_bare(struct parser *p, const struct tag *tag) {
    return jinja_node(p, tag->kind, NULL);
}

static struct node *parse_one_expression(struct parser *p, const struct tag *tag) {
    return jinja_node(p, tag->kind, jinja_parse_tuple(p, true));
}

static const struct tag tags[] = {
    {"if", .parse = parse_if},
    {"set", .parse = parse_set},
    {"for", .parse = parse_for},
    {"from", .parse = parse_from},
    {"do", parse_one_expression, .kind = NODE_DO},
    {"autoescape", .parse = parse_autoescape},
    {"block", .parse = parse_block},
    {"break", parse_bare, .kind = NODE_BREAK},
    {"call", .parse = parse_call_block},
    {"continue", parse_bare, .kind = NODE_CONTINUE},
    {"extends", parse_one_expression, .kind = NODE_EXTENDS},
    {"filter", .parse = parse_filter_block},
    {"import", .parse = parse_import},
    {"import_json", parse_import, .filter = "load_json"},
    {"import_text", parse_import, .filter = "load_text"},
    {"import_yaml", parse_import, .filter = "load_yaml"},
    {"include", .parse = parse_include},
    {"load_json", parse_load, .filter = "load_json"},
    {"load_text", parse_load, .filter = "load_text"},
    {"load_yaml", parse_load, .filter = "load_yaml"},
    {"macro", .parse = parse_macro},
    {"print", parse_one_expression, .kind = NODE_OUTPUT},
    {"profile", .parse = parse_profile},
    {"with", .parse = parse_with},
};

static const struct tag *find_tag(const struct parser *p) {
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (jinja_sees(p, tags[i].name))
            return &tags[i];
    return NULL;
}

struct node *jinja_parse_template(struct parser *p) {
    struct node *body = parse_statements(p);
    if (p->at->kind != TOKEN_END)
        jinja_expected(p, "a known tag");
    return body;
}
