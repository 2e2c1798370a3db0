/* Makes the reference page from the tables of functions and states.
 *
 *     agent_tool_reference write|check PATH */
#include "agent/playbook/task.h"
#include "agent/puppet/apply.h"
#include "agent/reference.h"
#include "agent/state.h"
#include "base/file.h"
#include "render/playbook/plugins.h"

#include <stdio.h>

enum {
    REPEATED_MAX_ROWS = 5,
};

static const char introduction[] =
    "# Functions and states\n\n"
    "This page is generated from the tables in `agent/`: `cmake --build build --target reference` "
    "rewrites it. `sys.doc` shows the same text.\n\n"
    "## Functions\n\n"
    "Arguments can be given by position, in the order shown, or as `name=value`. A name that ends "
    "in `=` has no position.\n\n"
    "A *pure read* is answered by the agent's daemon at once and leaves nothing on its disk. Any "
    "other function runs in a worker, at most once.\n";

struct page {
    struct arena *arena;
    struct buf text;
    struct str module;
    struct value *first_users; /* By the address of a long table of arguments. */
};

static void add_entry(struct page *page, const char *name, const char *doc, bool pure) {
    struct str module = str_bytes(name, strcspn(name, "."));
    if (!str_equal(module, page->module))
        buf_printf(&page->text, "\n### %.*s\n", STR_ARG(module));
    page->module = module;
    buf_printf(&page->text, "\n#### `%s`\n\n%s%s\n", name, doc, pure ? " A pure read." : "");
}

static void add_arguments(struct page *page, const char *name, const struct arg_spec *spec,
                          bool has_positions) {
    struct arg_rows rows = args_rows(page->arena, spec);
    const char *address = arena_printf(page->arena, "%p", (const void *)spec);
    const char *first_user = value_get_text(page->first_users, address, NULL);
    if (first_user) {
        buf_printf(&page->text, "\nIts arguments are those of `%s`.\n", first_user);
        return;
    }
    if (rows.len > REPEATED_MAX_ROWS)
        value_set_text(page->first_users, address, name);
    const char *gap = "\n";
    for (const struct arg_spec *row = rows.items; rows.len--; row++) {
        const char *shown = reference_arg_name(page->arena, row);
        if (!shown)
            continue;
        buf_printf(&page->text, "%s- `%s%s`: %s\n", gap, shown,
                   has_positions && row->keyword_only ? "=" : "",
                   reference_arg_doc(page->arena, row));
        gap = "";
    }
}

static void add_modules(struct page *page) {
    struct value *modules = value_map(page->arena);
    const struct task_module *module;
    for (size_t i = 0; (module = task_module_at(i)); i++)
        value_set_int(modules, module->name, (int64_t)i);
    value_sort_keys(modules);
    buf_add_text(&page->text, "\n## Playbook modules\n\nThese run on hosts. Each takes its short "
                              "name or its full one, and Ansible's aliases for its arguments.\n");
    for (size_t i = 0; i < modules->map.len; i++) {
        module = task_module_at((size_t)modules->map.entries[i].value->integer);
        const char *name = arena_printf(page->arena, "%s.%s",
                                        module->collection ?: "ansible.builtin", module->name);
        buf_printf(&page->text, "\n### `%s`\n%s", name,
                   module->cannot_check ? "\nIt is skipped under `--check`.\n" : "");
        add_arguments(page, name, module->args, false);
    }
}

/* Lists the keys of the map `names`. */
static void add_names(struct page *page, const char *title, struct value *names) {
    value_sort_keys(names);
    buf_printf(&page->text, "\n### %s\n\n", title);
    for (size_t i = 0; i < names->map.len; i++)
        buf_printf(&page->text, "`%s`%s", names->map.entries[i].key->str.data,
                   i + 1 < names->map.len ? ", " : ".\n");
}

static void add_builtins(struct page *page, const char *title,
                         const struct builtin *const *tables) {
    struct value *names = value_map(page->arena);
    for (; *tables; tables++)
        for (const struct builtin *row = *tables; row->name; row++)
            value_set_bool(names, row->name, true);
    add_names(page, title, names);
}

static void add_plugins(struct page *page) {
    buf_add_text(&page->text,
                 "\n## Playbook templates\n\nThey have the filters and tests of [every "
                 "template](templates.md), and these with Ansible's meaning.\n");
    add_builtins(page, "Filters", playbook_filter_tables);
    add_builtins(page, "Tests", playbook_test_tables);
    struct value *names = value_map(page->arena);
    for (const struct lookup *const *table = playbook_lookup_tables; *table; table++)
        for (const struct lookup *row = *table; row->name; row++)
            value_set_bool(names, row->name, true);
    add_names(page, "Lookups", names);
}

static void add_all(struct page *page) {
    buf_add_text(&page->text, introduction);
    size_t count;
    const struct function_def *const *functions = function_list(&count);
    for (size_t i = 0; i < count; i++) {
        add_entry(page, functions[i]->name, functions[i]->doc, functions[i]->pure);
        add_arguments(page, functions[i]->name, functions[i]->args, true);
    }
    buf_add_text(&page->text, "\n## States\n");
    page->module = STR("");
    for (const struct state_def **state = state_list(page->arena); *state; state++) {
        add_entry(page, (*state)->name, (*state)->doc, false);
        add_arguments(page, (*state)->name, (*state)->args, false);
    }
    add_modules(page);
    add_plugins(page);
}

static void add_puppet(struct page *page) {
    const struct value *functions = puppet_function_names(page->arena);
    buf_add_text(&page->text, "\n## Puppet\n\n| Resource type | Parameters |\n|---|---|\n");
    for (const struct puppet_native *type = puppet_natives(page->arena); type->name; type++)
        buf_printf(&page->text, "| `%s` | %s |\n", type->name, type->parameters);
    buf_add_text(&page->text, "\nFunctions, also with `stdlib::` in front:");
    for (size_t i = 0; i < functions->map.len; i++)
        buf_printf(&page->text, "%s `%s`", i ? "," : "", functions->map.entries[i].key->str.data);
    buf_add_text(&page->text, ".\n");
}

static int check(const char *path, struct str wanted, struct error *err) {
    CLEANUP(buf_free) struct buf found = {0};
    if (file_read(path, SIZE_MAX, &found, err) < 0)
        return -1;
    if (!str_equal(buf_str(&found), wanted))
        return error_set(err, "%s is out of date: cmake --build build --target reference", path);
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s write|check PATH\n", argv[0]);
        return 2;
    }
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct page page = {arena, .first_users = value_map(arena)};
    add_all(&page);
    add_puppet(&page);
    struct error err;
    int outcome = strcmp(argv[1], "write") == 0
                      ? file_replace(argv[2], buf_str(&page.text), 0644, &err)
                      : check(argv[2], buf_str(&page.text), &err);
    buf_free(&page.text);
    if (outcome < 0)
        fprintf(stderr, "%s\n", err.text);
    return outcome < 0;
}
