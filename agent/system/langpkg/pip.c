/* Python's pip. URLs may hold passwords, so those of indexes and proxies go in the environment. */
#include "agent/fs/tree.h"
#include "agent/system/langpkg/langpkg.h"
#include "agent/system/texts.h"
#include "base/json.h"

#define ROW(...) ARG(struct langpkg_options, __VA_ARGS__)
#define PIP(name, ...) ARG_AS(#name, struct langpkg_options, pip.name, __VA_ARGS__)

const struct arg_spec langpkg_pip_place[] = {
    ARG_AS("bin_env", struct langpkg_options, location, ARG_TEXT,
           "A virtual environment, or the path of a pip or a python.", .alias = "pip_bin"),
    ROW(user, ARG_TEXT, "The user to run pip as."),
    ROW(cwd, ARG_TEXT, "The folder to run it in."),
    ARG_AS("env_vars", struct langpkg_options, env, ARG_MAP, "Variables to run it with."),
    ROW(proxy, ARG_TEXT, "The URL of a proxy."),
    PIP(timeout, ARG_TEXT, "Seconds to wait for a server."),
    PIP(log, ARG_TEXT, "A file for pip's log."),
    ARG_IGNORE("use_vt"),
    {0},
};

const struct arg_spec langpkg_pip_install[] = {
    ROW(requirements, ARG_TEXTS, "Files that list packages: paths or salt:// URLs."),
    ROW(editable, ARG_TEXTS, "Folders or repositories to install in editable mode."),
    ROW(upgrade, ARG_BOOL, "Take the newest versions."),
    ARG_AS("force_reinstall", struct langpkg_options, force, ARG_BOOL, "Install on every run."),
    ROW(pre_releases, ARG_BOOL, "Also take versions that are not final."),
    ARG_AS("index_url", struct langpkg_options, index, ARG_TEXT, "The index to use."),
    PIP(extra_index_url, ARG_TEXTS, "Further indexes."),
    PIP(find_links, ARG_TEXTS, "Folders or pages with packages."),
    PIP(no_index, ARG_BOOL, "Use no index."),
    PIP(trusted_host, ARG_TEXTS, "Hosts that need no valid certificate."),
    PIP(cert, ARG_TEXT, "A file of the authorities to trust."),
    PIP(target, ARG_TEXT, "The folder to install into."),
    PIP(no_deps, ARG_BOOL, "Leave out dependencies."),
    PIP(ignore_installed, ARG_BOOL, "Install over what is there."),
    PIP(exists_action, ARG_TEXT, "What pip does about a path that exists: s, i, w or b."),
    PIP(no_binary, ARG_TEXTS, "Packages to build from source, or `:all:`."),
    PIP(no_cache_dir, ARG_BOOL, "Use no cache."),
    PIP(cache_dir, ARG_TEXT, "The cache's folder."),
    PIP(extra_args, ARG_LIST, "More words for pip. A map gives an option and its value."),
    ARG_IGNORE("use_wheel"),
    ARG_REFUSE("no_use_wheel"),
    ARG_REFUSE("install_options"),
    ARG_REFUSE("global_options"),
    ARG_REFUSE("download"),
    ARG_REFUSE("no_install"),
    ARG_REFUSE("source"),
    {0},
};

static void set_variable(struct program *pip, const char *name, const char *value) {
    if (texts_unless_empty(value))
        program_set_env(pip, name, value);
}

/* Prints what `pip list` does in a sixth of the time, most of which pip needs to start. The first
 * package of a name on the path hides the others. Before Python 3.8, it leaves the work to pip. */
#define QUICK_LIST                                                                                 \
    "import sys\n"                                                                                 \
    "sys.path[:] = filter(None, sys.path)\n"                                                       \
    "if sys.version_info < (3, 8):\n"                                                              \
    "    import runpy\n"                                                                           \
    "    runpy.run_module('pip', run_name='__main__')\n"                                           \
    "import importlib.metadata, json, re\n"                                                        \
    "found = {}\n"                                                                                 \
    "for about in (each.metadata for each in importlib.metadata.distributions()):\n"               \
    "    if about and about.get('Name') and about.get('Version'):\n"                               \
    "        entry = {'name': about['Name'], 'version': about['Version']}\n"                       \
    "        found.setdefault(re.sub('[-_.]+', '-', about['Name']).lower(), entry)\n"              \
    "print(json.dumps([found[name] for name in sorted(found)]))\n"

/* If the program is a Python, it runs `script` in place of pip, unless that is NULL. */
static struct program *pip_program(struct function_context *ctx,
                                   const struct langpkg_options *options, const char *verb,
                                   const char *script) {
    const char *path = options->location;
    if (!path)
        path = program_exists("pip3") ? "pip3" : "pip";
    else if (tree_is_folder(path))
        path = arena_printf(ctx->arena, "%s/bin/python", path);
    struct program *pip = langpkg_program(ctx, path, options);
    if (str_starts_with(str_of(tree_basename(path)), STR("python")))
        program_add(pip, script ? "-c" : "-m", script ? script : "pip", NULL);
    program_add(pip, verb, "--disable-pip-version-check", NULL);
    program_add_option(pip, "--timeout", options->pip.timeout);
    set_variable(pip, "PIP_PROXY", options->proxy);
    return pip;
}

static int pip_list(struct function_context *ctx, const struct langpkg_options *options,
                    struct value *found, struct error *err) {
    struct program *pip =
        pip_program(ctx, options, "list", options->pip.target ? NULL : QUICK_LIST);
    program_add(pip, "--format=json", NULL);
    program_add_option(pip, "--path", options->pip.target);
    const char *printed = program_output(pip, err);
    if (!printed)
        return -1;
    const struct value *all = json_parse(ctx->arena, str_of(printed), err);
    if (!value_is(all, VALUE_LIST))
        return error_set(err, "pip did not list its packages as JSON");
    for (size_t i = 0; i < all->list.len; i++)
        texts_file_under(found, str_of(value_get_text(all->list.items[i], "name", "")),
                         str_of(value_get_text(all->list.items[i], "version", "")));
    return 0;
}

static struct langpkg_wish pip_wish(struct arena *arena, const char *text,
                                    UNUSED const struct langpkg_options *options) {
    static const char *const forms[] = {
        "(?:.*/)?([\\w.]+)-([^-/]+)-[^/]+\\.whl",
        ".*[#&]egg=([\\w.-]+)([^&]*).*",
        "([\\w.-]+) *(?:\\[.*\\])? *@().*",
        "([\\w.-]+) *(?:\\[.*\\])? *([<>=!~][^;]*|)",
    };
    struct langpkg_wish wish = {0};
    for (size_t i = 0; !wish.name && i < COUNT_OF(forms); i++)
        wish = langpkg_match(arena, forms[i], text);
    return wish;
}

static void add_each(struct program *pip, const char *option, struct arg_texts values) {
    for (size_t i = 0; i < values.len; i++)
        program_add_option(pip, option, values.items[i]);
}

static void add_extra(struct program *pip, const struct value *words) {
    struct arena *arena = pip->ctx->arena;
    for (size_t i = 0; words && i < words->list.len; i++) {
        const struct value *word = words->list.items[i];
        if (word->type != VALUE_MAP)
            program_add(pip, args_as_str(arena, word).data, NULL);
        for (size_t k = 0; word->type == VALUE_MAP && k < word->map.len; k++)
            program_add_option(pip, args_as_str(arena, word->map.entries[k].key).data,
                               args_as_str(arena, word->map.entries[k].value).data);
    }
}

static void add_sources(struct program *pip, const struct langpkg_options *options) {
    struct arena *arena = pip->ctx->arena;
    set_variable(pip, "PIP_INDEX_URL", options->index);
    set_variable(pip, "PIP_EXTRA_INDEX_URL",
                 texts_join(arena, texts_of_args(arena, options->pip.extra_index_url), " "));
    set_variable(pip, "PIP_FIND_LINKS",
                 texts_join(arena, texts_of_args(arena, options->pip.find_links), " "));
    program_add_if(pip, options->pip.no_index, "--no-index");
    add_each(pip, "--trusted-host", options->pip.trusted_host);
    program_add_option(pip, "--cert", options->pip.cert);
    program_add_if(pip, options->pip.no_cache_dir, "--no-cache-dir");
    program_add_option(pip, "--cache-dir", options->pip.cache_dir);
}

static struct program *pip_installer(struct function_context *ctx,
                                     const struct langpkg_options *options, struct error *err) {
    struct program *pip = pip_program(ctx, options, "install", NULL);
    add_sources(pip, options);
    program_add_if(pip, options->upgrade, "--upgrade");
    program_add_if(pip, options->force, "--force-reinstall");
    program_add_if(pip, options->pre_releases, "--pre");
    program_add_if(pip, options->pip.no_deps, "--no-deps");
    program_add_if(pip, options->pip.ignore_installed, "--ignore-installed");
    program_add_option(pip, "--target", options->pip.target);
    program_add_option(pip, "--exists-action", options->pip.exists_action);
    program_add_option(pip, "--log", options->pip.log);
    add_each(pip, "--no-binary", options->pip.no_binary);
    add_each(pip, "--editable", options->editable);
    add_extra(pip, options->pip.extra_args);
    for (size_t i = 0; i < options->requirements.len; i++) {
        const char *path = langpkg_fetch(ctx, options->requirements.items[i], options, err);
        if (!path)
            return NULL;
        program_add_option(pip, "--requirement", path);
    }
    return pip;
}

static struct program *pip_remover(struct function_context *ctx,
                                   const struct langpkg_options *options) {
    struct program *pip = pip_program(ctx, options, "uninstall", NULL);
    program_add(pip, "--yes", NULL);
    program_add_option(pip, "--log", options->pip.log);
    return pip;
}

const struct langpkg_manager langpkg_pip = {
    .name = "pip",
    .ignores_spelling = true,
    .list = pip_list,
    .wish = pip_wish,
    .installer = pip_installer,
    .remover = pip_remover,
};
