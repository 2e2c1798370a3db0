/* Quoted strings and heredocs, with their escapes and the expressions inside them. */
#include "render/puppet/parser.h"

#include "base/utf8.h"

#include <ctype.h>
#include <stdlib.h>

struct quoting {
    const char *escapes; /* The characters that a backslash acts on. */
    char closer;         /* Or 0 for the end of the input. */
    bool interpolates;
};

/* Returns how many bytes after the "\u" it took. 0 if they name no character. */
static size_t add_code_point(struct buf *out, struct str text) {
    bool braced = str_starts_with(text, STR("{"));
    size_t digits = 0, most = braced ? 6 : 4;
    char hex[8] = "";
    for (; digits < most && braced + digits < text.len &&
           isxdigit((unsigned char)text.data[braced + digits]);
         digits++)
        hex[digits] = text.data[braced + digits];
    long code = strtol(hex, NULL, 16);
    bool closed =
        braced ? digits && digits + 1 < text.len && text.data[digits + 1] == '}' : digits == most;
    if (!closed || code > 0x10ffff)
        return 0;
    utf8_add(out, (int32_t)code);
    return braced ? digits + 2 : digits;
}

/* A backslash that starts no escape stands for itself. */
static void add_escape(struct pp_parser *parser, struct buf *out, const char *escapes) {
    static const char letters[] = "nrts", meanings[] = "\n\r\t ";
    struct str rest = parser->at.rest;
    bool acts = rest.len > 1 && rest.data[1] && strchr(escapes, rest.data[1]);
    size_t extra = 0;
    if (acts && rest.data[1] == 'u')
        acts = (extra = add_code_point(out, str_slice(rest, 2, rest.len))) > 0;
    else if (acts && strchr(letters, rest.data[1]))
        buf_add_char(out, meanings[strchr(letters, rest.data[1]) - letters]);
    else if (acts && rest.data[1] != '\n')
        buf_add_char(out, rest.data[1]);
    if (!acts)
        buf_add_char(out, '\\');
    pp_skip(parser, 1 + acts + extra);
}

/* In "${name}", "${name[0]}" and "${name.upcase}", the name is a variable's. */
static size_t implied_variable_len(struct str text) {
    size_t len = pp_variable_len(text), next = len;
    while (next < text.len && isspace((unsigned char)text.data[next]))
        next++;
    struct str name = str_slice(text, 0, len);
    if (!len || next == text.len ||
        isupper((unsigned char)text.data[text.data[0] == ':' ? 2 : 0]) || str_is(name, "true") ||
        str_is(name, "false"))
        return 0;
    bool is_method = text.data[next] == '.' && !isdigit((unsigned char)text.data[next + 1]);
    return text.data[next] == '}' || text.data[len] == '[' || is_method ? len : 0;
}

/* Leaves the cursor just past the closing brace, which is the last token that it reads. */
static struct pp_node *lex_expression(struct pp_parser *parser) {
    struct pp_cursor outer = parser->at, *at = &parser->at;
    pp_skip(parser, 2);
    while (at->rest.len && isspace((unsigned char)at->rest.data[0]))
        pp_skip(parser, 1);
    at->mode = PP_IN_MANIFEST;
    at->token = (struct pp_token){.line = at->line};
    size_t len = implied_variable_len(at->rest);
    if (len) {
        at->token.kind = PP_TOKEN_VALUE;
        at->token.text = pp_skip(parser, len);
        at->token.node = pp_node_new(parser, PP_VARIABLE, at->line, at->token.text);
    } else {
        pp_advance(parser);
    }
    struct pp_node *node = pp_assignment(parser);
    if (!pp_is(parser, "}"))
        pp_fail_expecting(parser, "'}'");
    at->mode = outer.mode;
    at->token = outer.token;
    return node;
}

/* NULL if the dollar sign is only that. */
static struct pp_node *lex_dollar(struct pp_parser *parser) {
    struct str after = str_slice(parser->at.rest, 1, parser->at.rest.len);
    size_t len = pp_variable_len(after);
    if (str_starts_with(after, STR("{")) && pp_descend(parser)) {
        struct pp_node *node = lex_expression(parser);
        parser->nesting--;
        return node;
    }
    if (!len)
        return NULL;
    pp_skip(parser, 1 + len);
    return pp_node_new(parser, PP_VARIABLE, parser->at.line, str_slice(after, 0, len));
}

static struct pp_node *lex_quoted(struct pp_parser *parser, struct quoting quoting) {
    CLEANUP(buf_free) struct buf text = {0};
    struct pp_cursor *at = &parser->at;
    struct pp_node *whole = pp_node_new(parser, PP_INTERPOLATED, at->line, STR("")), *piece;
    while (at->rest.len && !parser->failed &&
           (!quoting.closer || at->rest.data[0] != quoting.closer)) {
        if (at->rest.data[0] == '\\') {
            add_escape(parser, &text, quoting.escapes);
        } else if (at->rest.data[0] == '$' && quoting.interpolates &&
                   (piece = lex_dollar(parser))) {
            if (text.len)
                pp_add(parser, whole, pp_node_new(parser, PP_STRING, whole->line, buf_str(&text)));
            pp_add(parser, whole, piece);
            text.len = 0;
        } else {
            buf_add(&text, pp_skip(parser, 1));
        }
    }
    if (quoting.closer && !at->rest.len)
        pp_fail(parser, whole->line, "this string has no end");
    pp_skip(parser, quoting.closer && at->rest.len);
    piece = pp_node_new(parser, PP_STRING, whole->line, buf_str(&text));
    return !whole->len ? piece : text.len ? pp_add(parser, whole, piece) : whole;
}

struct pp_node *pp_lex_string(struct pp_parser *parser) {
    char quote = pp_skip(parser, 1).data[0];
    return lex_quoted(parser, (struct quoting){quote == '"' ? "\\$'\"nrtsu\n" : "\\'", quote,
                                               .interpolates = quote == '"'});
}

struct heredoc {
    struct str tag, body;
    struct quoting quoting;
    size_t margin;
    bool drops_last_break;
};

/* The inside of @("TAG":syntax/escapes). */
static bool read_opening(struct arena *arena, struct str inside, struct heredoc *heredoc) {
    struct str head = STR("");
    bool has_escapes = str_find(inside, STR("/")) >= 0;
    str_next_field(&inside, '/', &head);
    str_next_field(&head, ':', &heredoc->tag);
    struct str tag = str_trim(heredoc->tag), flags = str_trim(inside);
    bool quoted = tag.len > 1 && tag.data[0] == '"' && tag.data[tag.len - 1] == '"';
    heredoc->tag = quoted ? str_trim(str_slice(tag, 1, tag.len - 1)) : tag;
    flags = flags.len ? flags : STR("trnsuL$");
    char *escapes = arena_printf(arena, "%.*s\\", STR_ARG(flags));
    bool known = strspn(escapes, "trnsuL$") == flags.len;
    for (char *line_break; (line_break = strchr(escapes, 'L'));)
        *line_break = '\n';
    heredoc->quoting = (struct quoting){has_escapes ? escapes : "", .interpolates = quoted};
    return known && heredoc->tag.len;
}

/* Such as "  |- END". */
static bool read_ending(struct str line, struct heredoc *heredoc) {
    struct str rest = str_trim(line);
    bool has_margin = str_starts_with(rest, STR("|"));
    heredoc->margin = has_margin ? (size_t)(rest.data - line.data) : 0;
    rest = str_trim(str_slice(rest, has_margin, rest.len));
    heredoc->drops_last_break = str_starts_with(rest, STR("-"));
    return str_equal(str_trim(str_slice(rest, heredoc->drops_last_break, rest.len)), heredoc->tag);
}

static struct str without_margin(struct arena *arena, const struct heredoc *heredoc) {
    CLEANUP(buf_free) struct buf text = {0};
    for (struct str rest = heredoc->body, line; str_next_field(&rest, '\n', &line);) {
        size_t indent = 0;
        while (indent < heredoc->margin && indent < line.len &&
               isblank((unsigned char)line.data[indent]))
            indent++;
        buf_add(&text, str_slice(line, indent == heredoc->margin ? indent : 0, line.len));
        buf_add_char(&text, '\n');
    }
    text.len -= text.len && heredoc->drops_last_break;
    return arena_str(arena, buf_str(&text));
}

/* The body starts on the next line, or after the bodies of earlier heredocs on this one. */
static bool find_body(struct pp_cursor *at, struct heredoc *heredoc) {
    struct str rest = at->rest, line;
    if (at->heredocs_end > rest.data)
        rest = str_slice(rest, (size_t)(at->heredocs_end - rest.data), rest.len);
    else if (!str_next_field(&rest, '\n', &line))
        return false;
    const char *start = rest.data;
    while (str_next_field(&rest, '\n', &line)) {
        if (!read_ending(line, heredoc))
            continue;
        heredoc->body = str_bytes(start, (size_t)(line.data - start));
        at->heredocs_end = at->rest.data + (at->rest.len - rest.len);
        return true;
    }
    return false;
}

struct pp_node *pp_lex_heredoc(struct pp_parser *parser) {
    struct heredoc heredoc = {.quoting.escapes = ""};
    uint32_t line = parser->at.line;
    ptrdiff_t end = str_find(parser->at.rest, STR(")"));
    if (end < 0 ||
        !read_opening(parser->arena, str_slice(pp_skip(parser, (size_t)end + 1), 2, (size_t)end),
                      &heredoc))
        pp_fail(parser, line, "a heredoc opens as @(TAG), or @(\"TAG\"/trnsuL$)");
    else if (!find_body(&parser->at, &heredoc))
        pp_fail(parser, line, "no line ends the heredoc with %.*s", STR_ARG(heredoc.tag));
    struct pp_cursor outer = parser->at;
    parser->at = (struct pp_cursor){without_margin(parser->arena, &heredoc), .line = line + 1};
    struct pp_node *node = lex_quoted(parser, heredoc.quoting);
    parser->at = outer;
    return node;
}
