/* Runs the git program on one repository, as one user. Git never prompts, and no password appears
 * on its command line, in a repository's settings, or in a message. */
#pragma once
#include "agent/system/program.h"

struct git_access {
    const char *user, *https_user, *https_pass;
    struct arg_texts identity;
};

/* For ARG_INCLUDE. */
extern const struct arg_spec git_access_spec[];

struct git {
    struct function_context *ctx;
    const char *folder; /* NULL for none. */
    const char *user;
    struct value *env;
};

/* `url` is that of the remote, if there is one. */
int git_open(struct git *git, struct function_context *ctx, const char *folder, const char *url,
             const struct git_access *access, struct error *err);
/* Starts a command, to which program_add can add. */
RETURNS_NONNULL struct program *git_program(const struct git *git, const char *verb);
/* As program_run, for a command that may print a URL. */
int git_finish(struct program *program, struct error *err);
ENDS_WITH_NULL int git_run(const struct git *git, struct error *err, const char *verb, ...);
/* The output of a question to which git says no by exiting with 1: then it is "". Else NULL. */
ENDS_WITH_NULL const char *git_ask(const struct git *git, struct error *err, const char *verb, ...);

/* Refuses a revision, branch or remote that could pass for an option. NULL is fine. */
int git_check_name(const char *name, const char *what, struct error *err);
/* With any user and password in a URL hidden. */
RETURNS_NONNULL const char *git_redact(struct arena *arena, const char *text);

/* The commit that `rev` names, and the branch that is checked out. As git_ask. */
const char *git_commit_of(const struct git *git, const char *rev, struct error *err);
const char *git_current_branch(const struct git *git, struct error *err);
/* Reads lines of "ID NAME" into a map from name to id. */
RETURNS_NONNULL struct value *git_parse_refs(struct arena *arena, const char *text);
struct value *git_remote_refs(const struct git *git, const char *url, struct error *err);
/* `git` has no folder. `branch` may be NULL. */
int git_clone(const struct git *git, const char *url, const char *target, const char *branch,
              struct error *err);

enum git_place {
    GIT_MISSING,
    GIT_EMPTY,
    GIT_OCCUPIED, /* By something other than such a repository. */
    GIT_REPOSITORY,
};
/* What is at `folder`, or -1. */
int git_survey(struct arena *arena, const char *folder, bool bare, struct error *err);
/* Removes all that is in the folder. */
int git_empty_folder(struct arena *arena, const char *folder, struct error *err);

/* These work on the repository's own settings, or without a folder on the user's. */

/* A map from each key that matches to the list of its values that do. `value_regex` may be NULL. */
struct value *git_config_find(const struct git *git, const char *key_regex, const char *value_regex,
                              struct error *err);
/* A list, which is empty if the key is not set. */
struct value *git_config_get(const struct git *git, const char *key, struct error *err);
int git_config_set(const struct git *git, const char *key, const struct value *values,
                   struct error *err);
int git_config_unset(const struct git *git, const char *key, const char *value_regex, bool all,
                     struct error *err);

/* The arguments of the functions and states that edit settings. */
struct git_config_args {
    const char *key, *repo, *value_regex;
    struct value *value;
    struct arg_texts multivar;
    struct git_access access;
    bool global, all;
};
int git_config_open(struct git *git, struct function_context *ctx,
                    const struct git_config_args *args, struct error *err);
/* The list that `value` or `multivar` gives. */
struct value *git_config_values(struct arena *arena, const struct git_config_args *args,
                                struct error *err);
