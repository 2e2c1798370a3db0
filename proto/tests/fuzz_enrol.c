/* Both ends of enrolment read any bytes, also ones that the sender has validly signed. Whoever is
 * believed holds the key that was presented. */
#include "base/tests/fuzz.h"
#include "proto/address.h"
#include "proto/enrol.h"

#include <assert.h>
#include <sodium.h>

enum action {
    STREAM,         /* Framed messages, each shown to all three readers. */
    SIGNED_REQUEST, /* A message, which the peer signs. */
    SIGNED_REPLY,
    ACTION_COUNT,
};

static const struct identity *peer(bool rotated) {
    static struct identity *made[2];
    if (!made[0] && sodium_init() >= 0) {
        struct error err;
        made[0] = identity_new(&(struct key){{1}});
        made[1] = identity_successor_new(made[0], &(struct key){{2}}, &err);
    }
    return made[rotated];
}

/* Each reader starts from an empty transcript. Gives the lineage if it was believed. */
static struct str read_signed(enum action action, struct str bytes) {
    CLEANUP(buf_free) struct buf transcript = {0};
    struct message message;
    struct error err;
    if (action == SIGNED_REQUEST && enrol_read_request(&transcript, bytes, &message, &err) == 0) {
        assert(address_valid(message.enrol.address) && message.enrol.protocol == PROTOCOL_VERSION);
        return message.enrol.lineage;
    }
    if (action == SIGNED_REPLY && enrol_read_reply(&transcript, bytes, &message, &err) == 0) {
        assert(verdict_text(message.verdict.code));
        return message.verdict.lineage;
    }
    return STR("");
}

static void read_stream(struct str input) {
    struct error err;
    for (struct str bytes; enrol_unframe(&input, &bytes, &err) > 0;) {
        CLEANUP(buf_free) struct buf transcript = {0}, out = {0};
        enrol_request(&transcript, bytes, (struct applicant){STR("web"), peer(false), NULL}, &out,
                      &err);
        read_signed(SIGNED_REQUEST, bytes);
        read_signed(SIGNED_REPLY, bytes);
    }
}

static void sign_and_read(enum action action, struct str bytes, const struct identity *signer) {
    CLEANUP(buf_free) struct buf encoded = {0};
    bool is_request = action == SIGNED_REQUEST;
    struct message message;
    struct error err;
    if (message_decode(&(struct unpacker){.rest = bytes}, is_request ? SENDER_AGENT : SENDER_PARENT,
                       PHASE_ENROLLING, &message, &err) < 0 ||
        message.type == MESSAGE_CHALLENGE)
        return;
    unsigned char signature[SIGNATURE_BYTES];
    struct str *field = is_request ? &message.enrol.signature : &message.verdict.signature;
    *field = STR("");
    message_encode(&encoded, &message);
    identity_sign(signer, is_request ? PURPOSE_ENROL_REQUEST : PURPOSE_ENROL_REPLY,
                  buf_str(&encoded), signature);
    *field = str_bytes(signature, sizeof signature);
    encoded.len = 0;
    message_encode(&encoded, &message);

    struct str lineage = read_signed(action, buf_str(&encoded));
    if (lineage.len) {
        struct key believed = lineage_current(lineage);
        assert(key_equal(&believed, &signer->public_key));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str script = str_bytes(data, size);
    struct step step;
    for (int count = 0; count < 2 && step_next(&script, &step); count++) {
        if (step.action % ACTION_COUNT == STREAM)
            read_stream(step.bytes);
        else
            sign_and_read(step.action % ACTION_COUNT, step.bytes, peer(step.option & 1));
    }
    return 0;
}

static struct step make_step(struct rng *rng, struct buf *bytes) {
    CLEANUP(buf_free) struct buf transcript = {0}, challenge = {0}, request = {0}, reply = {0};
    struct step step = {.action = rng_below(rng, ACTION_COUNT), .option = rng_below(rng, 2)};
    struct error err;
    enrol_challenge(&transcript, &challenge);
    enrol_request(&transcript, str_slice(buf_str(&challenge), 2, challenge.len),
                  (struct applicant){STR("web"), peer(step.option), NULL}, &request, &err);
    enrol_reply(&transcript, (struct message){.verdict.link_port = 4505}, peer(step.option),
                &reply);
    if (step.action == STREAM) {
        buf_add(bytes, buf_str(&challenge));
        buf_add(bytes, buf_str(&request));
        buf_add(bytes, buf_str(&reply));
    } else {
        struct str framed = buf_str(step.action == SIGNED_REQUEST ? &request : &reply);
        buf_add(bytes, str_slice(framed, 2, framed.len));
    }
    return step;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return script_mutate(data, size, max_size, seed, make_step);
}
