/* A relay with jobs in flight hears anything from its children: raw frames, any messages, notes and
 * cards that are validly sealed and signed, and journals from its store. */
#include "base/tests/fuzz.h"
#include "topology/select.h"
#include "topology/survey.h"
#include "topology/tests/rig.h"

#include <assert.h>

enum action {
    FRAME,
    MESSAGES,
    NOTE,
    GRAINS,
    ROUTES,
    JOURNAL,
    WAIT,
    ACTION_COUNT,
};

/* Each has the key of its number. `db` lies behind `eu`, and the stranger has yet to say HELLO. */
enum who {
    WEB,
    EU,
    DB,
    STRANGER,
    SELF,
    TOP,
};

static const char *const addresses[] = {"web", "eu/", "db", "web"};

struct scene {
    struct rig *rig;
    struct peer *links[SELF];
    int64_t serial, last_jid;
};

/* Job 1 is granted to both of its targets, and `db` has announced a large result. */
static void advance_first_job(struct scene *scene) {
    struct note note = {MESSAGE_CLAIM, scene->rig->core->self.id, STR("web"), .jid = 1,
                        .number = 1};
    peer_send_note(scene->links[WEB], test_identity(WEB), note);
    note.address = STR("db");
    peer_send_note(scene->links[DB], test_identity(DB), note);
    note.type = MESSAGE_RESULT;
    note.size = PART_BYTES + 1;
    peer_send_note(scene->links[DB], test_identity(DB), note);
}

static struct scene set_scene(struct arena *arena) {
    struct value *scopes = value_map(arena), *globs = value_list(arena);
    value_append(globs, value_text(arena, "d*"));
    value_set(scopes, "dmz", globs);
    struct rig *rig = rig_new(test_identity(SELF), "hub/", (struct policy){.relay_scopes = scopes});
    struct scene scene = {.rig = rig, .last_jid = 3};
    rig_join_parent(rig, test_identity(TOP), STR(""));
    scene.links[WEB] = rig_join_child(rig, test_identity(WEB), "web");
    scene.links[EU] = scene.links[DB] = rig_join_child(rig, test_identity(EU), "eu/");
    scene.links[STRANGER] = rig_open_child(rig, test_identity(WEB));
    peer_send_node(scene.links[EU], "db", test_identity(DB), "", (struct card){0});
    rig_issue(rig, (struct job_spec){.jid = 1}, "web", "db");
    rig_issue(rig, (struct job_spec){.jid = 2, .plan.batch = 1}, "db", "web");
    rig_issue(rig, (struct job_spec){.jid = 3, .pure = true}, "web", "eu/");
    advance_first_job(&scene);
    return scene;
}

static void send_grains(struct scene *scene, enum who who, struct str grains) {
    unsigned char signature[SIGNATURE_BYTES];
    struct card card = {.serial = ++scene->serial, .version = STR("1"), .grains = grains};
    card_sign(&card, str_of(addresses[who]), test_identity(who), signature);
    if (who == DB)
        peer_send_node(scene->links[who], "db", test_identity(who), "", card);
    else
        peer_send(scene->links[who], (struct message){.type = MESSAGE_CARD, .card = card});
}

/* A job whose journal is damaged stops the daemon, so it is never resumed. */
static bool resume(struct scene *scene, struct step step) {
    struct ledger *ledger = &scene->rig->core->subtree->ledger;
    struct job_spec spec = {.jid = ++scene->last_jid,
                            .window_ms = 5000,
                            .plan = {.batch = step.option % 3, .per_relay = step.option >> 3 & 1}};
    struct job *job = ledger_restore(ledger, &spec);
    struct error err;
    if (ledger_replay(ledger, job, step.bytes, &err) < 0)
        return false;
    ledger_resume(ledger, job, step.option & 4 ? 4000 : 5000);
    return true;
}

static bool act(struct scene *scene, struct step step) {
    enum who who = step.option % SELF;
    struct peer *link = scene->links[who];
    struct note note = {.issuer = scene->rig->core->self.id, .address = str_of(addresses[who])};
    switch (step.action % ACTION_COUNT) {
    case FRAME:
        peer_send_frame(link, step.bytes);
        break;
    case MESSAGES:
        peer_send_bytes(link, step.bytes);
        break;
    case NOTE:
        if (note_from_script(step.bytes, &note))
            peer_send_note(link, test_identity(who), note);
        break;
    case GRAINS:
        send_grains(scene, who, step.bytes);
        break;
    case ROUTES:
        peer_send(scene->links[EU],
                  (struct message){.type = MESSAGE_NODE,
                                   .node = {str_of(addresses[who]),
                                            key_str(&test_identity(step.option >> 4)->public_key),
                                            .routes = step.bytes}});
        break;
    case JOURNAL:
        return resume(scene, step);
    default:
        scene->rig->core->subtree->ledger.stalled = step.option == 1;
        rig_store(scene->rig);
        rig_wait(scene->rig, (int64_t)step.option * step.option * step.option);
    }
    return true;
}

/* What the children said is read once more, by whoever targets them or asks for the tree. */
static void read_roster(struct roster *roster, struct arena *arena) {
    struct match_query query = {
        .type = "compound", .expression = value_text(arena, "G@os:a* or G@*:b or S@10.0.0.0/8")};
    struct selection selection;
    struct error err;
    int status = select_nodes(roster, &query, NULL, arena, &selection, &err);
    assert(status == 0);
    survey_new(roster, SURVEY_ALL, 1, arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct scene scene = set_scene(arena);
    struct str script = str_bytes(data, size);
    struct step step;
    for (int count = 0; count < 24 && step_next(&script, &step) && act(&scene, step);)
        count++;
    read_roster(&scene.rig->core->subtree->roster, arena);
    for (size_t i = 0; i < scene.rig->peer_count; i++) /* All that it sent is well formed. */
        peer_count_heard(&scene.rig->peers[i], MESSAGE_BYE, NULL);
    rig_free(scene.rig);
    return 0;
}

static void make_routes(struct rng *rng, struct buf *out) {
    static const char *const paths[] = {"", "a/", "dmz/", "a/b/"};
    for (size_t count = rng_below(rng, 4); count > 0; count--) {
        struct route_record record = {.path = str_of(paths[rng_below(rng, COUNT_OF(paths))]),
                                      .peer = STR("192.0.2.7"),
                                      .status.state = rng_below(rng, ROUTE_HELD + 1)};
        route_record_write(out, &record, 1000);
    }
}

static void make_message(struct rng *rng, struct buf *out) {
    CLEANUP(buf_free) struct buf routes = {0};
    make_routes(rng, &routes);
    const struct message samples[] = {
        {MESSAGE_HELLO, .hello = {STR("web"), 1 + (int64_t)rng_below(rng, 2), 1000}},
        {MESSAGE_PING, .ping = {1, 2, 3, 4}},
        {.type = MESSAGE_PONG},
        {.type = MESSAGE_SYNCED},
        {MESSAGE_CARD, .card = {1, STR("1"), STR("\x80"), STR("")}},
        {MESSAGE_NODE, .node = {STR("a/"),
                                key_str(&test_identity(DB)->public_key),
                                buf_str(&routes),
                                {.serial = 1}}},
        {MESSAGE_RESULT,
         .note = {lineage_id(lineage_of(test_identity(TOP))), .address = STR("db")}},
    };
    message_encode(out, &samples[rng_below(rng, COUNT_OF(samples))]);
}

static void make_note(struct rng *rng, struct buf *out) {
    static const int64_t numbers[] = {0, 0, 1, 1, PART_BYTES, 9 * PART_BYTES};
    note_to_script(out, &(struct note){
                            .type = MESSAGE_ANSWER + rng_below(rng, MESSAGE_DONE - MESSAGE_ANSWER),
                            .jid = rng_below(rng, 2) ? 1 : 2 + (int64_t)rng_below(rng, 3),
                            .number = numbers[rng_below(rng, COUNT_OF(numbers))],
                            .size = numbers[rng_below(rng, COUNT_OF(numbers))],
                        });
    buf_repeat(out, 0, rng_below(rng, 2) ? 1 : 33);
}

static void make_journal(struct rng *rng, struct buf *out) {
    for (size_t i = 0, count = 2 + rng_below(rng, 4); i < count; i++) {
        enum who who = i % 2 ? DB : WEB;
        journal_write(out, &(struct journal_entry){
                               i < 2 ? JOURNAL_TARGET : 1 + rng_below(rng, JOURNAL_INTERRUPTED),
                               str_of(addresses[who]), 1,
                               str_bytes(test_identity(who)->public_key.bytes, 8)});
    }
}

static struct step make_step(struct rng *rng, struct buf *bytes) {
    struct step step = {.action = rng_below(rng, ACTION_COUNT), .option = (uint8_t)rng_next(rng)};
    if (rng_below(rng, 3) == 0) /* Notes have the most states to reach. */
        step.action = NOTE;
    if (step.action == FRAME)
        rig_make_frame(rng, bytes, make_message);
    else if (step.action == MESSAGES)
        make_message(rng, bytes);
    else if (step.action == NOTE)
        make_note(rng, bytes);
    else if (step.action == GRAINS)
        buf_add(bytes, STR("\x82\xa2os\xa3"
                           "abc\xa4ipv4\x91\xa8"
                           "10.0.0.1"));
    else if (step.action == ROUTES)
        make_routes(rng, bytes);
    else if (step.action == JOURNAL)
        make_journal(rng, bytes);
    return step;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return script_mutate(data, size, max_size, seed, make_step);
}
