#include "agent/system/libarchive.h"

#include "base/library.h"

const struct libarchive *libarchive_load(struct error *err) {
    static struct libarchive functions;
    const char *names = LIBARCHIVE_EACH_FUNCTION(LIBRARY_NAME);
    return library_load("libarchive.so.13", "archive_", names, &functions, err) < 0 ? NULL
                                                                                    : &functions;
}
