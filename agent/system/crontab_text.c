/* Between a crontab's text and its values. The markers are Salt's, so that either can take over. */
#include "agent/system/crontab_text.h"

#include "agent/fs/lines.h"
#include "agent/system/texts.h"

#define MARKER "# Lines below here are managed by Salt, do not edit"
#define IDENTIFIER "SALT_CRON_IDENTIFIER:"
#define DISABLED "#DISABLED#"

const char *const crontab_fields[CRONTAB_FIELDS] = {"minute", "hour", "daymonth", "month",
                                                    "dayweek"};

struct parser {
    struct arena *arena;
    struct value *tab;
    struct value *comments; /* The lines above the next job. */
    struct value *identifier;
};

static struct str without_leading(struct str text, const char *characters) {
    while (text.len && strchr(characters, *text.data))
        text = str_slice(text, 1, text.len);
    return text;
}

const char *crontab_plain_comment(struct arena *arena, const char *comment) {
    struct value *lines = value_list(arena);
    for (struct str rest = str_trim(str_of(comment)), line; str_next_field(&rest, '\n', &line);)
        value_append(lines, value_str(arena, str_trim(without_leading(line, "# "))));
    return texts_join(arena, lines, "\n");
}

static void parse_comment(struct parser *parser, struct str line) {
    line = without_leading(line, "# ");
    ptrdiff_t at = str_find(line, STR(IDENTIFIER));
    if (at >= 0) {
        struct str identifier = str_slice(line, (size_t)at + strlen(IDENTIFIER), line.len);
        parser->identifier = identifier.len ? value_str(parser->arena, identifier) : NULL;
        line = str_trim(str_slice(line, 0, (size_t)at));
    }
    value_append(parser->comments, value_str(parser->arena, line));
}

static void parse_job(struct parser *parser, struct str rest, bool commented) {
    struct arena *arena = parser->arena;
    struct value *job = value_map(arena);
    bool special = *rest.data == '@';
    struct str word;
    for (size_t i = 0; i < (special ? 1 : CRONTAB_FIELDS); i++)
        value_set_str(job, special ? "spec" : crontab_fields[i],
                      texts_next_word(&rest, &word) ? word : STR(""));
    value_set(job, "identifier", parser->identifier ? parser->identifier : value_null(arena));
    value_set_str(job, "cmd", without_leading(rest, " \t"));
    const char *comment = texts_join(arena, parser->comments, "\n");
    value_set(job, "comment",
              texts_value_or_null(arena, parser->comments->list.len ? comment : NULL));
    value_set_bool(job, "commented", commented);
    value_append(value_get(parser->tab, special ? "special" : "crons"), job);
    parser->comments = value_list(arena);
    parser->identifier = NULL;
}

static bool parse_variable(struct parser *parser, struct str line) {
    ptrdiff_t at = str_find(line, STR("="));
    if (at <= 0 || texts_words(parser->arena, str_slice(line, 0, (size_t)at))->list.len != 1)
        return false;
    struct value *variable = value_map(parser->arena);
    value_set_str(variable, "name", str_trim(str_slice(line, 0, (size_t)at)));
    value_set_str(variable, "value", str_slice(line, (size_t)at + 1, line.len));
    value_append(value_get(parser->tab, "env"), variable);
    return true;
}

static void parse_managed(struct parser *parser, struct str line) {
    bool commented = str_starts_with(line, STR(DISABLED));
    line = without_leading(str_slice(line, commented ? strlen(DISABLED) : 0, line.len), " \t");
    if (line.len && *line.data == '#')
        parse_comment(parser, line);
    else if (line.len && (commented || !parse_variable(parser, line)))
        parse_job(parser, line, commented);
}

struct value *crontab_parse(struct arena *arena, const char *text) {
    static const char *const parts[] = {"pre", "crons", "special", "env"};
    struct parser parser = {arena, value_map(arena), value_list(arena), NULL};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        value_set(parser.tab, parts[i], value_list(arena));
    bool managed = false;
    for (struct str rest = str_of(text), line; lines_next(&rest, &line);) {
        line = lines_chomp(line);
        if (str_is(line, MARKER))
            managed = true;
        else if (managed)
            parse_managed(&parser, line);
        else
            value_append(value_get(parser.tab, "pre"), value_str(arena, line));
    }
    /* A comment with no job below it, such as a job that somebody switched off, is not lost. */
    for (size_t i = 0; i < parser.comments->list.len; i++)
        value_append(value_get(parser.tab, "pre"),
                     value_printf(arena, "# %s", texts_at(parser.comments, i)));
    return parser.tab;
}

static void render_remarks(struct buf *out, const char *comment, const char *identifier) {
    if (!comment && !identifier)
        return;
    buf_add_text(out, comment && *comment ? "# " : "#");
    lines_add_ending(out, str_of(comment ? comment : ""), STR("\n# "));
    if (identifier)
        buf_printf(out, " " IDENTIFIER "%s", identifier);
    buf_add_char(out, '\n');
}

static void render_jobs(struct buf *out, const struct value *jobs) {
    for (size_t i = 0; i < jobs->list.len; i++) {
        const struct value *job = jobs->list.items[i];
        if (job->type != VALUE_MAP)
            continue;
        render_remarks(out, value_get_text(job, "comment", NULL),
                       value_get_text(job, "identifier", NULL));
        buf_add_text(out, value_truthy(value_get(job, "commented")) ? DISABLED : "");
        const char *special = value_get_text(job, "spec", NULL);
        for (size_t j = 0; j < (special ? 1 : CRONTAB_FIELDS); j++)
            buf_printf(out, "%s ", special ? special : value_get_text(job, crontab_fields[j], ""));
        buf_printf(out, "%s\n", value_get_text(job, "cmd", ""));
    }
}

const char *crontab_render(struct arena *arena, const struct value *tab) {
    CLEANUP(buf_free) struct buf out = {0};
    const struct value *pre = value_get(tab, "pre"), *env = value_get(tab, "env");
    for (size_t i = 0; i < pre->list.len; i++)
        buf_printf(&out, "%s\n", texts_at(pre, i));
    buf_add_text(&out, MARKER "\n");
    for (size_t i = 0; i < env->list.len; i++) {
        const char *name = value_get_text(env->list.items[i], "name", NULL);
        const char *value = value_get_text(env->list.items[i], "value", "");
        if (name)
            buf_printf(&out, "%s=%s\n", name, *value ? value : "\"\"");
    }
    render_jobs(&out, value_get(tab, "crons"));
    render_jobs(&out, value_get(tab, "special"));
    return arena_str(arena, buf_str(&out)).data;
}
