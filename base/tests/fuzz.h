/* What the fuzzers of conversations share. An input is a script: a run of steps, each an action, an
 * option, a length in two bytes, and that many bytes. The harness supplies valid steps, which are
 * mixed in as libFuzzer mutates, so no corpus needs to be kept. */
#pragma once
#include "base/buf.h"
#include "base/rng.h"

#include <sys/param.h>

struct step {
    uint8_t action, option;
    struct str bytes;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static inline bool step_next(struct str *script, struct step *step) {
    if (script->len < 4)
        return false;
    const uint8_t *head = (const uint8_t *)script->data;
    size_t end = MIN(script->len, 4 + ((size_t)head[2] << 8 | head[3]));
    *step = (struct step){head[0], head[1], str_slice(*script, 4, end)};
    *script = str_slice(*script, end, script->len);
    return true;
}

static inline void step_write(struct buf *script, struct step step) {
    uint8_t head[] = {step.action, step.option, (uint8_t)(step.bytes.len >> 8),
                      (uint8_t)step.bytes.len};
    buf_add(script, str_bytes(head, sizeof head));
    buf_add(script, step.bytes);
}

/* Gives a valid step, whose bytes it appends to `bytes`. */
typedef struct step step_maker(struct rng *rng, struct buf *bytes);

/* Inserts a valid step, or mutates the bytes of one step, or the whole script. */
static inline size_t script_mutate(uint8_t *data, size_t size, size_t max_size, unsigned seed,
                                   step_maker *make) {
    struct rng rng = {seed};
    if (rng_below(&rng, 4) == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    CLEANUP(buf_free) struct buf script = {0}, bytes = {0};
    struct str rest = str_bytes(data, size);
    struct step step;
    size_t count = 0;
    for (struct str all = rest; step_next(&all, &step);)
        count++;
    for (size_t kept = rng_below(&rng, count + 1); kept > 0 && step_next(&rest, &step); kept--)
        step_write(&script, step);
    if (rng_below(&rng, 2) && step_next(&rest, &step)) {
        buf_add(&bytes, step.bytes);
        buf_reserve(&bytes, 256);
        bytes.len = LLVMFuzzerMutate((uint8_t *)bytes.data, bytes.len, bytes.len + 256);
    } else {
        step = make(&rng, &bytes);
    }
    step.bytes = buf_str(&bytes);
    step_write(&script, step);
    buf_add(&script, rest);
    size = MIN(script.len, max_size);
    memcpy(data, script.data, size);
    return size;
}
