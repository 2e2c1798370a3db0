#include "agent/system/apache.h"

#include "agent/fs/tree.h"

static const struct {
    const char *tool, *folder, *ending;
} kinds[] = {
    [APACHE_MOD] = {"mod", "mods", "load"},
    [APACHE_SITE] = {"site", "sites", "conf"},
    [APACHE_CONF] = {"conf", "conf", "conf"},
};

static const char *bare_name(struct arena *arena, const char *name) {
    struct str text = str_of(name);
    bool has_ending = str_ends_with(text, STR(".conf")) || str_ends_with(text, STR(".load"));
    return has_ending ? arena_str(arena, str_slice(text, 0, text.len - strlen(".conf"))).data
                      : name;
}

static bool has_link(struct arena *arena, enum apache_kind kind, const char *name) {
    return tree_exists(arena_printf(arena, "/etc/apache2/%s-enabled/%s.%s", kinds[kind].folder,
                                    name, kinds[kind].ending));
}

/* The site "default" is known by its file, 000-default. */
static const char *linked_name(struct arena *arena, enum apache_kind kind, const char *name) {
    name = bare_name(arena, name);
    const char *first = arena_printf(arena, "000-%s", name);
    if (has_link(arena, kind, name))
        return name;
    return kind == APACHE_SITE && has_link(arena, kind, first) ? first : NULL;
}

bool apache_is_enabled(struct arena *arena, enum apache_kind kind, const char *name) {
    return linked_name(arena, kind, name) != NULL;
}

int apache_switch(struct work *work, enum apache_kind kind, const char *name, bool on,
                  struct error *err) {
    struct arena *arena = work->ctx->arena;
    /* The tools would take wildcards for a pattern. */
    if (program_check_name(name, "a name for Apache", "/*?[{", err) < 0)
        return -1;
    const char *linked = linked_name(arena, kind, name);
    const char *tool = arena_printf(arena, "a2%s%s", on ? "en" : "dis", kinds[kind].tool);
    if (on != (linked != NULL))
        work_run(work, program_new(work->ctx, tool, on ? bare_name(arena, name) : linked, NULL));
    return 0;
}
