/* kubernetes: objects of any kind, and Salt's states for the commonest. Inspecting is the server's
 * own dry run, so it also finds what the server would refuse. */
#include "agent/kube/change.h"
#include "agent/state.h"
#include "agent/system/texts.h"
#include "base/base64.h"

struct plan {
    struct kube_wish wish;
    const char *name;
    enum kube_goal goal;
};

static int carry_out(struct state *state, bool dry_run, struct error *err) {
    const struct plan *plan = state->plan;
    struct value *changes = dry_run ? state->expected : state->changes;
    struct kube_outcomes outcomes = {0};
    int status =
        kube_change(state->ctx, &plan->wish, plan->name, plan->goal, dry_run, &outcomes, err);
    for (size_t i = 0; i < outcomes.len; i++) {
        const struct kube_outcome *outcome = &outcomes.items[i];
        if (outcome->changed)
            value_set(changes, outcome->label, kube_differences(state->arena, outcome));
        if (outcome->warning && !state->warnings->list.len)
            state_warn(state, "%s", outcome->warning);
    }
    if (status < 0 && dry_run && changes->map.len) /* It may only lack an earlier object. */
        return state_pending(state, "%zu objects would change, and perhaps more: %s",
                             changes->map.len, err->text);
    if (status < 0)
        return -1;
    if (dry_run && changes->map.len)
        return state_pending(state, "%zu of %zu objects would change", changes->map.len,
                             outcomes.len);
    return state_good(state, "%zu of %zu objects changed", changes->map.len, outcomes.len);
}

static int apply(struct state *state, const void *args UNUSED, struct error *err) {
    return carry_out(state, false, err);
}

/* A real run has to wait even if nothing is to change, and a dry run never does. */
static int inspect(struct state *state, struct plan plan, struct error *err) {
    state->plan = memcpy(arena_alloc(state->arena, sizeof plan), &plan, sizeof plan);
    int verdict = carry_out(state, true, err);
    return verdict == STATE_GOOD && plan.wish.wait.wanted ? STATE_PENDING : verdict;
}

static int rehearse(struct state *state, const void *args UNUSED, struct error *err) {
    return carry_out(state, true, err);
}

#define ANY_KIND(function, goal)                                                                   \
    static int function(struct state *state, const void *wish, struct error *err) {                \
        return inspect(state, (struct plan){*(const struct kube_wish *)wish, state->name, goal},   \
                       err);                                                                       \
    }
ANY_KIND(any_present, KUBE_PRESENT)
ANY_KIND(any_patched, KUBE_PATCHED)
ANY_KIND(any_absent, KUBE_ABSENT)

struct named_args {
    const char *namespace, *source, *template, *node, *value;
    struct value *metadata, *spec, *data;
    struct kube_options options;
};

#define ROW(...) ARG(struct named_args, __VA_ARGS__)
#define NAMESPACE ROW(namespace, ARG_TEXT, "Its namespace.", .fallback = "default")
#define SOURCE                                                                                     \
    ROW(source, ARG_TEXT, "A file with the whole object."),                                        \
        ROW(template, ARG_TEXT, "`jinja` to render it.")
#define NODE ROW(node, ARG_TEXT, "The node.", .required = true)
#define OPTIONS ARG_INCLUDE(struct named_args, options, kube_options_spec)
static const struct arg_spec global_spec[] = {OPTIONS, {0}};
static const struct arg_spec absent_spec[] = {NAMESPACE, OPTIONS, {0}};
static const struct arg_spec workload_spec[] = {
    NAMESPACE,
    ROW(metadata, ARG_MAP, "Its labels and so on."),
    ROW(spec, ARG_MAP, "Its spec."),
    SOURCE,
    OPTIONS,
    {0},
};
static const struct arg_spec data_spec[] = {
    NAMESPACE, ROW(data, ARG_MAP, "All its keys and values, as plain text."), SOURCE, OPTIONS, {0},
};
static const struct arg_spec unlabel_spec[] = {NODE, OPTIONS, {0}};
static const struct arg_spec label_spec[] = {
    NODE,
    ROW(value, ARG_TEXT, "The label's value.", .required = true),
    OPTIONS,
    {0},
};

static struct value *as_stored(struct arena *arena, const struct value *data, bool is_secret) {
    struct value *stored = value_map(arena);
    for (size_t i = 0; i < data->map.len; i++) {
        CLEANUP(buf_free) struct buf encoded = {0};
        struct str text = args_as_str(arena, data->map.entries[i].value);
        if (is_secret)
            base64_add(&encoded, text);
        value_put(stored, data->map.entries[i].key,
                  value_str(arena, is_secret ? buf_str(&encoded) : text));
    }
    return stored;
}

static int inspect_named(struct state *state, const struct named_args *args,
                         const char *api_version, const char *kind, enum kube_goal goal,
                         struct error *err) {
    struct value *definition = value_map(state->arena);
    if (args->metadata)
        value_set(definition, "metadata", args->metadata);
    if (args->spec)
        value_set(definition, "spec", args->spec);
    if (args->data)
        value_set(definition, "data", as_stored(state->arena, args->data, !strcmp(kind, "Secret")));
    /* Applying drops a key of `data` that an earlier run gave, and this one does not. */
    struct kube_wish wish = {.definition = definition,
                             .source = args->source,
                             .template_engine = args->template,
                             .api_version = api_version,
                             .kind = kind,
                             .namespace = args->namespace,
                             .apply = goal == KUBE_PRESENT,
                             .options = args->options};
    return inspect(state, (struct plan){wish, state->name, goal}, err);
}

#define ONE_KIND(stem, api_version, kind)                                                          \
    static int stem##_present(struct state *state, const void *args, struct error *err) {          \
        return inspect_named(state, args, api_version, kind, KUBE_PRESENT, err);                   \
    }                                                                                              \
    static int stem##_absent(struct state *state, const void *args, struct error *err) {           \
        return inspect_named(state, args, api_version, kind, KUBE_ABSENT, err);                    \
    }
ONE_KIND(configmap, "v1", "ConfigMap")
ONE_KIND(deployment, "apps/v1", "Deployment")
ONE_KIND(namespace, "v1", "Namespace")
ONE_KIND(pod, "v1", "Pod")
ONE_KIND(secret, "v1", "Secret")
ONE_KIND(service, "v1", "Service")

/* In a patch, null removes a key. */
static int inspect_label(struct state *state, const void *raw, struct error *err) {
    const struct named_args *args = raw;
    struct arena *arena = state->arena;
    struct value *node = value_map(arena), *metadata = value_map(arena), *labels = value_map(arena);
    value_set(labels, state->name, texts_value_or_null(arena, args->value));
    value_set(metadata, "labels", labels);
    value_set(node, "metadata", metadata);
    struct kube_wish wish = {node, .api_version = "v1", .kind = "Node", .options = args->options};
    int verdict = inspect(state, (struct plan){wish, args->node, KUBE_PATCHED}, err);
    if (verdict == STATE_GOOD && args->value && state->warnings->list.len)
        return error_set(err, "there is no node '%s'", args->node);
    return verdict;
}

#define PAIR(stem, present_spec, absent_spec, what)                                                \
    {"kubernetes." #stem "_present", stem##_present, apply, present_spec,                          \
     .doc = "Keep " what "."},                                                                     \
    {                                                                                              \
        "kubernetes." #stem "_absent", stem##_absent, apply, absent_spec,                          \
            .doc = "Delete " what "."                                                              \
    }

const struct state_def kubernetes_states[] = {
    {"kubernetes.present", any_present, apply, kube_wish_spec, .rehearse = rehearse,
     .doc = "Keep objects of any kind. The name is for a lone object that has none."},
    {"kubernetes.patched", any_patched, apply, kube_wish_spec, .rehearse = rehearse,
     .doc = "Keep fields of objects that are there already."},
    {"kubernetes.absent", any_absent, apply, kube_wish_spec, .rehearse = rehearse,
     .doc = "Delete objects of any kind."},
    PAIR(configmap, data_spec, absent_spec, "a config map"),
    PAIR(deployment, workload_spec, absent_spec, "a deployment"),
    PAIR(namespace, global_spec, global_spec, "a namespace"),
    PAIR(pod, workload_spec, absent_spec, "a pod"),
    PAIR(secret, data_spec, absent_spec, "a secret"),
    PAIR(service, workload_spec, absent_spec, "a service"),
    {"kubernetes.node_label_present", inspect_label, apply, label_spec,
     .doc = "Keep a node's label."},
    {"kubernetes.node_label_absent", inspect_label, apply, unlabel_spec,
     .doc = "Remove a node's label."},
    {0},
};
