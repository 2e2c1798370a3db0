#include "base/pack.h"
#include "base/tests/unit.h"
#include "topology/grainset.h"

static void pack_numbered(struct buf *out, size_t first, size_t count, int64_t salt) {
    pack_map(out, count);
    for (size_t i = first; i < first + count; i++) {
        CLEANUP(freep) char *key = xasprintf("key%zu", i);
        pack_str(out, str_of(key));
        pack_list(out, 1);
        pack_int(out, (int64_t)i + salt);
    }
}

static void grains_pack_again_to_the_bytes_that_were_signed(void **state UNUSED) {
    /* A wide header, a key that is no string, a wide integer and a repeated key. */
    const struct str odd = STR("\xde\0\3\1\xc0\xa1k\xcd\0\1\xa1k\2");
    CLEANUP(buf_free) struct buf again = {0};
    struct atoms atoms;
    struct grain_pool pool;
    atoms_init(&atoms);
    grain_pool_init(&pool, &atoms);
    struct grainset *grains = grainset_new(&pool, odd);
    grainset_pack(grains, &again);
    assert_true(str_equal(buf_str(&again), odd));
    assert_int_equal(grainset_get(grains, STR(""), &(struct grainset_hint){0}).len, 0);
    grainset_free(&pool, grains);
    for (size_t len = 0; len < odd.len; len++)
        assert_null(grainset_new(&pool, str_slice(odd, 0, len)));
    assert_null(grainset_new(&pool, STR("\x80\1")));
    assert_null(grainset_new(&pool, STR("\x90")));
    again.len = 0;
    pack_numbered(&again, 0, 4097, 0);
    assert_null(grainset_new(&pool, buf_str(&again)));
    assert_int_equal(atoms.bytes, 0);
    grain_pool_free(&pool);
    atoms_free(&atoms);
}

static void one_hint_serves_agents_with_different_keys(void **state UNUSED) {
    struct grainset *fleet[200];
    struct grainset_hint hint = {0};
    struct atoms atoms;
    struct grain_pool pool;
    struct rng rng = {1};
    atoms_init(&atoms);
    grain_pool_init(&pool, &atoms);
    for (size_t i = 0; i < COUNT_OF(fleet); i++) {
        CLEANUP(buf_free) struct buf packed = {0};
        size_t first = rng_below(&rng, 4);
        int64_t salt = (int64_t)rng_below(&rng, 3);
        pack_numbered(&packed, first, 20, salt);
        fleet[i] = grainset_new(&pool, buf_str(&packed));
        CLEANUP(buf_free) struct buf again = {0};
        grainset_pack(fleet[i], &again);
        assert_true(str_equal(buf_str(&again), buf_str(&packed)));
        struct unpacker found = {.rest = grainset_get(fleet[i], STR("key2"), &hint)};
        assert_int_equal(unpack_list(&found), first <= 2);
        assert_int_equal(unpack_int(&found), first <= 2 ? 2 + salt : 0);
    }
    assert_in_range(atoms.table.len, 1, 4 + 25); /* Each list of keys, and each value, once. */
    for (size_t i = 0; i < COUNT_OF(fleet); i++)
        grainset_free(&pool, fleet[i]);
    grain_pool_free(&pool);
    atoms_free(&atoms);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grains_pack_again_to_the_bytes_that_were_signed),
        cmocka_unit_test(one_hint_serves_agents_with_different_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
