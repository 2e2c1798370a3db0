#include "cli/tree.h"
#include "ops/tests/fixture.h"

#define WELL "up: true, in_use: true, version: '1.0', rtt_us: 250"

/* web1 hangs below two relays, and one of those is down. */
static const char mesh[] =
    "- {name: top, path: null, up: true, in_use: true, version: '1.0', health: degraded,\n"
    "   agents_up: 2, agents_down: 1, parents: [{host: hq, up: false, problem: key pending}],\n"
    "   agents: [{name: hq1, " WELL ", skew_s: -3, clone: true}]}\n"
    "- {name: east, path: '', up: false, last_seen: 400, health: down, agents_up: 0,\n"
    "   agents_down: 2, agents: [{name: web1, last_seen: 990}, {name: \"a\\\"\\e\"}]}\n"
    "- {name: west, path: '', " WELL ", health: full, agents_up: 1, agents_down: 0}\n"
    "- {name: w1, path: west/, " WELL ", health: full, agents_up: 1, agents_down: 0,\n"
    "   agents: [{name: web1, " WELL ", skew_s: 1}]}\n";

static const struct tree_filter everything = {.depth = -1};
static const struct tree_style plain = {.columns = 80, .max_relays = SIZE_MAX, .now_s = 1000};

static const char *show(typeof(tree_draw) *draw, const struct value *items,
                        struct tree_filter filter, struct tree_style style) {
    struct output out = {0};
    struct tree tree = tree_build(test_arena(), items, &filter);
    draw(&out, &tree, &style);
    const char *text = arena_str(test_arena(), buf_str(&out.text)).data;
    buf_free(&out.text);
    return text;
}

/* Returns the number of lines. */
static size_t assert_fits(const char *text) {
    size_t lines = 0, width = 0;
    for (; *text; text++) {
        lines += *text == '\n';
        width = *text == '\n' ? 0 : width + ((*text & 0xc0) != 0x80);
        assert_in_range(width, 0, 80);
    }
    return lines;
}

static void a_small_mesh_is_drawn_whole(UNUSED void **state) {
    assert_string_equal(show(tree_draw, from_yaml(mesh), everything, plain),
                        "Parent hq is down: key pending\n\n"
                        "NAME           STATE         UP   DOWN     RTT  VERSION SEEN\n"
                        "top            degraded       2      1          1.0     now\n"
                        "├─ hq1         up                      0.25 ms  1.0     now\n"
                        "│  ! clone: two processes use its key\n"
                        "│  ! clock skew: 3 s behind\n"
                        "├─ east/       down           0      2                  10m\n"
                        "│  ├─ web1     down                                     10s\n"
                        "│  └─ a\"\\x1b   down                                     never\n"
                        "└─ west/       full           1      0 0.25 ms  1.0     now\n"
                        "   └─ w1/      full           1      0 0.25 ms  1.0     now\n"
                        "      └─ web1  up                      0.25 ms  1.0     now\n");
}

static void filters_prune(UNUSED void **state) {
    const char *text = show(tree_draw, from_yaml(mesh), (struct tree_filter){.depth = 1}, plain);
    assert_mentions(text, "west/ (+1)");
    assert_null(strstr(text, "web1"));
    text = show(tree_draw, from_yaml(mesh), (struct tree_filter){false, -1, "down"}, plain);
    assert_mentions(text, "east/");
    assert_null(strstr(text, "west"));
}

static void a_graph_has_each_node_once(UNUSED void **state) {
    const char *text = show(tree_write_dot, from_yaml(mesh), everything, plain);
    assert_mentions(text, "\n    \"web1\" [shape=ellipse, color=darkgreen");
    assert_null(strstr(text, "\n    \"web1\" [shape=ellipse, color=red"));
    assert_mentions(text, "\"w1/\" -> \"web1\" [style=solid");
    assert_mentions(text, "\"east/\" -> \"web1\" [style=dashed, color=red");
    assert_mentions(text, "label=\"a\\\"\\\\x1b\"");
}

static void add_relay(struct value *items, const char *path, const char *name, const char *health) {
    value_append(items, from_yaml(arena_printf(test_arena(),
                                               "{name: %s, path: %s, " WELL ", health: %s, "
                                               "agents_up: 100, agents_omitted: 100}",
                                               name, path, health)));
}

static void a_large_fleet_shows_its_trouble_on_one_screen(UNUSED void **state) {
    struct arena *arena = test_arena();
    struct value *items = value_list(arena);
    add_relay(items, "null", "top", "degraded");
    for (int i = 0; i < 20; i++) {
        add_relay(items, "''", arena_printf(arena, "dc%d", i), i == 17 ? "degraded" : "full");
        for (int j = 0; j < 50; j++)
            add_relay(items, arena_printf(arena, "dc%d/", i), arena_printf(arena, "r%d-%d", i, j),
                      i == 17 && j == 44 ? "degraded" : "full");
    }
    struct tree_style style = {
        .columns = 80, .max_relays = 10, .fold_settled = true, .only_troubled = true};
    const char *text = show(tree_draw, items, everything, style);
    assert_mentions(text, "r17-44/");
    assert_mentions(text, "dc0/ (+50)");
    assert_mentions(text, "40 more relays: 4000 agents up");
    assert_int_equal(assert_fits(text), 26);
}

static void a_deep_tree_keeps_to_its_columns(UNUSED void **state) {
    struct value *items = value_list(test_arena());
    add_relay(items, "null", "top", "full");
    const char *path = "";
    for (int i = 0; i < 16; i++) {
        const char *name = arena_printf(test_arena(), "relay%d.site.example.org", i);
        add_relay(items, arena_printf(test_arena(), "'%s'", path), name, "full");
        path = arena_printf(test_arena(), "%s%s/", path, name);
    }
    const char *text = show(tree_draw, items, everything, plain);
    assert_mentions(text, "relay15.site.example.org/\n");
    assert_fits(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_mesh_is_drawn_whole),
        cmocka_unit_test(filters_prune),
        cmocka_unit_test(a_graph_has_each_node_once),
        cmocka_unit_test(a_large_fleet_shows_its_trouble_on_one_screen),
        cmocka_unit_test(a_deep_tree_keeps_to_its_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
