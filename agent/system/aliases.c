#include "agent/system/aliases.h"

#include "agent/system/texts.h"

/* Lines `first` up to `end`: an indented line continues the one before. */
struct entry {
    size_t first, end;
    struct str alias, comment;
    const char *targets;
};

static int load(struct function_context *ctx, struct textfile *file, struct error *err) {
    const char *path = value_get_text(ctx->conf->settings, "aliases.file", "/etc/aliases");
    return textfile_load(ctx->arena, path, file, err);
}

static bool is_continuation(struct str line) {
    return str_trim(line).len && strchr(" \t", *line.data) && *str_trim(line).data != '#';
}

/* Takes off a comment, with the space before it. A command in quotes may hold a #. */
static struct str cut_comment(struct str *line) {
    bool quoted = false;
    for (size_t i = 1; i < line->len; i++) {
        quoted ^= line->data[i] == '"';
        if (quoted || line->data[i] != '#' || !strchr(" \t", line->data[i - 1]))
            continue;
        while (i && strchr(" \t", line->data[i - 1]))
            i--;
        struct str comment = str_slice(*line, i, line->len);
        line->len = i;
        return comment;
    }
    return STR("");
}

/* Zero `entry` before the first call. */
static bool next_entry(const struct textfile *file, struct entry *entry) {
    struct arena *arena = file->lines->list.arena;
    while (entry->end < file->lines->list.len) {
        struct str line = str_trim(textfile_line(file, entry->first = entry->end++));
        if (str_find(line, STR(":")) <= 0 || *line.data == '#')
            continue;
        entry->comment = cut_comment(&line);
        str_next_field(&line, ':', &entry->alias);
        entry->alias = str_trim(entry->alias);
        struct value *parts = texts_split(arena, line, '\n');
        while (entry->end < file->lines->list.len &&
               is_continuation(textfile_line(file, entry->end)))
            value_append(parts, value_str(arena, str_trim(textfile_line(file, entry->end++))));
        entry->targets = texts_join(arena, parts, " ");
        return true;
    }
    return false;
}

static struct value *table_of(struct arena *arena, const struct textfile *file) {
    struct value *table = value_map(arena);
    for (struct entry entry = {0}; next_entry(file, &entry);)
        value_put(table, value_str(arena, entry.alias), value_text(arena, entry.targets));
    return table;
}

struct value *aliases_list(struct function_context *ctx, struct error *err) {
    struct textfile file;
    return load(ctx, &file, err) < 0 ? NULL : table_of(ctx->arena, &file);
}

const char *aliases_join(struct arena *arena, struct arg_texts targets) {
    struct value *list = value_list(arena);
    for (size_t i = 0; i < targets.len; i++)
        value_append(list, value_str(arena, str_trim(str_of(targets.items[i]))));
    return texts_join(arena, list, ", ");
}

static void put(struct textfile *file, const struct entry *entry, const char *targets) {
    for (size_t i = entry->first; i < entry->end; i++)
        textfile_set(file, i, NULL);
    if (targets)
        textfile_set(file, entry->first,
                     arena_printf(file->lines->list.arena, "%.*s: %s%.*s", STR_ARG(entry->alias),
                                  targets, STR_ARG(entry->comment)));
}

/* As in Salt, every entry of one line gets a single space after its colon. */
static void rewrite(struct textfile *file, const char *alias, const char *targets) {
    for (struct entry entry = {0}; next_entry(file, &entry);)
        if (str_is(entry.alias, alias)) {
            put(file, &entry, targets);
            targets = NULL;
        } else if (entry.end == entry.first + 1) {
            put(file, &entry, entry.targets);
        }
    if (targets)
        put(file, &(struct entry){SIZE_MAX, .alias = str_of(alias)}, targets);
}

int aliases_set(struct work *work, const char *alias, struct arg_texts targets, struct error *err) {
    struct arena *arena = work->ctx->arena;
    const char *wanted = targets.items ? aliases_join(arena, targets) : NULL;
    struct textfile file;
    if (wanted && (!*wanted || strpbrk(wanted, "\r\n")))
        return error_set(err, "the target of %s must be one line that is not empty", alias);
    if (program_check_name(alias, "an alias", ":#", err) < 0 || load(work->ctx, &file, err) < 0)
        return -1;
    const struct value *have = value_get(table_of(arena, &file), alias);
    if (wanted ? value_is_text(have, wanted) : !have)
        return 0;
    rewrite(&file, alias, wanted);
    work_publish(work, &file);
    if (program_exists("newaliases"))
        work_run(work, program_new(work->ctx, "newaliases", NULL));
    return 0;
}
