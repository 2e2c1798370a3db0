/* A compound expression is a list of words, with Python's precedence:
 *
 *     or-list  = and-list { "or" and-list }
 *     and-list = operand { "and" operand | "not" operand }      "a not b" is "a and not b"
 *     operand  = "not" operand | "(" or-list ")" | term
 */
#include "topology/target.h"

#include "base/glob.h"
#include "base/hostrange.h"
#include "base/repr.h"
#include "base/utf8.h"

#include <ctype.h>

enum {
    MAX_RANGED_GLOB_BYTES = 1024 /* It is read anew for each agent. */
};

struct target_type;

/* A node group that is being written out, and the one that named it. */
struct open_group {
    struct str name;
    const struct open_group *outer;
};

struct parser {
    struct arena *arena;
    const struct value *nodegroups;
    const struct open_group *groups;
    size_t bytes, terms, depth;
    bool ranges, refuses_ambiguity;
    struct error *err;
};

struct source {
    const struct target_type *type;
    const struct value *expression; /* A string, unless the type takes a list. */
    struct str delimiter;
};

struct target_type {
    const char *name;
    char letter; /* Its prefix in a compound expression, or 0. */
    struct term *(*parse)(struct parser *parser, const struct source *source);
    bool takes_list;
    enum match_source source;
    enum data_syntax syntax;
};

struct words {
    const struct value *list;
    size_t at;
};

#define FAIL(parser, ...) (error_format((parser)->err, 0, __VA_ARGS__), NULL)

static struct term *term_new(struct parser *parser, struct term term) {
    return memcpy(arena_alloc(parser->arena, sizeof term), &term, sizeof term);
}

/* YAML reads a name such as 1234 as a number. */
static struct value *as_text(struct arena *arena, const struct value *value) {
    CLEANUP(buf_free) struct buf text = {0};
    repr_add_str(&text, value);
    return value_str(arena, buf_str(&text));
}

/* A list's items as strings, or a string's pieces between white space and `separator`. */
static struct value *split(struct parser *parser, const struct value *from, char separator) {
    struct value *pieces = value_list(parser->arena);
    for (size_t i = 0; from->type == VALUE_LIST && i < from->list.len; i++) {
        value_append(pieces, as_text(parser->arena, from->list.items[i]));
        parser->bytes += pieces->list.items[i]->str.len + 1;
    }
    for (size_t start = 0, end = 0; from->type == VALUE_STR && end <= from->str.len; end++) {
        char c = from->str.data[end];
        if (end < from->str.len && c != separator && !isspace((unsigned char)c))
            continue;
        if (end > start)
            value_append(pieces, value_str(parser->arena, str_slice(from->str, start, end)));
        start = end + 1;
    }
    return pieces;
}

static struct term *names_term(struct parser *parser, struct value *const *names, size_t count) {
    struct value *set = value_map(parser->arena);
    for (size_t i = 0; i < count; i++)
        value_put(set, names[i], names[i]);
    return term_new(parser, (struct term){TERM_NAMES, .names = set});
}

static bool reads_ranges(const struct parser *parser) {
    return parser->ranges && !parser->groups;
}

static struct term *parse_ranges(struct parser *parser, struct str text) {
    struct value *names = value_list(parser->arena);
    if (hostrange_expand(names, text, parser->err) < 0)
        return NULL;
    for (size_t i = 0; i < names->list.len; i++)
        parser->bytes += names->list.items[i]->str.len;
    return names_term(parser, names->list.items, names->list.len);
}

static struct term *parse_list(struct parser *parser, const struct source *source) {
    if (reads_ranges(parser) && source->expression->type == VALUE_STR)
        return parse_ranges(parser, source->expression->str);
    const struct value *names = split(parser, source->expression, ',');
    return names_term(parser, names->list.items, names->list.len);
}

static struct term *parse_glob(struct parser *parser, const struct source *source) {
    struct value *glob = value_copy(parser->arena, source->expression);
    if (!glob_has_wildcard(glob->str.data))
        return names_term(parser, &glob, 1);
    enum hostrange_use use = reads_ranges(parser) ? hostrange_use_in(glob->str) : HOSTRANGE_UNUSED;
    if (use != HOSTRANGE_UNUSED && parser->refuses_ambiguity)
        return FAIL(parser,
                    "the brackets in '%.200s' may be a range or, as in Salt, one character; "
                    "write a range after L@, or a pattern after E@",
                    glob->str.data);
    if (use == HOSTRANGE_NAMES)
        return parse_ranges(parser, glob->str);
    if (use == HOSTRANGE_PATTERN && glob->str.len > MAX_RANGED_GLOB_BYTES)
        return FAIL(parser, "a glob with both ranges and wildcards is longer than %d bytes",
                    MAX_RANGED_GLOB_BYTES);
    return term_new(parser, (struct term){use == HOSTRANGE_PATTERN ? TERM_RANGES : TERM_GLOB,
                                          .glob = glob->str.data});
}

static struct term *parse_relay(struct parser *parser, const struct source *source) {
    const char *glob = arena_str(parser->arena, source->expression->str).data;
    return term_new(parser, (struct term){TERM_RELAY, .glob = glob});
}

static struct term *parse_regex(struct parser *parser, const struct source *source) {
    struct regex *regex = regex_compile(parser->arena, source->expression->str, 0, parser->err);
    return regex ? term_new(parser, (struct term){TERM_REGEX, .regex = regex}) : NULL;
}

static struct term *parse_data(struct parser *parser, const struct source *source) {
    struct term term = {TERM_DATA, .source = source->type->source};
    term.data = data_pattern_new(parser->arena, source->expression->str, source->delimiter,
                                 source->type->syntax, parser->err);
    return term.data ? term_new(parser, term) : NULL;
}

static struct term *parse_subnet(struct parser *parser, const struct source *source) {
    struct term term = {TERM_SUBNET, .source = MATCH_GRAINS};
    if (subnet_parse(source->expression->str, &term.subnet, parser->err) < 0)
        return NULL;
    return term_new(parser, term);
}

static struct term *parse_compound(struct parser *parser, const struct source *source);
static struct term *parse_nodegroup(struct parser *parser, const struct source *source);

static const struct target_type types[] = {
    {"glob", .parse = parse_glob},
    {"list", 'L', parse_list, .takes_list = true},
    {"pcre", 'E', .parse = parse_regex},
    {"grain", 'G', parse_data, .source = MATCH_GRAINS, .syntax = DATA_GLOB},
    {"grain_pcre", 'P', parse_data, .source = MATCH_GRAINS, .syntax = DATA_REGEX},
    {"pillar", 'I', parse_data, .source = MATCH_PILLAR, .syntax = DATA_GLOB},
    {"pillar_pcre", 'J', parse_data, .source = MATCH_PILLAR, .syntax = DATA_REGEX},
    {"pillar_exact", .parse = parse_data, .source = MATCH_PILLAR, .syntax = DATA_EXACT},
    {"ipcidr", 'S', .parse = parse_subnet},
    {"nodegroup", 'N', .parse = parse_nodegroup},
    {"relay", 'R', .parse = parse_relay},
    {"compound", .parse = parse_compound, .takes_list = true},
};

static const struct target_type *type_named(const char *name) {
    for (const struct target_type *type = types; type < types + COUNT_OF(types); type++)
        if (strcmp(type->name, name) == 0)
            return type;
    return NULL;
}

static struct term *parse_source(struct parser *parser, struct source source) {
    enum value_type given = source.expression ? source.expression->type : VALUE_NULL;
    if (given == VALUE_INT || given == VALUE_FLOAT)
        source.expression = as_text(parser->arena, source.expression);
    else if (given != VALUE_STR && !(given == VALUE_LIST && source.type->takes_list))
        return FAIL(parser, "a %s target must be a string%s", source.type->name,
                    source.type->takes_list ? " or a list" : "");
    parser->bytes += given == VALUE_STR ? source.expression->str.len : 0;
    if (parser->bytes > MATCH_MAX_BYTES)
        return FAIL(parser, "the target is longer than %zu MiB", MATCH_MAX_BYTES >> 20);
    if (++parser->terms > MATCH_MAX_TERMS)
        return FAIL(parser, "the target has more than %d terms", MATCH_MAX_TERMS);
    return source.type->parse(parser, &source);
}

/* "G@os:Debian", or with a delimiter of its own, "G|@os|Debian". Anything else is a glob. */
static struct source source_of_word(struct arena *arena, const struct value *word) {
    for (const struct target_type *type = types; type < types + COUNT_OF(types); type++) {
        if (word->str.len < 3 || !type->letter || type->letter != word->str.data[0])
            continue;
        struct str rest = str_slice(word->str, 1, word->str.len), delimiter = STR(":");
        struct str after = rest;
        utf8_next(&after);
        if (type->parse == parse_data && after.len > 1 && after.data[0] == '@') {
            delimiter = str_slice(rest, 0, rest.len - after.len);
            rest = after;
        }
        if (rest.data[0] == '@')
            return (struct source){type, value_str(arena, str_slice(rest, 1, rest.len)), delimiter};
    }
    return (struct source){type_named("glob"), word, STR(":")};
}

static bool is_operator(const struct value *word) {
    static const char *const operators[] = {"and", "or", "not", "(", ")"};
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (value_is_text(word, operators[i]))
            return true;
    return false;
}

static const struct value *peek(const struct words *words) {
    return words->at < words->list->list.len ? words->list->list.items[words->at] : NULL;
}

static bool take(struct words *words, const char *word) {
    bool found = value_is_text(peek(words), word);
    words->at += found;
    return found;
}

static struct term *fail_expecting(struct parser *parser, const struct words *words,
                                   const char *expected) {
    if (!peek(words))
        return FAIL(parser, "the target ends where it needs %s", expected);
    const char *word = peek(words)->str.data;
    bool glued = !is_operator(peek(words)) && strpbrk(word, "()");
    return FAIL(parser, "the target has '%s' where it needs %s%s", word, expected,
                glued ? " (put spaces around parentheses)" : "");
}

static struct term *parse_chain(struct parser *parser, struct words *words, enum term_kind kind);
static struct term *parse_operand(struct parser *parser, struct words *words);

static struct term *parse_bare_operand(struct parser *parser, struct words *words) {
    if (take(words, "not")) {
        struct term *operand = parse_operand(parser, words);
        return operand ? term_new(parser, (struct term){TERM_NOT, .operands = operand}) : NULL;
    }
    if (take(words, "(")) {
        struct term *inner = parse_chain(parser, words, TERM_OR);
        return !inner || take(words, ")") ? inner : fail_expecting(parser, words, "')'");
    }
    const struct value *word = peek(words);
    if (!word || is_operator(word))
        return fail_expecting(parser, words, "something to match");
    /* As a glob, the "(a" of "not (a or b)" would quietly select the wrong agents. */
    struct source source = source_of_word(parser->arena, word);
    if (source.type->parse == parse_glob && word->str.data[0] == '(')
        return fail_expecting(parser, words, "something to match");
    words->at++;
    return parse_source(parser, source);
}

static struct term *parse_operand(struct parser *parser, struct words *words) {
    if (++parser->depth > MATCH_MAX_DEPTH)
        return FAIL(parser, "the target nests more than %d deep", MATCH_MAX_DEPTH);
    struct term *term = parse_bare_operand(parser, words);
    parser->depth--;
    return term;
}

static bool chain_goes_on(struct words *words, enum term_kind kind) {
    if (kind == TERM_OR)
        return take(words, "or");
    return take(words, "and") || value_is_text(peek(words), "not");
}

/* Operands are siblings, so a long chain does not deepen the tree. */
static struct term *parse_chain(struct parser *parser, struct words *words, enum term_kind kind) {
    struct term *first = NULL, **end = &first;
    do {
        *end =
            kind == TERM_OR ? parse_chain(parser, words, TERM_AND) : parse_operand(parser, words);
        if (!*end)
            return NULL;
        end = &(*end)->next;
    } while (chain_goes_on(words, kind));
    return first->next ? term_new(parser, (struct term){kind, .operands = first}) : first;
}

static struct term *parse_compound(struct parser *parser, const struct source *source) {
    struct words words = {.list = split(parser, source->expression, ' ')};
    struct term *term = parse_chain(parser, &words, TERM_OR);
    return term && peek(&words) ? fail_expecting(parser, &words, "'and' or 'or'") : term;
}

/* As in Salt, a group with no operator, prefix or "*" is a list of names, or else a regular
 * expression if it has a bracket, a backslash or "?". */
static struct source source_of_group(struct parser *parser, const struct value *definition) {
    const struct value *words = split(parser, definition, ' ');
    CLEANUP(buf_free) struct buf joined = {0};
    for (size_t i = 0; i < words->list.len; i++) {
        const char *word = words->list.items[i]->str.data;
        if (is_operator(words->list.items[i]) || strchr(word, '*') ||
            (isupper((unsigned char)word[0]) && strchr(word, '@')))
            return (struct source){type_named("compound"), words, STR(":")};
        buf_printf(&joined, "%s%s", i ? "," : "", word);
    }
    const char *type = strpbrk(buf_text(&joined), "()[]{}\\?") ? "pcre" : "list";
    return (struct source){type_named(type), value_str(parser->arena, buf_str(&joined)), STR(":")};
}

static struct term *parse_nodegroup(struct parser *parser, const struct source *source) {
    struct open_group group = {source->expression->str, parser->groups};
    const struct value *definition = value_traverse(parser->nodegroups, group.name, STR(""));
    if (!definition)
        return FAIL(parser, "there is no node group '%s'", group.name.data);
    if (definition->type != VALUE_STR && definition->type != VALUE_LIST)
        return FAIL(parser, "node group '%s' must be a string or a list", group.name.data);
    for (const struct open_group *outer = group.outer; outer; outer = outer->outer)
        if (str_equal(outer->name, group.name))
            return FAIL(parser, "node group '%s' contains itself", group.name.data);
    parser->groups = &group;
    struct term *term = parse_source(parser, source_of_group(parser, definition));
    parser->groups = group.outer;
    if (!term)
        error_prefix(parser->err, "in node group '%s'", group.name.data);
    return term;
}

struct term *target_parse(struct arena *arena, const struct match_query *query, struct error *err) {
    struct parser parser = {.arena = arena,
                            .nodegroups = query->nodegroups,
                            .ranges = query->ranges,
                            .refuses_ambiguity = query->refuses_ambiguity,
                            .err = err};
    const struct target_type *type = type_named(query->type);
    if (!type)
        return FAIL(&parser, "there is no target type '%s'", query->type);
    struct str delimiter = str_of(query->delimiter ? query->delimiter : ":");
    return parse_source(&parser, (struct source){type, query->expression, delimiter});
}
