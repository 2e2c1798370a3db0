/* Package repositories: lines in apt's .list files, and sections in the .repo files of dnf. */
#pragma once
#include "agent/system/work.h"

struct repo_request {
    const char *repo; /* apt: a line, or ppa:OWNER/NAME. dnf: the section. */
    struct value *enabled, *disabled;
    struct arg_texts comments;
    bool refresh;

    /* For apt. */
    const char *file, *dist, *ppa, *key_url, *key_text, *keyserver, *saltenv;
    struct arg_texts comps, architectures;
    struct value *keyid;
    bool clean_file, aptkey, allow_insecure_key;

    /* For dnf. */
    const char *humanname, *basedir;
    struct value *options; /* A map of all other keywords. */
};

/* The rows that a table for that struct ends with, after one for `repo`. */
extern const struct arg_spec repo_request_spec[];

struct repo_backend {
    /* What pkg.list_repos returns. */
    struct value *(*list)(struct function_context *ctx, const struct repo_request *request,
                          struct error *err);
    /* A map that describes the repository. Empty if there is none. */
    struct value *(*get)(struct function_context *ctx, const struct repo_request *request,
                         struct error *err);
    /* These add the work, if any. They note "repo" for one that comes or goes, and else {old, new}
     * for each property that changes. */
    int (*set)(struct work *work, const struct repo_request *request, struct error *err);
    int (*remove)(struct work *work, const struct repo_request *request, struct error *err);
};
extern const struct repo_backend repo_apt, repo_dnf;

/* NULL if the machine has no known package manager. */
const struct repo_backend *repo_backend(const struct function_context *ctx, struct error *err);

/* The rest is for the backends. */

/* 1, 0, or -1 if both `enabled` and `disabled` are given. `fallback` if neither is. */
int repo_is_enabled(const struct repo_request *request, bool fallback, struct error *err);
/* Loads each file in `folder` whose name ends with `suffix`, after the file `first` if that is not
 * NULL. */
struct repo_files {
    struct textfile *items;
    size_t len;
};
int repo_load_files(struct arena *arena, const char *first, const char *folder, const char *suffix,
                    struct repo_files *files, struct error *err);
/* Notes {old, new} for each key whose value differs between two maps. */
void repo_note_differences(struct work *work, const struct value *before,
                           const struct value *after);
/* `keyid` as a list of strings. YAML reads one that starts with 0x as a number. */
RETURNS_NONNULL struct value *repo_key_ids(struct arena *arena, const struct repo_request *request);
/* Adds the work of having apt trust the request's key, if it has one. `keyring` is the line's
 * signed-by, or NULL. Unless the line `changes`, only a missing keyring is work. */
int repo_trust_key(struct work *work, const struct repo_request *request, const char *keyring,
                   bool changes, struct error *err);
