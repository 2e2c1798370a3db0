/* Runs the stages of parsing, and holds their common helpers. */
#include "render/jinja/parser.h"

#include "base/utf8.h"
#include "render/jinja/builtin.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_SOURCE_BYTES = 64 << 20,
    MAX_SHOWN_BYTES = 200,
};

static struct str source_line(struct str source, uint32_t line) {
    struct str text = STR("");
    while (line-- > 0)
        if (!str_next_field(&source, '\n', &text))
            return STR("");
    return str_trim(text);
}

void jinja_locate_error(struct error *err, const struct template *template, uint32_t line) {
    CLEANUP(buf_free) struct buf text = {0};
    buf_printf(&text, "%s:%u: %s", template->name, line, err->text);
    struct str shown = source_line(template->source, line);
    if (shown.len) {
        buf_printf(&text, "\n    %u | ", line);
        utf8_add_harmless(&text, str_slice(shown, 0, MIN(shown.len, MAX_SHOWN_BYTES)), "\t");
        buf_add_text(&text, shown.len > MAX_SHOWN_BYTES ? " ..." : "");
    }
    error_format(err, 0, "%s", buf_text(&text));
}

void jinja_refuse(struct parser *p, uint32_t line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(p->err->text, sizeof p->err->text, format, args);
    va_end(args);
    jinja_locate_error(p->err, p->template, line);
    longjmp(p->escape, 1);
}

void jinja_expected(struct parser *p, const char *what) {
    const struct token *found = p->at;
    if (found->kind == TOKEN_END)
        jinja_refuse(p, found->line, "expected %s, but the template ends", what);
    if (found->kind == TOKEN_TAG_END || found->kind == TOKEN_OUTPUT_END)
        jinja_refuse(p, found->line, "expected %s, but the tag ends", what);
    if (found->kind == TOKEN_STRING)
        jinja_refuse(p, found->line, "expected %s, but found a string", what);
    jinja_refuse(p, found->line, "expected %s, but found '%.*s'", what, STR_ARG(found->text));
}

void jinja_expect(struct parser *p, const char *text) {
    if (!jinja_accept(p, text))
        jinja_expected(p, arena_printf(p->scratch, "'%s'", text));
}

struct value *jinja_expect_name(struct parser *p) {
    if (p->at->kind != TOKEN_NAME)
        jinja_expected(p, "a name");
    return value_str(p->arena, (p->at++)->text);
}

void jinja_nest(struct parser *p) {
    if (++p->depth > JINJA_MAX_NESTING)
        jinja_refuse(p, p->at->line, "nested more than %d levels deep", JINJA_MAX_NESTING);
}

struct node *jinja_node(struct parser *p, enum node_kind kind, struct node *left) {
    struct node *node = arena_alloc(p->arena, sizeof *node);
    node->kind = kind;
    node->line = p->at->line;
    node->left = left;
    return node;
}

struct node *jinja_constant_node(struct parser *p, struct value *value) {
    struct node *node = jinja_node(p, NODE_CONSTANT, NULL);
    node->value = value;
    return node;
}

struct node *jinja_filter_node(struct parser *p, const char *name, struct node *subject) {
    struct node *node = jinja_node(p, NODE_FILTER, subject);
    node->line = subject->line;
    node->value = value_text(p->arena, name);
    node->builtin = jinja_find_filter(p->options->dialect, node->value->str);
    return node;
}

static void take_source(struct parser *p, struct str source) {
    struct template *template = p->template;
    if (source.len > MAX_SOURCE_BYTES)
        jinja_refuse(p, 1, "the template is larger than %d MiB", MAX_SOURCE_BYTES >> 20);
    template->had_bom = str_starts_with(source, STR("\xef\xbb\xbf"));
    template->had_final_newline =
        str_ends_with(source, STR("\n")) || str_ends_with(source, STR("\r"));
    source = str_slice(source, template->had_bom ? 3 : 0, source.len);
    for (ptrdiff_t at; (at = str_find(source, STR("\r"))) >= 0;) {
        buf_add(&p->text, str_slice(source, 0, (size_t)at));
        source = str_slice(source, (size_t)at + 1, source.len);
        if (!str_starts_with(source, STR("\n")))
            buf_add_char(&p->text, '\n');
    }
    buf_add(&p->text, source);
    if (!p->options->keep_trailing_newline && str_ends_with(buf_str(&p->text), STR("\n")))
        p->text.len--;
    template->source = arena_str(p->arena, buf_str(&p->text));
}

static bool run_stages(struct parser *p, struct str source) {
    if (setjmp(p->escape))
        return false;
    take_source(p, source);
    jinja_lex(p);
    p->at = p->tokens;
    p->template->body = jinja_parse_template(p);
    jinja_resolve(p);
    return true;
}

struct template *jinja_parse(struct arena *arena, const struct jinja_options *options,
                             const char *name, struct str source, struct error *err) {
    struct template *template = arena_alloc(arena, sizeof *template);
    template->name = arena_str(arena, str_of(name)).data;
    struct parser p = {
        .arena = arena,
        .scratch = arena_new(),
        .options = options,
        .template = template,
        .err = err,
    };
    bool parsed = run_stages(&p, source);
    arena_free(p.scratch);
    buf_free(&p.text);
    free(p.tokens);
    return parsed ? template : NULL;
}
