/* Every message of the wire protocol. One table gives each its fields and their limits, who may
 * send it and in which phase; whatever the table does not list is refused. docs/protocol.md
 * explains. */
#pragma once
#include "base/pack.h"

enum {
    PROTOCOL_VERSION = 1,
    CALL_MAX_BYTES = 1 << 20,                    /* A job's function and arguments. */
    BODY_MAX_BYTES = CALL_MAX_BYTES + (4 << 10), /* Of a job or a note. */
    GRAINS_MAX_BYTES = 256 << 10,
    ADDRESSES_MAX_BYTES = 64 << 10, /* A job for more goes in several messages. */
    REASON_MAX_BYTES = 512,
    OUTPUT_MAX_BYTES = 16 << 10, /* Of the live lines in one note. */
    CHALLENGE_BYTES = 16,
    TRUST_MAX_BYTES = 16 << 10,
    QUESTION_MAX_BYTES = 512 << 10,
    BLOB_HASH_BYTES = 32,
    CHUNK_BYTES = 64 << 10,
    CHUNK_WINDOW_MAX = 16,
    HEARTBEAT_MIN_MS = 50,
    HEARTBEAT_MAX_MS = 300 * 1000,
    HEARTBEATS_MISSED = 3, /* A link that is silent for this many is down. */
};

enum message_type {
    MESSAGE_CHALLENGE = 1,
    MESSAGE_ENROL,
    MESSAGE_VERDICT,

    MESSAGE_HELLO,
    MESSAGE_WELCOME,
    MESSAGE_BYE,
    MESSAGE_PING,
    MESSAGE_PONG,
    MESSAGE_ANCESTORS,
    MESSAGE_CARD,
    MESSAGE_NODE,
    MESSAGE_SYNCED,
    MESSAGE_WANT_CARD,
    MESSAGE_JOB,

    /* Files and pillar, hop by hop. The notes from SUPPLY on belong with these. */
    MESSAGE_ASK,
    MESSAGE_NOTICE,
    MESSAGE_FETCH,
    MESSAGE_DOUBT,
    MESSAGE_CHUNK,
    MESSAGE_LACK,

    /* The rest are notes, which pass between a job's issuer and one target: see note.h. */
    MESSAGE_ANSWER,
    MESSAGE_CLAIM,
    MESSAGE_GRANT,
    MESSAGE_RUNNING,
    MESSAGE_RESULT,
    MESSAGE_PULL,
    MESSAGE_PART,
    MESSAGE_UNSTARTED,
    MESSAGE_INTERRUPTED,
    MESSAGE_OUTPUT,
    MESSAGE_DONE,
    /* These four are no part of a job: an agent reports of its own accord. */
    MESSAGE_LAST_RUN,
    MESSAGE_NOTED,
    MESSAGE_RETURN,
    MESSAGE_RECEIPT,
    MESSAGE_SUPPLY,
    MESSAGE_QUERY,
    MESSAGE_RULING,
    MESSAGE_TELL, /* Events and the mine. */
    MESSAGE_HEARD,

    MESSAGE_TYPE_END,
};

enum sender {
    SENDER_AGENT = 1,
    SENDER_RELAY = 2, /* As a child. */
    SENDER_PARENT = 4,
};

enum phase {
    PHASE_ENROLLING = 1, /* On the enrolment port. */
    PHASE_JOINING = 2,   /* On a link, until HELLO or WELCOME. */
    PHASE_JOINED = 4,
};

/* What a node says of itself, signed by it so that no relay can alter it. */
struct card {
    int64_t serial; /* Greater is newer. */
    struct str version;
    struct str grains; /* A packed map. */
    struct str signature;
};

/* Why a NOTICE or a LACK came in place of what was wanted. */
enum setback {
    SETBACK_NONE,
    SETBACK_WAIT,    /* It is being seen to. */
    SETBACK_CUT_OFF, /* No path leads to whoever has it. */
    SETBACK_GONE,    /* The source no longer has that content. */
    SETBACK_FAILED,
};

/* Content, known by its SHA-256. */
struct blob_name {
    struct str hash;
    int64_t size;
};

/* Decoded strings point into the input. */
struct message {
    enum message_type type;
    struct str raw; /* Set by decoding: the whole message, for forwarding. */
    union {
        struct {
            int64_t oldest_protocol, newest_protocol;
            struct str nonce;
        } challenge;
        struct {
            int64_t protocol;
            struct str address, lineage, nonce, proofs, signature;
        } enrol;
        struct {
            int64_t code, link_port, retry_ms, wall_s;
            struct str lineage, signature;
        } verdict;
        struct {
            struct str address; /* Picks among the names that the link's key is accepted for. */
            int64_t instance;   /* Random for each process. */
            int64_t heartbeat_ms;
        } hello;
        struct {
            int64_t heartbeat_ms;
        } welcome;
        struct {
            struct str reason;
        } bye;
        struct {
            int64_t stamp_us; /* Comes back in the PONG. */
            int64_t wall_us, rtt_us;
            int64_t outbox_depth; /* An agent's own; from a relay, the greatest below it. */
        } ping;
        struct {
            struct str list; /* The packed lineage and distance of each. */
        } ancestors;
        struct card card;
        struct {
            struct str address, key;
            struct str routes; /* None if the node is gone. */
            struct card card;  /* Only the serial, if the parent should have the rest. */
        } node;
        struct {
            struct str address;
        } want_card;
        struct {
            int64_t issuer, attempt;
            struct str body, signature;
            struct str addresses; /* Packed. None toward an agent. */
        } job;
        struct {
            struct str address, key; /* Of the node that asks. */
            int64_t serial;          /* Of its card. */
            int64_t toward;          /* The id of a master whose path is preferred, or 0. */
            struct str nonce;
            struct str trust;    /* Packed fingerprints. With none, any master may answer. */
            struct str question; /* A packed map. */
        } ask;
        struct {
            struct str address, ask_id;
            int64_t setback;
            struct str reason;
        } notice;
        struct {
            struct blob_name name;
            int64_t index;   /* Of the chunk. */
            int64_t origin;  /* FETCH: the id of the master that listed it. */
            int64_t window;  /* CHUNK: how many the child may have on order. */
            int64_t setback; /* LACK. */
            struct str data; /* The bytes of a CHUNK, or the reason for a LACK. */
        } blob;
        struct {
            int64_t issuer, attempt;
            struct str address, body, seal;
        } note;
    };
};

static inline bool message_is_note(enum message_type type) {
    return type >= MESSAGE_ANSWER;
}

static inline bool message_is_content(enum message_type type) {
    return message_is_note(type) ? type >= MESSAGE_SUPPLY : type >= MESSAGE_ASK;
}

static inline bool message_is_report(enum message_type type) {
    return type >= MESSAGE_LAST_RUN && type <= MESSAGE_RECEIPT;
}

const char *message_name(enum message_type type);
void message_encode(struct buf *out, const struct message *message);
/* Takes the next message from `in`. Fails if it is malformed, is past a limit, or may not come
 * from `sender` in `phase`. */
int message_decode(struct unpacker *in, enum sender sender, enum phase phase,
                   struct message *message, struct error *err);
