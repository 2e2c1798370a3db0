/* An agent or a relay hears anything from its parents: raw frames, any messages, and jobs and notes
 * that are validly signed and sealed. The first byte picks its role, and whom it trusts. */
#include "base/tests/fuzz.h"
#include "topology/tests/rig.h"

#include <assert.h>

enum action {
    FRAME,
    MESSAGES,
    JOB,
    NOTE,
    OUTCOME,
    WAIT,
    ACTION_COUNT,
};

/* Each has the key of its number. The top lies above `eu`. `us` has yet to say WELCOME. */
enum who {
    TOP,
    EU,
    US,
    SELF,
    WEB,
};

struct scene {
    struct rig *rig;
    struct peer *links[SELF];
    bool top_has_granted;
    struct job_key running; /* The last job to start, until it has an outcome. */
};

static int64_t id_of(enum who who) {
    return lineage_id(lineage_of(test_identity(who)));
}

static struct scene set_scene(bool is_relay, const char *const *trusted) {
    struct policy policy = {.trusted_masters = trusted, .trusted_count = trusted != NULL};
    struct rig *rig = rig_new(test_identity(SELF), is_relay ? "hub/" : "hub", policy);
    struct scene scene = {.rig = rig};
    parents_set_card(&rig->core->parents, 1, STR("1"), STR("\x80"));
    if (is_relay)
        rig_join_child(rig, test_identity(WEB), "web");
    scene.links[TOP] = scene.links[EU] =
        rig_join_parent(rig, test_identity(EU), lineage_of(test_identity(TOP)));
    scene.links[US] = rig_open_parent(rig, test_identity(US));
    return scene;
}

/* The bytes are the job's body, less its issuer, and then its addresses. */
static void send_job(struct peer *link, enum who issuer, struct str bytes) {
    CLEANUP(buf_free) struct buf body = {0};
    unsigned char signature[SIGNATURE_BYTES];
    struct unpacker in = {.rest = bytes};
    pack_int(&body, id_of(issuer));
    buf_add(&body, unpack_str(&in));
    identity_sign(test_identity(issuer), PURPOSE_JOB, buf_str(&body), signature);
    peer_send(link, (struct message){.type = MESSAGE_JOB,
                                     .job = {id_of(issuer), 0, buf_str(&body),
                                             str_bytes(signature, sizeof signature), in.rest}});
}

/* A grant with the number 1 is for the latest claim. */
static void send_note(struct scene *scene, enum who issuer, struct str bytes) {
    struct rig *rig = scene->rig;
    struct note note = {.issuer = id_of(issuer), .address = rig->core->self.address};
    size_t started = rig->started;
    if (!note_from_script(bytes, &note))
        return;
    if (note.type == MESSAGE_GRANT && note.number == 1)
        note.number =
            peer_last_note(scene->links[issuer], MESSAGE_CLAIM, test_identity(issuer)).number;
    scene->top_has_granted |= issuer == TOP && note.type == MESSAGE_GRANT;
    peer_send_note(scene->links[issuer], test_identity(issuer), note);
    if (rig->started > started)
        scene->running = rig->held[rig->held_count - 1];
}

static void end_job(struct scene *scene, uint8_t how) {
    struct executor *executor = &scene->rig->core->executor;
    if (!scene->running.jid)
        return;
    if (how == 0)
        executor_interrupted(executor, scene->running);
    else if (how == 1)
        executor_unstarted(executor, scene->running, "the disk is full");
    else
        executor_finished(executor, scene->running, 0, (int64_t)(how - 2) * 50000);
    scene->running.jid = 0;
    core_settle(scene->rig->core);
}

static void act(struct scene *scene, struct step step) {
    enum who who = step.option % SELF;
    enum action action = step.action % ACTION_COUNT;
    if (action == FRAME)
        peer_send_frame(scene->links[who], step.bytes);
    else if (action == MESSAGES)
        peer_send_bytes(scene->links[who], step.bytes);
    else if (action == JOB)
        send_job(scene->links[who], who, step.bytes);
    else if (action == NOTE)
        send_note(scene, who, step.bytes);
    else if (action == OUTCOME)
        end_job(scene, step.option % 6);
    else
        rig_wait(scene->rig, (int64_t)step.option * step.option * step.option / 8);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct fingerprint top = key_fingerprint(&test_identity(TOP)->public_key);
    const char *trusted = top.text;
    bool is_relay = size && data[0] & 0x40, trusts_top_alone = size && data[0] & 0x80;
    struct scene scene = set_scene(is_relay, trusts_top_alone ? &trusted : NULL);
    struct str script = str_bytes(data, size);
    struct step step;
    for (int count = 0; count < 24 && step_next(&script, &step); count++)
        act(&scene, step);
    assert(!trusts_top_alone || scene.top_has_granted || scene.rig->started == 0);
    for (size_t i = 0; i < scene.rig->peer_count; i++) /* All that it sent is well formed. */
        peer_count_heard(&scene.rig->peers[i], MESSAGE_BYE, NULL);
    rig_free(scene.rig);
    return 0;
}

static void make_message(struct rng *rng, struct buf *out) {
    CLEANUP(buf_free) struct buf list = {0};
    for (size_t count = rng_below(rng, 3); count > 0; count--) {
        pack_str(&list, lineage_of(test_identity(rng_below(rng, WEB + 1))));
        pack_int(&list, (int64_t)count);
    }
    const struct message samples[] = {
        {MESSAGE_WELCOME, .welcome = {1000}},
        {MESSAGE_BYE, .bye = {STR("stopping")}},
        {MESSAGE_PING, .ping = {1, 2, 3, 4}},
        {.type = MESSAGE_PONG},
        {MESSAGE_ANCESTORS, .ancestors = {buf_str(&list)}},
        {MESSAGE_WANT_CARD, .want_card = {STR("web")}},
        {MESSAGE_JOB, .job = {id_of(TOP), .addresses = STR("\xa3web\xa4hub/")}},
        {MESSAGE_GRANT, .note = {id_of(TOP), .address = STR("web")}},
        {MESSAGE_DONE, .note = {id_of(TOP), .address = STR("hub")}},
    };
    message_encode(out, &samples[rng_below(rng, COUNT_OF(samples))]);
}

static void make_job(struct rng *rng, struct buf *out) {
    CLEANUP(buf_free) struct buf body = {0};
    pack_int(&body, 1 + (int64_t)rng_below(rng, 2));
    pack_bool(&body, rng_below(rng, 4) == 0);
    pack_int(&body, 5000);
    pack_str(&body, STR("\x80"));
    pack_str(out, buf_str(&body));
    pack_str(out, STR("hub/"));
    pack_str(out, STR("web"));
}

static void make_note(struct rng *rng, struct buf *out) {
    static const enum message_type types[] = {MESSAGE_GRANT, MESSAGE_PULL, MESSAGE_DONE};
    note_to_script(out, &(struct note){.type = types[rng_below(rng, COUNT_OF(types))],
                                       .jid = 1 + (int64_t)rng_below(rng, 2),
                                       .number = 1,
                                       .size = PULL_MAX_BYTES});
}

static struct step make_step(struct rng *rng, struct buf *bytes) {
    struct step step = {.action = rng_below(rng, ACTION_COUNT), .option = (uint8_t)rng_next(rng)};
    if (step.action == FRAME)
        rig_make_frame(rng, bytes, make_message);
    else if (step.action == MESSAGES)
        make_message(rng, bytes);
    else if (step.action == JOB)
        make_job(rng, bytes);
    else if (step.action == NOTE)
        make_note(rng, bytes);
    return step;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return script_mutate(data, size, max_size, seed, make_step);
}
