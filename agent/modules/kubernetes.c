/* kubernetes: any kind of object, with results in the shapes that playbooks know; and Salt's names
 * for the commonest questions. */
#include "agent/kube/change.h"
#include "agent/system/texts.h"
#include "base/base64.h"

struct info_args {
    const char *kind, *name, *namespace, *api_version;
    struct arg_texts label_selectors, field_selectors;
    struct kube_wait wait;
    struct kube_options options;
};

#define ROW(...) ARG(struct info_args, __VA_ARGS__)
static const struct arg_spec info_spec[] = {
    ROW(kind, ARG_TEXT, "Such as Pod, pods or po.", .required = true),
    ROW(name, ARG_TEXT, "Only the object of this name."),
    ROW(namespace, ARG_TEXT, "Only in this namespace."),
    ROW(api_version, ARG_TEXT, "Such as apps/v1.", .fallback = "v1"),
    ROW(label_selectors, ARG_TEXTS, "Such as `app=web`. All must hold."),
    ROW(field_selectors, ARG_TEXTS, "Such as `status.phase=Running`."),
    ARG_INCLUDE(struct info_args, wait, kube_wait_spec),
    ARG_INCLUDE(struct info_args, options, kube_options_spec),
    {0},
};
#undef ROW

static struct value *kubernetes_info(struct function_context *ctx, const void *raw,
                                     struct error *err) {
    const struct info_args *args = raw;
    struct kube_query query = {.namespace = texts_unless_empty(args->namespace),
                               .name = texts_unless_empty(args->name),
                               .labels = args->label_selectors,
                               .fields = args->field_selectors};
    struct kube *kube = kube_open(ctx, &args->options, err);
    struct value *result = value_map(ctx->arena), *objects = value_list(ctx->arena);
    bool found = kube && kube_find_kind(kube, args->api_version, args->kind, &query.kind, err) == 0;
    if (!kube || (!found && err->code != KUBE_NOT_FOUND))
        return NULL;
    if (!found)
        value_set_text(result, "msg", err->text);
    else if (!(objects = args->wait.wanted ? kube_await(kube, &query, &args->wait, false, err)
                                           : kube_list(kube, &query, err)))
        return NULL;
    value_set_bool(result, "api_found", found);
    value_set(result, "resources", objects);
    return result;
}

struct manage_args {
    const char *state, *name;
    bool dry_run, diff;
    struct kube_wish wish;
};

#define ROW(...) ARG(struct manage_args, __VA_ARGS__)
static const struct arg_spec manage_spec[] = {
    ROW(state, ARG_TEXT, "`present`, `patched` or `absent`.", .fallback = "present"),
    ROW(name, ARG_TEXT, "For a lone object that names none."),
    ROW(dry_run, ARG_BOOL, "Have the server work out the change, and keep nothing."),
    ROW(diff, ARG_BOOL, "Also return what differs, as `before` and `after`."),
    ARG_INCLUDE(struct manage_args, wish, kube_wish_spec),
    {0},
};
#undef ROW

static struct value *describe(struct arena *arena, const struct kube_outcome *outcome, bool diff) {
    struct value *result = value_map(arena);
    value_set_bool(result, "changed", outcome->changed);
    value_set_text(result, "method", outcome->method);
    if (outcome->after) /* An empty `result` would mark the job as failed. */
        value_set(result, "result", outcome->after);
    if (outcome->warning) {
        value_set(result, "warnings", value_list(arena));
        value_append(value_get(result, "warnings"), value_text(arena, outcome->warning));
    }
    if (diff && outcome->changed) {
        struct value *both = kube_differences(arena, outcome), *renamed = value_map(arena);
        value_set(renamed, "before", value_get(both, "old"));
        value_set(renamed, "after", value_get(both, "new"));
        value_set(result, "diff", renamed);
    }
    return result;
}

static struct value *kubernetes_manage(struct function_context *ctx, const void *raw,
                                       struct error *err) {
    static const char *const goals[] = {"present", "patched", "absent"};
    const struct manage_args *args = raw;
    size_t goal = 0;
    while (goal < COUNT_OF(goals) && strcmp(goals[goal], args->state) != 0)
        goal++;
    if (goal == COUNT_OF(goals)) {
        error_format(err, 0, "the state must be present, patched or absent");
        return NULL;
    }
    struct kube_outcomes outcomes = {0};
    if (kube_change(ctx, &args->wish, args->name, (enum kube_goal)goal, args->dry_run, &outcomes,
                    err) < 0)
        return NULL;
    if (outcomes.len == 1)
        return describe(ctx->arena, outcomes.items, args->diff);
    struct value *result = value_map(ctx->arena), *all = value_map(ctx->arena);
    value_set_bool(result, "changed", false);
    value_set(result, "result", all);
    value_set(all, "results", value_list(ctx->arena));
    for (size_t i = 0; i < outcomes.len; i++) {
        value_append(value_get(all, "results"),
                     describe(ctx->arena, &outcomes.items[i], args->diff));
        if (outcomes.items[i].changed)
            value_set_bool(result, "changed", true);
    }
    return result;
}

struct named_args {
    const char *name, *namespace;
    bool decode;
    struct kube_options options;
};

#define NAME ARG(struct named_args, name, ARG_TEXT, "The object's name.", .required = true)
#define NAMESPACE                                                                                  \
    ARG(struct named_args, namespace, ARG_TEXT, "Its namespace.", .fallback = "default")
#define OPTIONS ARG_INCLUDE(struct named_args, options, kube_options_spec)
static const struct arg_spec cluster_spec[] = {OPTIONS, {0}};
static const struct arg_spec names_spec[] = {NAMESPACE, OPTIONS, {0}};
static const struct arg_spec global_spec[] = {NAME, OPTIONS, {0}};
static const struct arg_spec show_spec[] = {NAME, NAMESPACE, OPTIONS, {0}};
static const struct arg_spec secret_spec[] = {
    NAME,
    NAMESPACE,
    ARG(struct named_args, decode, ARG_BOOL, "Give its values as they are, and not in base64."),
    OPTIONS,
    {0},
};

static struct value *kubernetes_ping(struct function_context *ctx, const void *raw,
                                     struct error *err) {
    struct kube *kube = kube_open(ctx, &((const struct named_args *)raw)->options, err);
    if (!kube)
        return NULL;
    return value_bool(ctx->arena, kube_send(kube, (struct kube_request){.path = "/api"}, err));
}

static void decode_values(struct arena *arena, struct value *data) {
    for (size_t i = 0; value_is(data, VALUE_MAP) && i < data->map.len; i++) {
        CLEANUP(buf_free) struct buf plain = {0};
        if (base64_decode(&plain, args_as_str(arena, data->map.entries[i].value)))
            data->map.entries[i].value = value_str(arena, buf_str(&plain));
    }
}

/* With a name, that object or None. Without, the names of all. */
static struct value *look_up(struct function_context *ctx, const struct named_args *args,
                             const char *api_version, const char *kind, struct error *err) {
    struct kube_query query = {.namespace = args->namespace, .name = args->name};
    struct kube *kube = kube_open(ctx, &args->options, err);
    struct value *objects = kube && kube_find_kind(kube, api_version, kind, &query.kind, err) == 0
                                ? kube_list(kube, &query, err)
                                : NULL;
    if (objects && args->name) {
        struct value *object = objects->list.len ? objects->list.items[0] : value_null(ctx->arena);
        decode_values(ctx->arena, args->decode ? value_get(object, "data") : NULL);
        return object;
    }
    for (size_t i = 0; objects && i < objects->list.len; i++)
        objects->list.items[i] =
            kube_field(objects->list.items[i], "metadata.name") ?: value_null(ctx->arena);
    return objects;
}

#define LOOK_UP(function, api_version, kind)                                                       \
    static struct value *function(struct function_context *ctx, const void *args,                  \
                                  struct error *err) {                                             \
        return look_up(ctx, args, api_version, kind, err);                                         \
    }
LOOK_UP(configmaps, "v1", "ConfigMap")
LOOK_UP(deployments, "apps/v1", "Deployment")
LOOK_UP(namespaces, "v1", "Namespace")
LOOK_UP(nodes, "v1", "Node")
LOOK_UP(pods, "v1", "Pod")
LOOK_UP(secrets, "v1", "Secret")
LOOK_UP(services, "v1", "Service")

const struct function_def kubernetes_functions[] = {
    {"kubernetes.info", kubernetes_info, info_spec,
     .doc = "List objects of any kind, as {api_found, resources}."},
    {"kubernetes.manage", kubernetes_manage, manage_spec,
     .doc = "Create, patch or delete objects of any kind. Return {changed, method} and any "
            "`result`; for "
            "several objects, `result` has a list of those as `results`."},
    {"kubernetes.ping", kubernetes_ping, cluster_spec,
     .doc = "Return whether the API server answers, and accepts our credentials."},
    {"kubernetes.configmaps", configmaps, names_spec, .doc = "List the names of config maps."},
    {"kubernetes.deployments", deployments, names_spec, .doc = "List the names of deployments."},
    {"kubernetes.namespaces", namespaces, cluster_spec, .doc = "List the names of namespaces."},
    {"kubernetes.nodes", nodes, cluster_spec, .doc = "List the names of nodes."},
    {"kubernetes.pods", pods, names_spec, .doc = "List the names of pods."},
    {"kubernetes.secrets", secrets, names_spec, .doc = "List the names of secrets."},
    {"kubernetes.services", services, names_spec, .doc = "List the names of services."},
    {"kubernetes.node", nodes, global_spec, .doc = "Return a node, or None."},
    {"kubernetes.show_configmap", configmaps, show_spec, .doc = "Return a config map, or None."},
    {"kubernetes.show_deployment", deployments, show_spec, .doc = "Return a deployment, or None."},
    {"kubernetes.show_namespace", namespaces, global_spec, .doc = "Return a namespace, or None."},
    {"kubernetes.show_pod", pods, show_spec, .doc = "Return a pod, or None."},
    {"kubernetes.show_secret", secrets, secret_spec, .doc = "Return a secret, or None."},
    {"kubernetes.show_service", services, show_spec, .doc = "Return a service, or None."},
    {0},
};
