#include "base/tests/unit.h"
#include "proto/enrol.h"

struct exchange {
    struct identity *parent, *child;
    struct buf at_parent, at_child; /* Transcripts. */
    struct buf challenge, request, reply;
    struct message read;
    struct error err;
};

static struct exchange begin(void) {
    struct exchange x = {identity_new(&(struct key){{1}}),
                         .child = identity_new(&(struct key){{2}})};
    enrol_challenge(&x.at_parent, &x.challenge);
    return x;
}

static void end(struct exchange *x) {
    struct buf *buffers[] = {&x->at_parent, &x->at_child, &x->challenge, &x->request, &x->reply};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buf_free(buffers[i]);
    identity_free(x->parent);
    identity_free(x->child);
}

static struct str unframed(const struct buf *framed) {
    struct str input = buf_str(framed), message = {0};
    struct error err;
    assert_int_equal(enrol_unframe(&input, &message, &err), 1);
    assert_int_equal(input.len, 0);
    return message;
}

static int ask(struct exchange *x, const char *address) {
    return enrol_request(&x->at_child, unframed(&x->challenge),
                         (struct applicant){str_of(address), x->child, NULL}, &x->request, &x->err);
}

static int hear_request(struct exchange *x, const struct buf *request) {
    return enrol_read_request(&x->at_parent, unframed(request), &x->read, &x->err);
}

static void answer(struct exchange *x) {
    assert_int_equal(ask(x, "web"), 0);
    assert_int_equal(hear_request(x, &x->request), 0);
    assert_str_is(x->read.enrol.address, "web");
    enrol_reply(&x->at_parent, (struct message){.verdict = {VERDICT_PENDING, .link_port = 4505}},
                x->parent, &x->reply);
}

static int hear_reply(struct exchange *x, const struct buf *reply) {
    return enrol_read_reply(&x->at_child, unframed(reply), &x->read, &x->err);
}

/* Each message's first field follows its length and its type. */
static char *first_field(struct buf *framed) {
    return &framed->data[3];
}

static void each_side_learns_the_others_key(void **state UNUSED) {
    CLEANUP(end) struct exchange x = begin();
    answer(&x);
    assert_true(str_equal(x.read.enrol.lineage, buf_str(&x.child->lineage)));
    assert_int_equal(hear_reply(&x, &x.reply), 0);
    assert_true(str_equal(x.read.verdict.lineage, buf_str(&x.parent->lineage)));
    assert_true(x.read.verdict.code == VERDICT_PENDING && x.read.verdict.link_port == 4505);
}

static void a_public_key_without_its_secret_is_refused(void **state UNUSED) {
    CLEANUP(end) struct exchange x = begin(), y = begin();
    memcpy(x.child->lineage.data, x.parent->lineage.data, KEY_BYTES);
    assert_int_equal(ask(&x, "web"), 0);
    assert_int_equal(hear_request(&x, &x.request), -1);
    assert_mentions(x.err.text, "does not hold the key");

    memcpy(y.parent->lineage.data, y.child->lineage.data, KEY_BYTES);
    answer(&y);
    assert_int_equal(hear_reply(&y, &y.reply), -1);
    assert_mentions(y.err.text, "does not hold the key");
}

static void a_lineage_needs_the_signature_of_the_earlier_key(void **state UNUSED) {
    CLEANUP(end) struct exchange x = begin();
    struct identity *first = x.child;
    x.child = identity_successor_new(first, &(struct key){{3}}, &x.err);
    identity_free(first);
    memcpy(x.child->lineage.data, x.parent->lineage.data, KEY_BYTES);
    assert_int_equal(ask(&x, "web"), 0);
    assert_int_equal(hear_request(&x, &x.request), -1);
    assert_mentions(x.err.text, "earlier keys");
}

static void a_recording_is_refused_in_another_exchange(void **state UNUSED) {
    CLEANUP(end) struct exchange recorded = begin(), x = begin();
    answer(&recorded);
    assert_int_equal(hear_request(&x, &recorded.request), -1);
    x.challenge.len = 0;
    buf_add(&x.challenge, buf_str(&recorded.challenge));
    assert_int_equal(ask(&x, "web"), 0);
    assert_int_equal(hear_reply(&x, &recorded.reply), -1);
}

static void the_version_cannot_be_lowered_in_transit(void **state UNUSED) {
    CLEANUP(end) struct exchange offer = begin(), choice = begin(), newer = begin();
    *first_field(&offer.challenge) = PROTOCOL_VERSION - 1;
    assert_int_equal(ask(&offer, "web"), 0);
    assert_int_equal(hear_request(&offer, &offer.request), -1);

    assert_int_equal(ask(&choice, "web"), 0);
    *first_field(&choice.request) = PROTOCOL_VERSION - 1;
    assert_int_equal(hear_request(&choice, &choice.request), -1);
    assert_mentions(choice.err.text, "protocol version");

    *first_field(&newer.challenge) = PROTOCOL_VERSION + 1;
    assert_int_equal(ask(&newer, "web"), -1);
    assert_mentions(newer.err.text, "protocol versions");
}

static void a_verdict_cannot_be_changed_in_transit(void **state UNUSED) {
    CLEANUP(end) struct exchange x = begin();
    answer(&x);
    *first_field(&x.reply) = VERDICT_ACCEPTED;
    assert_int_equal(hear_reply(&x, &x.reply), -1);
}

static void names_that_could_be_paths_or_escapes_are_refused(void **state UNUSED) {
    const char *const names[] = {"..", "../", "a/b", "/", "a//", "a\nb", "\x1b[2J", "\xff"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CLEANUP(end) struct exchange x = begin();
        assert_int_equal(ask(&x, names[i]), 0);
        assert_int_equal(hear_request(&x, &x.request), -1);
        assert_mentions(x.err.text, "name");
    }
}

static void framing_waits_for_a_whole_message_and_refuses_other_protocols(void **state UNUSED) {
    CLEANUP(end) struct exchange x = begin();
    struct str message;
    for (size_t len = 0; len < x.challenge.len; len++)
        assert_int_equal(enrol_unframe(&(struct str){x.challenge.data, len}, &message, &x.err), 0);
    assert_int_equal(enrol_unframe(&STR("GET / HTTP/1.1"), &message, &x.err), -1);
    assert_int_equal(hear_request(&x, &x.challenge), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_side_learns_the_others_key),
        cmocka_unit_test(a_public_key_without_its_secret_is_refused),
        cmocka_unit_test(a_lineage_needs_the_signature_of_the_earlier_key),
        cmocka_unit_test(a_recording_is_refused_in_another_exchange),
        cmocka_unit_test(the_version_cannot_be_lowered_in_transit),
        cmocka_unit_test(a_verdict_cannot_be_changed_in_transit),
        cmocka_unit_test(names_that_could_be_paths_or_escapes_are_refused),
        cmocka_unit_test(framing_waits_for_a_whole_message_and_refuses_other_protocols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
