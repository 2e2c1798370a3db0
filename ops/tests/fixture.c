#include "ops/tests/fixture.h"

#include "base/repr.h"
#include "conf/yaml.h"

struct arena *test_arena(void) {
    static struct arena *arena;
    return arena = arena ?: arena_new();
}

struct value *from_yaml(const char *text) {
    struct error err;
    struct value *value = yaml_load(test_arena(), str_of(text), "test", NULL, &err);
    if (!value)
        fail_msg("%s", err.text);
    return value;
}

const char *as_repr(const struct value *value) {
    CLEANUP(buf_free) struct buf text = {0};
    repr_add(&text, value);
    return arena_str(test_arena(), buf_str(&text)).data;
}
