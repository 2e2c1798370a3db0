/* Where a site keeps its manifests, modules and data, and the files that a catalog draws on. */
#pragma once
#include "render/puppet/compile.h"

#define PUPPET_MODULES_URL "puppet:///modules/"

/* The folder of the environment under the setting `puppet_environmentpath`, or NULL. */
const char *puppet_environment_folder(struct arena *arena, const struct value *settings,
                                      const char *name);
/* Fills in the paths of `request` for its `environment`, which need not exist. */
int puppet_environment_open(struct arena *arena, const struct value *settings,
                            struct puppet_request *request, struct error *err);

/* The file or folder that PUPPET_MODULES_URL "module/rest" means. NULL if there is no such module,
 * or the URL climbs out of it. */
const char *puppet_source_path(struct arena *arena, const struct value *module_path,
                               const char *url);
/* A map with all that the catalog's sources name, by paths such as "module/files/rest": a file's
 * content, null for a folder, or {target} for a link in one. Together they may have `max_bytes`. */
struct value *puppet_gather_sources(struct arena *arena, const struct value *module_path,
                                    const struct value *catalog, size_t max_bytes,
                                    struct error *err);
