/* The tree in Graphviz's language. A node's id is its address; this master's is "/". */
#include "base/utf8.h"
#include "cli/tree.h"

#include <inttypes.h>

struct graph {
    struct buf *text;
    struct arena *arena;
    const struct tree_style *style;
    struct value *written; /* The ids of nodes and edges so far. */
};

static const char *escape(struct arena *arena, const char *text) {
    CLEANUP(buf_free) struct buf harmless = {0}, escaped = {0};
    utf8_add_harmless(&harmless, str_of(text), "");
    for (size_t i = 0; i < harmless.len; i++) {
        if (harmless.data[i] == '"' || harmless.data[i] == '\\')
            buf_add_char(&escaped, '\\');
        buf_add_char(&escaped, harmless.data[i]);
    }
    return arena_str(arena, buf_str(&escaped)).data;
}

static bool is_new(struct graph *graph, const char *id) {
    size_t before = graph->written->map.len;
    value_set_bool(graph->written, id, true);
    return graph->written->map.len > before;
}

static const char *color_of(const struct value *node) {
    return !flag_of(node, "up") ? "red" : (tree_is_troubled(node) ? "orange" : "darkgreen");
}

static void add_node(struct graph *graph, const char *id, const struct value *node) {
    bool is_relay = value_get(node, "agents_up");
    buf_printf(graph->text, "    \"%s\" [shape=%s, color=%s, label=\"%s", id,
               is_relay ? "box" : "ellipse", color_of(node),
               escape(graph->arena, tree_label(graph->arena, node)));
    if (is_relay)
        buf_printf(graph->text, "\\n%s: %" PRId64 " up, %" PRId64 " down",
                   value_get_text(node, "health", ""), value_get_int(node, "agents_up", 0),
                   value_get_int(node, "agents_down", 0));
    struct items notes = items_of(tree_notes(graph->arena, node));
    for (size_t i = 0; i < notes.len; i++)
        buf_printf(graph->text, "\\n%s", notes.at[i]->str.data);
    buf_add_text(graph->text, "\"];\n");
}

static void add_edge(struct graph *graph, const char *edge, const struct value *node) {
    int64_t rtt_us = flag_of(node, "up") ? value_get_int(node, "rtt_us", 0) : 0;
    buf_printf(graph->text, "    %s [style=%s, color=%s, label=\"%s\"];\n", edge,
               flag_of(node, "in_use") ? "solid" : "dashed", flag_of(node, "up") ? "black" : "red",
               rtt_us > 0 ? tree_format_span(graph->arena, rtt_us) : "");
}

/* A node or an edge may come by several paths. Each is written from the best of them. */
static int rank(const struct value *node) {
    return flag_of(node, "up") ? !flag_of(node, "in_use") : 2;
}

static void add_path(struct graph *graph, const char *parent, const char *id,
                     const struct value *node) {
    if (is_new(graph, id))
        add_node(graph, id, node);
    const char *edge = parent ? arena_printf(graph->arena, "\"%s\" -> \"%s\"", parent, id) : NULL;
    if (edge && is_new(graph, edge))
        add_edge(graph, edge, node);
}

/* Two machines share the name in a conflict, so each id also says where its node hangs. */
static const char *id_of(struct graph *graph, const struct value *node, const char *suffix,
                         const struct place *parent) {
    bool apart = parent && flag_of(node, "conflict");
    return escape(graph->arena,
                  arena_printf(graph->arena, "%s%s%s%s", value_get_text(node, "name", ""), suffix,
                               apart ? " at " : "", apart ? parent->name : ""));
}

static const char *place_id(struct graph *graph, const struct place *place) {
    if (!place)
        return NULL;
    return value_get_text(place->item, "path", NULL) ? id_of(graph, place->item, "/", place->parent)
                                                     : "/";
}

static void add_place(struct graph *graph, const struct place *place, int wanted_rank) {
    const char *id = place_id(graph, place);
    if (rank(place->item) == wanted_rank)
        add_path(graph, place_id(graph, place->parent), id, place->item);
    struct items agents = items_of(value_get(place->item, "agents"));
    for (size_t i = 0; i < agents.len; i++)
        if (rank(agents.at[i]) == wanted_rank &&
            (!graph->style->only_troubled || tree_is_troubled(agents.at[i])))
            add_path(graph, id, id_of(graph, agents.at[i], "", place), agents.at[i]);
}

void tree_write_dot(struct output *out, const struct tree *tree, const struct tree_style *style) {
    struct graph graph = {&out->text, tree->arena, style, value_map(tree->arena)};
    buf_add_text(&out->text, "digraph mangrove {\n    rankdir=LR;\n");
    for (int wanted_rank = 0; wanted_rank <= 2; wanted_rank++)
        for (size_t i = 0; i < tree->len; i++)
            if (!tree->places[i].hidden)
                add_place(&graph, &tree->places[i], wanted_rank);
    buf_add_text(&out->text, "}\n");
}
