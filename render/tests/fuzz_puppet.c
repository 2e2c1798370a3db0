/* Any bytes, as a manifest and as a template. */
#include "render/puppet/erb.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct pp_node *node) {
    assert(node->height <= PUPPET_MAX_HEIGHT && node->text.data[node->text.len] == '\0');
    for (size_t i = 0; i < node->len; i++) {
        assert(!node->parts[i] || node->parts[i]->height < node->height);
        if (node->parts[i])
            check(node->parts[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    const struct pp_node *trees[] = {puppet_parse(arena, str_bytes(data, size), "f", &err),
                                     puppet_parse_epp(arena, str_bytes(data, size), "f", &err),
                                     erb_parse(arena, str_bytes(data, size), "f", &err)};
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        if (trees[i])
            check(trees[i]);
    return 0;
}
