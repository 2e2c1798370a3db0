/* Node's npm, for the whole machine or in one folder. */
#include "agent/system/langpkg/langpkg.h"
#include "agent/system/texts.h"
#include "base/json.h"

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

static struct program *npm_lister(struct function_context *ctx,
                                  const struct langpkg_options *options) {
    struct program *npm = npm_program(ctx, options, "ls");
    program_add(npm, "--json", "--depth=0", NULL);
    return npm;
}

/* npm fails for any flaw in the tree, and lists the packages all the same. */
static int npm_read(const struct program *lister, struct value *found, struct error *err) {
    const struct value *tree = json_parse(found->map.arena, lister->result.out->str, err);
    if (!tree)
        return program_failure(lister, err);
    const struct value *all = value_get(tree, "dependencies");
    for (size_t i = 0; value_is(all, VALUE_MAP) && i < all->map.len; i++) {
        const char *version = value_get_text(all->map.entries[i].value, "version", NULL);
        if (version)
            texts_file_under(found, all->map.entries[i].key->str, str_of(version));
    }
    return 0;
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
    .lister = npm_lister,
    .read = npm_read,
    .wish = npm_wish,
    .installer = npm_installer,
    .remover = npm_remover,
};
