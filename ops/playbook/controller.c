/* The modules that need no host. */
#include "ops/playbook/action.h"

#include "base/clock.h"
#include "base/merge.h"
#include "base/regex.h"
#include "render/playbook/words.h"

#include <ctype.h>

#define ACTION(name)                                                                               \
    static struct value *name(struct step *step, UNUSED const void *args,                          \
                              UNUSED struct value *reply, UNUSED struct error *err)

static struct value *result_with(struct step *step, const char *key, struct value *value) {
    struct value *result = value_map(step->arena);
    value_set(result, key, value);
    return result;
}

struct debug_args {
    struct value *msg, *var;
    int64_t verbosity;
};

static const struct arg_spec debug_spec[] = {
    ARG(struct debug_args, msg, ARG_ANY, "What to show.", .fallback = "Hello world!"),
    ARG(struct debug_args, var, ARG_ANY, "An expression to show instead."),
    ARG(struct debug_args, verbosity, ARG_INT, "How many -v it takes."),
    {0},
};

ACTION(run_debug) {
    const struct debug_args *a = args;
    if (a->verbosity > step->run->options.verbosity)
        return result_with(step, "skipped", value_bool(step->arena, true));
    const struct value *raw = value_get(step->task->args, "var");
    if (!raw)
        return result_with(step, "msg", a->msg);
    struct value *value = vars_evaluate(&step->vars, raw, err);
    if (!value && !step->run->project->saw_undefined)
        return NULL;
    const struct value *shown = vars_expand(&step->vars, raw, err);
    return result_with(step, words_as_text(step->arena, value_is(shown, VALUE_STR) ? shown : raw),
                       value ?: value_text(step->arena, "VARIABLE IS NOT DEFINED!"));
}

struct assert_args {
    struct value *that, *fail_msg, *success_msg;
    bool quiet;
};

static const struct arg_spec assert_spec[] = {
    ARG(struct assert_args, that, ARG_ANY, "Conditions."),
    ARG(struct assert_args, fail_msg, ARG_ANY, "If one is false.", .alias = "msg",
        .fallback = "Assertion failed"),
    ARG(struct assert_args, success_msg, ARG_ANY, "If none is.",
        .fallback = "All assertions passed"),
    ARG(struct assert_args, quiet, ARG_BOOL, "Show less."),
    {0},
};

/* One template may stand for a whole list of conditions, which as a value would always be true. */
static const struct value *conditions_in(struct step *step, const struct value *that,
                                         struct error *err) {
    struct project *project = step->run->project;
    if (that->type != VALUE_STR)
        return that;
    project->saw_foreign = false;
    struct value *list = vars_expand(&step->vars, that, err);
    if (!value_is(list, VALUE_LIST) || !list->list.len)
        return list ? that : NULL;
    for (size_t i = 0; project->saw_foreign && i < list->list.len; i++)
        list->list.items[i] = vars_as_data(step->arena, list->list.items[i]);
    return list;
}

ACTION(run_assert) {
    const struct assert_args *a = args;
    const struct value *that = value_get(step->task->args, "that"), *unmet;
    if (!that)
        error_format(err, 0, "assert needs 'that'");
    that = that ? conditions_in(step, that, err) : NULL;
    int holds = that ? vars_test(&step->vars, that, &unmet, err) : -1;
    if (holds < 0)
        return NULL;
    struct value *result = result_with(step, "msg", holds ? a->success_msg : a->fail_msg);
    if (!holds) {
        value_set_bool(result, "failed", true);
        value_set(result, "assertion", value_copy(step->arena, unmet));
        value_set_bool(result, "evaluated_to", false);
    }
    return result;
}

struct fail_args {
    struct value *msg;
};

static const struct arg_spec fail_spec[] = {
    ARG(struct fail_args, msg, ARG_ANY, "The reason.", .fallback = "Failed as requested from task"),
    {0},
};

ACTION(run_fail) {
    struct value *result = result_with(step, "msg", ((const struct fail_args *)args)->msg);
    value_set_bool(result, "failed", true);
    return result;
}

static bool is_identifier(const char *name) {
    for (const char *c = name; *c; c++)
        if (!isalpha((unsigned char)*c) && *c != '_' && (c == name || !isdigit((unsigned char)*c)))
            return false;
    return *name;
}

ACTION(run_set_fact) {
    struct value *facts = value_map(step->arena);
    for (size_t i = 0; i < step->args->map.len; i++) {
        const struct value_entry *entry = &step->args->map.entries[i];
        /* Only a name that the playbook itself holds is a template. */
        const struct value *key = value_find(step->task->args, entry->key)
                                      ? vars_expand(&step->vars, entry->key, err)
                                      : entry->key;
        const char *name = key ? words_as_text(step->arena, key) : NULL;
        if (name && !is_identifier(name))
            error_format(err, 0, "'%s' cannot be the name of a variable", name);
        if (!name || !is_identifier(name))
            return NULL;
        struct value *value = entry->value;
        if (value->type == VALUE_STR && value->str.len > 1 && words_boolean(value) >= 0 &&
            tolower(value->str.data[0]) != 'o' && !step->run->project->settings.jinja2_native)
            value = value_bool(step->arena, words_boolean(value)); /* true, false, yes or no. */
        if (strcmp(name, "cacheable") != 0)
            value_set(facts, name, value);
    }
    return result_with(step, "ansible_facts", facts);
}

struct include_vars_args {
    const char *file, *dir, *name, *files_matching;
    struct arg_texts ignore_files, extensions;
    int64_t depth;
};

static const struct arg_spec include_vars_spec[] = {
    ARG(struct include_vars_args, file, ARG_TEXT, "A file to read.", .alias = WORDS_RAW),
    ARG(struct include_vars_args, dir, ARG_TEXT, "A folder to read."),
    ARG(struct include_vars_args, name, ARG_TEXT, "One variable to put it all in."),
    ARG(struct include_vars_args, files_matching, ARG_TEXT, "A pattern for the files of `dir`."),
    ARG(struct include_vars_args, ignore_files, ARG_TEXTS, "Patterns for those to leave out."),
    ARG(struct include_vars_args, extensions, ARG_TEXTS, "Their endings."),
    ARG(struct include_vars_args, depth, ARG_INT, "How many levels to read."),
    ARG_IGNORE("ignore_unknown_extensions"),
    {0},
};

static int name_matches(struct arena *arena, const char *pattern, const char *name,
                        struct error *err) {
    struct regex *regex = regex_compile(arena, str_of(pattern), 0, err);
    return regex ? regex_find(regex, str_of(name), REGEX_SEARCH, err) : -1;
}

static int is_chosen(struct arena *arena, const struct include_vars_args *a, const char *name,
                     struct error *err) {
    const char *dot = strrchr(name, '.');
    int chosen = dot && !a->extensions.len && words_include("yml yaml json", str_of(dot + 1));
    for (size_t i = 0; i < a->extensions.len; i++)
        chosen |= strcmp(dot ? dot + 1 : "", a->extensions.items[i]) == 0;
    if (chosen && a->files_matching)
        chosen = name_matches(arena, a->files_matching, name, err);
    for (size_t i = 0; chosen > 0 && i < a->ignore_files.len; i++) {
        int ignored =
            name_matches(arena, arena_printf(arena, "%s$", a->ignore_files.items[i]), name, err);
        chosen = ignored < 0 ? -1 : !ignored;
    }
    return chosen;
}

/* Adds the files of a folder, and then those of the folders in it. */
static int list_vars_files(struct arena *arena, const struct include_vars_args *a,
                           const char *folder, int64_t depth, struct value *paths,
                           struct error *err) {
    const struct value *names = path_list(arena, folder, err);
    size_t count = names ? names->list.len : 0;
    for (size_t i = 0; i < 2 * count; i++) {
        const char *name = names->list.items[i < count ? i : i - count]->str.data;
        const char *path = path_under(arena, folder, name);
        bool is_folder = path_is_folder(path);
        if (is_folder != (i >= count) || (is_folder && depth == a->depth))
            continue;
        int chosen = is_folder ? list_vars_files(arena, a, path, depth + 1, paths, err)
                               : is_chosen(arena, a, name, err);
        if (chosen < 0)
            return -1;
        if (chosen)
            value_append(paths, value_text(arena, path));
    }
    return names ? 0 : -1;
}

ACTION(run_include_vars) {
    const struct include_vars_args *a = args;
    struct value *paths = value_list(step->arena), *facts = value_map(step->arena);
    const char *path = vars_find_file(&step->vars, "vars", a->dir ?: a->file ?: "main.yml", err);
    if (!path || (a->dir && list_vars_files(step->arena, a, path, 1, paths, err) < 0))
        return NULL;
    if (!a->dir)
        value_append(paths, value_text(step->arena, path));
    for (size_t i = 0; i < paths->list.len; i++) {
        const struct value *vars =
            project_load_vars(step->run->project, paths->list.items[i]->str.data, err);
        if (!vars)
            return NULL;
        merge_shallow(facts, vars);
    }
    struct value *result =
        result_with(step, "ansible_facts", a->name ? result_with(step, a->name, facts) : facts);
    value_set(result, "ansible_included_var_files", paths);
    return result;
}

/* A list, or names parted by commas. */
static struct value *names_in(struct arena *arena, const struct value *given) {
    if (!value_is(given, VALUE_STR))
        return value_as_list(arena, given);
    struct value *names = value_list(arena);
    for (struct str rest = given->str, name; str_next_field(&rest, ',', &name);)
        value_append(names, value_str(arena, str_trim(name)));
    return names;
}

static struct value *take_any(struct step *step, struct value *args, const char *keys) {
    struct value *found = NULL;
    for (struct str rest = str_of(keys), key; str_next_field(&rest, ' ', &key);)
        found = value_remove(args, value_str(step->arena, key)) ?: found;
    return found;
}

/* Names count as the playbook's own words afterwards, so a host may supply only plain ones. */
static int check_names(const struct step *step, const struct value *names, struct error *err) {
    const char *text = words_as_text(step->arena, names);
    if (names->type != VALUE_LIST)
        return step->args_are_foreign && strpbrk(text, "(){}|'\"")
                   ? error_set(err, "a name from a host cannot hold brackets, quotes or '|'")
                   : 0;
    for (size_t i = 0; i < names->list.len; i++)
        if (check_names(step, names->list.items[i], err) < 0)
            return -1;
    return 0;
}

ACTION(run_add_host) {
    struct inventory *inventory = step->run->project->inventory;
    struct arena *lasting = step->run->project->arena;
    struct value *vars = value_copy(lasting, step->args);
    const struct value *name = take_any(step, vars, "host hostname name");
    const struct value *groups =
        names_in(step->arena, take_any(step, vars, "group groups groupname"));
    if ((name && check_names(step, name, err) < 0) || check_names(step, groups, err) < 0)
        return NULL;
    uint64_t before = inventory->version;
    struct inventory_host *host = inventory_add_host(
        inventory, name ? str_of(words_as_text(step->arena, name)) : STR(""), vars, err);
    if (!host)
        return NULL;
    for (size_t i = 0; i < groups->list.len; i++)
        inventory_join(
            inventory,
            inventory_group(inventory, str_of(words_as_text(step->arena, groups->list.items[i]))),
            host);
    struct value *added = result_with(step, "host_name", value_text(step->arena, host->name));
    value_set(added, "groups", (struct value *)groups);
    value_set(added, "host_vars", vars);
    struct value *result = result_with(step, "add_host", added);
    value_set_bool(result, "changed", inventory->version != before);
    return result;
}

struct group_by_args {
    const char *key;
    struct arg_texts parents;
};

static const struct arg_spec group_by_spec[] = {
    ARG(struct group_by_args, key, ARG_TEXT, "The group's name.", .required = true),
    ARG(struct group_by_args, parents, ARG_TEXTS, "The groups that it is in."),
    {0},
};

static struct inventory_group *group_named(struct step *step, const char *given) {
    char *name = arena_printf(step->arena, "%s", given);
    for (char *space = name; (space = strchr(space, ' '));)
        *space = '-';
    return inventory_group(step->run->project->inventory, str_of(name));
}

ACTION(run_group_by) {
    const struct group_by_args *a = args;
    for (size_t i = 0; i < step->args->map.len; i++)
        if (check_names(step, step->args->map.entries[i].value, err) < 0)
            return NULL;
    struct inventory *inventory = step->run->project->inventory;
    uint64_t before = inventory->version;
    struct inventory_group *group = group_named(step, a->key);
    for (size_t i = 0; i < a->parents.len; i++)
        if (inventory_adopt(inventory, group_named(step, a->parents.items[i]), group, err) < 0)
            return NULL;
    inventory_join(inventory, group, step->host);
    struct value *result = result_with(step, "add_group", value_text(step->arena, group->name));
    value_set_bool(result, "changed", inventory->version != before);
    return result;
}

struct pause_args {
    double seconds, minutes;
    const char *prompt;
    bool echo;
};

static const struct arg_spec pause_spec[] = {
    ARG(struct pause_args, seconds, ARG_FLOAT, "How long."),
    ARG(struct pause_args, minutes, ARG_FLOAT, "Likewise."),
    ARG(struct pause_args, prompt, ARG_TEXT, "What to show."),
    ARG(struct pause_args, echo, ARG_BOOL, "Show what is typed.", .fallback = "True"),
    {0},
};

ACTION(run_pause) {
    const struct pause_args *a = args;
    const struct run_watcher *watcher = &step->run->watcher;
    double seconds = a->seconds + 60 * a->minutes;
    bool is_timed = value_get(step->args, "seconds") || value_get(step->args, "minutes");
    if (is_timed && !step->turn) {
        run_tell(step->run, NEWS_PAUSE,
                 arena_printf(step->arena, "Pausing for %g seconds%s%s", seconds,
                              a->prompt ? "\n" : "", a->prompt ?: ""));
        step->wake_at_ms =
            clock_monotonic_ms() + (int64_t)(seconds > 0 && seconds < 1e9 ? seconds * 1000 : 0);
        return step->args;
    }
    const char *typed =
        is_timed ? "" : watcher->ask(watcher->data, a->prompt ?: "Press Enter to go on", a->echo);
    if (!typed)
        project_warn(step->run->project, "the pause is left out, as the input is no terminal");
    struct value *result = result_with(step, "user_input", value_text(step->arena, typed ?: ""));
    value_set_int(result, "rc", 0);
    value_set_int(result, "delta", seconds > 0 && seconds < 1e9 ? (int64_t)seconds : 0);
    return result;
}

/* The walk through the play reads and runs it, once for all the hosts that want the same. */
ACTION(run_include) {
    struct inclusion *inclusion = arena_alloc(step->arena, sizeof *inclusion);
    *inclusion =
        (struct inclusion){step->args, step->loop_vars, step->vars.no_log ? NULL : step->label,
                           .is_foreign = step->items_are_foreign};
    while (step->inclusions->list.len < step->results->list.len)
        value_append(step->inclusions, value_null(step->arena));
    value_append(step->inclusions, value_object(step->arena, NULL, inclusion));
    return value_map(step->arena);
}

ACTION(run_gather_facts) {
    return reply ?: step_ask(step, "setup", step->args, err);
}

const struct action controller_actions[] = {
    {"debug", run_debug, debug_spec, .expressions = "var", .is_for_show = true},
    {"assert", run_assert, assert_spec, .expressions = "that", .is_for_show = true},
    {"fail", run_fail, .args = fail_spec},
    {"set_fact", run_set_fact, .facts = FACTS_SET},
    {"include_vars", run_include_vars, include_vars_spec, .facts = FACTS_INCLUDED,
     .takes_words = true},
    {"add_host", run_add_host, .runs_once = true},
    {"group_by", run_group_by, .args = group_by_spec},
    {"pause", run_pause, pause_spec, .runs_once = true},
    {"gather_facts", run_gather_facts, .module = "setup"},
    {"include_tasks", run_include, .takes_words = true},
    {"include_role", .run = run_include},
    {.name = "include"},
    {.name = "import_tasks"},
    {.name = "import_role"},
    {.name = "meta"},
    {0},
};
