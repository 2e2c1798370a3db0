/* Writes the sample configs, and the tables that end docs/configuration.md, from the table of
 * settings. Usage: conf_tool_reference write|check SOURCE_FOLDER */
#include "base/file.h"
#include "conf/setting.h"
#include "conf/yaml.h"

#include <stdio.h>

#define MARKER "<!-- conf_tool_reference writes the rest of this page. -->\n"

static void add_default(struct buf *out, const struct setting *row, enum conf_kind kind) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    yaml_add(out, setting_default(arena, row, kind),
             &(struct yaml_style){.layout = YAML_LAYOUT_FLOW});
    out->len--;
}

static void add_help(struct buf *out, const struct setting *row, const char *separator) {
    buf_add_text(out, row->help);
    if (row->choices)
        buf_printf(out, "%sOne of: %s.", separator, row->choices);
    if (row->max > 0)
        buf_printf(out, "%sFrom %.16g to %.16g%s.", separator, row->min, row->max,
                   row->type == SETTING_SECONDS ? " seconds" : "");
}

static void add_sample(struct buf *out, enum conf_kind kind) {
    buf_printf(out, "# Mangrove's %s file. Every setting is shown with its default.\n",
               setting_file_name(kind));
    const char *section = NULL;
    for (const struct setting *row = setting_table; row < setting_table + setting_count; row++) {
        section = row->section ? row->section : section;
        if (!(row->kinds & kind))
            continue;
        if (section)
            buf_printf(out, "\n##### %s\n", section);
        section = NULL;
        buf_add_text(out, "\n# ");
        add_help(out, row, "\n# ");
        buf_printf(out, "\n#%s: ", row->name);
        add_default(out, row, kind);
        buf_add_char(out, '\n');
    }
}

static void add_table_row(struct buf *out, const struct setting *row) {
    CLEANUP(buf_free) struct buf fallback = {0};
    bool both = row->kinds == (CONF_MASTER | CONF_MINION);
    enum conf_kind kind = both ? CONF_MASTER : row->kinds;
    add_default(&fallback, row, kind);
    buf_printf(out, "| `%s` | %s | `", row->name, both ? "both" : setting_file_name(kind));
    for (size_t i = 0; i < fallback.len; i++)
        buf_printf(out, "%s%c", fallback.data[i] == '|' ? "\\" : "", fallback.data[i]);
    buf_add_text(out, "` | ");
    add_help(out, row, " ");
    buf_add_text(out, " |\n");
}

static void add_page(struct buf *out, struct str old) {
    ptrdiff_t end = str_find(old, STR(MARKER));
    buf_add(out, end < 0 ? old : str_slice(old, 0, (size_t)end));
    buf_add_text(out, MARKER);
    for (const struct setting *row = setting_table; row < setting_table + setting_count; row++) {
        if (row->section)
            buf_printf(out, "\n### %s\n\n| Key | File | Default | Meaning |\n|---|---|---|---|\n",
                       row->section);
        add_table_row(out, row);
    }
}

/* `kind` is 0 for the page. */
static int refresh(const char *folder, const char *name, enum conf_kind kind, bool write,
                   struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/%s", folder, name);
    CLEANUP(buf_free) struct buf old = {0}, fresh = {0};
    if (file_read(path, 1 << 20, &old, err) < 0)
        return -1;
    if (kind)
        add_sample(&fresh, kind);
    else
        add_page(&fresh, buf_str(&old));
    if (str_equal(buf_str(&old), buf_str(&fresh)))
        return 0;
    return write ? file_replace(path, buf_str(&fresh), 0644, err)
                 : error_set(err, "%s is stale: run conf_tool_reference write %s", path, folder);
}

int main(int argc, char **argv) {
    struct error err = {.text = "usage: conf_tool_reference write|check SOURCE_FOLDER"};
    bool write = argc == 3 && strcmp(argv[1], "write") == 0;
    if (argc == 3 && refresh(argv[2], "conf/samples/master", CONF_MASTER, write, &err) == 0 &&
        refresh(argv[2], "conf/samples/minion", CONF_MINION, write, &err) == 0 &&
        refresh(argv[2], "docs/configuration.md", 0, write, &err) == 0)
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
