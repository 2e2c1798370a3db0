/* An agent's conf and grains in a temporary folder, for tests that call functions. */
#pragma once
#include "agent/function.h"
#include "base/tests/unit.h"

struct node {
    struct arena *arena;
    const char *folder;
    struct conf *conf;
    const struct value *grains;
};

/* For cmocka: `*state` is a struct node. */
int node_setup(void **state);
int node_teardown(void **state);
#define NODE_TEST(function) cmocka_unit_test_setup_teardown(function, node_setup, node_teardown)

/* `path` is relative to the node's folder. */
const char *node_path(struct node *node, const char *path);
void node_write(struct node *node, const char *path, const char *text);
const char *node_read(struct node *node, const char *path);

struct value *node_yaml(struct node *node, const char *yaml);
/* Runs a call that is written in YAML. */
struct function_result node_call(struct node *node, const char *yaml);

/* Compares with Python's repr(). */
#define assert_repr(node, value, text) assert_string_equal(node_repr(node, value), text)
const char *node_repr(struct node *node, const struct value *value);
