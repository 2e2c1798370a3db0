/* ERB that holds only variables, conditions and loops, read into the same tree as a manifest. What
 * Ruby does differently becomes a call of a function of erb_methods.c. Anything else is refused. */
#include "render/puppet/erb.h"

#include "base/utf8.h"
#include "render/puppet/parser.h"

#include <ctype.h>
#include <stdlib.h>

static struct pp_node *expression(struct pp_parser *parser);
static struct pp_node *statements(struct pp_parser *parser);

static bool sees(const struct pp_parser *parser, const char *text) {
    return !parser->failed && str_starts_with(parser->at.rest, str_of(text));
}

static bool is_at_close(const struct pp_parser *parser) {
    return sees(parser, "%>") || sees(parser, "-%>");
}

static void skip_any(struct pp_parser *parser, const char *bytes) {
    pp_skip(parser, strspn(parser->at.rest.data, bytes));
}

static size_t word_len(const char *text) {
    size_t len = 0;
    while (isalnum((unsigned char)text[len]) || text[len] == '_')
        len++;
    return len;
}

/* Whether a mark, or a whole word, is next on this line. */
static bool is_next(struct pp_parser *parser, const char *text) {
    skip_any(parser, " \t\r");
    return !is_at_close(parser) && sees(parser, text) &&
           (!word_len(text) || word_len(parser->at.rest.data) == strlen(text));
}

static bool take(struct pp_parser *parser, const char *text) {
    return is_next(parser, text) && pp_skip(parser, strlen(text)).len;
}

static struct pp_node *node_of(struct pp_parser *parser, enum pp_kind kind, const char *text) {
    return pp_node_new(parser, kind, parser->at.line, str_of(text));
}

static struct pp_node *refuse(struct pp_parser *parser, const char *what) {
    pp_fail(parser, parser->at.line, "this ERB is more than is supported: %s", what);
    return node_of(parser, PP_UNDEF, "");
}

static struct pp_node *refuse_next(struct pp_parser *parser) {
    const char *rest = parser->at.rest.data;
    return refuse(parser,
                  *rest ? arena_printf(parser->arena, "'%.*s'", (int)(word_len(rest) ?: 1), rest)
                        : "it ends too soon");
}

static void expect(struct pp_parser *parser, const char *text) {
    skip_any(parser, " \t\r\n");
    if (!take(parser, text))
        refuse_next(parser);
}

static struct pp_node *call_of(struct pp_parser *parser, const char *method, struct pp_node *first,
                               struct pp_node *second) {
    const char *function = erb_function_for(parser->arena, method);
    if (!function)
        refuse(parser, arena_printf(parser->arena, "the method '%s'", method));
    struct pp_node *node =
        pp_add(parser, pp_add(parser, node_of(parser, PP_CALL, function ?: ""), NULL), first);
    return second ? pp_add(parser, node, second) : node;
}

static const char *take_word(struct pp_parser *parser) {
    const char *rest = parser->at.rest.data;
    size_t len = word_len(rest);
    len += len && rest[len] == '?';
    if (!len)
        refuse_next(parser);
    return arena_str(parser->arena, pp_skip(parser, len)).data;
}

/* A local's name is one that no variable of a manifest can have. */
static const char *local(struct pp_parser *parser, const char *name) {
    return arena_printf(parser->arena, "%%%s", name);
}

static struct pp_node *quoted(struct pp_parser *parser) {
    static const char letters[] = "nrts", meanings[] = "\n\r\t ";
    CLEANUP(buf_free) struct buf text = {0};
    char quote = pp_skip(parser, 1).data[0];
    struct pp_node *whole = node_of(parser, PP_INTERPOLATED, "");
    for (const char *at; *(at = parser->at.rest.data) && *at != quote && !parser->failed;) {
        bool escapes = at[0] == '\\' && at[1] &&
                       (quote == '"' || at[1] == quote || (at[1] == '\\' && quote != '/'));
        const char *letter = escapes ? strchr(letters, at[1]) : NULL;
        if (quote != '\'' && sees(parser, "#{")) {
            pp_add(parser, whole, pp_node_new(parser, PP_STRING, whole->line, buf_str(&text)));
            pp_skip(parser, 2);
            pp_add(parser, whole, call_of(parser, "to_s", expression(parser), NULL));
            expect(parser, "}");
            text.len = 0;
        } else {
            pp_skip(parser, escapes);
            struct str bytes = pp_skip(parser, 1 + (!escapes && at[0] == '\\' && at[1] == '\\'));
            buf_add(&text, letter ? str_bytes(&meanings[letter - letters], 1) : bytes);
        }
    }
    expect(parser, (char[]){quote, 0});
    struct pp_node *last =
        pp_node_new(parser, quote == '/' ? PP_REGEX : PP_STRING, whole->line, buf_str(&text));
    return !whole->len    ? last
           : quote == '/' ? refuse(parser, "#{} in a pattern")
                          : pp_add(parser, whole, last);
}

static struct pp_node *lambda_of(struct pp_parser *parser, struct pp_node *parameters,
                                 struct pp_node *body) {
    return pp_add(parser,
                  pp_add(parser, pp_add(parser, node_of(parser, PP_LAMBDA, ""), parameters), NULL),
                  body);
}

static void add_parameter(struct pp_parser *parser, struct pp_node *list, const char *name) {
    struct pp_node *parameter = node_of(parser, PP_PARAMETER, local(parser, name));
    pp_add(parser, list, pp_add(parser, pp_add(parser, parameter, NULL), NULL));
}

static void set_lambda(struct pp_parser *parser, struct pp_node *call, struct pp_node *lambda) {
    pp_add(parser, call, lambda); /* For its height. It belongs first. */
    call->parts[0] = call->parts[--call->len];
}

static struct pp_node *add_items(struct pp_parser *parser, struct pp_node *node,
                                 const char *closer) {
    do {
        skip_any(parser, " \t\r\n");
        if (node->kind == PP_CALL && take(parser, "&:")) {
            struct pp_node *parameters = node_of(parser, PP_PARAMETERS, "");
            add_parameter(parser, parameters, "it");
            set_lambda(parser, node,
                       lambda_of(parser, parameters,
                                 call_of(parser, take_word(parser),
                                         node_of(parser, PP_VARIABLE, "%it"), NULL)));
        } else if (!is_next(parser, closer)) {
            pp_add(parser, node, expression(parser));
        }
    } while (take(parser, ","));
    expect(parser, closer);
    return node;
}

static void add_block(struct pp_parser *parser, struct pp_node *call) {
    const char *closer = take(parser, "do") ? "end" : take(parser, "{") ? "}" : NULL;
    struct pp_node *parameters = node_of(parser, PP_PARAMETERS, "");
    if (!closer)
        return;
    for (bool more = take(parser, "|"); more; more = take(parser, ",")) {
        skip_any(parser, " \t");
        add_parameter(parser, parameters, take_word(parser));
    }
    if (parameters->len)
        expect(parser, "|");
    set_lambda(parser, call, lambda_of(parser, parameters, statements(parser)));
    expect(parser, closer);
}

static struct pp_node *method(struct pp_parser *parser, struct pp_node *receiver) {
    struct pp_node *call = call_of(parser, take_word(parser), receiver, NULL);
    bool is_spaced = sees(parser, " ");
    if (take(parser, "("))
        add_items(parser, call, ")");
    else if (is_spaced && !parser->failed &&
             (isupper((unsigned char)parser->at.rest.data[0]) || sees(parser, "'") ||
              sees(parser, "\"") || sees(parser, "@")))
        pp_add(parser, call, expression(parser));
    add_block(parser, call);
    return call;
}

/* scope['x'], scope.lookupvar('x'), scope.call_function('f', [x]) and scope.function_f([x]). */
static struct pp_node *scope(struct pp_parser *parser) {
    const char *name = take(parser, "[") ? "[" : take(parser, ".") ? take_word(parser) : "";
    struct pp_node *given = node_of(parser, PP_ARRAY, "");
    add_items(parser, given, *name == '[' || !take(parser, "(") ? "]" : ")");
    if (given->len == 1 && (*name == '[' || strcmp(name, "lookupvar") == 0))
        return call_of(parser, "@", given->parts[0], NULL);
    if (given->len == 2 && strcmp(name, "call_function") == 0 && given->parts[0]->kind == PP_STRING)
        name = given->parts[0]->text.data;
    else if (given->len == 1 && strncmp(name, "function_", 9) == 0)
        name += 9;
    else
        return refuse(parser, arena_printf(parser->arena, "scope.%s", name));
    struct pp_node *call = pp_add(parser, node_of(parser, PP_CALL, name), NULL);
    return pp_add(parser, call,
                  pp_add(parser, node_of(parser, PP_SPLAT, ""), given->parts[given->len - 1]));
}

static struct pp_node *negated(struct pp_parser *parser, struct pp_node *node) {
    return pp_add(parser, node_of(parser, PP_NOT, ""), node);
}

static struct pp_node *conditional(struct pp_parser *parser, const char *keyword) {
    struct pp_node *node = node_of(parser, PP_IF, ""), *subject = NULL;
    if (strcmp(keyword, "case") == 0) {
        subject = expression(parser);
        statements(parser); /* Only white space can come before the first `when`. */
        expect(parser, "when");
    }
    do {
        struct pp_node *test =
            subject ? call_of(parser, "when", subject, NULL) : expression(parser);
        for (bool more = subject; more; more = take(parser, ","))
            pp_add(parser, test, expression(parser));
        take(parser, "then");
        pp_add(parser, node, strcmp(keyword, "unless") == 0 ? negated(parser, test) : test);
        pp_add(parser, node, statements(parser));
    } while (take(parser, subject ? "when" : "elsif"));
    if (take(parser, "else"))
        pp_add(parser, node, statements(parser));
    expect(parser, "end");
    return node;
}

/* has_variable?('x'), defined?(@x) and defined? @x. */
static struct pp_node *variable_test(struct pp_parser *parser, const char *word) {
    bool has_brackets = take(parser, "(");
    struct pp_node *name = strcmp(word, "defined?") != 0 ? expression(parser)
                           : take(parser, "@") ? node_of(parser, PP_STRING, take_word(parser))
                                               : refuse_next(parser);
    if (has_brackets)
        expect(parser, ")");
    return call_of(parser, "has_variable?", name, NULL);
}

static struct pp_node *local_use(struct pp_parser *parser, const char *word) {
    struct pp_node *name = node_of(parser, PP_STRING, local(parser, word));
    bool assigns = is_next(parser, "=") && !is_next(parser, "==") && !is_next(parser, "=~") &&
                   take(parser, "=");
    return call_of(parser, assigns ? "=" : "local", name, assigns ? expression(parser) : NULL);
}

static struct pp_node *named(struct pp_parser *parser) {
    static const char *const richer[] = {"def",    "require", "begin", "while", "for",   "class",
                                         "return", "puts",    "print", "raise", "lambda"};
    const char *word = take_word(parser);
    struct pp_node *node = node_of(parser, strcmp(word, "nil") == 0 ? PP_UNDEF : PP_BOOL, "");
    node->integer = strcmp(word, "true") == 0;
    for (size_t i = 0; i < COUNT_OF(richer); i++)
        if (strcmp(word, richer[i]) == 0)
            return refuse(parser, arena_printf(parser->arena, "'%s'", word));
    if (!strcmp(word, "nil") || !strcmp(word, "true") || !strcmp(word, "false"))
        return node;
    if (!strcmp(word, "if") || !strcmp(word, "unless") || !strcmp(word, "case"))
        return conditional(parser, word);
    if (!strcmp(word, "next") || !strcmp(word, "break"))
        return pp_add(parser, node_of(parser, PP_CALL, word), NULL);
    if (!strcmp(word, "has_variable?") || !strcmp(word, "defined?"))
        return variable_test(parser, word);
    if (!strcmp(word, "scope"))
        return scope(parser);
    if (!strcmp(word, "Array") && sees(parser, "(") && take(parser, "("))
        return call_of(parser, "to_a", add_items(parser, node_of(parser, PP_BLOCK, ""), ")"), NULL);
    if (!strcmp(word, "Array") || !strcmp(word, "Hash") || !strcmp(word, "String") ||
        !strcmp(word, "Integer"))
        return node_of(parser, PP_TYPE, word);
    if (isupper((unsigned char)word[0]) || sees(parser, "("))
        return refuse(parser, arena_printf(parser->arena, "'%s'", word));
    return local_use(parser, word);
}

static struct pp_node *primary(struct pp_parser *parser) {
    skip_any(parser, " \t\r\n");
    if (sees(parser, "'") || sees(parser, "\"") || sees(parser, "/"))
        return quoted(parser);
    if (take(parser, "@"))
        return call_of(parser, "@", node_of(parser, PP_STRING, take_word(parser)), NULL);
    if (take(parser, ":"))
        return take(parser, "undef") ? node_of(parser, PP_UNDEF, "") : refuse(parser, "a symbol");
    if (take(parser, "["))
        return add_items(parser, node_of(parser, PP_ARRAY, ""), "]");
    if (take(parser, "("))
        return add_items(parser, node_of(parser, PP_BLOCK, ""), ")");
    const char *at = parser->at.rest.data;
    if (!isdigit((unsigned char)at[*at == '-']))
        return named(parser);
    struct pp_node *number = node_of(parser, PP_INT, "");
    char *end;
    number->integer = strtoll(at, &end, 10);
    if (end[0] == '.' && isdigit((unsigned char)end[1])) {
        number->kind = PP_FLOAT;
        number->real = strtod(at, &end);
    }
    pp_skip(parser, (size_t)(end - at));
    return number;
}

static struct pp_node *postfix(struct pp_parser *parser) {
    for (struct pp_node *node = primary(parser);;) {
        if (sees(parser, "[") && take(parser, "["))
            node = add_items(parser, call_of(parser, "[]", node, NULL), "]");
        else if (sees(parser, ".") && take(parser, "."))
            node = method(parser, node);
        else
            return node;
    }
}

enum {
    LEVEL_NOT = 2,
    LEVEL_CHOICE,
    LEVEL_UNARY = 10,
};

/* Each comes before any that it starts with. */
static const struct {
    const char *text;
    int level;
} operators[] = {
    {"and", 1}, {"or", 1}, {"?", LEVEL_CHOICE},
    {"||", 4},  {"&&", 5}, {"==", 6},
    {"!=", 6},  {"=~", 6}, {"!~", 6},
    {"<=", 7},  {">=", 7}, {"<", 7},
    {">", 7},   {"+", 8},  {"-", 8},
    {"*", 9},   {"/", 9},  {"%", 9},
};

static struct pp_node *binary(struct pp_parser *parser, int least);

static struct pp_node *operation(struct pp_parser *parser, struct pp_node *left, const char *text,
                                 int level) {
    if (level == LEVEL_CHOICE) {
        struct pp_node *node = pp_add(parser, node_of(parser, PP_IF, ""), left);
        pp_add(parser, node, binary(parser, level));
        expect(parser, ":");
        return pp_add(parser, node, binary(parser, level));
    }
    struct pp_node *right = binary(parser, level + 1);
    if (!strchr("ao|&", text[0]))
        return call_of(parser, text, left, right);
    /* These give an operand, and evaluate the second only if need be. */
    struct pp_node *call = call_of(parser, strchr("a&", text[0]) ? "&&" : "||", left, NULL);
    set_lambda(parser, call, lambda_of(parser, node_of(parser, PP_PARAMETERS, ""), right));
    return call;
}

static struct pp_node *binary(struct pp_parser *parser, int least) {
    if (!pp_descend(parser))
        return node_of(parser, PP_UNDEF, "");
    skip_any(parser, " \t\r\n");
    struct pp_node *node = take(parser, "not") ? negated(parser, binary(parser, LEVEL_NOT))
                           : take(parser, "!") ? negated(parser, binary(parser, LEVEL_UNARY))
                                               : postfix(parser);
    for (size_t i = 0; i < COUNT_OF(operators);) {
        if (operators[i].level >= least && take(parser, operators[i].text)) {
            node = operation(parser, node, operators[i].text, operators[i].level);
            i = 0;
        } else {
            i++;
        }
    }
    parser->nesting--;
    return node;
}

static struct pp_node *expression(struct pp_parser *parser) {
    return binary(parser, 0);
}

static struct pp_node *statement(struct pp_parser *parser) {
    struct pp_node *node = expression(parser);
    bool is_unless = take(parser, "unless");
    if (!is_unless && !take(parser, "if"))
        return node;
    struct pp_node *test = expression(parser);
    return pp_add(
        parser,
        pp_add(parser, node_of(parser, PP_IF, ""), is_unless ? negated(parser, test) : test), node);
}

static void close_tag(struct pp_parser *parser) {
    bool trims = sees(parser, "-");
    pp_skip(parser, 2 + trims);
    if (trims)
        pp_skip(parser, sees(parser, "\r\n") ? 2 : sees(parser, "\n"));
    parser->at.mode = PP_IN_TEXT;
}

static void add_render(struct pp_parser *parser, struct pp_node *block, struct pp_node *what) {
    pp_add(parser, block, pp_add(parser, node_of(parser, PP_RENDER, ""), what));
}

/* Up to the next tag, and past it unless it holds statements. */
static void add_text(struct pp_parser *parser, struct pp_node *block) {
    CLEANUP(buf_free) struct buf text = {0};
    while (parser->at.rest.len && (!sees(parser, "<%") || sees(parser, "<%%")))
        buf_add(&text,
                sees(parser, "<%%") ? str_slice(pp_skip(parser, 3), 0, 2) : pp_skip(parser, 1));
    size_t start = text.len;
    while (start && isblank((unsigned char)text.data[start - 1]))
        start--;
    if (sees(parser, "<%-") && (!start || text.data[start - 1] == '\n'))
        text.len = start;
    add_render(parser, block, pp_node_new(parser, PP_STRING, parser->at.line, buf_str(&text)));
    bool prints = sees(parser, "<%="), is_comment = sees(parser, "<%#");
    if (parser->at.rest.len) {
        pp_skip(parser, 2 + (prints || sees(parser, "<%-")));
        parser->at.mode = PP_IN_CODE_TAG;
    }
    if (prints)
        add_render(parser, block, call_of(parser, "to_s", statement(parser), NULL));
    while (is_comment && parser->at.rest.len && !is_at_close(parser))
        pp_skip(parser, 1);
}

static bool is_at_end_of_block(struct pp_parser *parser) {
    static const char *const closers[] = {"end", "else", "elsif", "when", "}"};
    for (size_t i = 0; i < COUNT_OF(closers); i++)
        if (is_next(parser, closers[i]))
            return true;
    return false;
}

static struct pp_node *statements(struct pp_parser *parser) {
    struct pp_node *block = node_of(parser, PP_BLOCK, "");
    while (parser->at.rest.len && !parser->failed) {
        if (parser->at.mode == PP_IN_TEXT) {
            add_text(parser, block);
            continue;
        }
        skip_any(parser, " \t\r\n;");
        if (sees(parser, "#"))
            while (parser->at.rest.len && !sees(parser, "\n") && !is_at_close(parser))
                pp_skip(parser, 1);
        else if (is_at_close(parser))
            close_tag(parser);
        else if (is_at_end_of_block(parser))
            break;
        else
            pp_add(parser, block, statement(parser));
    }
    return block;
}

struct pp_node *erb_parse(struct arena *arena, struct str text, const char *file,
                          struct error *err) {
    struct pp_parser parser = {
        arena, file, {arena_str(arena, utf8_without_bom(text)), 1, .mode = PP_IN_TEXT}, .err = err};
    struct pp_node *block = statements(&parser);
    if (parser.at.rest.len || parser.at.mode != PP_IN_TEXT)
        refuse_next(&parser);
    return parser.failed ? NULL : block;
}
