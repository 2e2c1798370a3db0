/* The repositories of dnf and yum. A file that changes is written anew, in Salt's layout. */
#include "agent/fs/lines.h"
#include "agent/system/repo.h"
#include "agent/system/texts.h"

struct repo_file {
    struct textfile text;
    struct value *header;   /* The comments above the first section. */
    struct value *sections; /* A map of maps. That of a section has its "comments" as a list. */
};

static struct str comment_text(struct str line) {
    while (str_starts_with(line, STR("#")))
        line = str_slice(line, 1, line.len);
    return str_trim(line);
}

static void parse(struct arena *arena, struct repo_file *file) {
    struct value *section = NULL, *last = NULL;
    file->header = value_list(arena);
    file->sections = value_map(arena);
    for (size_t i = 0; i < file->text.lines->list.len; i++) {
        struct str raw = textfile_line(&file->text, i), line = str_trim(raw), name;
        if (!line.len)
            continue;
        if (section && strchr("#;", *line.data)) {
            texts_file_under(section, STR("comments"), comment_text(str_slice(line, 1, line.len)));
        } else if (last && raw.data != line.data) {
            *last = *value_printf(arena, "%s\n%.*s", last->str.data, STR_ARG(line));
        } else if (*line.data == '[' && str_next_field(&line, ']', &name)) {
            value_put(file->sections, value_str(arena, str_slice(name, 1, name.len)),
                      section = value_map(arena));
            last = NULL;
        } else if (!section) {
            value_append(file->header, value_str(arena, line));
        } else if (str_next_field(&line, '=', &name) && !str_is(str_trim(name), "comments")) {
            value_put(section, value_str(arena, str_trim(name)),
                      last = value_str(arena, str_trim(line)));
        }
    }
}

static void format_section(struct textfile *text, const char *name, const struct value *section) {
    struct arena *arena = text->lines->list.arena;
    textfile_add(text, arena_printf(arena, "[%s]", name));
    for (size_t i = 0; i < section->map.len; i++) {
        const struct value_entry *option = &section->map.entries[i];
        CLEANUP(buf_free) struct buf line = {0};
        if (option->value->type != VALUE_STR)
            continue;
        buf_printf(&line, "%s=", option->key->str.data);
        lines_add_ending(&line, option->value->str, STR("\n "));
        textfile_add(text, buf_text(&line));
    }
    const struct value *comments = value_get(section, "comments");
    for (size_t i = 0; comments && i < comments->list.len; i++)
        textfile_add(text, arena_printf(arena, "# %s", texts_at(comments, i)));
    textfile_add(text, "");
}

static void store(struct work *work, struct repo_file *file) {
    file->text.lines = file->header;
    for (size_t i = 0; i < file->sections->map.len; i++)
        format_section(&file->text, file->sections->map.entries[i].key->str.data,
                       file->sections->map.entries[i].value);
    work_publish(work, &file->text);
}

static struct value *list(struct function_context *ctx, const struct repo_request *request,
                          struct error *err) {
    struct repo_files files;
    if (repo_load_files(ctx->arena, NULL, request->basedir, ".repo", &files, err) < 0)
        return NULL;
    struct value *all = value_map(ctx->arena);
    for (size_t i = 0; i < files.len; i++) {
        struct repo_file file = {.text = files.items[i]};
        parse(ctx->arena, &file);
        for (size_t j = 0; j < file.sections->map.len; j++) {
            const struct value_entry *section = &file.sections->map.entries[j];
            value_set_text(section->value, "file", file.text.path);
            value_put(all, section->key, section->value);
        }
    }
    return all;
}

/* The file that has the repository, or that would get it. */
static int open_file(struct function_context *ctx, const struct repo_request *request,
                     struct repo_file *file, struct error *err) {
    const struct value *all = list(ctx, request, err);
    if (!all || program_check_name(request->repo, "a repository's ID", "/[]", err) < 0)
        return -1;
    const char *own = arena_printf(ctx->arena, "%s/%s.repo", request->basedir, request->repo);
    const char *path = value_get_text(value_get(all, request->repo), "file", own);
    if (textfile_load(ctx->arena, path, &file->text, err) < 0)
        return -1;
    parse(ctx->arena, file);
    return 0;
}

static struct value *get(struct function_context *ctx, const struct repo_request *request,
                         struct error *err) {
    struct repo_file file;
    if (open_file(ctx, request, &file, err) < 0)
        return NULL;
    struct value *section = value_get(file.sections, request->repo);
    return section ? section : value_map(ctx->arena);
}

static void set_switch(struct value *section, const char *name, bool on) {
    const struct value *have = value_get(section, name);
    if (!have || (args_as_bool(have) && !value_is_text(have, "0")) != on)
        value_set_text(section, name, on ? "1" : "0");
}

/* A list, or a text of several lines, is one value on indented lines. */
static const char *option_text(struct arena *arena, const struct value *value) {
    CLEANUP(buf_free) struct buf text = {0};
    bool several = value->type == VALUE_LIST;
    for (size_t i = 0; i < (several ? value->list.len : value->type != VALUE_NULL); i++)
        buf_printf(&text, "%s\n", args_as_str(arena, several ? value->list.items[i] : value).data);
    return texts_join(arena, texts_split(arena, buf_str(&text), '\n'), "\n");
}

static int set_options(struct value *section, const struct value *options, struct error *err) {
    struct arena *arena = section->map.arena;
    for (size_t i = 0; i < options->map.len; i++) {
        const struct value_entry *option = &options->map.entries[i];
        const char *name = option->key->str.data, *text = option_text(arena, option->value);
        if (program_check_name(name, "an option", "=[#;", err) < 0)
            return -1;
        if (option->value->type == VALUE_BOOL)
            set_switch(section, name, option->value->boolean);
        else if (*text)
            value_set_text(section, name, text);
        else
            value_remove(section, option->key);
    }
    bool base = value_truthy(value_get(options, "baseurl"));
    bool mirrors = value_truthy(value_get(options, "mirrorlist"));
    if (base && mirrors)
        return error_set(err, "give either baseurl or mirrorlist, not both");
    if (base || mirrors)
        value_remove(section, value_text(arena, base ? "mirrorlist" : "baseurl"));
    if (!value_get(section, "baseurl") && !value_get(section, "mirrorlist") &&
        !value_get(section, "metalink"))
        return error_set(err, "a repository needs a baseurl, a mirrorlist or a metalink");
    return 0;
}

static void set_comments(struct value *section, struct arg_texts comments) {
    struct arena *arena = section->map.arena;
    value_remove(section, value_text(arena, "comments"));
    for (size_t i = 0; i < comments.len; i++)
        for (struct str rest = str_of(comments.items[i]), line; str_next_field(&rest, '\n', &line);)
            texts_file_under(section, STR("comments"), comment_text(line));
}

static int set(struct work *work, const struct repo_request *request, struct error *err) {
    struct arena *arena = work->ctx->arena;
    struct repo_file file;
    int enabled = repo_is_enabled(request, true, err);
    if (enabled < 0 || open_file(work->ctx, request, &file, err) < 0)
        return -1;
    const struct value *have = value_get(file.sections, request->repo);
    struct value *wanted = have ? value_copy(arena, have) : value_map(arena);
    if (set_options(wanted, request->options, err) < 0)
        return -1;
    if (request->humanname)
        value_set_text(wanted, "name", option_text(arena, value_text(arena, request->humanname)));
    /* One that says nothing of it is enabled. */
    bool implied = enabled && !value_get(wanted, "enabled");
    if ((request->enabled || request->disabled) && !(implied && have && value_equal(have, wanted)))
        set_switch(wanted, "enabled", enabled);
    if (request->comments.items)
        set_comments(wanted, request->comments);
    if (have && value_equal(have, wanted))
        return 0;
    value_set(file.sections, request->repo, wanted);
    store(work, &file);
    if (have)
        repo_note_differences(work, have, wanted);
    else
        work_note_text(work, "repo", request->repo);
    return 0;
}

static int withdraw(struct work *work, const struct repo_request *request, struct error *err) {
    struct repo_file file;
    if (open_file(work->ctx, request, &file, err) < 0)
        return -1;
    if (!value_remove(file.sections, value_text(work->ctx->arena, request->repo)))
        return 0;
    if (file.sections->map.len)
        store(work, &file);
    else
        work_remove(work, file.text.path);
    work_note_text(work, "repo", request->repo);
    return 0;
}

const struct repo_backend repo_dnf = {list, get, set, withdraw};
