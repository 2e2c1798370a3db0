#include "agent/system/libarchive.h"

#include <dlfcn.h>
#include <stdbool.h>

const struct libarchive *libarchive_load(struct error *err) {
    static struct libarchive functions;
    static bool loaded;
    if (loaded)
        return &functions;
    void *library = dlopen("libarchive.so.13", RTLD_LAZY | RTLD_LOCAL);
#define AND_FOUND(name) &&(functions.name = dlsym(library, "archive_" #name))
    loaded = library LIBARCHIVE_EACH_FUNCTION(AND_FOUND);
    if (!loaded)
        error_format(err, 0, "cannot load libarchive: %s", dlerror());
    return loaded ? &functions : NULL;
}
