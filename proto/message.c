/* On the wire a message is its type, then its fields in the table's order, each one packed value.
 */
#include "proto/message.h"

#include "proto/address.h"
#include "proto/identity.h"
#include "proto/token.h"

enum field_kind {
    FIELD_END,
    FIELD_INT,
    FIELD_BYTES,
};

struct field {
    enum field_kind kind;
    size_t offset;
    int64_t min, max; /* Of the number, or of the length. */
};

enum {
    MAX_FIELDS = 7,
    SENDER_CHILD = SENDER_AGENT | SENDER_RELAY,
    SENDER_ANY = SENDER_CHILD | SENDER_PARENT,
};

struct message_spec {
    const char *name;
    unsigned senders, phases;
    struct field fields[MAX_FIELDS + 1];
};

/* Far enough from overflow for any sum or difference of a few. */
#define TIME_MAX ((int64_t)1 << 60)

// clang-format off
#define INT(member, min, max) {FIELD_INT, offsetof(struct message, member), min, max}
#define BYTES(member, min, max) {FIELD_BYTES, offsetof(struct message, member), min, max}
#define ADDRESS(member) BYTES(member, 1, NAME_MAX_BYTES + 1)
#define LINEAGE(member) BYTES(member, KEY_BYTES, LINEAGE_MAX_BYTES)
#define SIGNATURE(member) BYTES(member, 0, SIGNATURE_BYTES)
#define NONCE(member) BYTES(member, CHALLENGE_BYTES, CHALLENGE_BYTES)
#define HEARTBEAT(member) INT(member, HEARTBEAT_MIN_MS, HEARTBEAT_MAX_MS)
#define CARD(member) /* NOLINTBEGIN(bugprone-macro-parentheses) */ \
    INT(member.serial, 0, TIME_MAX), BYTES(member.version, 0, 64), \
    BYTES(member.grains, 0, GRAINS_MAX_BYTES), SIGNATURE(member.signature) /* NOLINTEND(bugprone-macro-parentheses) */
#define SETBACK(member) INT(member, SETBACK_WAIT, SETBACK_FAILED)
#define BLOB_NAME BYTES(blob.name.hash, BLOB_HASH_BYTES, BLOB_HASH_BYTES), INT(blob.name.size, 0, TIME_MAX)
#define NOTE(body_max) {INT(note.issuer, 1, INT64_MAX), INT(note.attempt, 0, UINT16_MAX), \
    ADDRESS(note.address), BYTES(note.body, 0, body_max), BYTES(note.seal, 0, 64)}

static const struct message_spec specs[MESSAGE_TYPE_END] = {
    [MESSAGE_CHALLENGE] = {"CHALLENGE", SENDER_PARENT, PHASE_ENROLLING, {
        INT(challenge.oldest_protocol, 0, INT32_MAX), INT(challenge.newest_protocol, 0, INT32_MAX),
        NONCE(challenge.nonce)}},
    [MESSAGE_ENROL] = {"ENROL", SENDER_CHILD, PHASE_ENROLLING, {
        INT(enrol.protocol, 0, INT32_MAX), ADDRESS(enrol.address), LINEAGE(enrol.lineage),
        NONCE(enrol.nonce), BYTES(enrol.proofs, 0, (int64_t)TOKENS_MAX * TOKEN_PROOF_BYTES),
        SIGNATURE(enrol.signature)}},
    [MESSAGE_VERDICT] = {"VERDICT", SENDER_PARENT, PHASE_ENROLLING, {
        INT(verdict.code, 0, UINT8_MAX), INT(verdict.link_port, 0, UINT16_MAX),
        INT(verdict.retry_ms, 0, INT32_MAX), INT(verdict.wall_s, 0, INT64_MAX),
        LINEAGE(verdict.lineage), SIGNATURE(verdict.signature)}},

    [MESSAGE_HELLO] = {"HELLO", SENDER_CHILD, PHASE_JOINING, {
        ADDRESS(hello.address), INT(hello.instance, 1, UINT32_MAX), HEARTBEAT(hello.heartbeat_ms)}},
    [MESSAGE_WELCOME] = {"WELCOME", SENDER_PARENT, PHASE_JOINING, {HEARTBEAT(welcome.heartbeat_ms)}},
    [MESSAGE_BYE] = {"BYE", SENDER_PARENT, PHASE_JOINING | PHASE_JOINED, {
        BYTES(bye.reason, 0, REASON_MAX_BYTES)}},
    [MESSAGE_PING] = {"PING", SENDER_ANY, PHASE_JOINED, {
        INT(ping.stamp_us, 0, TIME_MAX), INT(ping.wall_us, 0, TIME_MAX), INT(ping.rtt_us, 0, INT32_MAX),
        INT(ping.outbox_depth, 0, INT32_MAX)}},
    [MESSAGE_PONG] = {"PONG", SENDER_ANY, PHASE_JOINED, {INT(ping.stamp_us, 0, TIME_MAX)}},
    [MESSAGE_ANCESTORS] = {"ANCESTORS", SENDER_PARENT, PHASE_JOINED, {
        BYTES(ancestors.list, 0, BODY_MAX_BYTES)}},
    [MESSAGE_CARD] = {"CARD", SENDER_CHILD, PHASE_JOINED, {CARD(card)}},
    [MESSAGE_NODE] = {"NODE", SENDER_RELAY, PHASE_JOINED, {
        ADDRESS(node.address), BYTES(node.key, KEY_BYTES, KEY_BYTES),
        BYTES(node.routes, 0, 256 << 10), CARD(node.card)}},
    [MESSAGE_SYNCED] = {"SYNCED", SENDER_RELAY, PHASE_JOINED, {{0}}},
    [MESSAGE_WANT_CARD] = {"WANT_CARD", SENDER_PARENT, PHASE_JOINED, {ADDRESS(want_card.address)}},
    [MESSAGE_JOB] = {"JOB", SENDER_PARENT, PHASE_JOINED, {
        INT(job.issuer, 1, INT64_MAX), INT(job.attempt, 0, UINT16_MAX),
        BYTES(job.body, 0, BODY_MAX_BYTES), SIGNATURE(job.signature),
        BYTES(job.addresses, 0, ADDRESSES_MAX_BYTES)}},

    [MESSAGE_ASK] = {"ASK", SENDER_CHILD, PHASE_JOINED, {
        ADDRESS(ask.address), BYTES(ask.key, KEY_BYTES, KEY_BYTES), INT(ask.serial, 0, TIME_MAX),
        INT(ask.toward, 0, INT64_MAX), NONCE(ask.nonce), BYTES(ask.trust, 0, TRUST_MAX_BYTES),
        BYTES(ask.question, 0, QUESTION_MAX_BYTES)}},
    [MESSAGE_NOTICE] = {"NOTICE", SENDER_PARENT, PHASE_JOINED, {
        ADDRESS(notice.address), NONCE(notice.ask_id), SETBACK(notice.setback),
        BYTES(notice.reason, 0, REASON_MAX_BYTES)}},
    [MESSAGE_FETCH] = {"FETCH", SENDER_CHILD, PHASE_JOINED, {
        BLOB_NAME, INT(blob.index, 0, TIME_MAX), INT(blob.origin, 0, INT64_MAX)}},
    [MESSAGE_DOUBT] = {"DOUBT", SENDER_CHILD, PHASE_JOINED, {BLOB_NAME}},
    [MESSAGE_CHUNK] = {"CHUNK", SENDER_PARENT, PHASE_JOINED, {
        BLOB_NAME, INT(blob.index, 0, TIME_MAX), INT(blob.window, 1, CHUNK_WINDOW_MAX),
        BYTES(blob.data, 0, CHUNK_BYTES)}},
    [MESSAGE_LACK] = {"LACK", SENDER_PARENT, PHASE_JOINED, {
        BLOB_NAME, SETBACK(blob.setback), BYTES(blob.data, 0, REASON_MAX_BYTES)}},

    [MESSAGE_ANSWER]      = {"ANSWER",      SENDER_CHILD,  PHASE_JOINED, NOTE(BODY_MAX_BYTES)},
    [MESSAGE_CLAIM]       = {"CLAIM",       SENDER_CHILD,  PHASE_JOINED, NOTE(64)},
    [MESSAGE_GRANT]       = {"GRANT",       SENDER_PARENT, PHASE_JOINED, NOTE(64)},
    [MESSAGE_RUNNING]     = {"RUNNING",     SENDER_CHILD,  PHASE_JOINED, NOTE(64)},
    [MESSAGE_RESULT]      = {"RESULT",      SENDER_CHILD,  PHASE_JOINED, NOTE(65 << 10)},
    [MESSAGE_PULL]        = {"PULL",        SENDER_PARENT, PHASE_JOINED, NOTE(64)},
    [MESSAGE_PART]        = {"PART",        SENDER_CHILD,  PHASE_JOINED, NOTE(65 << 10)},
    [MESSAGE_UNSTARTED]   = {"UNSTARTED",   SENDER_CHILD,  PHASE_JOINED, NOTE(64 + REASON_MAX_BYTES)},
    [MESSAGE_INTERRUPTED] = {"INTERRUPTED", SENDER_CHILD,  PHASE_JOINED, NOTE(64)},
    [MESSAGE_OUTPUT]      = {"OUTPUT",      SENDER_CHILD,  PHASE_JOINED, NOTE(64 + OUTPUT_MAX_BYTES)},
    [MESSAGE_DONE]        = {"DONE",        SENDER_PARENT, PHASE_JOINED, NOTE(64)},
    [MESSAGE_LAST_RUN]    = {"LAST_RUN",    SENDER_CHILD,  PHASE_JOINED, NOTE(65 << 10)},
    [MESSAGE_NOTED]       = {"NOTED",       SENDER_PARENT, PHASE_JOINED, NOTE(64)},
    [MESSAGE_RETURN]      = {"RETURN",      SENDER_CHILD,  PHASE_JOINED, NOTE(BODY_MAX_BYTES)},
    [MESSAGE_RECEIPT]     = {"RECEIPT",     SENDER_PARENT, PHASE_JOINED, NOTE(64)},
    [MESSAGE_SUPPLY]      = {"SUPPLY",      SENDER_PARENT, PHASE_JOINED, NOTE(BODY_MAX_BYTES)},
    [MESSAGE_QUERY]       = {"QUERY",       SENDER_PARENT, PHASE_JOINED, NOTE(BODY_MAX_BYTES)},
    [MESSAGE_RULING]      = {"RULING",      SENDER_RELAY,  PHASE_JOINED, NOTE(BODY_MAX_BYTES)},
    [MESSAGE_TELL]        = {"TELL",        SENDER_CHILD,  PHASE_JOINED, NOTE(BODY_MAX_BYTES)},
    [MESSAGE_HEARD]       = {"HEARD",       SENDER_PARENT, PHASE_JOINED, NOTE(64)},
};
// clang-format on

const char *message_name(enum message_type type) {
    return specs[type].name;
}

void message_encode(struct buf *out, const struct message *message) {
    pack_int(out, message->type);
    for (const struct field *field = specs[message->type].fields; field->kind; field++) {
        const void *member = (const char *)message + field->offset;
        if (field->kind == FIELD_INT)
            pack_int(out, *(const int64_t *)member);
        else
            pack_str(out, *(const struct str *)member);
    }
}

int message_decode(struct unpacker *in, enum sender sender, enum phase phase,
                   struct message *message, struct error *err) {
    struct str start = in->rest;
    int64_t type = unpack_int(in);
    if (type < 1 || type >= MESSAGE_TYPE_END)
        return error_set(err, "a message of no known type");
    const struct message_spec *spec = &specs[type];
    if (!(spec->senders & sender) || !(spec->phases & phase))
        return error_set(err, "a %s message that is not allowed here", spec->name);

    message->type = (enum message_type)type;
    for (const struct field *field = spec->fields; field->kind; field++) {
        void *member = (char *)message + field->offset;
        int64_t measure;
        if (field->kind == FIELD_INT) {
            measure = *(int64_t *)member = unpack_int(in);
        } else {
            *(struct str *)member = unpack_str(in);
            measure = (int64_t)((struct str *)member)->len;
        }
        if (in->failed || measure < field->min || measure > field->max)
            return error_set(err, "a malformed %s message", spec->name);
    }
    message->raw = str_slice(start, 0, start.len - in->rest.len);
    return 0;
}
