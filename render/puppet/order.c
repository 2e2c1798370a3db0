/* Each resource is two vertices, its start and its end, which are one unless it is a container. */
#include "render/puppet/order.h"

#include "base/repr.h"
#include "base/tree_path.h"

#include <ctype.h>

struct vertex {
    struct plan_group before[2]; /* Those that it follows, and those that also refresh it. */
    struct plan_group after;
    size_t waiting;
    size_t place; /* In the plan. */
};

struct graph {
    struct arena *arena;
    struct puppet_step *steps;
    size_t count;
    struct vertex *vertices;
    struct value *by_name; /* From "type name" to an index. */
    struct value *related; /* The pairs that the catalog itself orders. */
};

const struct puppet_step *puppet_step_of(const struct value *arguments) {
    return value_get(arguments, "step")->object.data;
}

const char *puppet_name_of(const struct puppet_step *step, const char *parameter) {
    return value_get_text(step->parameters, parameter, step->title);
}

const char *puppet_path_of(struct arena *arena, const struct puppet_step *step) {
    if (step->is_border || (strcmp(step->type, "file") != 0 && strcmp(step->type, "concat") != 0))
        return NULL;
    return tree_normalize(arena,
                          value_get_text(step->parameters, "path", puppet_name_of(step, "name")));
}

static size_t end_of(const struct graph *graph, size_t index) {
    return 2 * index + graph->steps[index].is_border;
}

static void connect(struct graph *graph, size_t first, size_t then, bool refreshes) {
    plan_group_add(graph->arena, &graph->vertices[then].before[refreshes], first);
    plan_group_add(graph->arena, &graph->vertices[first].after, then);
    graph->vertices[then].waiting++;
}

static bool read_index(const struct graph *graph, const struct value *list, size_t at,
                       size_t *index) {
    const struct value *number =
        value_is(list, VALUE_LIST) && at < list->list.len ? list->list.items[at] : NULL;
    *index = value_is(number, VALUE_INT) ? (size_t)number->integer : SIZE_MAX;
    return *index < graph->count;
}

static void add_name(struct graph *graph, const char *type, const char *name, size_t index) {
    value_put(graph->by_name, value_printf(graph->arena, "%s %s", type, name),
              value_int(graph->arena, (int64_t)index));
}

static void read_step(struct graph *graph, const struct value *entry, size_t index) {
    struct puppet_step *step = &graph->steps[index];
    *step = (struct puppet_step){value_get_text(entry, "type", ""),
                                 value_get_text(entry, "title", ""),
                                 entry,
                                 value_get(entry, "parameters"),
                                 value_list(graph->arena),
                                 .is_border = value_truthy(value_get(entry, "is_container"))};
    const struct value *noop = value_get(step->parameters, "noop");
    step->noop = value_truthy(noop) && !value_is_text(noop, "false");
    const char *path = puppet_path_of(graph->arena, step);
    add_name(graph, step->type, step->title, index);
    add_name(graph, path ? "file" : step->type, path ?: puppet_name_of(step, "name"), index);
    if (strcmp(step->type, "group") == 0 && value_get(step->parameters, "gid")) {
        CLEANUP(buf_free) struct buf gid = {0};
        repr_add_str(&gid, value_get(step->parameters, "gid"));
        add_name(graph, "group", buf_text(&gid), index);
    }
}

/* A refresh of a container reaches all in it, and a change in it counts as the container's. */
static void add_containment(struct graph *graph, size_t index) {
    struct puppet_step *step = &graph->steps[index];
    size_t container;
    if (step->is_border)
        connect(graph, 2 * index, end_of(graph, index), false);
    for (size_t i = 0; read_index(graph, value_get(step->entry, "containers"), i, &container);
         i++) {
        connect(graph, 2 * container, 2 * index, true);
        connect(graph, end_of(graph, index), end_of(graph, container), true);
        step->noop |= graph->steps[container].noop && !value_get(step->parameters, "noop");
    }
}

static int64_t find(const struct graph *graph, const char *type, const struct value *name) {
    CLEANUP(buf_free) struct buf key = {0};
    buf_printf(&key, "%s ", type);
    repr_add_str(&key, name);
    return value_get_int(graph->by_name, buf_text(&key), -1);
}

static struct value *pair_of(const struct graph *graph, size_t first, size_t then) {
    return value_int(graph->arena, (int64_t)(first * graph->count + then));
}

static bool is_absent(const struct puppet_step *step) {
    return value_is_text(value_get(step->parameters, "ensure"), "absent");
}

/* Returns whether the catalog has such a resource. A group can go only once its users have. */
static bool wait_for(struct graph *graph, size_t index, const char *type,
                     const struct value *name) {
    for (size_t i = 0; value_is(name, VALUE_LIST) && i < name->list.len; i++)
        wait_for(graph, index, type, name->list.items[i]);
    int64_t found = name ? find(graph, type, name) : -1;
    if (found < 0 || (size_t)found == index)
        return false;
    bool is_reversed = strcmp(type, "group") == 0 && is_absent(&graph->steps[found]) &&
                       is_absent(&graph->steps[index]);
    size_t first = is_reversed ? index : (size_t)found, then = is_reversed ? (size_t)found : index;
    if (!value_find(graph->related, pair_of(graph, then, first)))
        connect(graph, 2 * first, 2 * then, false);
    return true;
}

static void add_fragment(struct graph *graph, size_t index) {
    const struct value *target = value_get(graph->steps[index].parameters, "target");
    int64_t whole = target ? find(graph, "concat", target) : -1;
    whole = whole < 0 && target ? find(graph, "file", target) : whole;
    if (whole < 0)
        return;
    connect(graph, 2 * index, 2 * (size_t)whole, false);
    value_append(graph->steps[whole].fragments,
                 value_object(graph->arena, NULL, &graph->steps[index]));
}

static void add_implied(struct graph *graph, size_t index) {
    static const struct {
        const char *type, *parameter, *needs;
    } implied[] = {
        {"file", "owner", "user"},     {"file", "group", "group"},
        {"file", "target", "file"},    {"concat", "owner", "user"},
        {"concat", "group", "group"},  {"user", "gid", "group"},
        {"user", "groups", "group"},   {"exec", "cwd", "file"},
        {"exec", "user", "user"},      {"cron", "user", "user"},
        {"package", "source", "file"}, {"ssh_authorized_key", "user", "user"},
    };
    const struct puppet_step *step = &graph->steps[index];
    for (size_t i = 0; i < COUNT_OF(implied); i++)
        if (strcmp(implied[i].type, step->type) == 0)
            wait_for(graph, index, implied[i].needs,
                     value_get(step->parameters, implied[i].parameter));
    const char *command = puppet_name_of(step, "command"),
               *path = puppet_path_of(graph->arena, step);
    if (strcmp(step->type, "exec") == 0)
        wait_for(graph, index, "file",
                 value_str(graph->arena, str_bytes(command, strcspn(command, " \n"))));
    if (strcmp(step->type, "concat::fragment") == 0)
        add_fragment(graph, index);
    for (size_t len = path ? strlen(path) : 0; len-- > 0;)
        if (path[len] == '/' &&
            wait_for(graph, index, "file", value_str(graph->arena, str_bytes(path, len ?: 1))))
            break;
}

static int read_graph(struct graph *graph, const struct value *catalog, struct error *err) {
    const struct value *edges = value_get(catalog, "edges");
    for (size_t i = 0; i < graph->count; i++)
        read_step(graph, value_get(catalog, "resources")->list.items[i], i);
    for (size_t i = 0; i < edges->list.len; i++) {
        const struct value *edge = edges->list.items[i];
        size_t first, then;
        if (!read_index(graph, edge, 0, &first) || !read_index(graph, edge, 1, &then) ||
            edge->list.len != 3)
            return error_set(err, "the catalog is malformed");
        connect(graph, end_of(graph, first), 2 * then, value_truthy(edge->list.items[2]));
        value_put(graph->related, pair_of(graph, first, then), edge->list.items[2]);
    }
    for (size_t i = 0; i < graph->count; i++) {
        add_containment(graph, i);
        add_implied(graph, i);
    }
    return 0;
}

static void heap_push(struct arena *arena, struct plan_group *heap, size_t vertex) {
    size_t at = heap->len;
    plan_group_add(arena, heap, vertex);
    for (; at && heap->steps[(at - 1) / 2] > vertex; at = (at - 1) / 2)
        heap->steps[at] = heap->steps[(at - 1) / 2];
    heap->steps[at] = vertex;
}

static size_t heap_pop(struct plan_group *heap) {
    size_t least = heap->steps[0], moved = heap->steps[--heap->len], at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->len; at = child) {
        child += child + 1 < heap->len && heap->steps[child + 1] < heap->steps[child];
        if (heap->steps[child] > moved)
            break;
        heap->steps[at] = heap->steps[child];
    }
    heap->steps[at] = moved;
    return least;
}

static void add_step(struct plan *plan, struct graph *graph, size_t vertex) {
    struct puppet_step *step = &graph->steps[vertex / 2];
    char *label = arena_printf(graph->arena, "%s[%s]", step->type, step->title);
    struct value *arguments = value_map(graph->arena);
    for (size_t i = 0; step->type[i]; i++)
        label[i] =
            (char)(i == 0 || label[i - 1] == ':' ? toupper((unsigned char)label[i]) : label[i]);
    value_set(arguments, "step", value_object(graph->arena, NULL, step));
    graph->vertices[vertex].place = plan->len;
    plan_add_step(plan, &(struct plan_step){"puppet", step->is_border ? "border" : step->type,
                                            label, label, "puppet", .arguments = arguments});
}

static bool exists(const struct graph *graph, size_t vertex) {
    return vertex % 2 == 0 || graph->steps[vertex / 2].is_border;
}

/* Whatever still waits at the end is in a cycle or behind one, which plan_order reports. */
static void add_steps(struct plan *plan, struct graph *graph) {
    struct plan_group ready = {0};
    for (size_t i = 0; i < 2 * graph->count; i++)
        if (exists(graph, i) && !graph->vertices[i].waiting)
            heap_push(graph->arena, &ready, i);
    while (ready.len) {
        size_t vertex = heap_pop(&ready);
        const struct plan_group *after = &graph->vertices[vertex].after;
        add_step(plan, graph, vertex);
        for (size_t i = 0; i < after->len; i++)
            if (--graph->vertices[after->steps[i]].waiting == 0)
                heap_push(graph->arena, &ready, after->steps[i]);
    }
    for (size_t i = 0; i < 2 * graph->count; i++)
        if (graph->vertices[i].waiting)
            add_step(plan, graph, i);
}

int puppet_lay_out(struct plan *plan, const struct value *catalog, struct error *err) {
    struct arena *arena = plan->arena;
    const struct value *resources = value_get(catalog, "resources");
    if (!value_is(resources, VALUE_LIST) || !value_is(value_get(catalog, "edges"), VALUE_LIST))
        return error_set(err, "the catalog is malformed");
    struct graph graph = {arena,
                          arena_array(arena, resources->list.len, sizeof *graph.steps),
                          resources->list.len,
                          arena_array(arena, 2 * resources->list.len, sizeof *graph.vertices),
                          value_map(arena),
                          value_map(arena)};
    if (read_graph(&graph, catalog, err) < 0)
        return -1;
    add_steps(plan, &graph);
    for (size_t i = 0; i < 4 * graph.count; i++) {
        struct plan_group *group = &graph.vertices[i / 2].before[i % 2];
        for (size_t j = 0; j < group->len; j++)
            group->steps[j] = graph.vertices[group->steps[j]].place;
        if (group->len)
            plan_link(plan, graph.vertices[i / 2].place, i % 2 ? PLAN_WATCH : PLAN_REQUIRE, group);
    }
    return plan_order(plan, NULL, err);
}
