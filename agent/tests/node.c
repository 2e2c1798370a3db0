#include "agent/tests/node.h"

#include "agent/grains.h"
#include "base/file.h"
#include "base/repr.h"
#include "conf/yaml.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

int node_setup(void **state) {
    struct arena *arena = arena_new();
    struct node *node = *state = arena_alloc(arena, sizeof *node);
    *node = (struct node){arena, .folder = mkdtemp(arena_printf(arena, "/tmp/mangrove-XXXXXX"))};
    assert_non_null(node->folder);
    node_write(node, "minion",
               arena_printf(arena,
                            "{id: node1.example.test, root_dir: %s, result_max_bytes: 2000000,"
                            " grains: {rack: from-config}}",
                            node->folder));
    struct error err;
    if (!(node->conf = conf_load(CONF_MINION, node->folder, &err)) ||
        !(node->grains = grains_collect(arena, node->conf, &err)))
        fail_msg("%s", err.text);
    return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int type,
                        UNUSED struct FTW *place) {
    return remove(path);
}

int node_teardown(void **state) {
    struct node *node = *state;
    int outcome = nftw(node->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    conf_free(node->conf);
    arena_free(node->arena);
    return outcome;
}

const char *node_path(struct node *node, const char *path) {
    return arena_printf(node->arena, "%s/%s", node->folder, path);
}

void node_write(struct node *node, const char *path, const char *text) {
    struct error err;
    if (file_make_parents(node_path(node, path), 0755, &err) < 0 ||
        file_replace(node_path(node, path), str_of(text), 0644, &err) < 0)
        fail_msg("%s", err.text);
}

const char *node_read(struct node *node, const char *path) {
    CLEANUP(buf_free) struct buf text = {0};
    struct error err;
    if (file_read(node_path(node, path), SIZE_MAX, &text, &err) < 0)
        fail_msg("%s", err.text);
    return arena_str(node->arena, buf_str(&text)).data;
}

struct value *node_yaml(struct node *node, const char *yaml) {
    struct error err;
    struct value *value = yaml_load(node->arena, str_of(yaml), "test", NULL, &err);
    if (!value)
        fail_msg("%s", err.text);
    return value;
}

struct function_result node_call(struct node *node, const char *yaml) {
    return function_run_call(node->conf, node->grains, node->arena, node_yaml(node, yaml));
}

const char *node_repr(struct node *node, const struct value *value) {
    assert_non_null(value);
    CLEANUP(buf_free) struct buf text = {0};
    repr_add(&text, value);
    return arena_str(node->arena, buf_str(&text)).data;
}
