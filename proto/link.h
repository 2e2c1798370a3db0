/* One link's frames: batching, compression and credit, over a transport that keeps their order.
 *
 * Whatever is queued when the link is flushed leaves in as few frames as it fits, with no delay. A
 * sender may have only a window of frames and bytes unacknowledged, so what the transport buffers
 * is bounded; so is the queue behind it. Bulk messages wait for urgent ones, and may fill only half
 * of the window. */
#pragma once
#include "proto/message.h"

#include <sys/queue.h>

enum {
    LINK_BATCH_BYTES = 128 << 10,
    LINK_FRAME_MAX_BYTES = BODY_MAX_BYTES + (256 << 10),
    LINK_WINDOW_BYTES = 2 << 20,
    LINK_WINDOW_FRAMES = 256,
    /* More than an honest peer can ever have sent beyond what was read. */
    LINK_UNREAD_MAX_BYTES = LINK_WINDOW_BYTES + 2 * LINK_FRAME_MAX_BYTES,
    LINK_AGENT_QUEUE_BYTES = 4 << 20,
    LINK_RELAY_QUEUE_BYTES = 64 << 20,
    LINK_OUTPUT_BYTES = 256 << 10, /* With more queued or in flight, live lines are dropped. */
    LINK_POOL_BYTES = 512 << 20, /* Past this in all links together, large messages are refused. */
};

enum lane {
    LANE_URGENT,
    LANE_BULK,
    LANE_COUNT,
};

/* Embedded in whatever carries the frames. Neither call may call back into the link's owner. */
struct transport {
    /* False if the frame cannot be taken, which ends the link. */
    bool (*send)(struct transport *transport, struct str frame);
    /* The link's owner has ended it, and is done with the transport. */
    void (*close)(struct transport *transport, const char *reason);
};

/* Shared by all of a node's links. Zero it to start. */
struct link_pool {
    size_t held_bytes; /* Queued or unacknowledged. */
    struct buf message, frame, inflated;
};

struct link_count {
    uint32_t frames, bytes; /* Since the link opened; they wrap. */
};

struct link {
    struct link_pool *pool;
    struct transport *transport;
    bool to_relay; /* A relay is at one end, as the child: compress, and queue more. */
    bool broken;   /* The transport refused a frame. */
    bool opened;
    bool credited; /* The last frame received acknowledged something. */
    STAILQ_HEAD(, batch) lanes[LANE_COUNT];
    size_t queued_bytes;
    struct link_count sent, acknowledged, received, reported;
    struct ZSTD_CCtx_s *deflater;
    struct ZSTD_DCtx_s *inflater;
};

void link_pool_free(struct link_pool *pool);
void link_init(struct link *link, struct link_pool *pool, struct transport *transport,
               bool to_relay);
void link_free(struct link *link);

/* These return false, and drop the message, if the queue is full. */
bool link_send(struct link *link, const struct message *message);
/* For a message that is already encoded. */
bool link_forward(struct link *link, enum message_type type, struct str encoded);
/* Whether a frame could leave now. */
bool link_has_credit(const struct link *link);
/* Whether messages wait for credit, and the last frame received gave none. */
bool link_is_starved(const struct link *link);
/* Sends `messages` as one frame, ahead of the queue, whatever the credit. */
void link_send_now(struct link *link, struct str messages);
/* Sends what the credit allows from the queue, or else an acknowledgement if one is due. */
void link_flush(struct link *link);
/* Whether link_flush may have something to do. */
bool link_wants_flush(const struct link *link);

/* Whether `frame` is the first that its sender sent on a link. */
bool link_frame_is_first(struct str frame);
/* Gives the frame's messages, which stay valid until the pool's next frame is received. */
int link_receive(struct link *link, struct str frame, struct unpacker *messages, struct error *err);
