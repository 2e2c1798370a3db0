/* Whole files and folders. Errors name the path, and keep errno as their code. */
#pragma once
#include "base/buf.h"
#include "base/error.h"

#include <sys/types.h>

/* These append to `out`, and fail with EFBIG past `max_bytes`. */
int file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err);
int file_read_fd(int fd, size_t max_bytes, struct buf *out, struct error *err);
int file_write_all(int fd, struct str bytes, struct error *err);
/* Copies what is left to read of `from`, in bounded memory. */
int file_copy_fd(int from, int to, struct error *err);
/* Replaces `path` atomically and durably. The new file is never more open than `mode`. */
int file_replace(const char *path, struct str bytes, mode_t mode, struct error *err);
/* Like mkdir -p. `mode` is for the last folder, if it is new; others get 0755. */
int file_make_folder(const char *path, mode_t mode, struct error *err);
/* The same for the folder that `path` lies in. */
int file_make_parents(const char *path, mode_t mode, struct error *err);
