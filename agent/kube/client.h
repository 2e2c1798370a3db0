/* Requests to a Kubernetes API server, over one connection that lasts for the job. */
#pragma once
#include "agent/kube/access.h"
#include "base/buf.h"

struct kube;

/* Opens no connection yet. A job's calls with equal options share a client. */
struct kube *kube_open(struct function_context *ctx, const struct kube_options *options,
                       struct error *err);
struct arena *kube_arena(const struct kube *kube);
/* That of the context or the pod, else "default". */
const char *kube_namespace(const struct kube *kube);

struct kube_request {
    const char *method; /* NULL for GET. */
    const char *path;   /* With its query. */
    const struct value *body;
    const char *content_type; /* NULL for JSON. */
};

/* The code of an error that the server gave is its HTTP status. */
enum {
    KUBE_NOT_FOUND = 404,
    KUBE_CONFLICT = 409,
    KUBE_EXPIRED = 410,
    KUBE_WRONG_MEDIA = 415,
};

/* Waits and tries again, for up to a minute, while the server says 429. */
struct value *kube_send(struct kube *kube, struct kube_request request, struct error *err);

struct kube_kind {
    const char *api_version, *kind, *plural;
    bool namespaced;
};

/* Asks the server what `name` is: a kind, or its plural, singular or short name. Fails with
 * KUBE_NOT_FOUND if it has none such. What it does have is asked only once in a job. */
int kube_find_kind(struct kube *kube, const char *api_version, const char *name,
                   struct kube_kind *kind, struct error *err);
/* Appends the path of one object, or with no `name` of the kind's; with no `namespace`, in all. */
void kube_add_path(struct buf *out, const struct kube_kind *kind, const char *namespace,
                   const char *name);
