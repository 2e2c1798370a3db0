/* getopt_long does the scanning. This file builds its tables from ours, and types the values. */
#include "cli/options.h"

#include "agent/nearest.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>

enum {
    OPERAND_CODE = 1, /* What getopt gives for a word that is no option. */
    FIRST_ROW_CODE = 256,
    HELP_COLUMN = 28,
    LINE_WIDTH = 79,
    MAX_SECONDS = 366 * 24 * 3600,
};

struct row {
    const struct option_spec *spec;
    void *field;
};

struct parser {
    struct arena *arena;
    struct row *rows;
    size_t row_count, row_cap;
    struct option *names; /* Ends with a zeroed one. */
    size_t name_count, name_cap;
    struct buf letters;
};

static void add_name(struct parser *parser, struct option name) {
    parser->names = arena_grow(parser->arena, parser->names, parser->name_count, &parser->name_cap,
                               sizeof name);
    parser->names[parser->name_count++] = name;
}

static void add_row(struct parser *parser, const struct option_spec *spec, char *values) {
    struct option name = {spec->name, spec->operand ? required_argument : no_argument, NULL,
                          FIRST_ROW_CODE + (int)parser->row_count};
    add_name(parser, name);
    if ((name.name = spec->alias))
        add_name(parser, name);
    if (spec->letter)
        buf_add(&parser->letters, str_bytes((char[]){spec->letter, ':'}, spec->operand ? 2 : 1));
    parser->rows = arena_grow(parser->arena, parser->rows, parser->row_count, &parser->row_cap,
                              sizeof *parser->rows);
    parser->rows[parser->row_count++] = (struct row){spec, values + spec->offset};
}

static const struct row *find_row(const struct parser *parser, int code) {
    for (size_t i = 0; code && i < parser->row_count; i++)
        if (code == parser->rows[i].spec->letter || code == FIRST_ROW_CODE + (int)i)
            return &parser->rows[i];
    return NULL;
}

static int store_choice(const struct parser *parser, const struct row *row, struct error *err) {
    const char **field = row->field;
    for (const struct row *other = parser->rows; other < parser->rows + parser->row_count; other++)
        if (*field && other != row && other->field == field && other->spec->choice == *field)
            return error_set(err, "--%s and --%s cannot be used together", other->spec->name,
                             row->spec->name);
    *field = row->spec->choice;
    return 0;
}

static int store_number(const struct row *row, const char *text, struct error *err) {
    struct option_number *number = row->field;
    number->given = true;
    if (row->spec->kind == OPTION_INT) {
        if (!str_to_int(str_of(text), &number->value))
            return error_set(err, "--%s takes a whole number, not '%s'", row->spec->name, text);
        return 0;
    }
    char *end;
    double seconds = strtod(text, &end);
    static const char units[] = "smhd";
    const char *unit = end > text && *end ? strchr(units, *end) : NULL;
    if (unit) {
        seconds *= (int[]){1, 60, 3600, 24 * 3600}[unit - units];
        end++;
    }
    if (end == text || *end || !(seconds >= 0 && seconds <= MAX_SECONDS))
        return error_set(err,
                         "--%s takes a number of seconds, or a time such as 5m, 2h or 1d, up to a "
                         "year, not '%s'",
                         row->spec->name, text);
    number->value = (int64_t)ceil(seconds * 1000);
    return 0;
}

static void store_list(struct arena *arena, struct value **list, const char *text) {
    if (!*list)
        *list = value_list(arena);
    for (struct str rest = str_of(text), item; str_next_field(&rest, ',', &item);)
        value_append(*list, value_str(arena, str_trim(item)));
}

static void store_item(struct arena *arena, struct value **list, const char *text) {
    if (!*list)
        *list = value_list(arena);
    value_append(*list, value_text(arena, text));
}

static int store(const struct parser *parser, const struct row *row, const char *text,
                 struct error *err) {
    switch (row->spec->kind) {
    case OPTION_FLAG:
    case OPTION_UNFLAG:
        *(bool *)row->field = row->spec->kind == OPTION_FLAG;
        break;
    case OPTION_TEXT:
        *(const char **)row->field = text;
        break;
    case OPTION_CHOICE:
        return store_choice(parser, row, err);
    case OPTION_INT:
    case OPTION_SECONDS:
        return store_number(row, text, err);
    case OPTION_COUNT:
        ++*(int *)row->field;
        break;
    case OPTION_REPEATED:
        store_item(parser->arena, row->field, text);
        break;
    case OPTION_LIST:
        store_list(parser->arena, row->field, text);
        break;
    case OPTION_TEXTS: {
        struct value **texts = row->field;
        *texts = *texts ?: value_list(parser->arena);
        value_append(*texts, value_text(parser->arena, text));
        break;
    }
    }
    return 0;
}

static int refuse_long_name(const struct parser *parser, const char *word, struct error *err) {
    struct str given = str_bytes(word + 2, strcspn(word + 2, "="));
    CLEANUP(buf_free) struct buf longer = {0};
    struct nearest nearest = {.given = str_bytes(word, given.len + 2)};
    for (const struct option *option = parser->names; option->name; option++) {
        if (str_starts_with(str_of(option->name), given))
            buf_printf(&longer, "%s--%s", longer.len ? ", " : "", option->name);
        nearest_offer(&nearest, arena_printf(parser->arena, "--%s", option->name));
    }
    if (longer.len)
        return error_set(err, "--%.*s could be any of %s", STR_ARG(given), buf_text(&longer));
    return error_set(err, "there is no option --%.*s.%s", STR_ARG(given),
                     nearest_hint(&nearest, parser->arena));
}

static int refuse(const struct parser *parser, const char *word, struct error *err) {
    const struct row *row = find_row(parser, optopt);
    if (row)
        return error_set(err, "--%s %s value", row->spec->name,
                         row->spec->operand ? "needs a" : "takes no");
    if (optopt)
        return error_set(err, "there is no option -%c; put -- before arguments that start with -",
                         optopt);
    return refuse_long_name(parser, word, err);
}

static int scan(struct parser *parser, struct words argv, struct words *operands,
                struct error *err) {
    const char *letters = buf_text(&parser->letters);
    optind = 0; /* Starts afresh. */
    int code;
    while ((code = getopt_long((int)argv.len, argv.items, letters, parser->names, NULL)) != -1) {
        const struct row *row = find_row(parser, code);
        if (code == OPERAND_CODE)
            operands->items[operands->len++] = optarg;
        else if (!row)
            return refuse(parser, argv.items[optind - 1], err);
        else if (store(parser, row, optarg, err) < 0)
            return -1;
    }
    while ((size_t)optind < argv.len)
        operands->items[operands->len++] = argv.items[optind++];
    return 0;
}

int options_parse(struct arena *arena, const struct option_group *groups, size_t group_count,
                  struct words argv, struct words *operands, struct error *err) {
    struct parser parser = {.arena = arena};
    buf_add_text(&parser.letters, "-:"); /* Give operands in order, and print nothing. */
    for (size_t i = 0; i < group_count; i++)
        for (const struct option_spec *spec = groups[i].specs; spec->name; spec++)
            add_row(&parser, spec, groups[i].values);
    add_name(&parser, (struct option){0});
    *operands = (struct words){arena_array(arena, argv.len, sizeof *operands->items), 0};
    int result = scan(&parser, argv, operands, err);
    buf_free(&parser.letters);
    return result;
}

void options_add_wrapped(struct buf *out, const char *text, size_t indent) {
    size_t column = indent;
    for (struct str rest = str_of(text), word; str_next_field(&rest, ' ', &word);) {
        if (column > indent && column + 1 + word.len > LINE_WIDTH) {
            buf_add_char(out, '\n');
            buf_repeat(out, ' ', indent);
            column = indent;
        } else if (column > indent) {
            buf_add_char(out, ' ');
            column++;
        }
        buf_add(out, word);
        column += word.len;
    }
    buf_add_char(out, '\n');
}

static void add_option_help(struct buf *out, const struct option_spec *spec, bool has_letter) {
    size_t start = out->len;
    if (has_letter)
        buf_printf(out, "  -%c, --%s", spec->letter, spec->name);
    else
        buf_printf(out, "      --%s", spec->name);
    if (spec->alias)
        buf_printf(out, ", --%s", spec->alias);
    if (spec->operand)
        buf_printf(out, "=%s", spec->operand);
    if (out->len - start + 2 > HELP_COLUMN) {
        buf_add_char(out, '\n');
        start = out->len;
    }
    buf_repeat(out, ' ', HELP_COLUMN - (out->len - start));
    options_add_wrapped(out, spec->help, HELP_COLUMN);
}

void options_add_help(struct buf *out, const struct option_group *groups, size_t group_count) {
    bool taken[256] = {[0] = true};
    for (size_t i = 0; i < group_count; i++) {
        if (groups[i].specs->name)
            buf_printf(out, "\n%s:\n", groups[i].title);
        for (const struct option_spec *spec = groups[i].specs; spec->name; spec++) {
            add_option_help(out, spec, !taken[(unsigned char)spec->letter]);
            taken[(unsigned char)spec->letter] = true;
        }
    }
}
