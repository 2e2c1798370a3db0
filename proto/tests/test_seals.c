/* Notes, jobs and cards: what a relay carries, and can neither make nor alter. */
#include "base/tests/unit.h"
#include "proto/note.h"
#include "proto/signed.h"

static const struct key pair = {{1}};

static bool open_bytes(struct str bytes, const struct key *key, struct buf *scratch,
                       struct note *note) {
    struct unpacker in = {.rest = bytes};
    struct message message;
    struct error err;
    return message_decode(&in, SENDER_AGENT | SENDER_PARENT, PHASE_JOINED, &message, &err) == 0 &&
           message_is_note(message.type) && note_open(&message, key, scratch, note);
}

static void a_note_opens_only_under_its_key(void **state UNUSED) {
    for (int secret = 0; secret < 2; secret++) {
        CLEANUP(buf_free) struct buf bytes = {0}, scratch = {0};
        struct note note = {MESSAGE_RESULT, 7, STR("web"), 1, INT64_MAX, -2, 6, STR("marker")};
        note_seal(&bytes, &note, &pair, secret);
        assert_int_equal(str_find(buf_str(&bytes), STR("marker")) < 0, secret);
        note = (struct note){0};
        assert_false(open_bytes(buf_str(&bytes), &(struct key){{2}}, &scratch, &note));
        assert_true(open_bytes(buf_str(&bytes), &pair, &scratch, &note));
        assert_true(note.type == MESSAGE_RESULT && note.issuer == 7 && note.jid == INT64_MAX &&
                    note.number == -2 && note.size == 6);
        assert_str_is(note.data, "marker");
    }
}

static void every_bit_of_a_note_is_sealed_but_its_attempt(void **state UNUSED) {
    for (int secret = 0; secret < 2; secret++) {
        CLEANUP(buf_free) struct buf bytes = {0}, scratch = {0};
        struct note note = {MESSAGE_CLAIM, 7, STR("web"), .jid = 1};
        note_seal(&bytes, &note, &pair, secret);
        for (size_t bit = 0; bit < 8 * bytes.len; bit++) {
            bytes.data[bit / 8] ^= (char)(1 << bit % 8);
            if (open_bytes(buf_str(&bytes), &pair, &scratch, &note))
                assert_int_not_equal(note.attempt, 0);
            bytes.data[bit / 8] ^= (char)(1 << bit % 8);
        }
    }
}

static void a_note_cannot_announce_a_result_past_the_limit(void **state UNUSED) {
    const int64_t sizes[] = {RESULT_MAX_BYTES, RESULT_MAX_BYTES + 1, -1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        CLEANUP(buf_free) struct buf bytes = {0}, scratch = {0};
        struct note note = {MESSAGE_RESULT, 7, STR("web"), .size = sizes[i]};
        note_seal(&bytes, &note, &pair, false);
        assert_int_equal(open_bytes(buf_str(&bytes), &pair, &scratch, &note), i == 0);
    }
}

static void an_altered_job_does_not_verify(void **state UNUSED) {
    CLEANUP(identity_freep) struct identity *top = identity_new(&pair);
    CLEANUP(buf_free) struct buf storage = {0};
    struct job_body body = {7, 1, false, 5000, STR("call")};
    struct message job = job_sign(&body, top, &storage);
    assert_true(job_verify(&job, &top->public_key, &body));
    assert_str_is(body.call, "call");
    for (size_t i = 0; i < storage.len; i++) {
        storage.data[i] ^= 1;
        assert_false(job_verify(&job, &top->public_key, &body));
        storage.data[i] ^= 1;
    }
    job.job.issuer = 9;
    assert_false(job_verify(&job, &top->public_key, &body));
    job = job_sign(&(struct job_body){7, 1, .window_ms = WINDOW_MAX_MS + 1}, top, &storage);
    assert_false(job_verify(&job, &top->public_key, &body));
}

static void a_card_is_bound_to_its_name_and_serial(void **state UNUSED) {
    CLEANUP(identity_freep) struct identity *web = identity_new(&pair);
    unsigned char signature[SIGNATURE_BYTES];
    struct card card = {1, STR("1"), .grains = STR("\x80")};
    card_sign(&card, STR("web"), web, signature);
    assert_true(card_verify(&card, STR("web"), &web->public_key));
    assert_false(card_verify(&card, STR("web/"), &web->public_key));
    card.serial++;
    assert_false(card_verify(&card, STR("web"), &web->public_key));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_note_opens_only_under_its_key),
        cmocka_unit_test(every_bit_of_a_note_is_sealed_but_its_attempt),
        cmocka_unit_test(a_note_cannot_announce_a_result_past_the_limit),
        cmocka_unit_test(an_altered_job_does_not_verify),
        cmocka_unit_test(a_card_is_bound_to_its_name_and_serial),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
