/* libarchive, loaded on first use so that start-up does not pay for it and all that it links. */
#pragma once
#include "base/error.h"

#include <archive.h>
#include <archive_entry.h>

/* Each function that we use, less its prefix "archive_". */
#define LIBARCHIVE_EACH_FUNCTION(X)                                                                \
    X(read_new)                                                                                    \
    X(read_support_filter_all)                                                                     \
    X(read_support_format_tar)                                                                     \
    X(read_support_format_zip_seekable)                                                            \
    X(read_support_format_rar)                                                                     \
    X(read_support_format_rar5)                                                                    \
    X(read_add_passphrase)                                                                         \
    X(read_open_fd)                                                                                \
    X(read_next_header)                                                                            \
    X(read_data_into_fd)                                                                           \
    X(read_free)                                                                                   \
    X(format)                                                                                      \
    X(error_string)                                                                                \
    X(entry_pathname)                                                                              \
    X(entry_symlink)                                                                               \
    X(entry_hardlink)                                                                              \
    X(entry_uname)                                                                                 \
    X(entry_gname)                                                                                 \
    X(entry_stat)                                                                                  \
    X(entry_is_encrypted)

struct libarchive {
#define LIBARCHIVE_DECLARE(name) __typeof__(archive_##name) *(name);
    LIBARCHIVE_EACH_FUNCTION(LIBARCHIVE_DECLARE)
};

/* NULL on failure. Not for threads. */
const struct libarchive *libarchive_load(struct error *err);
