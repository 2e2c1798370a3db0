/* Node's npm, for the whole machine or in one folder. */
#include "agent/fs/tree.h"
#include "agent/system/langpkg/langpkg.h"
#include "agent/system/textfile.h"
#include "agent/system/texts.h"
#include "base/json.h"

#include <errno.h>

#define AS(name, ...) ARG_AS(name, struct langpkg_options, __VA_ARGS__)

const struct arg_spec langpkg_npm_place[] = {
    AS("dir", location, ARG_TEXT, "The project's folder. Without it, packages are global."),
    AS("user", user, ARG_TEXT, "The user to run npm as.", .alias = "runas"),
    AS("env", env, ARG_MAP, "Variables to run it with."),
    {0},
};

const struct arg_spec langpkg_npm_install[] = {
    AS("registry", index, ARG_TEXT, "The registry's URL."),
    AS("force_reinstall", force, ARG_BOOL, "Install on every run."),
    {0},
};

static struct program *npm_program(struct function_context *ctx,
                                   const struct langpkg_options *options, const char *verb) {
    struct program *npm = langpkg_program(ctx, "npm", options);
    program_add(npm, verb, "--no-audit", "--no-fund", "--no-update-notifier", NULL);
    program_add_if(npm, !options->location, "--global");
    /* Without a prefix, npm would work in any parent folder that looks like a project. */
    program_add_option(npm, "--prefix", options->location);
    if (options->location)
        npm->options.cwd = options->location;
    if (options->index)
        program_set_env(npm, "npm_config_registry", options->index);
    return npm;
}

/* What has no readable manifest is no package, and so is installed anew. */
static void read_package(struct value *found, const char *root, const char *name) {
    struct arena *arena = found->map.arena;
    struct textfile file;
    struct error ignored;
    if (textfile_load(arena, arena_printf(arena, "%s/%s/package.json", root, name), &file,
                      &ignored) < 0)
        return;
    const struct value *about =
        json_parse(arena, str_of(texts_join(arena, file.lines, "\n")), &ignored);
    const char *version = value_get_text(about, "version", NULL);
    if (version)
        texts_file_under(found, str_of(name), str_of(version));
}

/* `scope` is empty, or as in "@types". */
static int read_scope(struct value *found, const char *root, const char *scope, struct error *err) {
    struct arena *arena = found->map.arena;
    const struct value *names = tree_names(arena, tree_join(arena, root, scope), err);
    if (!names)
        return err->code == ENOENT ? 0 : -1;
    for (size_t i = 0; i < names->list.len; i++) {
        const char *name = texts_at(names, i);
        if (*name == '@' && !*scope && read_scope(found, root, name, err) < 0)
            return -1;
        if (*name != '@' && *name != '.')
            read_package(found, root, tree_join(arena, scope, name));
    }
    return 0;
}

/* `npm ls` takes most of a second, so npm is only asked where the global packages are. */
static int npm_list(struct function_context *ctx, const struct langpkg_options *options,
                    struct value *found, struct error *err) {
    const char *root = options->location ? tree_join(ctx->arena, options->location, "node_modules")
                                         : program_output(npm_program(ctx, options, "root"), err);
    if (root && strstr(root, "/***"))
        return error_set(err, "npm takes a part of %s for a secret, and hides it", root);
    return root ? read_scope(found, root, "", err) : -1;
}

static struct langpkg_wish npm_wish(struct arena *arena, const char *text,
                                    UNUSED const struct langpkg_options *options) {
    return langpkg_match(arena, "((?:@[\\w.-]+/)?[\\w.-]+)(?:@|$)(.*)", text);
}

static struct program *npm_installer(struct function_context *ctx,
                                     const struct langpkg_options *options,
                                     UNUSED struct error *err) {
    return npm_program(ctx, options, "install");
}

static struct program *npm_remover(struct function_context *ctx,
                                   const struct langpkg_options *options) {
    return npm_program(ctx, options, "uninstall");
}

const struct langpkg_manager langpkg_npm = {
    .name = "npm",
    .npm_ranges = true,
    .list = npm_list,
    .wish = npm_wish,
    .installer = npm_installer,
    .remover = npm_remover,
};
