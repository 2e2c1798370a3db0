/* `random` and `shuffle`. Roles seed them with a host's name to spread out cron jobs, so a seed
 * must give what it gives in Python: hence the Mersenne Twister, seeded and drawn from as there. */
#include "render/playbook/reuse.h"

#include <sodium.h>

enum {
    WORDS = 624,
    MIDDLE = 397,
};

struct twister {
    uint32_t state[WORDS];
    size_t next;
};

static size_t step_on(uint32_t *state, size_t i) {
    if (i + 1 < WORDS)
        return i + 1;
    state[0] = state[WORDS - 1];
    return 1;
}

static void seed_with(struct twister *twister, const uint32_t *key, size_t len) {
    uint32_t *state = twister->state;
    state[0] = 19650218;
    for (uint32_t i = 1; i < WORDS; i++)
        state[i] = 1812433253U * (state[i - 1] ^ state[i - 1] >> 30) + i;
    size_t i = 1;
    for (size_t k = 0; k < WORDS || k < len; k++, i = step_on(state, i))
        state[i] = (state[i] ^ (state[i - 1] ^ state[i - 1] >> 30) * 1664525U) + key[k % len] +
                   (uint32_t)(k % len);
    for (size_t k = 1; k < WORDS; k++, i = step_on(state, i))
        state[i] = (state[i] ^ (state[i - 1] ^ state[i - 1] >> 30) * 1566083941U) - (uint32_t)i;
    state[0] = 0x80000000U;
}

/* A seed as the bytes of one large number, with the most significant first. */
static struct str seed_bytes(struct render *r, struct value *seed) {
    bool textual = !jinja_is_absent(seed) && !jinja_is_integer(seed);
    struct str text = textual ? jinja_text(r, seed) : STR("");
    size_t len = text.len + crypto_hash_sha512_BYTES;
    unsigned char *bytes = arena_alloc(r->arena, len);
    memcpy(bytes, text.data, text.len);
    if (textual) {
        crypto_hash_sha512(bytes + text.len, bytes, text.len);
    } else if (jinja_is_absent(seed)) {
        randombytes_buf(bytes, len);
    } else {
        int64_t number = jinja_need_int(r, seed);
        uint64_t size = number < 0 ? -(uint64_t)number : (uint64_t)number;
        for (size_t i = len; size; size >>= 8)
            bytes[--i] = (unsigned char)size;
    }
    return str_bytes(bytes, len);
}

static void start(struct render *r, struct twister *twister, struct value *seed) {
    struct str bytes = seed_bytes(r, seed);
    size_t len = (bytes.len + 3) / 4;
    uint32_t *key = arena_array(r->arena, len, sizeof *key);
    for (size_t i = 0; i < bytes.len; i++)
        key[i / 4] |= (uint32_t)(unsigned char)bytes.data[bytes.len - 1 - i] << 8 * (i % 4);
    while (len > 1 && !key[len - 1])
        len--;
    jinja_spend(r, WORDS + bytes.len);
    seed_with(twister, key, len);
    twister->next = 0;
}

static uint32_t draw(struct twister *twister) {
    uint32_t *state = twister->state;
    size_t i = twister->next++ % WORDS;
    uint32_t y = (state[i] & 0x80000000U) | (state[(i + 1) % WORDS] & 0x7fffffffU);
    y = state[i] = state[(i + MIDDLE) % WORDS] ^ y >> 1 ^ (y & 1 ? 0x9908b0dfU : 0);
    y ^= y >> 11;
    y ^= y << 7 & 0x9d2c5680U;
    y ^= y << 15 & 0xefc60000U;
    return y ^ y >> 18;
}

/* `bound` is not 0. */
static uint64_t draw_below(struct twister *twister, uint64_t bound) {
    int bits = 64 - __builtin_clzll(bound);
    uint64_t number;
    do {
        number = draw(twister);
        number = bits <= 32 ? number >> (32 - bits)
                            : number | (uint64_t)(draw(twister) >> (64 - bits)) << 32;
    } while (number >= bound);
    return number;
}

static struct value *run_random(struct render *r, const struct call *c) {
    struct twister twister;
    start(r, &twister, c->arg[2]);
    if (!jinja_is_integer(c->self)) {
        const struct value *items = jinja_items(r, c->self);
        if (!items->list.len)
            jinja_fail(r, "there is nothing to choose from");
        return items->list.items[draw_below(&twister, items->list.len)];
    }
    int64_t first = jinja_int_or(r, c->arg[0], 0), end = jinja_need_int(r, c->self);
    int64_t step = jinja_int_or(r, c->arg[1], 1);
    if (first >= end || step < 1)
        jinja_fail(r, "there is nothing to choose from");
    uint64_t count = ((uint64_t)end - (uint64_t)first - 1) / (uint64_t)step + 1;
    return jinja_int(r, (int64_t)((uint64_t)first + (uint64_t)step * draw_below(&twister, count)));
}

static struct value *run_shuffle(struct render *r, const struct call *c) {
    struct twister twister;
    start(r, &twister, c->arg[0]);
    struct value *list = jinja_items_copy(r, c->self), **items = list->list.items;
    for (size_t left = list->list.len; left > 1; left--) {
        size_t chosen = draw_below(&twister, left);
        struct value *last = items[left - 1];
        items[left - 1] = items[chosen];
        items[chosen] = last;
    }
    return list;
}

const struct builtin playbook_chance_filters[] = {
    {"random", run_random, .parameters = {"start", "step", "seed"}},
    {"shuffle", run_shuffle, .parameters = {"seed"}},
    {0},
};
