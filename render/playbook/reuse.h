/* What the filters, tests and lookups of this folder share. */
#pragma once
#include "render/playbook/plugins.h"

extern const struct builtin playbook_data_filters[], playbook_chance_filters[];

/* Runs the filter `name` of `table` on `self`. Its arguments end with NULL. */
RETURNS_NONNULL __attribute__((sentinel)) struct value *playbook_reuse(struct render *r,
                                                                       const struct builtin *table,
                                                                       const char *name,
                                                                       struct value *self, ...);

/* The keyword that a variadic row was given, or NULL. */
static inline struct value *playbook_keyword(const struct call *c, const char *name) {
    return value_get(c->rest.keywords, name);
}

static inline struct value *playbook_or(struct value *value, struct value *fallback) {
    return value ? value : fallback;
}

/* Returns `value`, unless that is NULL: then it fails with the cause in `r->err`. */
static inline struct value *playbook_checked(struct render *r, struct value *value) {
    if (!value)
        jinja_rethrow(r);
    return value;
}

/* A hash for /etc/shadow. `salt` and `rounds` may be NULL. */
RETURNS_NONNULL struct value *playbook_hash_password(struct render *r, const char *password,
                                                     struct str method, struct value *salt,
                                                     struct value *rounds);

/* Moves each word of `term` that is like key=value into a copy of `*options`. Returns the rest. */
struct str playbook_split_term(struct render *r, struct value *term, struct value **options);
/* The list of what `look_up` gives for each term. */
RETURNS_NONNULL struct value *playbook_each(
    struct render *r, struct value *terms, struct value *options,
    struct value *(*look_up)(struct render *r, struct value *term, struct value *options));
