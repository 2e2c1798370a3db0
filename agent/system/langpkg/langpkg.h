/* The package managers of languages: pip, npm and gem. Each lists what it has, reads a wish such as
 * "flask>=2", and gives the commands that install and remove. Everything lives in the job's arena.
 */
#pragma once
#include "agent/system/program.h"
#include "agent/system/scratch.h"

/* Where packages go, and how they are fetched. Each manager's specs bind the fields that it knows.
 */
struct langpkg_options {
    const char *location; /* pip's bin_env, npm's dir, or gem's gem_bin. */
    const char *user, *cwd, *index, *proxy, *version;
    struct value *env;
    struct arg_texts requirements, editable;
    bool upgrade, force, pre_releases, rdoc, ri;
    struct langpkg_pip_options {
        const char *target, *cert, *cache_dir, *timeout, *exists_action, *log;
        struct arg_texts extra_index_url, find_links, trusted_host, no_binary;
        struct value *extra_args;
        bool no_index, no_deps, ignore_installed, no_cache_dir;
    } pip;
};

struct langpkg_wish {
    const char *name;       /* NULL if only the manager can tell, as for most URLs. */
    const char *conditions; /* For langpkg_meets. */
};

struct langpkg_manager {
    const char *name;
    bool ignores_spelling; /* Case, and the choice among "-", "_" and ".". */
    bool npm_ranges;
    /* Files the installed versions under each package's name in the map `found`. */
    int (*list)(struct function_context *ctx, const struct langpkg_options *options,
                struct value *found, struct error *err);
    struct langpkg_wish (*wish)(struct arena *arena, const char *text,
                                const struct langpkg_options *options);
    /* The packages are added to these. The first returns NULL on failure. */
    struct program *(*installer)(struct function_context *ctx,
                                 const struct langpkg_options *options, struct error *err);
    struct program *(*remover)(struct function_context *ctx, const struct langpkg_options *options);
};

extern const struct langpkg_manager langpkg_pip, langpkg_npm, langpkg_gem;
/* For ARG_INCLUDE: where a manager works, and the further arguments of installing. */
extern const struct arg_spec langpkg_pip_place[], langpkg_pip_install[], langpkg_npm_place[],
    langpkg_npm_install[], langpkg_gem_place[], langpkg_gem_install[];

/* A map from name to a list of versions, or NULL, with code ENOENT if the manager is missing. */
struct value *langpkg_list(struct function_context *ctx, const struct langpkg_manager *manager,
                           const struct langpkg_options *options, struct error *err);
/* The entry of that map for the package that `text` names, or NULL. O(len). */
const struct value_entry *langpkg_find(const struct langpkg_manager *manager,
                                       const struct value *installed, const char *text,
                                       const struct langpkg_options *options);
/* Those of the list `wishes` that are not known to be met. */
RETURNS_NONNULL struct value *langpkg_lacking(const struct langpkg_manager *manager,
                                              const struct value *installed,
                                              const struct value *wishes,
                                              const struct langpkg_options *options);
/* Installs or removes the list `wishes`. Returns the program that ran, or NULL. */
const struct program *langpkg_change(struct function_context *ctx,
                                     const struct langpkg_manager *manager, bool install,
                                     const struct value *wishes,
                                     const struct langpkg_options *options, struct error *err);
/* A list of the texts, of which none is split at commas. */
RETURNS_NONNULL struct value *langpkg_wishes(struct arena *arena, struct arg_texts texts);

/* Whether `version` meets conditions like ">=1.2, <2", "==1.*", "~=1.4", "~> 1.4" or, with
 * `npm_ranges`, "^1.2" and "1.x || 2". False for what cannot be read, such as a tag. */
bool langpkg_meets(const char *version, const char *conditions, bool npm_ranges);

/* For the managers. */

/* A command as the options' user, with their folder and variables. */
RETURNS_NONNULL struct program *langpkg_program(struct function_context *ctx, const char *name,
                                                const struct langpkg_options *options);
/* The first two groups of `pattern`, if it matches all of `text`. */
struct langpkg_wish langpkg_match(struct arena *arena, const char *pattern, const char *text);
/* For a file that only the user who runs the manager can read. */
struct scratch_spec langpkg_scratch(struct function_context *ctx,
                                    const struct langpkg_options *options);
/* The path that a program can read `url` from: a copy for the options' user of a salt:// file. */
const char *langpkg_fetch(struct function_context *ctx, const char *url,
                          const struct langpkg_options *options, struct error *err);
