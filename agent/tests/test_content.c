/* A job whose files and pillar come from a source that stands in for a master. */
#include "agent/content.h"
#include "agent/tests/node.h"
#include "render/roots.h"

#include <errno.h>

struct master {
    struct node *node;
    const struct files *roots;
    const char *unreachable; /* A path that cannot be had. */
    int pillars_served;
    bool has_no_pillar;
};

static struct value *environments(void *data, struct arena *arena, struct error *err) {
    return files_environments(((struct master *)data)->roots, arena, err);
}

static int open_file(void *data, const char *env, const char *path, int *fd, struct buf *location,
                     struct error *err) {
    const struct master *master = data;
    if (master->unreachable && strcmp(path, master->unreachable) == 0)
        return error_set_code(err, ENOENT, "the link is down");
    return files_open(master->roots, env, str_of(path), fd, location, err);
}

static struct value *serve_pillar(void *data, UNUSED struct arena *arena,
                                  UNUSED const struct pillar_request *request,
                                  UNUSED enum pillar_age age, struct error *err) {
    struct master *master = data;
    master->pillars_served++;
    error_format(err, 0, "the link is down");
    return master->has_no_pillar ? NULL : node_yaml(master->node, "{tier: gold}");
}

static struct value *serve_settings(void *data, UNUSED struct arena *arena,
                                    UNUSED struct error *err) {
    return node_yaml(((struct master *)data)->node, "{state_top: site.sls, id: intruder}");
}

static struct function_result run(struct master *master, const char *call) {
    static const struct files_ops ops = {.environments = environments, .open = open_file};
    struct node *node = master->node;
    struct error err;
    const char *roots = arena_printf(node->arena, "base: ['%s']", node->folder);
    master->roots = roots_new(node->arena, node_yaml(node, roots), NULL, &err);
    struct content_source source = {master, &(struct files){&ops, master}, serve_pillar,
                                    .settings = serve_settings};
    return function_run_from(&source, node->conf, node->grains, node->arena, node_yaml(node, call));
}

static void pillar_is_fetched_once_and_only_if_needed(void **state) {
    struct master master = {.node = *state};
    node_write(*state, "s.sls", "{{ pillar.tier }}-{{ salt['config.get']('tier') }}: test.nop");
    assert_int_equal(run(&master, "{fun: config.get, arg: [cachedir]}").retcode, 0);
    assert_int_equal(master.pillars_served, 0);
    assert_non_null(value_get(run(&master, "{fun: state.show_sls, arg: [s]}").value, "gold-gold"));
    assert_int_equal(master.pillars_served, 1);
}

static void without_pillar_nothing_runs(void **state) {
    struct master master = {.node = *state, .has_no_pillar = true};
    struct function_result result = run(&master, "{fun: state.single, arg: [test.nop, x]}");
    assert_int_equal(result.retcode, 5);
    assert_mentions(node_repr(*state, result.value), "the link is down");
}

static void a_file_that_cannot_be_had_is_not_a_missing_one(void **state) {
    node_write(*state, "s/init.sls", "{% include 'part' ignore missing %}\nfallback: test.nop");
    const char *paths[] = {"s.sls", "part"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct master master = {.node = *state, .unreachable = paths[i]};
        struct function_result result = run(&master, "{fun: state.show_sls, arg: [s]}");
        assert_mentions(node_repr(*state, result.value), "the link is down");
    }
}

static void only_shared_settings_are_taken_over(void **state) {
    struct master master = {.node = *state};
    node_write(*state, "site.sls", "base: {'*': [\"{{ opts.id == 'intruder' }}x\"]}");
    assert_repr(*state, run(&master, "{fun: state.show_top}").value, "{'base': ['Falsex']}");
}

static void a_master_compiles_pillar_for_any_agent(void **state) {
    struct node *node = *state;
    struct error err;
    node_write(node, "top.sls", "base: {'G@role:db and db*': [p]}");
    node_write(node, "p.sls",
               "who: {{ [opts.id, salt['grains.get']('role'), salt['match.glob']('db7')] }}");
    node_write(node, "master",
               arena_printf(node->arena, "id: top\npillar_roots: {base: ['%s']}", node->folder));
    CLEANUP(conf_freep) struct conf *conf = conf_load(CONF_MASTER, node->folder, &err);
    assert_non_null(conf);
    struct pillar_request request = {"db7", .grains = node_yaml(node, "{role: db}")};
    assert_repr(node, content_compile_pillar(node->arena, conf, &request, &err),
                "{'who': ['db7', 'db', True]}");
    request.name = "web1";
    assert_repr(node, content_compile_pillar(node->arena, conf, &request, &err), "{}");
    assert_true(value_is_text(value_get(content_shared_settings(node->arena, conf), "state_top"),
                              "top.sls"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NODE_TEST(pillar_is_fetched_once_and_only_if_needed),
        NODE_TEST(without_pillar_nothing_runs),
        NODE_TEST(a_file_that_cannot_be_had_is_not_a_missing_one),
        NODE_TEST(only_shared_settings_are_taken_over),
        NODE_TEST(a_master_compiles_pillar_for_any_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
