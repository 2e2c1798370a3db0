/* Lays a template's text out as lines, with every branch taken and holes for what it computes. */
#include "render/jinja/spelling.h"

struct draft {
    struct value *forms; /* What the line holds so far. */
    uint32_t line;       /* Where its last text is in the source. */
    bool is_blank;
    bool is_repeat; /* An earlier branch has ended it, and this one has added nothing. */
};

struct outliner {
    struct speller *speller;
    struct value *source; /* A list of its lines. */
    struct jinja_survey *survey;
    struct value *lines;
    struct draft draft;
};

static void start_line(struct outliner *o, struct str text) {
    o->draft = (struct draft){jinja_spell_text(o->speller->arena, text), .is_blank = true};
}

static void end_line(struct outliner *o) {
    for (size_t i = 0; !o->draft.is_blank && !o->draft.is_repeat && i < o->draft.forms->list.len;
         i++) {
        struct value *text = value_str(o->speller->arena, o->draft.forms->list.items[i]->str);
        text->line = o->draft.line;
        value_append(o->lines, text);
    }
    start_line(o, STR(""));
}

static void extend_line(struct outliner *o, const struct value *texts, uint32_t line) {
    o->draft.forms = jinja_spell_joined(o->speller->arena, o->draft.forms, texts);
    for (size_t i = 0; i < texts->list.len; i++)
        if (str_trim(texts->list.items[i]->str).len)
            o->draft = (struct draft){o->draft.forms, .line = line};
}

static void add_text(struct outliner *o, const struct node *node) {
    struct str rest = node->value->str, text;
    for (uint32_t line = node->line; str_next_field(&rest, '\n', &text); line++) {
        extend_line(o, jinja_spell_text(o->speller->arena, text), line);
        if (text.data[text.len] == '\n')
            end_line(o);
    }
}

static struct str indentation_at(const struct outliner *o, uint32_t line) {
    const char *text =
        line - 1 < o->source->list.len ? o->source->list.items[line - 1]->str.data : "";
    return str_bytes(text, strspn(text, " "));
}

/* "{{- macro() }}" on a line of its own brings its own line breaks. */
static void add_computed(struct outliner *o, const struct node *node) {
    const struct value *texts = jinja_spell(o->speller, node);
    bool is_unknown = texts->list.len == 1 && value_is_text(texts->list.items[0], JINJA_HOLE);
    if (is_unknown && !o->draft.is_blank && node->line > o->draft.line) {
        end_line(o);
        start_line(o, indentation_at(o, node->line));
    }
    extend_line(o, texts, node->line);
}

/* A named file at the margin is surveyed in its own right, and hides nothing. */
static void add_include(struct outliner *o, const struct node *node) {
    if (node->left->kind != NODE_CONSTANT || indentation_at(o, node->line).len)
        add_computed(o, node);
}

static void add_statements(struct outliner *o, const struct node *node);

/* Each branch goes on from the same unfinished line. */
static void add_branches(struct outliner *o, const struct node *node) {
    struct draft before = o->draft;
    for (bool is_last = false; !is_last; node = node->orelse) {
        add_statements(o, node->body);
        if (!node->orelse)
            return;
        end_line(o);
        o->draft = before;
        o->draft.is_repeat = true;
        if ((is_last = !jinja_has_elif(node)))
            add_statements(o, node->orelse);
    }
}

static void add_statements(struct outliner *o, const struct node *node) {
    for (; node; node = node->next) {
        if (node->kind == NODE_TEXT)
            add_text(o, node);
        else if (jinja_is_inline(node))
            add_computed(o, node);
        else if (node->kind == NODE_INCLUDE)
            add_include(o, node);
        else if (node->kind == NODE_IF)
            add_branches(o, node);
        else if (node->kind == NODE_FOR || node->kind == NODE_WITH ||
                 (node->kind == NODE_CAPTURE && node->left->kind == NODE_OUTPUT))
            add_statements(o, node->body);
        if (node->kind == NODE_FOR)
            add_statements(o, node->orelse);
    }
}

static struct value *outline_of(struct outliner *o, const struct node *body) {
    o->lines = value_list(o->speller->arena);
    start_line(o, STR(""));
    add_statements(o, body);
    end_line(o);
    return o->lines;
}

static void add_macro(void *data, const struct node *node) {
    struct outliner *o = data;
    if (node->kind == NODE_MACRO)
        value_append(o->survey->macros, outline_of(o, node->body));
}

void jinja_outline(struct speller *speller, const struct template *template,
                   struct jinja_survey *survey) {
    struct outliner o = {speller, value_list(speller->arena), .survey = survey};
    for (struct str rest = template->source, line; str_next_field(&rest, '\n', &line);)
        value_append(o.source, value_str(speller->arena, line));
    survey->outline = outline_of(&o, template->body);
    survey->macros = value_list(speller->arena);
    jinja_walk_tree(template->body, add_macro, &o);
}
