/* pip, npm and gem: listing, installing and removing by hand. */
#include "agent/system/langpkg/langpkg.h"
#include "agent/system/texts.h"

#include <strings.h>

struct langpkg_args {
    struct langpkg_options options;
    struct arg_texts pkgs;
    const char *prefix;
};

#define OPTIONS(table) ARG_INCLUDE(struct langpkg_args, options, table)
#define PKGS(name, ...)                                                                            \
    ARG_AS(name, struct langpkg_args, pkgs, ARG_TEXTS, "A package, or a list.", __VA_ARGS__)
#define PREFIX(name)                                                                               \
    ARG_AS(name, struct langpkg_args, prefix, ARG_TEXT, "Only names that start so.", .fallback = "")

static const struct arg_spec pip_list_spec[] = {PREFIX("prefix"), OPTIONS(langpkg_pip_place), {0}};
static const struct arg_spec pip_install_spec[] = {
    PKGS("pkgs", .required = false), OPTIONS(langpkg_pip_place), OPTIONS(langpkg_pip_install), {0}};
static const struct arg_spec pip_remove_spec[] = {
    PKGS("pkgs", .required = true), OPTIONS(langpkg_pip_place), {0}};
static const struct arg_spec npm_list_spec[] = {PREFIX("pkg"), OPTIONS(langpkg_npm_place), {0}};
static const struct arg_spec npm_install_spec[] = {
    PKGS("pkg", .alias = "pkgs"), OPTIONS(langpkg_npm_place), OPTIONS(langpkg_npm_install), {0}};
static const struct arg_spec npm_remove_spec[] = {
    PKGS("pkg", .required = true), OPTIONS(langpkg_npm_place), {0}};
static const struct arg_spec gem_list_spec[] = {PREFIX("prefix"), OPTIONS(langpkg_gem_place), {0}};
static const struct arg_spec gem_install_spec[] = {
    PKGS("gems", .required = true), OPTIONS(langpkg_gem_place), OPTIONS(langpkg_gem_install), {0}};
static const struct arg_spec gem_remove_spec[] = {
    PKGS("gems", .required = true), OPTIONS(langpkg_gem_place), {0}};

static struct value *shown_versions(const struct langpkg_manager *manager, struct value *versions) {
    if (manager != &langpkg_npm)
        return manager == &langpkg_pip ? versions->list.items[0] : versions;
    struct value *details = value_map(versions->list.arena);
    value_set(details, "version", versions->list.items[0]);
    return details;
}

static struct value *list(struct function_context *ctx, const struct langpkg_manager *manager,
                          const struct langpkg_args *args, struct error *err) {
    const struct value *all = langpkg_list(ctx, manager, &args->options, err);
    struct value *found = all ? value_map(ctx->arena) : NULL;
    for (size_t i = 0; all && i < all->map.len; i++) {
        const struct value_entry *entry = &all->map.entries[i];
        if (strncasecmp(entry->key->str.data, args->prefix, strlen(args->prefix)) == 0)
            value_put(found, entry->key, shown_versions(manager, entry->value));
    }
    return found;
}

/* "a>=1,<2,b" is two packages. */
static struct value *split_wishes(struct arena *arena, struct arg_texts texts) {
    const struct value *parts = texts_of_args(arena, texts);
    struct value *wishes = value_list(arena);
    for (size_t i = 0; i < parts->list.len; i++) {
        struct value *part = parts->list.items[i];
        if (i && strchr("<>=!~", *part->str.data))
            part = value_printf(arena, "%s,%s", wishes->list.items[--wishes->list.len]->str.data,
                                part->str.data);
        value_append(wishes, part);
    }
    return wishes;
}

static struct value *change(struct function_context *ctx, const struct langpkg_manager *manager,
                            bool install, const struct langpkg_args *args, struct error *err) {
    const struct program *program = langpkg_change(
        ctx, manager, install, split_wishes(ctx->arena, args->pkgs), &args->options, err);
    if (!program)
        return NULL;
    return manager == &langpkg_pip ? command_result_value(ctx->arena, &program->result)
                                   : program->result.out;
}

#define DEFINE_FUNCTIONS(name)                                                                     \
    static struct value *name##_list(struct function_context *ctx, const void *args,               \
                                     struct error *err) {                                          \
        return list(ctx, &langpkg_##name, args, err);                                              \
    }                                                                                              \
    static struct value *name##_install(struct function_context *ctx, const void *args,            \
                                        struct error *err) {                                       \
        return change(ctx, &langpkg_##name, true, args, err);                                      \
    }                                                                                              \
    static struct value *name##_remove(struct function_context *ctx, const void *args,             \
                                       struct error *err) {                                        \
        return change(ctx, &langpkg_##name, false, args, err);                                     \
    }
DEFINE_FUNCTIONS(pip)
DEFINE_FUNCTIONS(npm)
DEFINE_FUNCTIONS(gem)

const struct function_def langpkg_functions[] = {
    {"gem.install", gem_install, gem_install_spec, .doc = "Install Ruby gems."},
    {"gem.list", gem_list, gem_list_spec, .doc = "Return the versions of each Ruby gem."},
    {"gem.uninstall", gem_remove, gem_remove_spec, .doc = "Remove Ruby gems."},
    {"npm.install", npm_install, npm_install_spec,
     .doc = "Install Node packages, or those that a project needs."},
    {"npm.list", npm_list, npm_list_spec, .doc = "Return the version of each Node package."},
    {"npm.uninstall", npm_remove, npm_remove_spec, .doc = "Remove Node packages."},
    {"pip.install", pip_install, pip_install_spec, .doc = "Install Python packages."},
    {"pip.list", pip_list, pip_list_spec, .doc = "Return the version of each Python package."},
    {"pip.uninstall", pip_remove, pip_remove_spec, .doc = "Remove Python packages."},
    {0},
};
