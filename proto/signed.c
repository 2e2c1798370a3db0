#include "proto/signed.h"

struct message job_sign(const struct job_body *body, const struct identity *issuer,
                        struct buf *storage) {
    storage->len = 0;
    pack_int(storage, body->issuer);
    pack_int(storage, body->jid);
    pack_bool(storage, body->pure);
    pack_int(storage, body->window_ms);
    pack_str(storage, body->call);
    char *signature = buf_reserve(storage, SIGNATURE_BYTES);
    identity_sign(issuer, PURPOSE_JOB, buf_str(storage), (unsigned char *)signature);
    return (struct message){
        .type = MESSAGE_JOB,
        .job = {.issuer = body->issuer,
                .body = buf_str(storage),
                .signature = str_bytes(signature, SIGNATURE_BYTES)},
    };
}

bool job_verify(const struct message *job, const struct key *issuer, struct job_body *body) {
    if (!key_verify(issuer, PURPOSE_JOB, job->job.body, job->job.signature))
        return false;
    struct unpacker in = {.rest = job->job.body};
    body->issuer = unpack_int(&in);
    body->jid = unpack_int(&in);
    body->pure = unpack_bool(&in);
    body->window_ms = unpack_int(&in);
    body->call = unpack_str(&in);
    return unpack_done(&in) && body->issuer == job->job.issuer && body->jid > 0 &&
           body->window_ms > 0 && body->window_ms <= WINDOW_MAX_MS;
}

static void add_card_text(struct buf *text, const struct card *card, struct str address) {
    pack_str(text, address);
    pack_int(text, card->serial);
    pack_str(text, card->version);
    pack_str(text, card->grains);
}

void card_sign(struct card *card, struct str address, const struct identity *identity,
               unsigned char signature[SIGNATURE_BYTES]) {
    CLEANUP(buf_free) struct buf text = {0};
    add_card_text(&text, card, address);
    identity_sign(identity, PURPOSE_CARD, buf_str(&text), signature);
    card->signature = str_bytes(signature, SIGNATURE_BYTES);
}

bool card_verify(const struct card *card, struct str address, const struct key *key) {
    CLEANUP(buf_free) struct buf text = {0};
    add_card_text(&text, card, address);
    return key_verify(key, PURPOSE_CARD, buf_str(&text), card->signature);
}
