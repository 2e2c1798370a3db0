/* The environments that a master holds in its own `file_roots` and git remotes, as last walked. */
#pragma once
#include "router/content/site.h"

#define ANY_ENVIRONMENT "__env__"

struct library;

RETURNS_NONNULL struct library *library_new(const struct site *site);
void library_free(struct library *library);

/* Walks the environments that are the keys of the map `names`, in a thread; the key "" stands for
 * all that have a name by then. One walk at a time. `done` gets a map from each environment that
 * failed to the reason, with "" for a failure of all. */
int library_walk(struct library *library, const struct value *names,
                 void (*done)(void *data, const struct value *problems), void *data,
                 struct error *err);
/* A map whose keys are the environments that had a name at the last walk. */
RETURNS_NONNULL const struct value *library_names(const struct library *library);
/* False if `env` held no files. */
bool library_manifest(const struct library *library, const char *env, struct blob *manifest);
/* The list of those that did. */
RETURNS_NONNULL struct value *library_environments(const struct library *library,
                                                   struct arena *arena);
/* Returns a descriptor, or -1 if no file here has this content. */
int library_open(const struct library *library, const struct blob *blob);
