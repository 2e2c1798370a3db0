/* Keys, signatures and lineages. */
#include "base/tests/unit.h"

#include "proto/identity.h"

static void a_signature_serves_one_purpose_and_message(void **state UNUSED) {
    CLEANUP(identity_freep) struct identity *node = identity_new(&(struct key){{1}});
    unsigned char bytes[SIGNATURE_BYTES];
    identity_sign(node, PURPOSE_JOB, STR("job"), bytes);
    struct str signature = str_bytes(bytes, sizeof bytes);
    assert_true(key_verify(&node->public_key, PURPOSE_JOB, STR("job"), signature));
    assert_false(key_verify(&node->public_key, PURPOSE_CARD, STR("job"), signature));
    assert_false(key_verify(&node->public_key, PURPOSE_JOB, STR("jab"), signature));
    assert_false(
        key_verify(&node->public_key, PURPOSE_JOB, STR("job"), str_slice(signature, 0, 63)));
}

static void both_ends_derive_one_pair_key(void **state UNUSED) {
    CLEANUP(identity_freep) struct identity *a = identity_new(&(struct key){{1}});
    CLEANUP(identity_freep) struct identity *b = identity_new(&(struct key){{2}});
    struct key at_a, at_b;
    assert_true(identity_pair_key(a, &b->public_key, &at_a) &&
                identity_pair_key(b, &a->public_key, &at_b));
    assert_true(key_equal(&at_a, &at_b));
    assert_false(identity_pair_key(a, &(struct key){{0}}, &at_a));
}

static void a_stored_lineage_leads_on_and_cannot_be_altered(void **state UNUSED) {
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    CLEANUP(identity_freep) struct identity *old = identity_new(&(struct key){{1}});
    CLEANUP(identity_freep)
    struct identity *next = identity_successor_new(old, &(struct key){{2}}, &err);
    identity_encode(next, &out);
    CLEANUP(identity_freep) struct identity *stored = identity_decode_new(buf_str(&out), &err);
    assert_true(key_equal(&stored->public_key, &next->public_key));
    assert_null(identity_decode_new(str_bytes(out.data, out.len / 2), &err));
    struct str lineage = buf_str(&stored->lineage);
    assert_true(lineage_valid(lineage) && lineage_has(lineage, &old->public_key));
    assert_int_equal(lineage_id(lineage), lineage_id(buf_str(&old->lineage)));
    for (size_t i = 0; i < lineage.len; i++) {
        stored->lineage.data[i] ^= 1;
        assert_false(lineage_valid(lineage));
        stored->lineage.data[i] ^= 1;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signature_serves_one_purpose_and_message),
        cmocka_unit_test(both_ends_derive_one_pair_key),
        cmocka_unit_test(a_stored_lineage_leads_on_and_cannot_be_altered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
