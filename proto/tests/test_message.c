#include "base/tests/unit.h"
#include "proto/identity.h"
#include "proto/message.h"

#define BYTES(count)                                                                               \
    { "0123456789abcdef0123456789abcdef", count }
#define NAME BYTES(3)
#define TEXT BYTES(CHALLENGE_BYTES)
#define KEY BYTES(KEY_BYTES)
#define NOTE .note = {1, 2, NAME, TEXT, TEXT}

/* A row for each type, in order. Senders are agent, relay and parent. Phases are enrolling,
 * (saying) hello and joined. */
static const struct sample {
    const char *senders, *phases;
    struct message message;
} samples[MESSAGE_TYPE_END] = {
    {0},
    {"p", "e", {MESSAGE_CHALLENGE, .challenge = {1, 2, TEXT}}},
    {"ar", "e", {MESSAGE_ENROL, .enrol = {1, NAME, KEY, TEXT, TEXT, TEXT}}},
    {"p", "e", {MESSAGE_VERDICT, .verdict = {1, 4505, 1000, 1700000000, KEY, TEXT}}},
    {"ar", "h", {MESSAGE_HELLO, .hello = {NAME, 7, 1000}}},
    {"p", "h", {MESSAGE_WELCOME, .welcome = {1000}}},
    {"p", "hj", {MESSAGE_BYE, .bye = {TEXT}}},
    {"arp", "j", {MESSAGE_PING, .ping = {1, 2, 3, 0}}},
    {"arp", "j", {MESSAGE_PONG, .ping.stamp_us = 1}},
    {"p", "j", {MESSAGE_ANCESTORS, .ancestors = {TEXT}}},
    {"ar", "j", {MESSAGE_CARD, .card = {1, TEXT, KEY, TEXT}}},
    {"r", "j", {MESSAGE_NODE, .node = {NAME, KEY, TEXT, {1, TEXT, KEY, TEXT}}}},
    {"r", "j", {.type = MESSAGE_SYNCED}},
    {"p", "j", {MESSAGE_WANT_CARD, .want_card = {NAME}}},
    {"p", "j", {MESSAGE_JOB, .job = {1, 2, TEXT, KEY, TEXT}}},
    {"ar", "j", {MESSAGE_ASK, .ask = {NAME, KEY, 1, 2, TEXT, KEY, TEXT}}},
    {"p", "j", {MESSAGE_NOTICE, .notice = {NAME, TEXT, SETBACK_WAIT, KEY}}},
    {"ar", "j", {MESSAGE_FETCH, .blob = {{KEY, 1}, 2, .origin = 3}}},
    {"ar", "j", {MESSAGE_DOUBT, .blob.name = {KEY, 1}}},
    {"p", "j", {MESSAGE_CHUNK, .blob = {{KEY, 1}, 2, .window = 3, .data = TEXT}}},
    {"p", "j", {MESSAGE_LACK, .blob = {{KEY, 1}, .setback = SETBACK_GONE, .data = TEXT}}},
    {"ar", "j", {MESSAGE_ANSWER, NOTE}},
    {"ar", "j", {MESSAGE_CLAIM, NOTE}},
    {"p", "j", {MESSAGE_GRANT, NOTE}},
    {"ar", "j", {MESSAGE_RUNNING, NOTE}},
    {"ar", "j", {MESSAGE_RESULT, NOTE}},
    {"p", "j", {MESSAGE_PULL, NOTE}},
    {"ar", "j", {MESSAGE_PART, NOTE}},
    {"ar", "j", {MESSAGE_UNSTARTED, NOTE}},
    {"ar", "j", {MESSAGE_INTERRUPTED, NOTE}},
    {"ar", "j", {MESSAGE_OUTPUT, NOTE}},
    {"p", "j", {MESSAGE_DONE, NOTE}},
    {"ar", "j", {MESSAGE_LAST_RUN, NOTE}},
    {"p", "j", {MESSAGE_NOTED, NOTE}},
    {"ar", "j", {MESSAGE_RETURN, NOTE}},
    {"p", "j", {MESSAGE_RECEIPT, NOTE}},
    {"p", "j", {MESSAGE_SUPPLY, NOTE}},
    {"p", "j", {MESSAGE_QUERY, NOTE}},
    {"r", "j", {MESSAGE_RULING, NOTE}},
    {"ar", "j", {MESSAGE_TELL, NOTE}},
    {"p", "j", {MESSAGE_HEARD, NOTE}},
};

static int decode_from_anyone(struct str bytes, struct message *message) {
    struct error err;
    return message_decode(&(struct unpacker){.rest = bytes}, SENDER_RELAY | SENDER_PARENT,
                          PHASE_ENROLLING | PHASE_JOINING | PHASE_JOINED, message, &err);
}

static void only_listed_senders_and_phases_are_heard(void **state UNUSED) {
    for (int type = 1; type < MESSAGE_TYPE_END; type++) {
        CLEANUP(buf_free) struct buf bytes = {0};
        const struct sample *sample = &samples[type];
        assert_int_equal(sample->message.type, type);
        message_encode(&bytes, &sample->message);
        for (int pair = 0; pair < 9; pair++) {
            char sender = "arp"[pair / 3], phase = "ehj"[pair % 3];
            struct message message;
            struct error err;
            bool heard = message_decode(&(struct unpacker){.rest = buf_str(&bytes)}, 1 << pair / 3,
                                        1 << pair % 3, &message, &err) == 0;
            if (heard != (strchr(sample->senders, sender) && strchr(sample->phases, phase)))
                fail_msg("%s from %c in phase %c", message_name(type), sender, phase);
        }
    }
}

static void a_message_is_read_whole_or_not_at_all(void **state UNUSED) {
    for (int type = 1; type < MESSAGE_TYPE_END; type++) {
        CLEANUP(buf_free) struct buf bytes = {0}, again = {0};
        struct message message;
        message_encode(&bytes, &samples[type].message);
        for (size_t len = 0; len < bytes.len; len++)
            assert_int_equal(decode_from_anyone(str_bytes(bytes.data, len), &message), -1);
        buf_add_text(&bytes, "next");
        assert_int_equal(decode_from_anyone(buf_str(&bytes), &message), 0);
        message_encode(&again, &message);
        assert_int_equal(again.len, bytes.len - 4);
        assert_true(str_equal(buf_str(&again), message.raw));
    }
}

static void unknown_types_and_fields_past_their_limits_are_refused(void **state UNUSED) {
    static const char filler[BODY_MAX_BYTES + 1];
    const struct message bad[] = {
        {MESSAGE_WELCOME, .welcome = {HEARTBEAT_MIN_MS - 1}},
        {MESSAGE_WELCOME, .welcome = {HEARTBEAT_MAX_MS + 1}},
        {MESSAGE_PING, .ping.wall_us = INT64_MAX},
        {MESSAGE_BYE, .bye = {{filler, REASON_MAX_BYTES + 1}}},
        {MESSAGE_CARD, .card.grains = {filler, GRAINS_MAX_BYTES + 1}},
        {MESSAGE_NODE, .node = {NAME, .key = {filler, KEY_BYTES - 1}}},
        {MESSAGE_JOB, .job = {1, .body = {filler, BODY_MAX_BYTES + 1}}},
        {MESSAGE_CLAIM, .note.issuer = 1},
        {MESSAGE_CLAIM, .note = {1, .address = {filler, 257}}},
    };
    struct message message;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CLEANUP(buf_free) struct buf bytes = {0};
        message_encode(&bytes, &bad[i]);
        assert_int_equal(decode_from_anyone(buf_str(&bytes), &message), -1);
    }
    const char types[] = {0, MESSAGE_TYPE_END, '\xff'};
    for (size_t i = 0; i < sizeof types; i++)
        assert_int_equal(decode_from_anyone(str_bytes(&types[i], 1), &message), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_listed_senders_and_phases_are_heard),
        cmocka_unit_test(a_message_is_read_whole_or_not_at_all),
        cmocka_unit_test(unknown_types_and_fields_past_their_limits_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
