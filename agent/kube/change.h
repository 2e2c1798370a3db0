/* Bringing a cluster's objects into line with their definitions. */
#pragma once
#include "agent/kube/query.h"

enum kube_goal {
    KUBE_PRESENT,
    KUBE_PATCHED, /* As present, but nothing is created. */
    KUBE_ABSENT,
};

/* What the objects are, and how to change them. */
struct kube_wish {
    struct value *definition; /* A map, a list of them, or YAML text; or NULL. */
    const char *source, *template_engine;
    struct value *variables;
    const char *api_version, *kind, *namespace; /* For whichever a definition leaves out. */
    struct arg_texts labels;
    struct arg_texts merge_type;
    bool force, apply;
    struct value *server_side_apply, *delete_options;
    struct kube_wait wait;
    struct kube_options options;
};

/* For ARG_INCLUDE: keywords for the fields. */
extern const struct arg_spec kube_wish_spec[];

struct kube_outcome {
    const char *method; /* create, update, replace, apply or delete. */
    const char *label;  /* Such as "ConfigMap web/settings". */
    bool changed;
    struct value *before, *after; /* NULL where the object is not there. */
    const char *warning;          /* Or NULL. */
};

struct kube_outcomes {
    struct kube_outcome *items;
    size_t len, cap;
};

/* Takes the objects in order, and stops at a failure with the outcomes so far. `name` is for a lone
 * definition that has none. A dry run has the server work out each change and keep none; there, an
 * object whose kind or namespace is missing counts as created, since an earlier step may add that.
 */
int kube_change(struct function_context *ctx, const struct kube_wish *wish, const char *name,
                enum kube_goal goal, bool dry_run, struct kube_outcomes *outcomes,
                struct error *err);

/* {old, new}, with only the fields that differ. A Secret's values are hidden. */
RETURNS_NONNULL struct value *kube_differences(struct arena *arena,
                                               const struct kube_outcome *outcome);
