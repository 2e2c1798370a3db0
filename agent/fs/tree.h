/* Paths and folders on this machine. Errors name the path, and keep errno as their code. */
#pragma once
#include "agent/fs/attrs.h"
#include "base/tree_path.h"

/* Whether `path` is a folder, or a link to one. */
bool tree_is_folder(const char *path);
/* Whether anything has this name, be it a dangling link. */
bool tree_exists(const char *path);

/* Like mkdir -p. Each folder that is new gets `attrs`, and is never more open than that. */
int tree_make_folders(const char *path, struct attrs attrs, struct error *err);
/* The names in a folder as a sorted list, without "." and "..". */
struct value *tree_names(struct arena *arena, const char *folder, struct error *err);

enum tree_step {
    TREE_FAILED = -1,
    TREE_ENTER,
    TREE_SKIP
};
struct tree_entry {
    const char *path;     /* Valid for the visit only, like the next. */
    const char *relative; /* From the top of the walk. */
    struct stat status;   /* Of a link itself. */
    int folder;           /* Open on its folder, for calls that must not be led astray by a link. */
    const char *name;     /* In that folder. */
    int depth;            /* 1 for the top's own members. */
};
/* Returns a tree_step. */
typedef int tree_visit(void *data, const struct tree_entry *entry, struct error *err);
/* Visits all that lies below `top` in order of name, a folder before its members. No link below
 * `top` is followed. */
int tree_walk(const char *top, tree_visit *visit, void *data, struct error *err);

/* Like rm -rf: follows no link, and what is missing is no failure. Refuses the root folder. */
int tree_remove(const char *path, struct error *err);
/* Like cp -R, into a folder that may exist. Links are copied as links. Modes are kept; so are
 * owners and times if told to `preserve` them. */
int tree_copy(const char *from, const char *to, bool preserve, struct error *err);
/* Renames, or else copies to the other file system and removes. */
int tree_move(const char *from, const char *to, struct error *err);
/* The same in place of whatever is at `to`, which is lost only if the move succeeds. */
int tree_replace(const char *from, const char *to, struct error *err);
/* Makes an empty file if there is none, and sets the times. A negative one means now. */
int tree_touch(const char *path, int64_t atime, int64_t mtime, struct error *err);
/* Makes `path` a symbolic link, atomically in place of any file or link that is there. */
int tree_link(const char *target, const char *path, struct error *err);
/* What a link points to, or NULL. */
const char *tree_read_link(struct arena *arena, const char *path, struct error *err);
