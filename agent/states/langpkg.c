/* pip, npm, gem and virtualenv. Changes come from listing the packages before and after, since
 * only the manager can tell whether an upgrade or a file of requirements has work in it. */
#include "agent/system/langpkg/langpkg.h"
#include "agent/fs/tree.h"
#include "agent/state.h"
#include "agent/system/texts.h"
#include "base/process.h"

#include <errno.h>

struct langpkg_args {
    struct langpkg_options options;
    struct arg_texts pkgs;
    /* For virtualenv. */
    const char *venv_bin, *python, *prompt;
    bool system_site_packages, clear;
};

#define ROW(...) ARG(struct langpkg_args, __VA_ARGS__)
#define OPTIONS(table) ARG_INCLUDE(struct langpkg_args, options, table)
#define OPTION(name, field, ...) ARG_AS(name, struct langpkg_args, options.field, __VA_ARGS__)
#define PKGS ROW(pkgs, ARG_TEXTS, "Several packages, in place of the name.")

static const struct arg_spec pip_installed_spec[] = {
    PKGS, OPTIONS(langpkg_pip_place), OPTIONS(langpkg_pip_install), {0}};
static const struct arg_spec pip_removed_spec[] = {
    OPTIONS(langpkg_pip_place), ARG_REFUSE("requirements"), {0}};
static const struct arg_spec npm_installed_spec[] = {
    PKGS, OPTIONS(langpkg_npm_place), OPTIONS(langpkg_npm_install), {0}};
static const struct arg_spec npm_removed_spec[] = {OPTIONS(langpkg_npm_place), {0}};
static const struct arg_spec gem_installed_spec[] = {
    OPTIONS(langpkg_gem_place), OPTIONS(langpkg_gem_install), {0}};
static const struct arg_spec gem_removed_spec[] = {OPTIONS(langpkg_gem_place), {0}};

static const struct arg_spec virtualenv_spec[] = {
    ROW(venv_bin, ARG_TEXT, "What makes it: virtualenv if that is there, else Python's venv."),
    ROW(python, ARG_TEXT, "The interpreter."),
    ROW(system_site_packages, ARG_BOOL, "Let it see the machine's packages."),
    ROW(clear, ARG_BOOL, "Make it afresh on every run."),
    ROW(prompt, ARG_TEXT, "Its name in a shell's prompt."),
    ARG_AS("pip_pkgs", struct langpkg_args, pkgs, ARG_TEXTS, "Packages to install in it."),
    OPTION("requirements", requirements, ARG_TEXTS, "Files that list packages."),
    OPTION("user", user, ARG_TEXT, "The user who makes and owns it."),
    OPTION("cwd", cwd, ARG_TEXT, "The folder to run pip in."),
    OPTION("env_vars", env, ARG_MAP, "Variables to run pip with."),
    OPTION("index_url", index, ARG_TEXT, "As for pip.installed, like those that follow."),
    OPTION("extra_index_url", pip.extra_index_url, ARG_TEXTS, "Further indexes."),
    OPTION("proxy", proxy, ARG_TEXT, "The URL of a proxy."),
    OPTION("pre_releases", pre_releases, ARG_BOOL, "Also take versions that are not final."),
    OPTION("no_deps", pip.no_deps, ARG_BOOL, "Leave out dependencies."),
    OPTION("no_binary", pip.no_binary, ARG_TEXTS, "Packages to build from source."),
    OPTION("pip_upgrade", upgrade, ARG_BOOL, "Take the newest versions."),
    OPTION("pip_ignore_installed", pip.ignore_installed, ARG_BOOL, "Install over what is there."),
    OPTION("pip_exists_action", pip.exists_action, ARG_TEXT,
           "What to do about a path that exists."),
    OPTION("pip_no_cache_dir", pip.no_cache_dir, ARG_BOOL, "Use no cache."),
    OPTION("pip_cache_dir", pip.cache_dir, ARG_TEXT, "The cache's folder."),
    ARG_IGNORE("distribute"),
    ARG_IGNORE("never_download"),
    ARG_IGNORE("use_wheel"),
    ARG_IGNORE("use_vt"),
    ARG_REFUSE("extra_search_dir"),
    ARG_REFUSE("no_use_wheel"),
    ARG_REFUSE("pip_download"),
    {0},
};

struct plan {
    const struct langpkg_manager *manager;
    struct langpkg_options options;
    const struct value *before, *after; /* As langpkg_list gives them. */
    struct value *wishes;               /* Those to hand to the manager. */
    bool create;                        /* A virtual environment. */
};

static struct plan *new_plan(struct state *state, const struct langpkg_manager *manager,
                             const struct langpkg_args *args) {
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    *plan = (struct plan){manager, args->options, value_map(state->arena),
                          .wishes = langpkg_wishes(state->arena, args->pkgs)};
    return plan;
}

/* A manager or a user that an earlier state is yet to bring has no packages. */
static int list_before(struct state *state, struct plan *plan, struct error *err) {
    if (plan->options.user && !process_find_user(plan->options.user, err))
        return 0;
    const struct value *installed = langpkg_list(state->ctx, plan->manager, &plan->options, err);
    if (installed)
        plan->before = installed;
    return installed || err->code == ENOENT ? 0 : -1;
}

static bool has_files(const struct langpkg_options *options) {
    return options->requirements.len || options->editable.len;
}

static bool has_work(const struct plan *plan) {
    return plan->wishes->list.len || has_files(&plan->options);
}

static int keep_lacking(struct state *state, struct plan *plan, struct error *err) {
    if (has_work(plan) && list_before(state, plan, err) < 0)
        return -1;
    if (!plan->options.upgrade && !plan->options.force)
        plan->wishes = langpkg_lacking(plan->manager, plan->before, plan->wishes, &plan->options);
    return 0;
}

static int inspect_installed(struct state *state, const struct langpkg_manager *manager,
                             const struct langpkg_args *args, struct error *err) {
    struct plan *plan = new_plan(state, manager, args);
    if (!args->pkgs.items && !has_files(&plan->options))
        value_append(plan->wishes, value_text(state->arena, state->name));
    if (keep_lacking(state, plan, err) < 0)
        return -1;
    if (!has_work(plan))
        return state_good(state, "The packages are installed");
    if (manager == &langpkg_npm) {
        value_set(state->expected, "old", value_list(state->arena));
        value_set(state->expected, "new", plan->wishes);
    }
    return state_pending(state, "%s would install what is missing", manager->name);
}

static int change(struct state *state, struct plan *plan, bool install, struct error *err) {
    if (!langpkg_change(state->ctx, plan->manager, install, plan->wishes, &plan->options, err))
        return -1;
    plan->after = langpkg_list(state->ctx, plan->manager, &plan->options, err);
    return plan->after ? 0 : -1;
}

static struct value *pinned(struct arena *arena, const struct value_entry *entry) {
    return value_printf(arena, "%s==%s", entry->key->str.data,
                        entry->value->list.items[0]->str.data);
}

/* A list of "name==version" for what `these` has and `those` lacks. */
static struct value *only_in(struct arena *arena, const struct value *these,
                             const struct value *those) {
    struct value *found = value_list(arena);
    for (const struct value_entry *e = these->map.entries;
         e && e < these->map.entries + these->map.len; e++) {
        const struct value *other = value_find(those, e->key);
        if (!other || !value_equal(other, e->value))
            value_append(found, pinned(arena, e));
    }
    return found;
}

/* Names the packages that were asked for, or else whatever is new. */
static void report_pip(struct state *state, const struct plan *plan, const struct value *added) {
    if (plan->options.requirements.len)
        value_set_bool(state->changes, "requirements", true);
    if (plan->options.editable.len)
        value_set_bool(state->changes, "editable", true);
    for (size_t i = 0; i < plan->wishes->list.len; i++) {
        const struct value_entry *entry = langpkg_find(
            plan->manager, plan->after, plan->wishes->list.items[i]->str.data, &plan->options);
        const char *text = entry ? pinned(state->arena, entry)->str.data : NULL;
        if (text && (plan->options.force || texts_have(added, text)))
            value_set_text(state->changes, text, "Installed");
    }
    bool is_reported = state->changes->map.len;
    for (size_t i = 0; !is_reported && i < added->list.len; i++)
        value_set_text(state->changes, added->list.items[i]->str.data, "Installed");
}

static int installed_apply(struct state *state, UNUSED const void *args, struct error *err) {
    struct plan *plan = state->plan;
    if (change(state, plan, true, err) < 0)
        return -1;
    const struct value *added = only_in(state->arena, plan->after, plan->before);
    if (!added->list.len && !plan->options.force)
        return state_good(state, "%s found nothing to install", plan->manager->name);
    if (plan->manager == &langpkg_pip)
        report_pip(state, plan, added);
    else if (plan->manager == &langpkg_npm)
        state->changes = state->expected;
    else
        value_set_text(state->changes, state->name, "Installed");
    return state_good(state, "%s installed the packages", plan->manager->name);
}

static int inspect_removed(struct state *state, const struct langpkg_manager *manager,
                           const struct langpkg_args *args, struct error *err) {
    struct plan *plan = new_plan(state, manager, args);
    if (list_before(state, plan, err) < 0)
        return -1;
    const struct value_entry *entry =
        langpkg_find(manager, plan->before, state->name, &plan->options);
    struct value *named = value_list(state->arena);
    value_append(named, value_text(state->arena, state->name));
    if (!entry || langpkg_lacking(manager, plan->before, named, &plan->options)->list.len)
        return state_good(state, "The package %s is not installed", state->name);
    value_append(plan->wishes, entry->key);
    return state_pending(state, "The package %s would be removed", state->name);
}

static int removed_apply(struct state *state, UNUSED const void *args, struct error *err) {
    struct plan *plan = state->plan;
    if (change(state, plan, false, err) < 0)
        return -1;
    if (!value_equal(plan->before, plan->after))
        value_set_text(state->changes, state->name, "Removed");
    if (langpkg_find(plan->manager, plan->after, state->name, &plan->options))
        return error_set(err, "%s left %s installed", plan->manager->name, state->name);
    return state_good(state, "Removed the package %s", state->name);
}

#define DEFINE_INSPECT(manager, goal)                                                              \
    static int manager##_##goal(struct state *state, const void *args, struct error *err) {        \
        return inspect_##goal(state, &langpkg_##manager, args, err);                               \
    }
DEFINE_INSPECT(pip, installed)
DEFINE_INSPECT(pip, removed)
DEFINE_INSPECT(npm, installed)
DEFINE_INSPECT(npm, removed)
DEFINE_INSPECT(gem, installed)
DEFINE_INSPECT(gem, removed)

static int virtualenv_inspect(struct state *state, const void *raw, struct error *err) {
    const struct langpkg_args *args = raw;
    if (*state->name != '/')
        return error_set(err, "'%s' is not an absolute path", state->name);
    struct plan *plan = new_plan(state, &langpkg_pip, args);
    plan->options.location = arena_printf(state->arena, "%s/bin/python", state->name);
    plan->create = args->clear || !tree_exists(plan->options.location);
    if (plan->create)
        return state_pending(state, "The environment %s would be made", state->name);
    if (keep_lacking(state, plan, err) < 0)
        return -1;
    return has_work(plan) ? state_pending(state, "pip would install what is missing")
                          : state_good(state, "The environment %s is in place", state->name);
}

static struct program *environment_maker(struct state *state, const struct langpkg_args *args) {
    const char *maker =
        args->venv_bin || !program_exists("virtualenv") ? args->venv_bin : "virtualenv";
    bool is_venv = !maker || strstr(maker, "pyvenv");
    const char *python = args->python ? args->python : "python3";
    struct program *program = langpkg_program(state->ctx, is_venv ? python : maker, &args->options);
    program_add_option(program, is_venv ? "-m" : "--python", is_venv ? "venv" : args->python);
    program_add_if(program, args->system_site_packages, "--system-site-packages");
    program_add_if(program, args->clear, "--clear");
    program_add_option(program, "--prompt", args->prompt);
    program_add(program, state->name, NULL);
    return program;
}

static int create_environment(struct state *state, const struct langpkg_args *args,
                              struct error *err) {
    struct plan *plan = state->plan;
    if (program_run(environment_maker(state, args), err) < 0)
        return -1;
    struct program *python = langpkg_program(state->ctx, plan->options.location, &plan->options);
    program_add(python, "--version", NULL);
    const char *version = program_output(python, err);
    if (!version)
        return -1;
    value_set_text(state->changes, "new", version);
    return keep_lacking(state, plan, err);
}

static int virtualenv_apply(struct state *state, const void *args, struct error *err) {
    struct plan *plan = state->plan;
    struct arena *arena = state->arena;
    if ((plan->create && create_environment(state, args, err) < 0) ||
        (has_work(plan) && change(state, plan, true, err) < 0))
        return -1;
    if (plan->after && !value_equal(plan->before, plan->after)) {
        struct value *gone = only_in(arena, plan->before, plan->after);
        state_add_change(state->changes, "packages", gone->list.len ? gone : value_text(arena, ""),
                         only_in(arena, plan->after, plan->before));
    }
    return state_good(state, "The environment %s is in place", state->name);
}

const struct state_def langpkg_states[] = {
    {"gem.installed", gem_installed, installed_apply, gem_installed_spec,
     .doc = "Keep a Ruby gem installed. The name may be a .gem file."},
    {"gem.removed", gem_removed, removed_apply, gem_removed_spec,
     .doc = "Keep every version of a Ruby gem away."},
    {"npm.installed", npm_installed, installed_apply, npm_installed_spec,
     .doc = "Keep Node packages installed, named as in `left-pad@^1.3`."},
    {"npm.removed", npm_removed, removed_apply, npm_removed_spec,
     .doc = "Keep a Node package away."},
    {"pip.installed", pip_installed, installed_apply, pip_installed_spec,
     .doc = "Keep Python packages installed, named as in `flask >= 2, < 3`."},
    {"pip.removed", pip_removed, removed_apply, pip_removed_spec,
     .doc = "Keep a Python package away."},
    {"virtualenv.managed", virtualenv_inspect, virtualenv_apply, virtualenv_spec,
     .doc = "Keep a Python virtual environment, with its packages."},
    {0},
};
