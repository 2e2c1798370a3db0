/* SLS files by their dotted names, for state trees and pillar alike: "web.conf" is web/conf.sls, or
 * else web/conf/init.sls. */
#pragma once
#include "render/renderer.h"

#define SLS_MAX_INCLUDE_DEPTH 500

struct sls_file {
    const char *env, *name; /* Set these. */
    const char *path;
    bool is_init;
    struct value *data; /* A map, which is empty for a file that holds nothing. */
};

/* Finds and renders `file`. Returns as renderer_data does; data that is no map is a failure. */
int sls_render(struct arena *arena, struct renderer *renderer, struct sls_file *file,
               const struct value *variables, struct error *err);
/* The sorted list of the names in `env` that match the glob `pattern`. A plain name, or a glob that
 * matches nothing, gives itself, so that the caller finds it missing. */
struct value *sls_expand(struct arena *arena, const struct files *files, const char *env,
                         const char *pattern, struct error *err);
/* The same, but only ever names that exist. */
struct value *sls_list(struct arena *arena, const struct files *files, const char *env,
                       const char *pattern, struct error *err);
/* What `name` means inside `file`: each leading dot goes up one level. NULL if past the top. */
const char *sls_resolve(struct arena *arena, const struct sls_file *file, const char *name,
                        struct error *err);

/* Appends a message to the list `problems`: a compilation reports all that it finds. */
void sls_complain(struct value *problems, const char *format, ...) PRINTF_LIKE(2, 3);
/* A scalar as Python would print it, for names that YAML read as numbers. NULL for the rest. */
const char *sls_scalar_text(struct arena *arena, const struct value *value);
