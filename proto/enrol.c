#include "proto/enrol.h"

#include "proto/address.h"

#include <errno.h>
#include <sodium.h>

const char *verdict_text(int64_t code) {
    static const char *const texts[VERDICT_END] = {
        [VERDICT_ACCEPTED] = "our key is accepted",
        [VERDICT_PENDING] = "our key is pending there; accept it with salt-key -a",
        [VERDICT_REJECTED] = "our key was rejected there",
        [VERDICT_DENIED] = ("our key was denied, because another key holds our name there; if this "
                            "node's key changed, delete the old one with salt-key -d"),
        [VERDICT_NO_RELAYS] = "it admits no relays; set order_masters: True in its config",
        [VERDICT_LOOP] = "that would make a loop, because it is this node or lies below it",
        [VERDICT_TOO_MANY_KEYS] = "it has too many pending keys (max_pending_keys)",
        [VERDICT_TOO_MANY_LINKS] = "it has no file descriptors left for another link",
        [VERDICT_BAD_TOKEN] = ("our join_token is spent, has expired, or is not for our name and "
                               "role there, so our key is pending; its log says which"),
    };
    return code >= 0 && code < VERDICT_END ? texts[code] : "it refused us for an unknown reason";
}

int enrol_unframe(struct str *input, struct str *message, struct error *err) {
    if (input->len < 2)
        return 0;
    size_t end = 2 + ((size_t)(uint8_t)input->data[0] << 8 | (uint8_t)input->data[1]);
    if (end > ENROL_MAX_BYTES)
        return error_set(err, "it does not speak Mangrove's enrolment protocol");
    if (input->len < end)
        return 0;
    *message = str_slice(*input, 2, end);
    *input = str_slice(*input, end, input->len);
    return 1;
}

static void add_framed(struct buf *out, const struct message *message) {
    size_t start = out->len;
    buf_repeat(out, 0, 2);
    message_encode(out, message);
    size_t len = out->len - start - 2;
    out->data[start] = (char)(len >> 8);
    out->data[start + 1] = (char)len;
}

static int decode_whole(struct str bytes, enum sender sender, enum message_type type,
                        struct message *message, struct error *err) {
    struct unpacker in = {.rest = bytes};
    if (message_decode(&in, sender, PHASE_ENROLLING, message, err) < 0)
        return error_wrap(err, "it does not speak Mangrove's enrolment protocol");
    if (message->type != type || !unpack_done(&in))
        return error_set(err, "it sent something other than a %s message", message_name(type));
    return 0;
}

/* A message enters the transcript with its signature, which `signature` points to, left empty. */
static void sign_and_send(struct buf *transcript, struct message *message, struct str *signature,
                          enum purpose purpose, const struct identity *identity, struct buf *out) {
    unsigned char bytes[SIGNATURE_BYTES];
    *signature = STR("");
    message_encode(transcript, message);
    identity_sign(identity, purpose, buf_str(transcript), bytes);
    *signature = str_bytes(bytes, sizeof bytes);
    add_framed(out, message);
    *signature = STR("");
}

static int verify(struct buf *transcript, struct message *message, struct str *signature,
                  enum purpose purpose, struct str lineage, struct error *err) {
    struct str claimed = *signature;
    *signature = STR("");
    message_encode(transcript, message);
    if (!lineage_valid(lineage))
        return error_set(err, "its key does not follow from its earlier keys");
    struct key key = lineage_current(lineage);
    if (!key_verify(&key, purpose, buf_str(transcript), claimed))
        return error_set(err, "it does not hold the key that it presented");
    return 0;
}

void enrol_challenge(struct buf *transcript, struct buf *out) {
    unsigned char nonce[CHALLENGE_BYTES];
    randombytes_buf(nonce, sizeof nonce);
    struct message challenge = {
        .type = MESSAGE_CHALLENGE,
        .challenge = {PROTOCOL_VERSION, PROTOCOL_VERSION, str_bytes(nonce, sizeof nonce)},
    };
    message_encode(transcript, &challenge);
    add_framed(out, &challenge);
}

/* The two fields that open an ENROL in every version, so that the parent can say why we left. */
static void add_parting(struct buf *out) {
    _Static_assert(PROTOCOL_VERSION < 128, "each of the two takes one byte");
    buf_add(out, STR("\0\2"));
    pack_int(out, MESSAGE_ENROL);
    pack_int(out, PROTOCOL_VERSION);
}

static int check_version(struct str request, struct error *err) {
    struct unpacker in = {.rest = request};
    int64_t type = unpack_int(&in), version = unpack_int(&in);
    if (in.failed || type != MESSAGE_ENROL || version == PROTOCOL_VERSION)
        return 0;
    return error_set_code(err, EPROTONOSUPPORT,
                          "it speaks protocol version %lld, and this release speaks %d",
                          (long long)version, PROTOCOL_VERSION);
}

int enrol_request(struct buf *transcript, struct str challenge, struct applicant child,
                  struct buf *out, struct error *err) {
    struct message offer;
    if (decode_whole(challenge, SENDER_PARENT, MESSAGE_CHALLENGE, &offer, err) < 0)
        return -1;
    int oldest = (int)offer.challenge.oldest_protocol,
        newest = (int)offer.challenge.newest_protocol;
    if (PROTOCOL_VERSION < oldest || PROTOCOL_VERSION > newest) {
        add_parting(out);
        return error_set(err, "it speaks protocol versions %d to %d, and this release speaks %d",
                         oldest, newest, PROTOCOL_VERSION);
    }
    message_encode(transcript, &offer);

    unsigned char nonce[CHALLENGE_BYTES];
    randombytes_buf(nonce, sizeof nonce);
    CLEANUP(buf_free) struct buf proofs = {0};
    for (size_t i = 0; child.tokens && i < child.tokens->len; i++)
        token_add_proof(&proofs, &child.tokens->items[i], child.address,
                        &child.identity->public_key);
    struct message request = {
        .type = MESSAGE_ENROL,
        .enrol = {.protocol = PROTOCOL_VERSION,
                  .address = child.address,
                  .lineage = buf_str(&child.identity->lineage),
                  .proofs = buf_str(&proofs),
                  .nonce = str_bytes(nonce, sizeof nonce)},
    };
    sign_and_send(transcript, &request, &request.enrol.signature, PURPOSE_ENROL_REQUEST,
                  child.identity, out);
    return 0;
}

int enrol_read_request(struct buf *transcript, struct str bytes, struct message *request,
                       struct error *err) {
    if (check_version(bytes, err) < 0 ||
        decode_whole(bytes, SENDER_AGENT, MESSAGE_ENROL, request, err) < 0)
        return -1;
    if (!address_valid(request->enrol.address))
        return error_set(err, "its name is not valid");
    return verify(transcript, request, &request->enrol.signature, PURPOSE_ENROL_REQUEST,
                  request->enrol.lineage, err);
}

void enrol_reply(struct buf *transcript, struct message verdict, const struct identity *parent,
                 struct buf *out) {
    verdict.type = MESSAGE_VERDICT;
    verdict.verdict.lineage = buf_str(&parent->lineage);
    sign_and_send(transcript, &verdict, &verdict.verdict.signature, PURPOSE_ENROL_REPLY, parent,
                  out);
}

int enrol_read_reply(struct buf *transcript, struct str bytes, struct message *verdict,
                     struct error *err) {
    if (decode_whole(bytes, SENDER_PARENT, MESSAGE_VERDICT, verdict, err) < 0)
        return -1;
    return verify(transcript, verdict, &verdict->verdict.signature, PURPOSE_ENROL_REPLY,
                  verdict->verdict.lineage, err);
}
