#include "agent/kube/change.h"

#include "agent/fs/http.h"
#include "agent/kube/definitions.h"
#include "agent/system/texts.h"

enum {
    CONFLICT_TRIES = 5
};

#define ROW(...) ARG(struct kube_wish, __VA_ARGS__, .keyword_only = true)
const struct arg_spec kube_wish_spec[] = {
    ROW(definition, ARG_ANY, "An object, a list of them, or YAML text.",
        .alias = "resource_definition"),
    ROW(source, ARG_TEXT, "A file of them: salt:// or a path.", .alias = "src"),
    ARG_AS("template", struct kube_wish, template_engine, ARG_TEXT, "`jinja` to render the source.",
           .keyword_only = true),
    ROW(variables, ARG_MAP, "For that template."),
    ROW(api_version, ARG_TEXT, "For an object that names none.", .fallback = "v1"),
    ROW(kind, ARG_TEXT, "For an object that names none."),
    ROW(namespace, ARG_TEXT, "For an object that names none. The default is the context's."),
    ARG_AS("label_selectors", struct kube_wish, labels, ARG_TEXTS,
           "With no name, the objects of the kind to delete.", .keyword_only = true),
    ROW(merge_type, ARG_TEXTS, "The patches to try: `strategic-merge`, and then `merge`."),
    ROW(force, ARG_BOOL, "Replace the whole object, in place of patching it."),
    ROW(apply, ARG_BOOL, "Have the server apply it, which also drops fields that it once gave."),
    ROW(server_side_apply, ARG_MAP, "`field_manager` and `force_conflicts`, for that."),
    ROW(delete_options, ARG_MAP, "Such as `propagationPolicy` and `gracePeriodSeconds`."),
    ARG_INCLUDE(struct kube_wish, wait, kube_wait_spec),
    ARG_INCLUDE(struct kube_wish, options, kube_options_spec),
    {0},
};

/* The work on one object. */
struct task {
    struct kube *kube;
    struct arena *arena;
    const struct kube_wish *wish;
    bool dry_run;
    struct value *definition;
    struct kube_query query;
    struct kube_outcome *outcome;
    struct error *err;
};

static struct value *submit(const struct task *task, const char *method, const char *content_type,
                            const struct value *body, const char *parameters) {
    CLEANUP(buf_free) struct buf path = {0};
    const struct kube_query *query = &task->query;
    kube_add_path(&path, &query->kind, query->namespace,
                  strcmp(method, "POST") == 0 ? NULL : query->name);
    buf_printf(&path, "?%s%s", task->dry_run ? "dryRun=All&" : "", parameters);
    return kube_send(task->kube, (struct kube_request){method, buf_text(&path), body, content_type},
                     task->err);
}

/* A mistyped field is an error, where the server would drop it with a warning that nobody sees. */
#define WRITING "fieldValidation=Strict&fieldManager="
#define AS_US WRITING "mangrove"

static struct value *patch(const struct task *task) {
    static const char *const usual[] = {"strategic-merge", "merge"};
    const struct arg_texts given = task->wish->merge_type;
    struct value *after = NULL;
    for (size_t i = 0; !after && i < (given.len ?: COUNT_OF(usual)); i++) {
        const char *type = arena_printf(task->arena, "application/%s-patch+json",
                                        given.len ? given.items[i] : usual[i]);
        after = submit(task, "PATCH", type, task->definition, AS_US);
        if (!after && task->err->code != KUBE_WRONG_MEDIA) /* Custom kinds have no strategy. */
            break;
    }
    return after;
}

static struct value *replace(const struct task *task) {
    struct value *whole = value_copy(task->arena, task->definition);
    struct value *version = kube_field(task->outcome->before, "metadata.resourceVersion");
    if (version)
        value_set(value_get(whole, "metadata"), "resourceVersion", version);
    return submit(task, "PUT", NULL, whole, AS_US);
}

static struct value *apply(const struct task *task) {
    CLEANUP(buf_free) struct buf parameters = {0};
    const struct value *terms = task->wish->server_side_apply;
    const struct value *forces = value_get(terms, "force_conflicts");
    buf_add_text(&parameters, WRITING);
    http_add_escaped(&parameters, str_of(value_get_text(terms, "field_manager", "mangrove")));
    buf_printf(&parameters, "&force=%s",
               !terms || (forces && args_as_bool(forces)) ? "true" : "false");
    return submit(task, "PATCH", "application/apply-patch+yaml", task->definition,
                  buf_text(&parameters));
}

static int make_present(const struct task *task) {
    struct kube_outcome *outcome = task->outcome;
    if (task->wish->apply || task->wish->server_side_apply) {
        outcome->method = "apply";
        outcome->after = apply(task);
    } else if (!outcome->before) {
        outcome->method = "create";
        outcome->after = submit(task, "POST", NULL, task->definition, AS_US);
    } else {
        outcome->method = task->wish->force ? "replace" : "update";
        outcome->after = task->wish->force ? replace(task) : patch(task);
    }
    if (!outcome->after && task->dry_run && !outcome->before && task->err->code == KUBE_NOT_FOUND)
        outcome->after = task->definition;
    outcome->changed = outcome->after && !kube_same(task->arena, outcome->before, outcome->after);
    return outcome->after ? 0 : -1;
}

/* With a body, the server reads a deletion's options only from there. */
static int make_absent(const struct task *task) {
    struct kube_outcome *outcome = task->outcome;
    const struct value *given = task->wish->delete_options;
    outcome->method = "delete";
    if (!outcome->before || kube_field(outcome->before, "metadata.deletionTimestamp"))
        return 0;
    struct value *options = given ? value_copy(task->arena, given) : value_map(task->arena);
    if (task->dry_run)
        value_set(options, "dryRun", texts_words(task->arena, STR("All")));
    outcome->changed = submit(task, "DELETE", NULL, options, "") != NULL;
    return outcome->changed || task->err->code == KUBE_NOT_FOUND ? 0 : -1;
}

static int attempt(const struct task *task, enum kube_goal goal) {
    struct kube_outcome *outcome = task->outcome;
    const struct value *found =
        task->query.name ? kube_list(task->kube, &task->query, task->err) : value_list(task->arena);
    if (!found)
        return -1;
    outcome->before = found->list.len ? found->list.items[0] : NULL;
    if (goal == KUBE_ABSENT)
        return make_absent(task);
    if (goal == KUBE_PRESENT || outcome->before)
        return make_present(task);
    outcome->method = "update";
    outcome->warning = arena_printf(task->arena, "%s is not there to be patched", outcome->label);
    return 0;
}

static int settle(struct task *task, enum kube_goal goal) {
    struct kube_outcome *outcome = task->outcome;
    bool gone = goal == KUBE_ABSENT;
    struct kube_wait wait = task->wish->wait;
    /* A kind cannot be used until it is established, and the next object may be of that kind. */
    bool defines_kind = !gone && strcmp(task->query.kind.kind, "CustomResourceDefinition") == 0;
    if (task->dry_run || !(wait.wanted || defines_kind) || (!gone && !outcome->after))
        return 0;
    wait.condition = wait.wanted ? wait.condition : NULL;
    if (!task->query.name)
        task->query.name = value_get_text(value_get(outcome->after, "metadata"), "name", "");
    const struct value *settled = kube_await(task->kube, &task->query, &wait, gone, task->err);
    if (settled && !gone)
        outcome->after = settled->list.items[0];
    return settled ? 0 : -1;
}

static int change_object(struct task task, enum kube_goal goal, struct kube_outcomes *outcomes) {
    const struct kube_query *query = &task.query;
    outcomes->items = arena_grow(task.arena, outcomes->items, outcomes->len, &outcomes->cap,
                                 sizeof *outcomes->items);
    task.outcome = &outcomes->items[outcomes->len++];
    *task.outcome = (struct kube_outcome){
        .label = arena_printf(task.arena, "%s %s%s%s", query->kind.kind, query->namespace ?: "",
                              query->namespace ? "/" : "", query->name ?: "(named by the server)")};
    int status = 0;
    if (!query->kind.plural) { /* The cluster lacks the kind. */
        task.outcome->changed = goal == KUBE_PRESENT;
        task.outcome->method = goal == KUBE_ABSENT ? "delete" : "create";
        task.outcome->after = goal == KUBE_PRESENT ? task.definition : NULL;
        return 0;
    }
    for (int tries = 1; (status = attempt(&task, goal)) < 0; tries++)
        if (task.err->code != KUBE_CONFLICT || tries == CONFLICT_TRIES)
            break;
    return status < 0 || settle(&task, goal) < 0 ? error_wrap(task.err, "%s", task.outcome->label)
                                                 : 0;
}

static int delete_selected(struct task task, struct kube_outcomes *outcomes) {
    struct kube_query selection = task.query;
    selection.labels = task.wish->labels;
    for (size_t i = 0; i < selection.labels.len; i++)
        if (!str_trim(str_of(selection.labels.items[i])).len)
            return error_set(task.err, "an empty label selector would delete every %s",
                             selection.kind.kind);
    const struct value *objects = kube_list(task.kube, &selection, task.err);
    for (size_t i = 0; objects && i < objects->list.len; i++) {
        task.query.name = value_get_text(value_get(objects->list.items[i], "metadata"), "name", "");
        if (change_object(task, KUBE_ABSENT, outcomes) < 0)
            return -1;
    }
    return objects ? 0 : -1;
}

/* Learns the definition's kind and place, and writes them into it. */
static int locate(struct task *task, enum kube_goal goal) {
    struct kube_query *query = &task->query;
    struct value *metadata = value_get(task->definition, "metadata");
    const char *kind = value_get_text(task->definition, "kind", "");
    const char *api_version = value_get_text(task->definition, "apiVersion", "");
    query->name = texts_unless_empty(value_get_text(metadata, "name", NULL));
    query->namespace = texts_unless_empty(value_get_text(metadata, "namespace", NULL));
    if (kube_find_kind(task->kube, api_version, kind, &query->kind, task->err) < 0) {
        query->kind = (struct kube_kind){.kind = kind};
        return task->err->code == KUBE_NOT_FOUND && (task->dry_run || goal == KUBE_ABSENT) ? 0 : -1;
    }
    query->namespace =
        query->kind.namespaced ? query->namespace ?: kube_namespace(task->kube) : NULL;
    value_set_text(task->definition, "apiVersion", query->kind.api_version);
    value_set_text(task->definition, "kind", query->kind.kind);
    value_remove(metadata, value_text(task->arena, "namespace"));
    if (query->namespace)
        value_set_text(metadata, "namespace", query->namespace);
    return 0;
}

static int change_defined(struct task task, enum kube_goal goal, struct kube_outcomes *outcomes) {
    if (locate(&task, goal) < 0)
        return -1;
    bool is_generated =
        goal == KUBE_PRESENT && kube_field(task.definition, "metadata.generateName");
    if (task.wish->labels.len && (goal != KUBE_ABSENT || task.query.name))
        return error_set(task.err, "label_selectors is only for deleting, in place of a name");
    if (task.wish->labels.len && task.query.kind.plural)
        return delete_selected(task, outcomes);
    if (!task.query.name && !is_generated && !task.wish->labels.len)
        return error_set(task.err, "the %s has no name", task.query.kind.kind);
    return change_object(task, goal, outcomes);
}

int kube_change(struct function_context *ctx, const struct kube_wish *wish, const char *name,
                enum kube_goal goal, bool dry_run, struct kube_outcomes *outcomes,
                struct error *err) {
    const struct value *definitions = kube_definitions(ctx, wish, name, err);
    struct kube *kube = definitions ? kube_open(ctx, &wish->options, err) : NULL;
    for (size_t i = 0; kube && i < definitions->list.len; i++) {
        struct task task = {kube,      ctx->arena, wish, dry_run, definitions->list.items[i],
                            .err = err};
        if (change_defined(task, goal, outcomes) < 0)
            return -1;
    }
    return kube ? 0 : -1;
}
