/* Shared libraries that are loaded on first use, so that other commands do not pay for them at
 * start-up. */
#pragma once
#include "base/error.h"

/* `table` is a struct of function pointers, one for each of the space-separated `names`, in order,
 * each of which follows `prefix`. Does nothing if the table is already filled. */
int library_load(const char *file, const char *prefix, const char *names, void *table,
                 struct error *err);

/* From now on, `supply` is called before each library is loaded, to put it in place. */
void library_set_supplier(int (*supply)(void *data, const char *file, struct error *err),
                          void *data);

/* For a list of functions in the form `#define LIST(X) X(a) X(b)`: `LIST(LIBRARY_NAME)`. */
#define LIBRARY_NAME(name) #name " "
