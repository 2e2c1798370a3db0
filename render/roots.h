/* The source of files that lies in folders of this machine: `file_roots` or `pillar_roots`.
 *
 * Of an environment's roots, the first that has a path wins. A symbolic link is followed if it
 * leads into any configured root, and is otherwise not there; nor is a FIFO, socket or device.
 * Nothing is cached, so every call sees the latest edit. One thread at a time. */
#pragma once
#include "render/files.h"

/* `roots` maps each environment to a list of folders. The environment "__env__" serves any other
 * name, which then replaces "__env__" in its folders. `settings`, which may be NULL, supplies
 * `file_ignore_glob` and `file_ignore_regex`. Borrows both, lives in `arena`, and reads no disk.
 * Fails on a bad regular expression. */
struct files *roots_new(struct arena *arena, const struct value *roots,
                        const struct value *settings, struct error *err);
/* The same with no settings, but opening a link that leads out of the roots fails: a top file that
 * passed for absent would leave the pillar empty. */
RETURNS_NONNULL struct files *roots_for_pillar(struct arena *arena, const struct value *roots);
