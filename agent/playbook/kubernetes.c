/* k8s and k8s_info, which are kubernetes.manage and kubernetes.info under other names. */
#include "agent/playbook/support.h"

#include <stdlib.h>

struct kubernetes_args {
    struct value *keywords;
};

static const struct arg_spec info_spec[] = {
    ARG(struct kubernetes_args, keywords, ARG_KEYWORDS, "Those of `kubernetes.info`."), {0}};
static const struct arg_spec manage_spec[] = {
    ARG(struct kubernetes_args, keywords, ARG_KEYWORDS,
        "Those of `kubernetes.manage`, with `src` for `source`."),
    ARG_REFUSE("template"),
    {0},
};

static const char *const aliases[][2] = {
    {"api", "api_version"},
    {"version", "api_version"},
    {"src", "source"},
    {"def", "definition"},
    {"resource_definition", "definition"},
    {"inline", "definition"},
    {"verify_ssl", "validate_certs"},
    {"ssl_ca_cert", "ca_cert"},
    {"cert_file", "client_cert"},
    {"key_file", "client_key"},
};

/* Each variable gives the argument of its name, unless the task does. */
static const char *const variables[][2] = {
    {"K8S_AUTH_KUBECONFIG", "kubeconfig"},
    {"K8S_AUTH_CONTEXT", "context"},
    {"K8S_AUTH_HOST", "host"},
    {"K8S_AUTH_API_KEY", "api_key"},
    {"K8S_AUTH_VERIFY_SSL", "validate_certs"},
    {"K8S_AUTH_SSL_CA_CERT", "ca_cert"},
    {"K8S_AUTH_CERT_FILE", "client_cert"},
    {"K8S_AUTH_KEY_FILE", "client_key"},
};

static struct value *translate(struct arena *arena, const struct kubernetes_args *args) {
    struct value *keywords = args->keywords;
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        struct value *given = value_remove(keywords, value_text(arena, aliases[i][0]));
        if (given)
            value_set(keywords, aliases[i][1], given);
    }
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i][0]) && !value_get(keywords, variables[i][1]))
            value_set_text(keywords, variables[i][1], getenv(variables[i][0]));
    return keywords;
}

static struct value *run_info(const struct task_context *task, const void *args,
                              struct error *err) {
    return function_call_builtin(task->ctx, STR("kubernetes.info"), NULL,
                                 translate(task->ctx->arena, args), err);
}

static void fill_in_result(struct value *outcome) {
    if (!value_get(outcome, "result"))
        value_set(outcome, "result", value_map(outcome->map.arena));
}

static struct value *run_manage(const struct task_context *task, const void *args,
                                struct error *err) {
    struct value *keywords = translate(task->ctx->arena, args);
    value_set_bool(keywords, "dry_run", task->check);
    value_set_bool(keywords, "diff", task->diff);
    struct value *outcome =
        function_call_builtin(task->ctx, STR("kubernetes.manage"), NULL, keywords, err);
    if (!outcome)
        return NULL;
    fill_in_result(outcome);
    const struct value *several =
        value_get(outcome, "method") ? NULL : value_get(value_get(outcome, "result"), "results");
    for (size_t i = 0; several && i < several->list.len; i++)
        fill_in_result(several->list.items[i]);
    return outcome;
}

const struct task_module kubernetes_tasks[] = {
    {"k8s", run_manage, manage_spec, .collection = "kubernetes.core"},
    {"k8s_info", run_info, info_spec, .collection = "kubernetes.core"},
    {0},
};
