/* Ansible's filters, tests and lookups, as the templates of a playbook get them.
 *
 * A file in this folder ends with its rows, and has a line in a list of plugins.c. A filter or test
 * is a row of render/jinja/builtin.h, and is looked for there before the engine's own, so a row
 * overrides Salt's of the same name. Names are matched without their collection. */
#pragma once
#include "render/jinja/builtin.h"

struct lookup {
    const char *name;
    /* Returns a list. `terms` is one too, and `options` a map; both are already templated. This
     * serves lookup(), query() and the loop `with_NAME`, and fails as a filter does. */
    struct value *(*run)(struct render *r, struct value *terms, struct value *options);
};

/* Each ends with NULL. */
extern const struct builtin *const playbook_filter_tables[], *const playbook_test_tables[];
extern const struct lookup *const playbook_lookup_tables[];

/* NULL if there is none. */
const struct builtin *playbook_find_filter(struct str name);
const struct builtin *playbook_find_test(struct str name);
const struct lookup *playbook_find_lookup(struct str name);

/* What a plugin may ask of the task that it runs for. */

/* A variable, templated, or NULL if there is none. */
struct value *playbook_variable(struct render *r, struct str name);
/* A list of the names of all variables. */
RETURNS_NONNULL struct value *playbook_variable_names(struct render *r);
/* The list of the hosts that match a pattern. */
RETURNS_NONNULL struct value *playbook_hosts_matching(struct render *r, struct str pattern);
/* The list of the folders that relative paths are looked for in: the role's, then the play's. */
RETURNS_NONNULL struct value *playbook_search_path(struct render *r);
/* Looks in each of those, first under `subfolder`, such as "files". NULL if it is nowhere. */
const char *playbook_find_file(struct render *r, const char *subfolder, const char *name);
/* The bytes of a file, decrypted if it is a vault. */
RETURNS_NONNULL struct value *playbook_read_file(struct render *r, const char *path);
/* Renders a template file to a string. `variables` is a map of further ones, or NULL. */
RETURNS_NONNULL struct value *playbook_render_file(struct render *r, const char *path,
                                                   struct value *variables);
