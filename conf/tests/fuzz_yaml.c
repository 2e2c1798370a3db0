/* Any bytes are refused or read, and what was read can be written in each layout. */
#include "conf/yaml.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    const struct value *value = yaml_load(arena, str_bytes(data, size), "input", NULL, &err);
    if (value) {
        CLEANUP(buf_free) struct buf out = {0};
        yaml_add(&out, value, &(struct yaml_style){.layout = size % 3, .allow_unicode = size & 1});
        assert(str_ends_with(buf_str(&out), STR("\n")));
    }
    return 0;
}
