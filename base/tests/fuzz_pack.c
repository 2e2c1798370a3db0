/* Any bytes are refused or read, and what was read can be packed and read again. */
#include "base/pack.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    struct unpacker cursor = {.rest = str_bytes(data, size)};
    unpack_skip(&cursor);
    const struct value *value = unpack_value(arena, str_bytes(data, size), &err);
    if (value) {
        pack_value(&out, value);
        value = unpack_value(arena, buf_str(&out), &err);
        assert(value && unpack_done(&cursor));
    }
    return 0;
}
