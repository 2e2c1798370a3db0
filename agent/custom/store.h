/* The agent's copy of the custom modules: a folder for each kind, and an index of what they offer.
 *
 * For each kind, the index maps a path to a record {hash, name, functions, unavailable}. A file
 * that is only part of a package has no name. A module is dormant while it has no functions: it did
 * not load, or said that it does not apply here. */
#pragma once
#include "agent/custom/custom.h"

RETURNS_NONNULL const char *store_folder(struct arena *arena, const struct conf *conf);
RETURNS_NONNULL const char *store_path(struct function_context *ctx, enum custom_kind kind,
                                       const char *relative);
/* One of the store's own files, as a map, which is empty if the file is absent. */
RETURNS_NONNULL struct value *store_read(struct arena *arena, const struct conf *conf,
                                         const char *name);
int store_write(struct function_context *ctx, const char *name, const struct value *map,
                struct error *err);

/* The job's copy of one kind's part of the index, which is read once. */
RETURNS_NONNULL struct value *store_records(struct function_context *ctx, enum custom_kind kind);
/* Has the job read the index again. */
void store_forget(struct function_context *ctx);
/* Keeps other writers out until the returned descriptor is closed, and reads the index again. */
int store_lock(struct function_context *ctx, struct error *err);
/* With the lock held: asks every module what it offers, and writes the index. */
int store_survey(struct function_context *ctx, struct error *err);

struct offer {
    const char *file;
    struct str module, function;
    const struct value *about;    /* {doc, args, defaults, varargs, kwargs}, each optional. */
    const struct value *siblings; /* The same for all of the file's functions, by name. */
};

/* Looks for "module.function". Linear in the number of custom modules. */
bool store_find(struct function_context *ctx, enum custom_kind kind, struct str name,
                struct offer *offer);
/* The same, after giving dormant modules of that name another chance: an earlier state may have
 * installed what they need. */
bool store_wake(struct function_context *ctx, enum custom_kind kind, struct str name,
                struct offer *offer);
