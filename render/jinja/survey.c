/* Finds in a parsed template the functions, filters, tests, methods and templates that it uses. */
#include "render/jinja/survey.h"

#include "render/jinja/builtin.h"
#include "render/jinja/spelling.h"

struct surveyor {
    struct arena *arena;
    struct speller speller;
    struct jinja_survey *survey;
    const struct node *handled; /* A function that its call or test has accounted for. */
    const struct jinja_dialect *dialect;
};

static void add_use(struct surveyor *s, struct jinja_use use) {
    struct jinja_survey *survey = s->survey;
    survey->uses =
        arena_grow(s->arena, survey->uses, survey->use_count, &survey->use_cap, sizeof use);
    survey->uses[survey->use_count++] = use;
}

static void add_each(struct surveyor *s, struct jinja_use use, const struct value *names) {
    for (size_t i = 0; i < names->list.len; i++) {
        use.name = names->list.items[i]->str.data;
        add_use(s, use);
    }
}

static bool is_name(const struct node *node, const char *name) {
    return node->kind == NODE_NAME && value_is_text(node->value, name);
}

static bool is_member(const struct node *node) {
    return node->kind == NODE_ATTR || node->kind == NODE_ITEM;
}

static struct value *member_names(struct surveyor *s, const struct node *node) {
    return node->kind == NODE_ATTR ? jinja_spell_text(s->arena, node->value->str)
                                   : jinja_spell(&s->speller, node->right);
}

static bool is_salt_get(const struct node *node) {
    return node->kind == NODE_ATTR && is_name(node->left, "salt") &&
           value_is_text(node->value, "get");
}

/* The names that salt['mod.fun'] or salt.mod.fun may stand for. NULL for any other node. */
static struct value *function_names(struct surveyor *s, const struct node *node) {
    if (node->kind == NODE_ITEM && is_name(node->left, "salt"))
        return member_names(s, node);
    if (!is_member(node) || node->left->kind != NODE_ATTR || !is_name(node->left->left, "salt"))
        return NULL;
    if (value_get(s->speller.assigned, "salt")) /* Trees that manage Salt call their map so. */
        return NULL;
    const char *module = arena_printf(s->arena, "%s.", node->left->value->str.data);
    return jinja_spell_joined(s->arena, jinja_spell_text(s->arena, str_of(module)),
                              member_names(s, node));
}

static struct jinja_use describe_call(struct surveyor *s, const struct node *call) {
    struct value *keywords = value_map(s->arena);
    struct jinja_use use = {JINJA_USES_FUNCTION, .line = call->left->line, .keywords = keywords};
    for (const struct node *argument = call->right; argument; argument = argument->next) {
        if (argument->kind == NODE_KEYWORD)
            value_put(keywords, argument->value,
                      argument->left->kind == NODE_CONSTANT ? argument->left->value
                                                            : value_text(s->arena, JINJA_HOLE));
        else if (argument->kind != NODE_STAR && argument->kind != NODE_STARS)
            use.positional++;
    }
    return use;
}

/* Loops, imported templates and what a global function makes have members of their own. */
static bool has_own_members(const struct surveyor *s, const struct node *subject) {
    if (subject->kind != NODE_NAME)
        return false;
    const struct value *values = value_find(s->speller.assigned, subject->value);
    const struct node *value = values ? values->list.items[0]->object.kind : NULL;
    if (value && value->kind == NODE_CALL && value->left->kind == NODE_NAME)
        return jinja_find_builtin(jinja_globals, value->left->value->str);
    return value ? value->kind == NODE_MODULE
                 : is_name(subject, "loop") || is_name(subject, "self");
}

static void note_probe(struct surveyor *s, const struct value *names, uint32_t line) {
    add_each(s, (struct jinja_use){JINJA_PROBES_FUNCTION, .line = line}, names);
}

static void note_call(struct surveyor *s, const struct node *call) {
    const struct node *callee = call->left;
    const struct value *names = function_names(s, callee);
    if (names) {
        add_each(s, describe_call(s, call), names);
        s->handled = callee;
    } else if (is_salt_get(callee) && call->right) {
        note_probe(s, jinja_spell(&s->speller, call->right), call->line);
    } else if (callee->kind == NODE_ATTR && !callee->methods && !has_own_members(s, callee->left)) {
        add_use(s, (struct jinja_use){JINJA_LACKS_METHOD, callee->value->str.data,
                                      .line = callee->line});
    }
}

static bool has_parameter(const struct builtin *builtin, struct str name) {
    for (size_t i = 0; i < BUILTIN_MAX_PARAMETERS && builtin->parameters[i]; i++)
        if (str_is(name, builtin->parameters[i]))
            return true;
    return builtin->variadic;
}

/* `map` names a filter in its first argument, and `select` and its kin name a test. */
static void note_named_builtin(struct surveyor *s, const struct node *filter) {
    const struct builtin *selector =
        jinja_find_builtin(jinja_first_match_filters, filter->value->str);
    const struct node *name =
        selector || value_is_text(filter->value, "map") ? filter->right : NULL;
    if (name && selector && selector->required)
        name = name->next;
    if (!name || name->kind != NODE_CONSTANT || name->value->type != VALUE_STR)
        return;
    if (!(selector ? jinja_find_test : jinja_find_filter)(s->dialect, name->value->str))
        add_use(s, (struct jinja_use){selector ? JINJA_LACKS_TEST : JINJA_LACKS_FILTER,
                                      name->value->str.data, .line = name->line});
}

static void note_builtin(struct surveyor *s, const struct node *node) {
    const char *name = node->value->str.data;
    if (!node->builtin) {
        add_use(s,
                (struct jinja_use){node->kind == NODE_TEST ? JINJA_LACKS_TEST : JINJA_LACKS_FILTER,
                                   name, .line = node->line});
        return;
    }
    for (const struct node *argument = node->right; argument; argument = argument->next)
        if (argument->kind == NODE_KEYWORD && !has_parameter(node->builtin, argument->value->str))
            add_use(s, (struct jinja_use){
                           JINJA_LACKS_ARGUMENT,
                           arena_printf(s->arena, "%s: %s", name, argument->value->str.data),
                           .line = argument->line});
    if (node->kind == NODE_FILTER)
        note_named_builtin(s, node);
}

/* A function is only ever filtered or tested to see whether it is there. */
static void note_filter_or_test(struct surveyor *s, const struct node *node) {
    const struct value *names = function_names(s, node->left);
    if (names) {
        note_probe(s, names, node->line);
        s->handled = node->left;
    }
    note_builtin(s, node);
}

static void note_template(struct surveyor *s, const struct node *node) {
    struct jinja_use use = {node->kind == NODE_INCLUDE ? JINJA_INCLUDES_TEMPLATE
                                                       : JINJA_IMPORTS_TEMPLATE,
                            .line = node->line};
    add_each(s, use, jinja_spell(&s->speller, node->left));
}

static void note_node(void *data, const struct node *node) {
    struct surveyor *s = data;
    const struct value *names;
    if (node->kind == NODE_CALL)
        note_call(s, node);
    else if (node->kind == NODE_FILTER || node->kind == NODE_TEST)
        note_filter_or_test(s, node);
    else if (node->kind == NODE_MODULE || node->kind == NODE_INCLUDE || node->kind == NODE_EXTENDS)
        note_template(s, node);
    else if (node->kind == NODE_COMPARE && node->right->op >= OP_IN &&
             is_name(node->right->left, "salt"))
        note_probe(s, jinja_spell(&s->speller, node->left), node->line);
    else if (node != s->handled && (names = function_names(s, node)))
        add_each(s, (struct jinja_use){JINJA_USES_FUNCTION, .line = node->line}, names);
}

static bool is_salt_version(const struct node *node) {
    const struct value *member = node->kind == NODE_ATTR ? node->value
                                 : node->kind == NODE_ITEM && node->right->kind == NODE_CONSTANT
                                     ? node->right->value
                                     : NULL;
    return value_is_text(member, "saltversioninfo") && is_name(node->left, "grains");
}

/* Orders two lists as Python does. False unless `written` is a plain list of integers. */
static bool order_versions(const struct value *version, const struct node *written, int *order) {
    if (written->kind != NODE_LIST)
        return false;
    size_t i = 0;
    for (const struct node *part = written->right; part; part = part->next, i++) {
        if (part->kind != NODE_CONSTANT || part->value->type != VALUE_INT)
            return false;
        int64_t ours = i < version->list.len ? version->list.items[i]->integer : INT64_MIN;
        *order = *order ?: (ours > part->value->integer) - (ours < part->value->integer);
    }
    *order = *order ?: i < version->list.len;
    return true;
}

/* Formulas keep what older releases need behind `if grains.saltversioninfo < [2015, 8]`. */
static void drop_dead_branch(void *version, const struct node *node) {
    const struct node *test = node->kind == NODE_IF ? node->left : NULL;
    int order = 0;
    if (!test || test->kind != NODE_COMPARE || test->right->next || test->right->op < OP_LESS ||
        test->right->op > OP_GREATER_EQUAL || !is_salt_version(test->left) ||
        !order_versions(version, test->right->left, &order))
        return;
    enum operation op = test->right->op;
    bool holds = order ? (order < 0) == (op == OP_LESS || op == OP_LESS_EQUAL)
                       : op == OP_LESS_EQUAL || op == OP_GREATER_EQUAL;
    struct node *own = (struct node *)node; /* No render shares a survey's tree. */
    *(holds ? &own->orelse : &own->body) = NULL;
}

int jinja_survey(const struct jinja *env, struct arena *arena, const char *name, struct str source,
                 const struct jinja_facts *known, struct jinja_survey *survey, struct error *err) {
    struct jinja_options options = env->options;
    options.allow_unknown_builtins = true;
    const struct template *template = jinja_parse(arena, &options, name, source, err);
    if (!template)
        return -1;
    if (known->salt_version)
        jinja_walk_tree(template->body, drop_dead_branch, (void *)known->salt_version);
    struct surveyor s = {arena, jinja_speller(arena, template, known->texts), .survey = survey,
                         .dialect = options.dialect};
    const struct node *body = template->body;
    survey->is_plain =
        !body || (body->kind == NODE_TEXT && body->value->str.len == template->source.len);
    jinja_walk_tree(body, note_node, &s);
    jinja_outline(&s.speller, template, survey);
    return 0;
}
