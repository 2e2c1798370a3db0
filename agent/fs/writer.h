/* Replaces a file on behalf of a user: atomically, and keeping its owner, mode and extended
 * attributes (ACLs and SELinux labels among them) unless others are asked for. The content is
 * private until it is complete. A new file without a mode gets 0666 less the umask.
 *
 * A symbolic link is followed, so it is its target that is replaced. What cannot be replaced by its
 * nature, such as a bind-mounted /etc/hosts or a file in /proc, is overwritten in place. */
#pragma once
#include "agent/fs/attrs.h"

/* A zeroed one is idle. */
struct writer {
    char *path;      /* What is to be replaced, with links resolved. */
    char *temporary; /* Holds the content so far, for a check before it is committed. */
    int fd;          /* Open on `temporary`. */
    bool in_place;
};

/* Fails with code ENOENT if the folder is missing. Unless told to `follow`, replaces a link. */
int writer_open(struct writer *writer, const char *path, bool follow, struct error *err);
int writer_add(struct writer *writer, struct str bytes, struct error *err);
/* Adds what is left to read of `fd`, in bounded memory. */
int writer_add_file(struct writer *writer, int fd, struct error *err);
int writer_commit(struct writer *writer, struct attrs attrs, struct error *err);
/* Must follow writer_open, and drops whatever was not committed. Suits CLEANUP. */
void writer_close(struct writer *writer);

/* All of the above, following links. */
int writer_put(const char *path, struct str bytes, struct attrs attrs, struct error *err);
int writer_put_file(const char *path, int fd, struct attrs attrs, struct error *err);
