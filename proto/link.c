/* A frame is a byte of flags, the frames and bytes received so far (each 32 bits, big-endian), and
 * messages. A frame with no messages only acknowledges, and is not itself counted. Compressed
 * frames continue one zstd stream, so a result is compressed against those that went before it. */
#include "proto/link.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    FLAG_FIRST = 1,
    FLAG_COMPRESSED = 2,
    HEADER_BYTES = 9,
    SMALL_BYTES = 1024, /* Too small to compress, or to count as bulk. */
    REPORT_AFTER_BYTES = 8 << 10,
    REPORT_AFTER_FRAMES = LINK_WINDOW_FRAMES / 4,
    HISTORY_LOG2 = 19,
};

struct batch {
    STAILQ_ENTRY(batch) in_lane;
    struct buf messages;
};

void link_pool_free(struct link_pool *pool) {
    buf_free(&pool->message);
    buf_free(&pool->frame);
    buf_free(&pool->inflated);
}

void link_init(struct link *link, struct link_pool *pool, struct transport *transport,
               bool to_relay) {
    *link = (struct link){.pool = pool, .transport = transport, .to_relay = to_relay};
    for (int lane = 0; lane < LANE_COUNT; lane++)
        STAILQ_INIT(&link->lanes[lane]);
}

static struct link_count difference(struct link_count a, struct link_count b) {
    return (struct link_count){a.frames - b.frames, a.bytes - b.bytes};
}

static void drop_first_batch(struct link *link, enum lane lane) {
    struct batch *batch = STAILQ_FIRST(&link->lanes[lane]);
    STAILQ_REMOVE_HEAD(&link->lanes[lane], in_lane);
    link->queued_bytes -= batch->messages.len;
    link->pool->held_bytes -= batch->messages.len;
    buf_free(&batch->messages);
    free(batch);
}

void link_free(struct link *link) {
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        while (!STAILQ_EMPTY(&link->lanes[lane]))
            drop_first_batch(link, lane);
    link->pool->held_bytes -= difference(link->sent, link->acknowledged).bytes;
    ZSTD_freeCCtx(link->deflater);
    ZSTD_freeDCtx(link->inflater);
}

static struct batch *last_batch(struct link *link, enum lane lane) {
    /* The tail points at the last batch's `in_lane`, which is its first member. */
    return STAILQ_EMPTY(&link->lanes[lane]) ? NULL : (struct batch *)link->lanes[lane].stqh_last;
}

static bool lane_has_credit(const struct link *link, enum lane lane) {
    struct link_count out = difference(link->sent, link->acknowledged);
    uint32_t share = lane == LANE_BULK ? 2 : 1;
    return !link->broken && out.frames < LINK_WINDOW_FRAMES / share &&
           out.bytes < LINK_WINDOW_BYTES / share;
}

/* Live lines share the lane of small results, so that a job's result never overtakes them. They are
 * taken only by a link that is nearly idle, which keeps them out of the way of all else. */
static bool takes_output(const struct link *link) {
    size_t ahead = link->queued_bytes + difference(link->sent, link->acknowledged).bytes;
    return ahead < LINK_OUTPUT_BYTES && lane_has_credit(link, LANE_BULK);
}

bool link_forward(struct link *link, enum message_type type, struct str encoded) {
    size_t limit = link->to_relay ? LINK_RELAY_QUEUE_BYTES : LINK_AGENT_QUEUE_BYTES;
    if (type == MESSAGE_OUTPUT && !takes_output(link))
        return false;
    bool large = encoded.len > SMALL_BYTES && type != MESSAGE_OUTPUT;
    /* Parts keep their order by all being bulk. Bulk may not crowd out what is urgent. */
    enum lane lane =
        type == MESSAGE_PART || type == MESSAGE_CHUNK || (large && message_is_note(type))
            ? LANE_BULK
            : LANE_URGENT;
    if (link->queued_bytes + encoded.len > (lane == LANE_BULK ? limit / 4 * 3 : limit) ||
        (large && link->pool->held_bytes > LINK_POOL_BYTES))
        return false;

    struct batch *batch = last_batch(link, lane);
    if (!batch || batch->messages.len + encoded.len > LINK_BATCH_BYTES) {
        batch = xcalloc(1, sizeof *batch);
        STAILQ_INSERT_TAIL(&link->lanes[lane], batch, in_lane);
    }
    buf_add(&batch->messages, encoded);
    link->queued_bytes += encoded.len;
    link->pool->held_bytes += encoded.len;
    return true;
}

bool link_send(struct link *link, const struct message *message) {
    struct buf *encoded = &link->pool->message;
    encoded->len = 0;
    message_encode(encoded, message);
    return link_forward(link, message->type, buf_str(encoded));
}

bool link_has_credit(const struct link *link) {
    return lane_has_credit(link, LANE_URGENT);
}

bool link_is_starved(const struct link *link) {
    return link->queued_bytes && !link->credited && !lane_has_credit(link, LANE_BULK);
}

static void add_compressed(struct link *link, struct buf *frame, struct str messages) {
    if (!link->deflater) {
        link->deflater = ZSTD_createCCtx();
        assert(link->deflater);
        ZSTD_CCtx_setParameter(link->deflater, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(link->deflater, ZSTD_c_windowLog, HISTORY_LOG2);
    }
    size_t room = ZSTD_compressBound(messages.len) + 64;
    ZSTD_inBuffer in = {messages.data, messages.len, 0};
    ZSTD_outBuffer out = {buf_reserve(frame, room), room, 0};
    if (ZSTD_compressStream2(link->deflater, &out, &in, ZSTD_e_flush) != 0)
        link->broken = true;
    frame->len += out.pos;
}

void link_send_now(struct link *link, struct str messages) {
    bool compress = link->to_relay && messages.len > SMALL_BYTES;
    uint32_t counts[] = {htonl(link->received.frames), htonl(link->received.bytes)};
    struct buf *frame = &link->pool->frame;
    frame->len = 0;
    buf_add_char(frame, (char)((link->opened ? 0 : FLAG_FIRST) | (compress ? FLAG_COMPRESSED : 0)));
    buf_add(frame, str_bytes(counts, sizeof counts));
    if (compress)
        add_compressed(link, frame, messages);
    else
        buf_add(frame, messages);

    link->opened = true;
    link->reported = link->received;
    if (messages.len) {
        link->sent.frames++;
        link->sent.bytes += (uint32_t)frame->len;
        link->pool->held_bytes += frame->len;
    }
    if (!link->broken && !link->transport->send(link->transport, buf_str(frame)))
        link->broken = true;
}

static bool report_due(const struct link *link) {
    struct link_count unreported = difference(link->received, link->reported);
    return unreported.bytes >= REPORT_AFTER_BYTES || unreported.frames >= REPORT_AFTER_FRAMES;
}

bool link_wants_flush(const struct link *link) {
    return link->queued_bytes || report_due(link);
}

void link_flush(struct link *link) {
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        while (!STAILQ_EMPTY(&link->lanes[lane]) && lane_has_credit(link, lane)) {
            link_send_now(link, buf_str(&STAILQ_FIRST(&link->lanes[lane])->messages));
            drop_first_batch(link, lane);
        }
    }
    if (report_due(link))
        link_send_now(link, STR(""));
}

bool link_frame_is_first(struct str frame) {
    return frame.len && frame.data[0] & FLAG_FIRST;
}

static int inflate(struct link *link, struct str *bytes, struct error *err) {
    if (!link->inflater) {
        link->inflater = ZSTD_createDCtx();
        assert(link->inflater);
        ZSTD_DCtx_setParameter(link->inflater, ZSTD_d_windowLogMax, HISTORY_LOG2);
    }
    ZSTD_inBuffer in = {bytes->data, bytes->len, 0};
    ZSTD_outBuffer out = {buf_reserve(&link->pool->inflated, LINK_FRAME_MAX_BYTES),
                          LINK_FRAME_MAX_BYTES, 0};
    size_t status = ZSTD_decompressStream(link->inflater, &out, &in);
    if (ZSTD_isError(status) || in.pos < in.size || out.pos == out.size)
        return error_set(err, "a compressed frame that is damaged or too large");
    *bytes = str_bytes(out.dst, out.pos);
    return 0;
}

int link_receive(struct link *link, struct str frame, struct unpacker *messages,
                 struct error *err) {
    uint32_t counts[2];
    unsigned known = FLAG_FIRST | (link->to_relay ? FLAG_COMPRESSED : 0);
    if (frame.len < HEADER_BYTES || frame.len > LINK_FRAME_MAX_BYTES ||
        (unsigned char)frame.data[0] & ~known)
        return error_set(err, "a malformed frame");
    memcpy(counts, frame.data + 1, sizeof counts);
    struct link_count acknowledged = {ntohl(counts[0]), ntohl(counts[1])};
    struct link_count fresh = difference(acknowledged, link->acknowledged);
    struct link_count out = difference(link->sent, link->acknowledged);
    if (fresh.frames > out.frames || fresh.bytes > out.bytes)
        return error_set(err, "an acknowledgement of more than was sent");
    link->acknowledged = acknowledged;
    link->credited = fresh.frames > 0;
    link->pool->held_bytes -= fresh.bytes;

    *messages = (struct unpacker){.rest = str_slice(frame, HEADER_BYTES, frame.len)};
    if (unpack_more(messages)) {
        link->received.frames++;
        link->received.bytes += (uint32_t)frame.len;
    }
    return frame.data[0] & FLAG_COMPRESSED ? inflate(link, &messages->rest, err) : 0;
}
