#include "base/atom.h"
#include "base/tests/unit.h"

static void equal_bytes_share_an_atom_until_the_last_release(void **state UNUSED) {
    struct atoms atoms;
    atoms_init(&atoms);
    assert_null(atom_intern(&atoms, STR("")));
    struct atom *first = atom_intern(&atoms, STR("a\0b")), *other = atom_intern(&atoms, STR("a"));
    assert_ptr_equal(atom_intern(&atoms, STR("a\0b")), first);
    assert_ptr_not_equal(other, first);
    atom_release(&atoms, first);
    assert_memory_equal(first->data, "a\0b", 4);

    atom_assign(&atoms, &first, str_slice(atom_str(first), 2, 3));
    assert_string_equal(first->data, "b");
    atom_release(&atoms, first);
    atom_release(&atoms, other);
    assert_int_equal(atoms.bytes, 0);
    atoms_free(&atoms);
}

static void counts_follow_random_assignments(void **state UNUSED) {
    struct atoms atoms;
    struct atom *slots[40] = {0};
    struct rng rng = {1};
    atoms_init(&atoms);
    for (int round = 0; round < 5000; round++) {
        struct atom **slot = &slots[rng_below(&rng, COUNT_OF(slots))];
        struct str text = str_bytes("abcdefghijklmnopqrst", rng_below(&rng, 21));
        atom_assign(&atoms, slot, text);
        assert_true(str_equal(atom_str(*slot), text));
        size_t holders = 0;
        for (size_t i = 0; i < COUNT_OF(slots); i++)
            holders += str_equal(atom_str(slots[i]), text);
        assert_true(!*slot || (*slot)->refs == holders);
    }
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        atom_release(&atoms, slots[i]);
    assert_int_equal(atoms.bytes, 0);
    atoms_free(&atoms);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_bytes_share_an_atom_until_the_last_release),
        cmocka_unit_test(counts_follow_random_assignments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
