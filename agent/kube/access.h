/* How to reach a Kubernetes cluster, and as whom: from arguments, a kubeconfig, or a pod's account.
 */
#pragma once
#include "agent/function.h"

/* Each may be absent. The others override what the kubeconfig says. */
struct kube_options {
    struct value *kubeconfig; /* Paths parted by colons, or the content as a map. */
    const char *context, *host, *api_key, *username, *password, *proxy;
    const char *ca_cert, *client_cert, *client_key; /* Paths. */
    struct value *validate_certs;
};

/* For ARG_INCLUDE: keywords for the fields. */
extern const struct arg_spec kube_options_spec[];

struct kube_access {
    const char *server;
    const char *proxy, *token, *username, *password; /* Or NULL. */
    const char *namespace;                           /* The context's, or NULL. */
    struct str authority, certificate, key;          /* PEM, or empty. */
    bool verifies;
};

/* May run the credential plugin that the kubeconfig names. With nothing to go by, the error names
 * each path that was tried. */
int kube_access_find(struct function_context *ctx, const struct kube_options *given,
                     struct kube_access *access, struct error *err);
