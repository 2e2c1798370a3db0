/* Reading a cluster's objects, and waiting for them to settle. */
#pragma once
#include "agent/kube/client.h"

struct kube_query {
    struct kube_kind kind;
    const char *namespace; /* NULL for all. */
    const char *name;      /* NULL for all that the selectors choose. */
    struct arg_texts labels, fields;
};

/* A list of whole objects, fetched a page at a time. It is empty if `name` is not there. */
struct value *kube_list(struct kube *kube, const struct kube_query *query, struct error *err);

struct kube_wait {
    bool wanted;
    double timeout_s, sleep_s;
    struct value *condition; /* {type, status, reason}, or NULL for what suits the kind. */
};

/* For ARG_INCLUDE: keywords for the fields. */
extern const struct arg_spec kube_wait_spec[];

/* Lists until there are objects and all are ready, or with `gone` until there are none. Fails with
 * ETIMEDOUT. */
struct value *kube_await(struct kube *kube, const struct kube_query *query,
                         const struct kube_wait *wait, bool gone, struct error *err);

/* Follows a path such as "metadata.name". NULL if it is not there. */
static inline struct value *kube_field(const struct value *object, const char *path) {
    return object ? value_traverse(object, str_of(path), STR(".")) : NULL;
}
