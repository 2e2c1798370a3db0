/* A source of files, as `salt://` sees it: environments, each a tree of files and folders.
 *
 * A file that is not there is an answer, 0. A source that cannot say is a failure, -1, and a caller
 * that holds a list of candidates must stop there rather than try the next. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

#include <sys/types.h>

/* The most that files_read takes into memory. Use files_open for what may be larger. */
#define FILES_MAX_READ_BYTES ((size_t)256 << 20)

struct files_entry {
    const char *path; /* From the top of the environment. */
    const char *link; /* What it points to, if it is a symbolic link. It is followed regardless. */
    const char *location; /* Its name on this machine, or NULL from a remote source. */
    bool is_folder;
    bool is_empty; /* A folder with nothing in it. */
};

struct files_list {
    struct files_entry *items;
    size_t len, cap;
};

struct files_info {
    uint64_t size;
    mode_t mode; /* Permission bits. */
    unsigned char sha256[32];
};

/* What an implementation provides, with the contracts of the functions below. Those hand it only
 * clean paths, but an implementation that a peer can reach must be reached through them. */
struct files_ops {
    struct value *(*environments)(void *data, struct arena *arena, struct error *err);
    int (*list)(void *data, struct arena *arena, const char *env, const char *folder,
                struct files_list *list, struct error *err);
    int (*open)(void *data, const char *env, const char *path, int *fd, struct buf *location,
                struct error *err);
    int (*info)(void *data, const char *env, const char *path, struct files_info *info,
                struct error *err);
};

struct files {
    const struct files_ops *ops;
    void *data;
};

/* A list of names, in the order of the configuration. "__env__" stands for any other name. */
struct value *files_environments(const struct files *files, struct arena *arena, struct error *err);
/* Fills the zeroed `list` with all that lies under `folder`, at any depth, each path once and in
 * byte order. An empty `folder` is the top. A missing folder or environment gives an empty list. */
int files_list(const struct files *files, struct arena *arena, const char *env, struct str folder,
               struct files_list *list, struct error *err);

/* These return 1 if `path` is a regular file in `env`, 0 if not, and -1 on failure. A path that is
 * absolute, holds a NUL or climbs above the top names no file.
 *
 * Opens the file for reading, at offset 0. The caller closes `*fd`. The name that the content has
 * on this machine is appended to `location`, unless that is NULL. */
int files_open(const struct files *files, const char *env, struct str path, int *fd,
               struct buf *location, struct error *err);
/* Appends the whole file to `out`. */
int files_read(const struct files *files, const char *env, struct str path, struct buf *out,
               struct error *err);
/* Transfers no content from a remote source. A local one reads the file through. */
int files_info(const struct files *files, const char *env, struct str path, struct files_info *info,
               struct error *err);

/* Splits "salt://path?saltenv=name". False for any other scheme. `*env` is set only if the URL
 * names one, to a copy in `arena`. */
bool files_parse_url(struct arena *arena, struct str url, struct str *path, const char **env);
