#include "agent/kube/query.h"

#include "agent/fs/http.h"
#include "base/clock.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PAGE_OBJECTS = 500,
    LIST_TRIES = 3,
    FIRST_PAUSE_MS = 50,
    MAX_PAUSE_MS = 60 * 1000,
};

#define ROW(...) ARG_AS(__VA_ARGS__, .keyword_only = true)
const struct arg_spec kube_wait_spec[] = {
    ROW("wait", struct kube_wait, wanted, ARG_BOOL, "Wait until the objects are ready, or gone."),
    ROW("wait_timeout", struct kube_wait, timeout_s, ARG_FLOAT, "For how many seconds.",
        .fallback = "120"),
    ROW("wait_sleep", struct kube_wait, sleep_s, ARG_FLOAT, "The most seconds between two looks.",
        .fallback = "5"),
    ROW("wait_condition", struct kube_wait, condition, ARG_MAP,
        "Wait for the condition of this `type` to have this `status` (True) and `reason`."),
    {0},
};

static void add_selector(struct buf *path, const char *parameter, struct arg_texts terms) {
    for (size_t i = 0; i < terms.len; i++) {
        buf_add_text(path, i ? "," : parameter);
        http_add_escaped(path, str_of(terms.items[i]));
    }
}

static struct value *get_page(struct kube *kube, const struct kube_query *query, const char *token,
                              struct error *err) {
    CLEANUP(buf_free) struct buf path = {0};
    kube_add_path(&path, &query->kind, query->namespace, NULL);
    buf_printf(&path, "?limit=%d&continue=", PAGE_OBJECTS);
    http_add_escaped(&path, str_of(token));
    add_selector(&path, "&labelSelector=", query->labels);
    add_selector(&path, "&fieldSelector=", query->fields);
    if (query->name) {
        buf_printf(&path, "%smetadata.name%%3D", query->fields.len ? "," : "&fieldSelector=");
        http_add_escaped(&path, str_of(query->name));
    }
    return kube_send(kube, (struct kube_request){.path = buf_text(&path)}, err);
}

/* The items of a list do not say what they are. */
static struct value *get_pages(struct kube *kube, const struct kube_query *query,
                               struct error *err) {
    struct value *objects = value_list(kube_arena(kube));
    const char *token = "";
    do {
        const struct value *page = get_page(kube, query, token, err);
        const struct value *items = value_get(page, "items");
        if (!page)
            return NULL;
        for (size_t i = 0; value_is(items, VALUE_LIST) && i < items->list.len; i++) {
            if (items->list.items[i]->type != VALUE_MAP)
                continue;
            value_set_text(items->list.items[i], "apiVersion", query->kind.api_version);
            value_set_text(items->list.items[i], "kind", query->kind.kind);
            value_append(objects, items->list.items[i]);
        }
        token = value_get_text(value_get(page, "metadata"), "continue", "");
    } while (*token);
    return objects;
}

/* Reading one object takes a narrower right than listing does. */
static struct value *get_one(struct kube *kube, const struct kube_query *query, struct error *err) {
    CLEANUP(buf_free) struct buf path = {0};
    struct value *objects = value_list(kube_arena(kube));
    kube_add_path(&path, &query->kind, query->namespace, query->name);
    struct value *object = kube_send(kube, (struct kube_request){.path = buf_text(&path)}, err);
    if (object)
        value_append(objects, object);
    return object || err->code == KUBE_NOT_FOUND ? objects : NULL;
}

/* A proxy before the server would resolve these, and so reach another object. */
static bool is_dots(const char *name) {
    return name && (strcmp(name, ".") == 0 || strcmp(name, "..") == 0);
}

struct value *kube_list(struct kube *kube, const struct kube_query *query, struct error *err) {
    if (is_dots(query->name) || is_dots(query->namespace)) {
        error_format(err, 0, "'%s' is no name",
                     is_dots(query->name) ? query->name : query->namespace);
        return NULL;
    }
    if (query->name && !query->labels.len && !query->fields.len &&
        (query->namespace || !query->kind.namespaced))
        return get_one(kube, query, err);
    struct value *objects;
    int tries = 0;
    do
        objects = get_pages(kube, query, err);
    while (!objects && err->code == KUBE_EXPIRED && ++tries < LIST_TRIES);
    return objects;
}

static int64_t number_at(const struct value *object, const char *path) {
    const struct value *number = kube_field(object, path);
    return value_is(number, VALUE_INT) ? number->integer : 0;
}

static bool has_condition(struct arena *arena, const struct value *object, const char *type,
                          const struct value *wanted) {
    const struct value *conditions = kube_field(object, "status.conditions");
    const struct value *status = value_get(wanted, "status"), *reason = value_get(wanted, "reason");
    const char *text = status ? args_as_str(arena, status).data : "True";
    for (size_t i = 0; value_is(conditions, VALUE_LIST) && i < conditions->list.len; i++) {
        const struct value *condition = conditions->list.items[i];
        if (value_is_text(value_get(condition, "type"), type))
            return strcasecmp(value_get_text(condition, "status", ""), text) == 0 &&
                   (!value_truthy(reason) ||
                    value_equal(reason, value_get(condition, "reason") ?: value_null(arena)));
    }
    return false;
}

/* For each kind that runs pods: how many it wants, and the counts that must reach that. */
static const struct {
    const char *kind, *wanted, *counts[3];
} workloads[] = {
    {"Deployment",
     "spec.replicas",
     {"status.replicas", "status.updatedReplicas", "status.availableReplicas"}},
    {"StatefulSet",
     "spec.replicas",
     {"status.replicas", "status.updatedReplicas", "status.readyReplicas"}},
    {"DaemonSet",
     "status.desiredNumberScheduled",
     {"status.updatedNumberScheduled", "status.numberReady", "status.numberAvailable"}},
};

static bool is_ready(struct arena *arena, const struct value *object, const char *kind,
                     const struct value *condition) {
    if (value_truthy(condition))
        return has_condition(arena, object, value_get_text(condition, "type", ""), condition);
    if (strcmp(kind, "Pod") == 0)
        return has_condition(arena, object, "Ready", NULL);
    if (strcmp(kind, "CustomResourceDefinition") == 0)
        return has_condition(arena, object, "Established", NULL);
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        if (strcmp(kind, workloads[i].kind) != 0)
            continue;
        for (size_t j = 0; j < COUNT_OF(workloads[i].counts); j++)
            if (number_at(object, workloads[i].counts[j]) != number_at(object, workloads[i].wanted))
                return false;
        return number_at(object, "status.observedGeneration") >=
               number_at(object, "metadata.generation");
    }
    return true;
}

static bool are_ready(const struct value *objects, const char *kind, const struct kube_wait *wait) {
    for (size_t i = 0; i < objects->list.len; i++)
        if (!is_ready(objects->list.arena, objects->list.items[i], kind, wait->condition))
            return false;
    return objects->list.len > 0;
}

struct value *kube_await(struct kube *kube, const struct kube_query *query,
                         const struct kube_wait *wait, bool gone, struct error *err) {
    int64_t start_ms = clock_monotonic_ms();
    int64_t longest_ms = (int64_t)MAX(MIN(wait->sleep_s * 1000, MAX_PAUSE_MS), FIRST_PAUSE_MS);
    for (int64_t pause_ms = FIRST_PAUSE_MS;; pause_ms = MIN(pause_ms * 2, longest_ms)) {
        struct value *objects = kube_list(kube, query, err);
        if (!objects || (gone ? !objects->list.len : are_ready(objects, query->kind.kind, wait)))
            return objects;
        double left_ms = wait->timeout_s * 1000 - (double)(clock_monotonic_ms() - start_ms);
        if (left_ms <= 0) {
            error_format(err, ETIMEDOUT, "%s %s is not %s after %g s", query->kind.kind,
                         query->name ?: "of the selection", gone ? "gone" : "ready",
                         wait->timeout_s);
            return NULL;
        }
        usleep((useconds_t)(1000 * MIN((double)pause_ms, left_ms + 1)));
    }
}
