#include "router/format_mark.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <stdlib.h>

enum {
    FILE_MAX_BYTES = 4096
};

static char *path_new(const char *folder) {
    return xasprintf("%s/mangrove-format", folder);
}

/* 0 if there is no mark. */
static int64_t read_version(const char *folder, struct error *err) {
    CLEANUP(freep) char *path = path_new(folder);
    CLEANUP(buf_free) struct buf text = {0};
    int64_t version;
    if (file_read(path, FILE_MAX_BYTES, &text, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    if (!str_to_int(str_trim(buf_str(&text)), &version) || version < 1)
        return error_set(err, "%s is damaged: it should hold the number of a format", path);
    return version;
}

int format_mark_check(const char *folder, struct error *err) {
    int64_t version = read_version(folder, err);
    if (version > FORMAT_VERSION)
        return error_set(err,
                         "opening %s: its format is version %lld, and this release reads up to %d",
                         folder, (long long)version, FORMAT_VERSION);
    return version < 0 ? -1 : 0;
}

void format_mark_set(const char *folder) {
    struct error err;
    CLEANUP(freep) char *path = path_new(folder);
    CLEANUP(freep) char *text = xasprintf("%d\n", FORMAT_VERSION);
    if (read_version(folder, &err) < FORMAT_VERSION &&
        (file_make_folder(folder, 0700, &err) < 0 ||
         file_replace(path, str_of(text), 0600, &err) < 0))
        log_info("recording the format of %s: %s", folder, err.text);
}
