#include "agent/system/kmod.h"

#include "agent/fs/tree.h"
#include "agent/system/texts.h"

#include <sys/utsname.h>

struct value *kmod_table(struct function_context *ctx, struct error *err) {
    static const char *const columns[] = {"module", "size", "depcount"};
    const char *text = program_output(program_new(ctx, "lsmod", NULL), err);
    if (!text)
        return NULL;
    struct value *table = value_list(ctx->arena);
    const struct value *lines = texts_split(ctx->arena, str_of(text), '\n');
    for (size_t i = 1; i < lines->list.len; i++) {
        const struct value *words = texts_words(ctx->arena, lines->list.items[i]->str);
        struct value *row = value_map(ctx->arena);
        for (size_t j = 0; j < COUNT_OF(columns); j++)
            value_set_text(row, columns[j], texts_at(words, j));
        value_set(row, "deps", texts_split(ctx->arena, str_of(texts_at(words, 3)), ','));
        value_append(table, row);
    }
    return table;
}

static int load_boot_file(struct arena *arena, struct textfile *file, struct error *err) {
    const char *path =
        program_exists("systemctl") ? "/etc/modules-load.d/salt_managed.conf" : "/etc/modules";
    return textfile_load(arena, path, file, err);
}

static const char *first_word(struct arena *arena, struct str line) {
    return texts_at(texts_words(arena, line), 0);
}

struct value *kmod_names(struct function_context *ctx, bool at_boot, struct error *err) {
    struct textfile file;
    const struct value *rows = NULL;
    if (!at_boot)
        rows = kmod_table(ctx, err);
    else if (load_boot_file(ctx->arena, &file, err) == 0)
        rows = file.lines;
    if (!rows)
        return NULL;
    struct value *names = value_list(ctx->arena);
    for (size_t i = 0; i < rows->list.len; i++) {
        const char *name = at_boot ? first_word(ctx->arena, rows->list.items[i]->str)
                                   : value_get_text(rows->list.items[i], "module", "");
        if (*name && *name != '#')
            value_append(names, value_text(ctx->arena, name));
    }
    return texts_union(ctx->arena, names, NULL);
}

static bool is_same(const char *a, const char *b) {
    for (; *a && *b; a++, b++)
        if (*a != *b && !(strchr("-_", *a) && strchr("-_", *b)))
            return false;
    return *a == *b;
}

bool kmod_is_among(const struct value *names, const char *name) {
    for (size_t i = 0; i < names->list.len; i++)
        if (is_same(texts_at(names, i), name))
            return true;
    return false;
}

/* lsmod does not list what is part of the kernel itself. */
static bool is_built_in(struct arena *arena, const char *name) {
    struct utsname kernel;
    struct textfile list;
    struct error ignored;
    uname(&kernel);
    textfile_load(arena, arena_printf(arena, "/lib/modules/%s/modules.builtin", kernel.release),
                  &list, &ignored);
    const char *file = arena_printf(arena, "%s.ko", name);
    for (size_t i = 0; i < list.lines->list.len; i++)
        if (is_same(tree_basename(texts_at(list.lines, i)), file))
            return true;
    return false;
}

static bool add_line(struct textfile *file, const char *name, const char *line) {
    size_t at = SIZE_MAX;
    for (size_t i = 0; i < file->lines->list.len; i++) {
        struct str have = textfile_line(file, i);
        if (is_same(first_word(file->lines->list.arena, have), name))
            return false;
        if (str_starts_with(have, STR("#")) && str_is(str_trim(str_slice(have, 1, have.len)), line))
            at = i;
    }
    textfile_set(file, at, line);
    return true;
}

static bool remove_lines(struct textfile *file, const char *name, bool comment) {
    struct arena *arena = file->lines->list.arena;
    bool edited = false;
    for (size_t i = 0; i < file->lines->list.len; i++) {
        struct str have = textfile_line(file, i);
        if (is_same(first_word(arena, have), name)) {
            textfile_set(file, i, comment ? arena_printf(arena, "#%s", have.data) : NULL);
            edited = true;
        }
    }
    return edited;
}

/* Each module has its own step, so that one that fails to load is not left in the file. */
struct boot_edit {
    const char *name, *line;
    bool load, comment;
};

static int edit_boot_file(struct function_context *ctx, const void *data, struct error *err) {
    const struct boot_edit *edit = data;
    struct textfile file;
    struct work *work = work_new(ctx);
    if (load_boot_file(ctx->arena, &file, err) < 0)
        return -1;
    if (edit->load ? add_line(&file, edit->name, edit->line)
                   : remove_lines(&file, edit->name, edit->comment))
        work_publish(work, &file);
    return work_do(work, NULL, err);
}

static int ensure_one(struct work *work, struct boot_edit edit, const struct value *now,
                      const struct value *at_boot, struct error *err) {
    struct arena *arena = work->ctx->arena;
    const struct value *words = texts_words(arena, str_of(edit.line));
    edit.name = texts_at(words, 0);
    edit.line = texts_join(arena, words, " ");
    struct program *tool = program_new(work->ctx, edit.load ? "modprobe" : "rmmod", NULL);
    for (size_t i = 0; i == 0 || (edit.load && i < words->list.len); i++) {
        if (program_check_name(texts_at(words, i), "a kernel module", "#", err) < 0)
            return -1;
        program_add(tool, texts_at(words, i), NULL);
    }
    bool loaded = kmod_is_among(now, edit.name) || (edit.load && is_built_in(arena, edit.name));
    bool unrecorded = at_boot && kmod_is_among(at_boot, edit.name) != edit.load;
    if (loaded != edit.load)
        work_run(work, tool);
    if (unrecorded)
        work_call(work, edit_boot_file,
                  memcpy(arena_alloc(arena, sizeof edit), &edit, sizeof edit));
    if (loaded != edit.load || unrecorded)
        work_note_text(work, edit.name, edit.load ? "loaded" : "removed");
    return 0;
}

int kmod_ensure(struct work *work, const struct kmod_request *request, bool load,
                struct error *err) {
    if (work_lacks(work, "lsmod"))
        return 0;
    const struct value *now = kmod_names(work->ctx, false, err), *at_boot = NULL;
    if (!now || (request->persist && !(at_boot = kmod_names(work->ctx, true, err))))
        return -1;
    for (size_t i = 0; i < (request->mods.items ? request->mods.len : 1); i++) {
        const char *line = request->mods.items ? request->mods.items[i] : request->name;
        struct boot_edit edit = {.line = line, .load = load, .comment = request->comment};
        if (ensure_one(work, edit, now, at_boot, err) < 0)
            return -1;
    }
    return 0;
}
