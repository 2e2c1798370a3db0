/* apt, dnf, yum, package and pip, and what is known of packages. */
#include "agent/fs/tree.h"
#include "agent/playbook/support.h"
#include "agent/system/debconf.h"
#include "agent/system/pkg.h"

#include <ctype.h>
#include <time.h>

#define APT_LISTS "/var/lib/apt/lists"

struct package_args {
    struct arg_texts name;
    const char *state, *deb, *upgrade, *dpkg_options;
    bool update_cache, purge, autoremove, autoclean, clean;
    struct pkg_options options;
};

#define ROW(...) ARG(struct package_args, __VA_ARGS__)
#define OPTION(name, field, ...) ARG_AS(name, struct package_args, options.field, __VA_ARGS__)
static const struct arg_spec package_spec[] = {
    ROW(name, ARG_TEXTS, "Packages, each perhaps with `=VERSION`.", .alias = "package pkg"),
    ROW(state, ARG_TEXT, "`present`, `latest` or `absent`.", .fallback = "present"),
    ROW(update_cache, ARG_BOOL, "First refresh the lists.", .alias = "update-cache expire-cache"),
    OPTION("cache_valid_time", cache_valid_time, ARG_INT, "Unless they are this few seconds old."),
    ROW(deb, ARG_TEXT, "For apt: a package file, by path or URL."),
    ROW(upgrade, ARG_TEXT, "For apt: `yes`, `safe`, `dist` or `full` upgrades everything."),
    ROW(purge, ARG_BOOL, "For apt: also remove configuration files."),
    ROW(autoremove, ARG_BOOL, "Remove what is no longer needed."),
    ROW(autoclean, ARG_BOOL, "For apt: drop outdated downloads."),
    ROW(clean, ARG_BOOL, "For apt: drop all downloads."),
    ROW(dpkg_options, ARG_TEXT, "For apt: only `force-confnew` has an effect."),
    OPTION("default_release", fromrepo, ARG_TEXT, "The release to take from.",
           .alias = "default-release"),
    OPTION("install_recommends", install_recommends, ARG_BOOL, "Also what they recommend.",
           .fallback = "True", .alias = "install-recommends install_weak_deps"),
    OPTION("only_upgrade", only_upgrade, ARG_BOOL, "Install nothing new.", .alias = "update_only"),
    OPTION("allow_unauthenticated", skip_verify, ARG_BOOL, "Accept unsigned packages.",
           .alias = "allow-unauthenticated disable_gpg_check"),
    OPTION("enablerepo", enablerepo, ARG_TEXTS, "For dnf: repositories to use as well."),
    OPTION("disablerepo", disablerepo, ARG_TEXTS, "For dnf: repositories to leave out."),
    OPTION("disable_excludes", disableexcludes, ARG_TEXTS, "For dnf: whose excludes to pass over."),
    {.name = "allow_downgrade", .type = ARG_IGNORED, .alias = "allow_downgrades allow-downgrade"},
    ARG_IGNORE("force"),
    ARG_IGNORE("force_apt_get"),
    ARG_IGNORE("lock_timeout"),
    ARG_IGNORE("update_cache_retries"),
    ARG_IGNORE("update_cache_retry_max_delay"),
    ARG_IGNORE("use"),
    ARG_REFUSE("policy_rc_d"),
    ARG_REFUSE("exclude"),
    ARG_REFUSE("security"),
    {0},
};
#undef ROW

struct job {
    const struct task_context *task;
    const struct package_args *args;
    struct pkg pkg;
    struct value *result, *changes;
};

static int refresh(struct job *job, struct error *err) {
    struct stat lists = {0};
    int64_t valid = job->args->options.cache_valid_time;
    bool fresh = stat(APT_LISTS, &lists) == 0 && valid && time(NULL) - lists.st_mtime < valid;
    bool due = (job->args->update_cache || valid) && !fresh;
    value_set_bool(job->result, "cache_updated", due);
    return due && !job->task->check ? pkg_refresh(&job->pkg, true, err) : 0;
}

static int add_file(struct job *job, struct pkg_targets *targets, const char *source,
                    struct error *err) {
    struct function_context *ctx = job->task->ctx;
    struct pkg_target target = {source, .source = source};
    if (pkg_fetch(&job->pkg, &target, err) < 0)
        return -1;
    target.name = program_output(
        job->pkg.backend == &pkg_apt
            ? program_new(ctx, "dpkg-deb", "--field", "--", target.file, "Package", NULL)
            : program_new(ctx, "rpm", "-qp", "--queryformat", "%{NAME}", "--", target.file, NULL),
        err);
    pkg_targets_add(ctx->arena, targets, target);
    return target.name ? 0 : -1;
}

static int add_named(struct job *job, struct pkg_targets *targets, const char *text,
                     struct error *err) {
    struct arena *arena = job->task->ctx->arena;
    if (str_ends_with(str_of(text), str_of(job->pkg.backend->extension)) && strchr(text, '/'))
        return add_file(job, targets, text, err);
    size_t len = strcspn(text, "<>=");
    struct pkg_request request = {arena_str(arena, str_trim(str_bytes(text, len))).data,
                                  .version = text + len + (text[len] == '=')};
    struct pkg_targets one;
    if (pkg_targets_of(job->task->ctx, &request, &one, err) < 0)
        return -1;
    pkg_targets_add(arena, targets, one.items[0]);
    return 0;
}

static int install(struct job *job, struct pkg_targets targets, bool latest, struct error *err) {
    const struct value *newer = latest ? pkg_newer(&job->pkg, targets, err) : job->changes;
    struct pkg_targets needed = {0};
    for (size_t i = 0; newer && i < targets.len; i++) {
        struct pkg_target target = targets.items[i];
        if (latest && !target.wanted && !target.source)
            target.version = texts_unless_empty(value_get_text(newer, target.name, ""));
        if (!pkg_is_installed(&job->pkg, &target) &&
            (!job->pkg.options.only_upgrade || value_get(job->pkg.now.installed, target.name)))
            pkg_targets_add(job->task->ctx->arena, &needed, target);
    }
    if (needed.len && job->task->check)
        task_changed(job->result);
    else if (needed.len)
        return pkg_install(&job->pkg, needed, job->changes, err);
    return newer ? 0 : -1;
}

static int upgrade_all(struct job *job, struct error *err) {
    if (!job->task->check)
        return pkg_upgrade(&job->pkg, (struct pkg_targets){0}, job->changes, err);
    job->changes = job->pkg.backend->upgrades(job->task->ctx, &job->pkg.options, err);
    return job->changes ? 0 : -1;
}

static int converge(struct job *job, const struct value *names, struct error *err) {
    const struct package_args *args = job->args;
    int state = task_choice("state", args->state, "present installed latest absent removed", err);
    bool latest = task_is(args->state, "latest");
    struct pkg_targets targets = {0};
    if (state < 0 ||
        (args->deb && add_file(job, &targets, task_path(job->task, args->deb), err) < 0))
        return -1;
    if (args->upgrade && args_as_bool(value_text(job->task->ctx->arena, args->upgrade)))
        return upgrade_all(job, err);
    if (latest && texts_have(names, "*"))
        return upgrade_all(job, err);
    for (size_t i = 0; i < names->list.len; i++)
        if (add_named(job, &targets, texts_at(names, i), err) < 0)
            return -1;
    if (!task_is(args->state, "absent") && !task_is(args->state, "removed"))
        return install(job, targets, latest, err);
    if (!pkg_removable(&job->pkg, targets, args->purge).len)
        return 0;
    task_changed(job->result);
    return job->task->check ? 0 : pkg_remove(&job->pkg, targets, args->purge, job->changes, err);
}

/* `sign` is what the tool prints if it has something to do. */
static int tidy(struct job *job, const char *verb, const char *sign, struct error *err) {
    bool is_apt = job->pkg.backend == &pkg_apt, dry = job->task->check;
    struct program *tool = program_new(job->task->ctx, is_apt ? "apt-get" : "dnf", verb, NULL);
    program_add(tool, !dry ? "-y" : is_apt ? "--simulate" : "--assumeno", NULL);
    program_add_if(tool, is_apt && job->args->purge, "--purge");
    program_set_env(tool, "DEBIAN_FRONTEND", "noninteractive");
    if ((dry ? program_try : program_run)(tool, err) < 0)
        return -1;
    if (strstr(tool->result.out->str.data, is_apt ? sign : "Removing:"))
        task_changed(job->result);
    return 0;
}

static struct value *run_package(const struct task_context *task, const void *raw,
                                 struct error *err) {
    const struct package_args *args = raw;
    struct job job = {task, args, .result = task_result(task),
                      .changes = value_map(task->ctx->arena)};
    struct pkg_options options = args->options;
    options.dist_upgrade = task_is(args->upgrade, "dist") || task_is(args->upgrade, "full");
    options.force_conf_new = args->dpkg_options && strstr(args->dpkg_options, "force-confnew");
    const struct value *names = texts_of_args(task->ctx->arena, args->name);
    if (pkg_open(&job.pkg, task->ctx, &options, err) < 0 || refresh(&job, err) < 0 ||
        converge(&job, names, err) < 0 ||
        (args->autoremove && tidy(&job, "autoremove", "will be REMOVED", err) < 0) ||
        (args->autoclean && tidy(&job, "autoclean", "Del ", err) < 0) ||
        (args->clean && tidy(&job, "clean", "", err) < 0))
        return NULL;
    bool only_refreshes =
        !args->name.items && !args->deb && !args->upgrade && job.pkg.backend == &pkg_apt;
    if (job.changes->map.len ||
        (only_refreshes && value_truthy(value_get(job.result, "cache_updated"))))
        task_changed(job.result);
    return job.result;
}

static const struct arg_spec facts_spec[] = {ARG_IGNORE("manager"), ARG_IGNORE("strategy"), {0}};

static struct value *run_facts(const struct task_context *task, UNUSED const void *raw,
                               struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct pkg pkg;
    if (pkg_open(&pkg, task->ctx, &(struct pkg_options){0}, err) < 0)
        return NULL;
    struct value *packages = value_map(arena);
    for (size_t i = 0; i < pkg.now.installed->map.len; i++) {
        struct value_entry entry = pkg.now.installed->map.entries[i];
        struct value *versions = value_list(arena);
        for (size_t j = 0; j < entry.value->list.len; j++)
            value_append(versions, task_keywords(task, "name", entry.key->str.data, "version",
                                                 texts_at(entry.value, j), "source",
                                                 pkg.backend == &pkg_apt ? "apt" : "rpm", NULL));
        value_put(packages, entry.key, versions);
    }
    return task_fact(task, "packages", packages);
}

struct debconf_args {
    const char *name, *question, *vtype, *value;
};

#define ROW(...) ARG(struct debconf_args, __VA_ARGS__)
static const struct arg_spec debconf_spec[] = {
    ROW(name, ARG_TEXT, "The package.", .required = true, .alias = "pkg"),
    ROW(question, ARG_TEXT, "The question.", .required = true, .alias = "selection setting"),
    ROW(vtype, ARG_TEXT, "Its type.", .required = true),
    ROW(value, ARG_TEXT, "The answer.", .required = true, .alias = "answer"),
    ARG_REFUSE("unseen"),
    {0},
};
#undef ROW

static struct value *run_debconf(const struct task_context *task, const void *raw,
                                 struct error *err) {
    const struct debconf_args *args = raw;
    char *answer = arena_printf(task->ctx->arena, "%s", args->value);
    if (task_is(args->vtype, "boolean"))
        *answer = (char)tolower((unsigned char)*answer);
    const char *line =
        debconf_line(task->ctx->arena, args->name, args->question, args->vtype, answer, err);
    struct work *work = work_new(task->ctx);
    if (!line || debconf_ensure(work, str_of(line), err) < 0)
        return NULL;
    return task_work(task, work, task_result(task), err);
}

struct pip_args {
    struct arg_texts name;
    const char *version, *state, *requirements, *virtualenv, *virtualenv_python, *executable;
    const char *extra_args, *chdir;
    bool virtualenv_site_packages;
};

#define ROW(...) ARG(struct pip_args, __VA_ARGS__)
static const struct arg_spec pip_spec[] = {
    ROW(name, ARG_TEXTS, "Packages, as pip takes them."),
    ROW(version, ARG_TEXT, "The version of a lone one."),
    ROW(state, ARG_TEXT, "`present`, `latest`, `forcereinstall` or `absent`.",
        .fallback = "present"),
    ROW(requirements, ARG_TEXT, "A file that lists packages."),
    ROW(virtualenv, ARG_TEXT, "A virtual environment, which is made if need be."),
    ROW(virtualenv_python, ARG_TEXT, "Its interpreter."),
    ROW(virtualenv_site_packages, ARG_BOOL, "Let it see the machine's packages."),
    ROW(executable, ARG_TEXT, "The pip to run."),
    ROW(extra_args, ARG_TEXT, "More words for pip."),
    ROW(chdir, ARG_TEXT, "The folder to run in."),
    ARG_IGNORE("virtualenv_command"),
    ARG_REFUSE("editable"),
    ARG_REFUSE("umask"),
    {0},
};

static int pip_install(const struct task_context *task, const struct pip_args *args,
                       struct value *keywords, struct value *result, struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct value *names = value_list(arena);
    struct value *words = command_split(arena, str_of(args->extra_args ?: ""), err);
    const char *version = args->version ?: "";
    for (size_t i = 0; i < args->name.len; i++)
        value_append(names, value_printf(arena, "%s%s%s", args->name.items[i],
                                         isdigit((unsigned char)*version) ? "==" : "", version));
    if (!words)
        return -1;
    value_set(keywords, "pkgs", names);
    value_set(keywords, "extra_args", words);
    value_set(keywords, "requirements", texts_value_or_null(arena, args->requirements));
    value_set_bool(keywords, "upgrade", task_is(args->state, "latest"));
    value_set_bool(keywords, "force_reinstall", task_is(args->state, "forcereinstall"));
    return task_state(task, "pip.installed", texts_at(names, 0), keywords, result, err);
}

static struct value *run_pip(const struct task_context *task, const void *raw, struct error *err) {
    const struct pip_args *args = raw;
    const char *place = task_path(task, args->virtualenv);
    struct value *result = task_keywords(task, "state", args->state, "virtualenv", place, NULL);
    struct value *keywords = task_keywords(task, "bin_env", place ?: args->executable, "cwd",
                                           task_path(task, args->chdir), NULL);
    struct value *making = task_keywords(task, "python", args->virtualenv_python, NULL);
    value_set_bool(making, "system_site_packages", args->virtualenv_site_packages);
    int state = task_choice("state", args->state, "absent present latest forcereinstall", err);
    if (state < 0 ||
        (state && place && task_state(task, "virtualenv.managed", place, making, result, err)))
        return NULL;
    if (state && (args->name.len || args->requirements))
        return pip_install(task, args, keywords, result, err) < 0 ? NULL : result;
    for (size_t i = 0; i < args->name.len; i++)
        if (task_state(task, "pip.removed", args->name.items[i], keywords, result, err) < 0)
            return NULL;
    return result;
}

const struct task_module packages_tasks[] = {
    {"apt", run_package, .args = package_spec},
    {"debconf", run_debconf, .args = debconf_spec},
    {"dnf", run_package, .args = package_spec},
    {"package", run_package, .args = package_spec},
    {"package_facts", run_facts, .args = facts_spec},
    {"pip", run_pip, .args = pip_spec},
    {"yum", run_package, .args = package_spec},
    {0},
};
