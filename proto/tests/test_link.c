#include "base/tests/unit.h"
#include "proto/link.h"

#include <stdlib.h>

struct side {
    struct transport transport;
    struct link link;
    struct link_pool pool;
    struct buf wire; /* Frames that it sent, each packed. */
    size_t delivered;
    struct buf heard;
};

static bool keep(struct transport *transport, struct str frame) {
    assert_true(frame.len <= LINK_FRAME_MAX_BYTES);
    pack_str(&((struct side *)transport)->wire, frame);
    return true;
}

static struct side *side_new(bool to_relay) {
    struct side *side = xcalloc(1, sizeof *side);
    side->transport.send = keep;
    link_init(&side->link, &side->pool, &side->transport, to_relay);
    return side;
}

static void side_free(struct side *side) {
    link_free(&side->link);
    assert_int_equal(side->pool.held_bytes, 0);
    link_pool_free(&side->pool);
    buf_free(&side->wire);
    buf_free(&side->heard);
    free(side);
}

DEFINE_CLEANUP(struct side, side_free)

static bool deliver_one(struct side *from, struct side *to) {
    struct unpacker in = {.rest = str_slice(buf_str(&from->wire), from->delivered, from->wire.len)};
    struct unpacker messages;
    struct error err;
    if (!unpack_more(&in))
        return false;
    struct str frame = unpack_str(&in);
    assert_int_equal(link_frame_is_first(frame), from->delivered == 0);
    from->delivered = from->wire.len - in.rest.len;
    assert_int_equal(link_receive(&to->link, frame, &messages, &err), 0);
    buf_add(&to->heard, messages.rest);
    link_flush(&to->link);
    return true;
}

static void drain(struct side *a, struct side *b) {
    link_flush(&a->link);
    while (deliver_one(a, b) || deliver_one(b, a))
        continue;
}

static struct str noise(size_t len) {
    static uint64_t words[BODY_MAX_BYTES / 8];
    struct rng rng = {1};
    for (size_t i = words[0] ? COUNT_OF(words) : 0; i < COUNT_OF(words); i++)
        words[i] = rng_next(&rng);
    return str_bytes(words, len);
}

static void messages_arrive_whole_and_in_order_within_the_window(void **state UNUSED) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        CLEANUP(side_freep) struct side *a = side_new(seed & 1), *b = side_new(seed & 1);
        CLEANUP(buf_free) struct buf sent = {0};
        struct rng rng = {seed};
        if (seed & 2) /* The counts are about to wrap. */
            a->link.sent = a->link.acknowledged = b->link.received = b->link.reported =
                (struct link_count){UINT32_MAX - 5, UINT32_MAX - 5000};
        for (int round = 0; round < 600; round++) {
            struct str message = noise(1 + rng_below(&rng, (1 << 18) >> rng_below(&rng, 16)));
            if (link_forward(&a->link, MESSAGE_JOB, message))
                buf_add(&sent, message);
            link_flush(&a->link);
            assert_true(a->wire.len - a->delivered <= LINK_UNREAD_MAX_BYTES);
            if (rng_below(&rng, 4) == 0 && !deliver_one(b, a))
                deliver_one(a, b);
        }
        drain(a, b);
        assert_true(str_equal(buf_str(&b->heard), buf_str(&sent)));
    }
}

static void small_frames_run_out_of_credit_too(void **state UNUSED) {
    CLEANUP(side_freep) struct side *a = side_new(false), *b = side_new(false);
    for (int i = 0; i < 1000; i++) {
        assert_true(link_forward(&a->link, MESSAGE_PING, STR("p")));
        link_flush(&a->link);
    }
    assert_int_equal(a->link.sent.frames, LINK_WINDOW_FRAMES);
    drain(a, b);
    assert_int_equal(b->heard.len, 1000);
    assert_int_equal(a->link.sent.frames, LINK_WINDOW_FRAMES + 1);
}

static void bulk_fills_neither_the_window_nor_the_queue(void **state UNUSED) {
    CLEANUP(side_freep) struct side *a = side_new(false);
    while (link_forward(&a->link, MESSAGE_PART, noise(60000)))
        link_flush(&a->link);
    assert_in_range(a->link.queued_bytes, 1, LINK_AGENT_QUEUE_BYTES);
    assert_in_range(a->wire.len, 1, LINK_WINDOW_BYTES / 2 + LINK_BATCH_BYTES);
    assert_true(link_forward(&a->link, MESSAGE_PING, STR("ping")));
    link_flush(&a->link);
    assert_true(str_ends_with(buf_str(&a->wire), STR("ping")));
}

static void live_lines_give_way_and_are_not_overtaken(void **state UNUSED) {
    CLEANUP(side_freep) struct side *a = side_new(true), *b = side_new(true);
    size_t taken = 0;
    while (link_forward(&a->link, MESSAGE_OUTPUT, noise(OUTPUT_MAX_BYTES)))
        taken += OUTPUT_MAX_BYTES;
    assert_int_equal(taken, LINK_OUTPUT_BYTES);
    assert_true(link_forward(&a->link, MESSAGE_RESULT, STR("result")));
    link_flush(&a->link);
    assert_int_equal(a->link.queued_bytes, 0);
    drain(a, b);
    assert_true(str_ends_with(buf_str(&b->heard), STR("result")));
    assert_true(link_forward(&a->link, MESSAGE_OUTPUT, STR("more")));
}

static void a_full_pool_still_takes_small_messages(void **state UNUSED) {
    CLEANUP(side_freep) struct side *a = side_new(true);
    a->pool.held_bytes += LINK_POOL_BYTES + 1;
    assert_false(link_forward(&a->link, MESSAGE_JOB, noise(2000)));
    assert_true(link_forward(&a->link, MESSAGE_JOB, noise(200)));
    a->pool.held_bytes -= LINK_POOL_BYTES + 1;
}

static void a_result_is_compressed_against_earlier_frames(void **state UNUSED) {
    CLEANUP(side_freep) struct side *a = side_new(true), *b = side_new(true);
    for (int i = 0; i < 20; i++) {
        link_forward(&a->link, MESSAGE_RESULT, noise(20000));
        drain(a, b);
    }
    assert_in_range(a->wire.len, 20000, 2 * 20000);
    link_forward(&a->link, MESSAGE_ANSWER, noise(BODY_MAX_BYTES));
    drain(a, b);
    assert_int_equal(b->heard.len, 20 * 20000 + BODY_MAX_BYTES);
}

static void assert_refused(bool to_relay, struct str frame, const char *word) {
    CLEANUP(side_freep) struct side *side = side_new(to_relay);
    struct unpacker messages;
    struct error err;
    assert_int_equal(link_receive(&side->link, frame, &messages, &err), -1);
    assert_mentions(err.text, word);
}

static void bad_frames_are_refused(void **state UNUSED) {
    assert_refused(true, STR("\0\0\0\0\0\0\0\0"), "malformed");
    assert_refused(true, STR("\4\0\0\0\0\0\0\0\0"), "malformed");
    assert_refused(false, STR("\2\0\0\0\0\0\0\0\0"), "malformed");
    assert_refused(true, STR("\0\0\0\0\1\0\0\0\0"), "more than was sent");
    assert_refused(true, STR("\0\0\0\0\0\0\0\0\1"), "more than was sent");
    assert_refused(true, STR("\2\0\0\0\0\0\0\0\0not zstd"), "damaged");

    CLEANUP(side_freep) struct side *bomber = side_new(true);
    CLEANUP(buf_free) struct buf zeroes = {0};
    buf_repeat(&zeroes, 0, LINK_FRAME_MAX_BYTES + 1);
    assert_refused(true, buf_str(&zeroes), "malformed");
    link_send_now(&bomber->link, buf_str(&zeroes));
    assert_refused(true, unpack_str(&(struct unpacker){.rest = buf_str(&bomber->wire)}),
                   "too large");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_arrive_whole_and_in_order_within_the_window),
        cmocka_unit_test(small_frames_run_out_of_credit_too),
        cmocka_unit_test(bulk_fills_neither_the_window_nor_the_queue),
        cmocka_unit_test(live_lines_give_way_and_are_not_overtaken),
        cmocka_unit_test(a_full_pool_still_takes_small_messages),
        cmocka_unit_test(a_result_is_compressed_against_earlier_frames),
        cmocka_unit_test(bad_frames_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
