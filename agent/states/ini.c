/* ini: options and sections in INI files. `inspect` edits a copy in memory, and `apply` stores it.
 */
#include "agent/system/ini.h"

#include "agent/state.h"
#include "agent/system/texts.h"

struct ini_args {
    const char *name, *separator;
    struct value *sections;
    bool strict;
};

#define NAME ARG(struct ini_args, name, ARG_ABS_PATH, "The file.", .required = true)
#define SEPARATOR                                                                                  \
    ARG(struct ini_args, separator, ARG_TEXT, "Between an option and its value.", .fallback = "=")

static const struct arg_spec options_present_spec[] = {
    NAME,
    ARG(struct ini_args, sections, ARG_MAP,
        "A map from section to a map of options. Any other entry is an option outside them."),
    SEPARATOR,
    ARG(struct ini_args, strict, ARG_BOOL, "Remove the other options of these sections."),
    {0},
};

static const struct arg_spec options_absent_spec[] = {
    NAME,
    ARG(struct ini_args, sections, ARG_MAP,
        "A map from section to a list of options. Any other entry is an option outside them."),
    SEPARATOR,
    {0},
};

static const struct arg_spec sections_spec[] = {
    NAME,
    ARG(struct ini_args, sections, ARG_LIST, "The names of the sections."),
    SEPARATOR,
    {0},
};

struct plan {
    struct ini *ini;
    struct value *changes;
};

/* Edits the copy, and returns the changes, or NULL. `args->sections` is not empty. */
typedef struct value *editor(struct arena *arena, struct ini *ini, const struct ini_args *args,
                             struct error *err);

static int inspect(struct state *state, const struct ini_args *args, editor *edit,
                   struct error *err) {
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    if (!(plan->ini = ini_load(state->arena, args->name, args->separator, err)))
        return -1;
    if (value_truthy(args->sections) && !(plan->changes = edit(state->arena, plan->ini, args, err)))
        return -1;
    if (!value_truthy(plan->changes))
        return state_good(state, "%s is as it should be", args->name);
    return state_pending(
        state, "These would change in %s: %s", args->name,
        texts_join(state->arena, texts_of_keys(state->arena, plan->changes), ", "));
}

static int apply(struct state *state, UNUSED const void *args, struct error *err) {
    const struct plan *plan = state->plan;
    if (ini_store(plan->ini, err) < 0)
        return -1;
    state->changes = plan->changes;
    return state_good(state, "Updated %s", state->name);
}

/* The items of a list, or the keys of a map, also inside a list, as strings. */
static struct value *names_in(struct arena *arena, const struct value *given) {
    if (given->type == VALUE_MAP)
        given = texts_of_keys(arena, given);
    struct value *names = value_list(arena);
    for (size_t i = 0; i < given->list.len; i++) {
        const struct value *item = given->list.items[i];
        for (size_t j = 0; j < (item->type == VALUE_MAP ? item->map.len : 1); j++) {
            const struct value *name = item->type == VALUE_MAP ? item->map.entries[j].key : item;
            value_append(names, value_str(arena, args_as_str(arena, name)));
        }
    }
    return names;
}

static struct value *set_options(UNUSED struct arena *arena, struct ini *ini,
                                 const struct ini_args *args, struct error *err) {
    return ini_update(ini, args->sections, args->strict, err);
}

static struct value *remove_listed(struct arena *arena, struct ini *ini, const char *section,
                                   const struct value *names) {
    struct value *removed = value_map(arena);
    for (size_t i = 0; i < names->list.len; i++) {
        struct value *old = ini_remove_option(ini, section, names->list.items[i]->str.data);
        if (old)
            value_put(removed, names->list.items[i], old);
    }
    return removed->map.len ? removed : NULL;
}

static struct value *remove_options(struct arena *arena, struct ini *ini,
                                    const struct ini_args *args, UNUSED struct error *err) {
    struct value *changes = value_map(arena);
    for (size_t i = 0; i < args->sections->map.len; i++) {
        const char *name = args_as_str(arena, args->sections->map.entries[i].key).data;
        const struct value *listed = args->sections->map.entries[i].value;
        struct value *removed;
        if (listed->type == VALUE_STR && ini_section(ini, name))
            removed = remove_listed(arena, ini, name, texts_words(arena, listed->str));
        else if (listed->type == VALUE_LIST || listed->type == VALUE_MAP)
            removed = remove_listed(arena, ini, name, names_in(arena, listed));
        else
            removed = ini_remove_option(ini, NULL, name);
        if (removed)
            value_set(changes, name, removed);
    }
    return changes;
}

static struct value *add_sections(struct arena *arena, struct ini *ini, const struct ini_args *args,
                                  struct error *err) {
    const struct value *names = names_in(arena, args->sections);
    struct value *wanted = value_map(arena);
    for (size_t i = 0; i < names->list.len; i++)
        value_put(wanted, names->list.items[i], value_map(arena));
    return ini_update(ini, wanted, false, err);
}

static struct value *remove_sections(struct arena *arena, struct ini *ini,
                                     const struct ini_args *args, UNUSED struct error *err) {
    const struct value *names = names_in(arena, args->sections);
    struct value *changes = value_map(arena);
    for (size_t i = 0; i < names->list.len; i++) {
        struct value *old = ini_remove_section(ini, names->list.items[i]->str.data);
        if (old)
            value_put(changes, names->list.items[i], old);
    }
    return changes;
}

static int options_present(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, set_options, err);
}

static int options_absent(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, remove_options, err);
}

static int sections_present(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, add_sections, err);
}

static int sections_absent(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, remove_sections, err);
}

const struct state_def ini_states[] = {
    {"ini.options_present", options_present, apply, options_present_spec,
     .doc = "Keep options at their values in an INI file, which is made if need be."},
    {"ini.options_absent", options_absent, apply, options_absent_spec,
     .doc = "Keep options out of an INI file."},
    {"ini.sections_present", sections_present, apply, sections_spec,
     .doc = "Keep sections in an INI file."},
    {"ini.sections_absent", sections_absent, apply, sections_spec,
     .doc = "Keep sections out of an INI file."},
    {0},
};
