/* What the modules that leave a file share. All of this changes nothing under --check, and notes in
 * `result` what it changes or would. */
#pragma once
#include "agent/playbook/support.h"

struct files_attrs {
    const char *owner, *group;
    struct value *mode;
    const char *label[4]; /* SELinux's user, role, type and level. */
};

struct files_options {
    struct files_attrs attrs;
    const char *validate;
    bool backup;
};

/* For ARG_INCLUDE. The second holds the first. */
extern const struct arg_spec files_attrs_spec[], files_options_spec[];

/* Gives `path` its owner and mode. Under --check, it may be missing. */
int files_settle(const struct task_context *task, const char *path, const struct files_attrs *attrs,
                 bool follow, struct value *result, struct error *err);
/* Like mkdir -p. Each new folder gets `attrs`. */
int files_make_folders(const struct task_context *task, const char *path,
                       const struct files_attrs *attrs, struct value *result, struct error *err);
/* "file", "directory", "link", "hard" or "absent". */
const char *files_kind(const char *path);
/* Adds the state, owner, mode and size of `path`, if it exists. Returns `result`. */
struct value *files_describe(const struct task_context *task, const char *path,
                             struct value *result);
/* The hex digest of a file, or NULL. */
struct value *files_digest(struct arena *arena, const char *path, const char *type,
                           struct error *err);

/* What a file is to hold: that of the file `path`, or else `bytes`. */
struct files_content {
    const char *path;
    struct str bytes;
};

struct value *files_content_digest(struct arena *arena, struct files_content content,
                                   const char *type, struct error *err);
/* Replaces `path` whatever it holds, with any backup and validation. A link is not followed. */
int files_replace(const struct task_context *task, const char *path, struct files_content content,
                  const struct files_options *options, struct value *result, struct error *err);

/* A text file that a module rewrites. */
struct files_text {
    const char *path; /* With links resolved. */
    struct str before;
    bool exists;
};

/* A missing file is empty. */
int files_load(const struct task_context *task, const char *path, struct files_text *text,
               struct error *err);
/* Replaces it if `after` differs, making any folders, and settles it. Returns `result`, or NULL. */
struct value *files_store(const struct task_context *task, const struct files_text *text,
                          struct str after, const struct files_options *options,
                          struct value *result, struct error *err);
