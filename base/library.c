#include "base/library.h"

#include "base/str.h"

#include <dlfcn.h>
#include <stdio.h>

static struct {
    int (*supply)(void *data, const char *file, struct error *err);
    void *data;
} supplier;

void library_set_supplier(int (*supply)(void *data, const char *file, struct error *err),
                          void *data) {
    supplier.supply = supply;
    supplier.data = data;
}

int library_load(const char *file, const char *prefix, const char *names, void *table,
                 struct error *err) {
    void *function;
    memcpy(&function, table, sizeof function);
    if (function)
        return 0;
    if (supplier.supply && supplier.supply(supplier.data, file, err) < 0)
        return error_wrap(err, "cannot load %s", file);
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    char *slot = table;
    for (struct str rest = str_of(names), name; library && str_next_field(&rest, ' ', &name);
         slot += sizeof function) {
        char symbol[128];
        snprintf(symbol, sizeof symbol, "%s%.*s", prefix, STR_ARG(name));
        if (!(function = dlsym(library, symbol)))
            library = NULL;
        memcpy(slot, &function, sizeof function);
    }
    if (library)
        return 0;
    memset(table, 0, sizeof function);
    return error_set(err, "cannot load %s: %s", file, dlerror());
}
