/* The drawn tree. Rows are gathered first, so that the column of names is no wider than needed. */
#include "base/utf8.h"
#include "cli/tree.h"

#include <inttypes.h>

enum {
    FIGURES_WIDTH = 48, /* Everything right of the names. */
    GUIDE_WIDTH = 3,
    VERSION_WIDTH = 7,
};

struct row {
    const char *guides; /* What stands before the name. */
    const char *under;  /* What stands before further lines, and before the rows of children. */
    size_t depth;
    const char *label;
    const struct value *node; /* NULL for a row that stands for what is left out. */
};

struct drawing {
    struct output *out;
    const struct tree_style *style;
    struct arena *arena;
    struct row *rows;
    size_t len, cap;
    size_t name_width;
    bool folded;
};

static struct row add_row(struct drawing *drawing, struct row row) {
    CLEANUP(buf_free) struct buf harmless = {0};
    utf8_add_harmless(&harmless, str_of(row.label), "");
    row.label = arena_str(drawing->arena, buf_str(&harmless)).data;
    size_t width = row.depth * GUIDE_WIDTH + harmless.len;
    if (row.node && width > drawing->name_width && width + FIGURES_WIDTH < drawing->style->columns)
        drawing->name_width = width;
    drawing->rows =
        arena_grow(drawing->arena, drawing->rows, drawing->len, &drawing->cap, sizeof row);
    return drawing->rows[drawing->len++] = row;
}

/* The children of one row. `left` counts down, to find the last. */
struct branch {
    struct drawing *drawing;
    struct row parent;
    size_t left;
};

static struct row add_child(struct branch *branch, const char *label, const struct value *node) {
    struct arena *arena = branch->drawing->arena;
    bool last = --branch->left == 0;
    const char *above = branch->parent.under;
    return add_row(branch->drawing,
                   (struct row){arena_printf(arena, "%s%s", above, last ? "└─ " : "├─ "),
                                arena_printf(arena, "%s%s", above, last ? "   " : "│  "),
                                branch->parent.depth + 1, label, node});
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static const char *relay_label(struct drawing *drawing, const struct place *place, bool closed) {
    const char *path = value_get_text(place->item, "path", NULL);
    const char *more = closed ? arena_printf(drawing->arena, " (+%zu)", place->relays_below) : "";
    return arena_printf(drawing->arena, "%s%s%s%s", path && !place->parent ? path : "", place->name,
                        path ? "/" : "", more);
}

static bool is_closed(const struct drawing *drawing, const struct place *place) {
    return drawing->style->fold_settled && place->parent &&
           (!place->troubled || !flag_of(place->item, "up"));
}

static void add_below(struct drawing *drawing, const struct place *place, struct row row);

static void add_relay(struct branch *branch, const struct place *place) {
    struct drawing *drawing = branch->drawing;
    bool closed = is_closed(drawing, place);
    bool hides_relays = place->relays_below && (closed || !place->child_count);
    struct row row = add_child(branch, relay_label(drawing, place, hides_relays), place->item);
    drawing->folded |= closed;
    if (!closed)
        add_below(drawing, place, row);
}

/* Keeps the master's order, and leaves out healthy relays before troubled ones. */
static void add_relays(struct branch *branch, const struct place *place, size_t shown) {
    size_t troubled = 0;
    for (size_t i = 0; i < place->child_count; i++)
        troubled += place->children[i]->troubled;
    size_t room[2] = {shown > troubled ? shown - troubled : 0, shown}; /* By `troubled`. */
    int64_t up = 0, down = 0, rest = (int64_t)(place->child_count - shown);
    for (size_t i = 0; i < place->child_count; i++) {
        const struct place *child = place->children[i];
        if (room[child->troubled]) {
            room[child->troubled]--;
            add_relay(branch, child);
        } else {
            up += value_get_int(child->item, "agents_up", 0);
            down += value_get_int(child->item, "agents_down", 0);
        }
    }
    if (rest)
        add_child(branch,
                  arena_printf(branch->drawing->arena,
                               "%" PRId64 " more relay%s: %" PRId64 " agents up, %" PRId64 " down",
                               rest, plural(rest), up, down),
                  NULL);
}

static void add_below(struct drawing *drawing, const struct place *place, struct row row) {
    const struct tree_style *style = drawing->style;
    struct items agents = items_of(value_get(place->item, "agents"));
    size_t listed = 0;
    while (listed < agents.len && (!style->only_troubled || tree_is_troubled(agents.at[listed])))
        listed++;
    int64_t more = value_get_int(place->item, "agents_omitted", 0) + (int64_t)(agents.len - listed);
    size_t relays = place->child_count < style->max_relays ? place->child_count : style->max_relays;
    bool cuts_relays = relays < place->child_count, cuts_agents = listed && more;
    struct branch branch = {drawing, row, listed + cuts_agents + relays + cuts_relays};
    drawing->folded |= more || cuts_relays;
    for (size_t i = 0; i < listed; i++)
        add_child(&branch, tree_label(drawing->arena, agents.at[i]), agents.at[i]);
    if (cuts_agents)
        add_child(&branch,
                  arena_printf(drawing->arena, "%" PRId64 " more agent%s", more, plural(more)),
                  NULL);
    add_relays(&branch, place, relays);
}

static enum color state_color(const char *state) {
    if (strcmp(state, "down") == 0)
        return COLOR_LIGHT_RED;
    if (strcmp(state, "degraded") == 0 || strcmp(state, "unused") == 0)
        return COLOR_LIGHT_YELLOW;
    return strcmp(state, "standby") == 0 ? COLOR_CYAN : COLOR_GREEN;
}

static void print_figures(const struct drawing *drawing, const struct value *node) {
    struct output *out = drawing->out;
    const char *state = tree_state(node), *version = value_get_text(node, "version", "");
    int64_t rtt_us = flag_of(node, "up") ? value_get_int(node, "rtt_us", 0) : 0;
    output_color(out, state_color(state));
    buf_printf(&out->text, "  %-8s", state);
    output_color(out, COLOR_NONE);
    if (value_get(node, "agents_up"))
        buf_printf(&out->text, " %7" PRId64 " %6" PRId64, value_get_int(node, "agents_up", 0),
                   value_get_int(node, "agents_down", 0));
    else
        buf_repeat(&out->text, ' ', 15);
    buf_printf(&out->text, " %7s  ", rtt_us > 0 ? tree_format_span(drawing->arena, rtt_us) : "");
    output_add_text(
        out, str_of(arena_printf(drawing->arena, "%-*.*s", VERSION_WIDTH, VERSION_WIDTH, version)));
    buf_printf(&out->text, " %s\n", tree_format_seen(drawing->arena, node, drawing->style->now_s));
}

static void print_notes(const struct drawing *drawing, const struct row *row) {
    struct output *out = drawing->out;
    struct items notes = items_of(tree_notes(drawing->arena, row->node));
    for (size_t i = 0; i < notes.len; i++) {
        buf_add_text(&out->text, row->under);
        output_color(out, COLOR_LIGHT_YELLOW);
        buf_printf(&out->text, "! %s", notes.at[i]->str.data);
        output_color(out, COLOR_NONE);
        buf_add_char(&out->text, '\n');
    }
}

static void print_serves(const struct drawing *drawing, const struct row *row) {
    const struct value *serves = value_get(row->node, "serves");
    struct items envs = items_of(value_get(serves, "files"));
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < envs.len; i++)
        buf_printf(&text, "%s%s%s", i ? ", " : "files (",
                   value_is(envs.at[i], VALUE_STR) ? envs.at[i]->str.data : "?",
                   i + 1 < envs.len ? "" : ")");
    if (flag_of(serves, "pillar"))
        buf_add_text(&text, envs.len ? " and pillar" : "pillar");
    if (!text.len)
        return;
    buf_printf(&drawing->out->text, "%sserves ", row->under);
    output_add_text(drawing->out, buf_str(&text));
    buf_add_char(&drawing->out->text, '\n');
}

static void print_row(const struct drawing *drawing, const struct row *row) {
    struct buf *text = &drawing->out->text;
    size_t indent = row->depth * GUIDE_WIDTH, width = indent + strlen(row->label);
    buf_add_text(text, row->guides);
    buf_add_text(text, row->label);
    if (!row->node || width > drawing->name_width)
        buf_add_char(text, '\n');
    if (!row->node)
        return;
    if (width > drawing->name_width) { /* Its figures get a line of their own. */
        width = indent <= drawing->name_width ? indent : 0;
        buf_add_text(text, width ? row->under : "");
    }
    buf_repeat(text, ' ', drawing->name_width - width);
    print_figures(drawing, row->node);
    print_serves(drawing, row);
    print_notes(drawing, row);
}

static void print_parents(struct output *out, const struct value *item) {
    struct items parents = items_of(value_get(item, "parents"));
    for (size_t i = 0; i < parents.len; i++) {
        const char *problem = value_get_text(parents.at[i], "problem", "");
        bool up = flag_of(parents.at[i], "up");
        buf_add_text(&out->text, "Parent ");
        output_add_text(out, str_of(value_get_text(parents.at[i], "host", "")));
        buf_printf(&out->text, " is %s", up ? "up" : (*problem ? "down: " : "down"));
        output_add_text(out, str_of(up ? "" : problem));
        buf_add_text(&out->text, i + 1 < parents.len ? "\n" : "\n\n");
    }
}

void tree_draw(struct output *out, const struct tree *tree, const struct tree_style *style) {
    struct drawing drawing = {
        .out = out, .style = style, .arena = tree->arena, .name_width = strlen("NAME")};
    for (const struct place *place = tree->places; place < tree->places + tree->len; place++) {
        if (place->parent)
            continue;
        print_parents(out, place->item);
        struct row root = {"", "", 0, relay_label(&drawing, place, false), place->item};
        add_below(&drawing, place, add_row(&drawing, root));
    }
    buf_printf(&out->text, "%-*s  %-8s %7s %6s %7s  %-*s %s\n", (int)drawing.name_width, "NAME",
               "STATE", "UP", "DOWN", "RTT", VERSION_WIDTH, "VERSION", "SEEN");
    for (size_t i = 0; i < drawing.len; i++)
        print_row(&drawing, &drawing.rows[i]);
    if (drawing.folded)
        buf_add_text(
            &out->text,
            "\nNot every node is listed: see --subtree, --depth, --agents and --relays.\n");
}
