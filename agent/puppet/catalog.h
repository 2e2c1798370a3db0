/* A catalog on its way from a master to an agent. It carries its module's files, so the copy that
 * the agent keeps is all that it needs while the master is away. */
#pragma once
#include "agent/function.h"

enum {
    PUPPET_FILES_MAX_BYTES = 48 << 20,
};

/* For masters, in a worker. `name` is the one that the agent's key proves. A manifest's messages go
 * to the log. */
struct value *puppet_catalog_compile(struct arena *arena, const struct conf *conf, const char *name,
                                     const char *environment, struct value *facts,
                                     struct error *err);

/* For agents. Keeps the catalog in the cache, in place of any other of that environment. */
int puppet_catalog_keep(struct function_context *ctx, const char *environment,
                        const struct value *catalog, struct error *err);
struct value *puppet_catalog_kept(struct function_context *ctx, const char *environment,
                                  struct error *err);
/* Writes out its files until the job ends, and returns the module path that finds them. */
struct value *puppet_catalog_unpack(struct function_context *ctx, const struct value *catalog,
                                    struct error *err);
