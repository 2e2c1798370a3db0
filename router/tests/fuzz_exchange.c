/* A relay with files and pillar of its own hears anything about them, from above and below: any
 * messages, and questions, answers, cards and events that are validly sealed and signed. What would
 * be done in a thread or a worker process is done in line, so that a script always runs the same
 * way. */
#include "base/file.h"
#include "base/json.h"
#include "base/tests/fuzz.h"
#include "router/background.h"
#include "router/content/exchange.h"
#include "router/content/pillar_worker.h"
#include "router/events/herald.h"
#include "router/tests/scratch.h"
#include "router/timer.h"
#include "topology/tests/rig.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum action {
    MESSAGES,
    ASK,
    TRUST,
    SUPPLY,
    NOTICE,
    QUERY,
    INQUIRE,
    RULING,
    CARD,
    TELL,
    ACTION_COUNT,
};

/* Each has the key of its number. `db` lies behind `eu`. */
enum who {
    WEB,
    EU,
    DB,
    TOP,
    SELF,
};

static const char *const addresses[] = {"web", "eu/", "db"};
static const struct conf *conf;

struct scene {
    struct arena *arena;
    struct rig *rig;
    struct pump pump;
    struct exchange *exchange;
    struct herald *herald;
    struct listener *listener;
    struct peer *links[SELF];
    struct str trust; /* For the ASKs that follow. */
    int64_t serial;
};

/* The linker's --wrap sends the product's calls to these. */
__typeof__(background_start) __wrap_background_start;
__typeof__(background_cancel) __wrap_background_cancel;
__typeof__(spawn_self) __wrap_spawn_self;

struct background {
    struct event *event;
    void (*release)(void *state);
    void (*done)(void *data, void *state);
    void *state, *data;
};

static void on_worked(TIMER_PARAMS) {
    struct background *background = data;
    background->done(background->data, background->state);
    __wrap_background_cancel(background);
}

struct background *__wrap_background_start(struct event_base *base, void (*work)(void *),
                                           void (*release)(void *), void *state,
                                           void (*done)(void *, void *), void *data,
                                           struct error *err UNUSED) {
    struct background *background = xmalloc(sizeof *background);
    *background =
        (struct background){evtimer_new(base, on_worked, background), release, done, state, data};
    work(state);
    event_active(background->event, EV_TIMEOUT, 0);
    return background;
}

void __wrap_background_cancel(struct background *background) {
    if (!background)
        return;
    event_free(background->event);
    background->release(background->state);
    free(background);
}

static bool worker_is_due;

pid_t __wrap_spawn_self(const char *word UNUSED, const int *fds, int count UNUSED,
                        struct error *err UNUSED) {
    dup2(fds[0], PILLAR_WORKER_FD);
    fcntl(PILLAR_WORKER_FD, F_SETFL, O_NONBLOCK); /* It leaves when it has read all there is. */
    worker_is_due = true;
    return 0;
}

/* Its descriptor stays taken, so that nothing else gets that number. */
static void hang_up_worker(void) {
    dup2(STDERR_FILENO, PILLAR_WORKER_FD);
    worker_is_due = false;
}

static void run_loop(struct scene *scene) {
    for (int turn = 0; turn < 4; turn++) {
        event_base_loop(scene->pump.base, EVLOOP_NONBLOCK);
        if (worker_is_due) {
            pillar_worker_main();
            hang_up_worker();
        }
    }
}

static void on_settle(TIMER_PARAMS) {
    core_settle(data);
}

static void make_site(void) {
    hang_up_worker();
    signal(SIGPIPE, SIG_IGN);
    conf = scratch_conf(CONF_MASTER, "id: hub\nsyndic_master: top\npillar_workers_max: 1\n"
                                     "file_roots: {base: [@/base], __env__: [@/envs/__env__]}\n"
                                     "pillar_roots: {__env__: [@/pillar/__env__]}\n");
    scratch_write("base/a.sls", "own");
    scratch_write("envs/qa/a.sls", "qa");
    scratch_write("pillar/base/top.sls", "base: {'*': [all], 'os:a*': [{match: grain}, all]}");
    scratch_write("pillar/base/all.sls", "role: {name: web, ports: [80]}");
}

static void send_card(struct scene *scene, enum who who, struct str grains) {
    unsigned char signature[SIGNATURE_BYTES];
    struct card card = {.serial = ++scene->serial, .version = STR("1"), .grains = grains};
    card_sign(&card, str_of(addresses[who]), test_identity(who), signature);
    if (who == DB)
        peer_send_node(scene->links[who], "db", test_identity(who), "", card);
    else
        peer_send(scene->links[who], (struct message){.type = MESSAGE_CARD, .card = card});
}

/* Whatever was told, each event can be read. */
static void on_events(void *data) {
    struct scene *scene = data;
    for (struct str packed; listener_next(scene->listener, &packed);)
        if (!value_get(unpack_value(scene->arena, packed, &(struct error){0}), "tag"))
            abort();
}

static void open_bus(struct scene *scene) {
    struct bus *bus = bus_new(scene->pump.base);
    struct value *globs = value_list(scene->arena);
    value_append(globs, value_text(scene->arena, "*"));
    file_make_folder(conf->cachedir, 0700, &(struct error){0});
    scene->herald = herald_new(bus, scene->exchange, NULL);
    scene->listener = bus_listen(bus, globs, on_events, scene);
}

static void close_bus(struct scene *scene) {
    struct bus *bus = scene->herald->bus;
    listener_free(scene->listener);
    herald_free(scene->herald);
    bus_free(bus);
}

static void set_scene(struct scene *scene) {
    struct error err;
    struct rig *rig = scene->rig = rig_new(test_identity(SELF), "hub/", (struct policy){0});
    struct event_base *base = event_base_new();
    scene->pump =
        (struct pump){base, rig->core, (struct identity *)test_identity(SELF), pins_new(NULL, &err),
                      .settle = evtimer_new(base, on_settle, rig->core)};
    pump_enter(&scene->pump);
    scene->exchange = exchange_new(&scene->pump, conf);
    open_bus(scene);
    scene->links[TOP] = rig_join_parent(rig, test_identity(TOP), STR(""));
    scene->links[WEB] = rig_join_child(rig, test_identity(WEB), "web");
    scene->links[EU] = scene->links[DB] = rig_join_child(rig, test_identity(EU), "eu/");
    send_card(scene, WEB, STR("\x80"));
    send_card(scene, DB, STR("\x80"));
    run_loop(scene);
}

static void clear_scene(struct scene *scene) {
    close_bus(scene);
    arena_free(scene->arena);
    exchange_free(scene->exchange);
    for (size_t i = 0; i < scene->rig->peer_count; i++) /* All that it sent is well formed. */
        peer_count_heard(&scene->rig->peers[i], MESSAGE_BYE, NULL);
    rig_free(scene->rig);
    pins_free(scene->pump.pins);
    event_free(scene->pump.settle);
    event_base_free(scene->pump.base);
    hang_up_worker();
    scratch_empty_cache();
}

static void send_ask(struct scene *scene, enum who who, struct str question) {
    static const char nonce[CHALLENGE_BYTES];
    peer_send(
        scene->links[who],
        (struct message){.type = MESSAGE_ASK,
                         .ask = {str_of(addresses[who]), key_str(&test_identity(who)->public_key),
                                 .nonce = str_bytes(nonce, sizeof nonce), .trust = scene->trust,
                                 .question = question}});
}

static void send_from_top(struct scene *scene, struct note note) {
    note.issuer = lineage_id(lineage_of(test_identity(TOP)));
    note.address = STR("hub/");
    peer_send_note(scene->links[TOP], test_identity(TOP), note);
}

/* With a SUPPLY or a NOTICE, to the last ASK that went up. */
static void reply(struct scene *scene, bool supply, int64_t setback, struct str bytes) {
    struct message ask;
    if (!peer_count_heard(scene->links[TOP], MESSAGE_ASK, &ask))
        return;
    struct ask_id id = ask_id_of(ask.raw);
    CLEANUP(buf_free) struct buf data = {0};
    buf_add(&data, ask_id_str(&id));
    buf_add(&data, bytes);
    if (supply)
        send_from_top(scene,
                      (struct note){MESSAGE_SUPPLY, .number = setback, .data = buf_str(&data)});
    else
        peer_send(scene->links[TOP],
                  (struct message){.type = MESSAGE_NOTICE,
                                   .notice = {ask.ask.address, ask_id_str(&id), setback, bytes}});
}

static void send_ruling(struct scene *scene, int64_t setback, struct str bytes) {
    struct note query = peer_last_note(scene->links[EU], MESSAGE_QUERY, test_identity(EU));
    peer_send_note(scene->links[EU], test_identity(EU),
                   (struct note){MESSAGE_RULING, scene->rig->core->self.id, STR("eu/"),
                                 .jid = query.jid, .number = setback, .data = bytes});
}

/* The first note only draws the turn that the second must bear. */
static void send_letters(struct scene *scene, enum who who, struct str letters) {
    struct note note = {MESSAGE_TELL, scene->rig->core->self.id, str_of(addresses[who]),
                        .jid = ++scene->serial, .data = letters};
    peer_send_note(scene->links[who], test_identity(who), note);
    note.number = peer_last_note(scene->links[who], MESSAGE_HEARD, test_identity(who)).number;
    peer_send_note(scene->links[who], test_identity(who), note);
}

/* An operator's command with a pillar target. */
struct command {
    struct scene *scene;
    struct match_query query;
    struct inquiry *inquiry;
};

static struct selection select_targets(const struct command *command) {
    struct selection selection;
    struct error err;
    int status = select_nodes(&command->scene->rig->core->subtree->roster, &command->query,
                              command->inquiry ? inquiry_verdicts(command->inquiry) : NULL,
                              command->scene->arena, &selection, &err);
    assert(status == 0);
    return selection;
}

static void on_inquired(void *command) {
    select_targets(command);
}

static void inquire(struct scene *scene) {
    struct command *command = arena_alloc(scene->arena, sizeof *command);
    *command = (struct command){
        scene, .query = {"compound", .expression = value_text(scene->arena, "I@a:b or I@role:*")}};
    struct selection selection = select_targets(command);
    struct error err;
    command->inquiry = inquiry_start(scene->exchange->inquiries, scene->arena, &command->query,
                                     &selection, on_inquired, command, &err);
}

static void act(struct scene *scene, struct step step) {
    enum action action = step.action % ACTION_COUNT;
    int64_t setback = step.option < 128 ? SETBACK_NONE : step.option % 6;
    if (action == MESSAGES)
        peer_send_bytes(scene->links[step.option % SELF], step.bytes);
    else if (action == ASK)
        send_ask(scene, step.option % TOP, step.bytes);
    else if (action == TRUST)
        scene->trust = step.bytes;
    else if (action == SUPPLY || action == NOTICE)
        reply(scene, action == SUPPLY, setback, step.bytes);
    else if (action == QUERY)
        send_from_top(scene, (struct note){MESSAGE_QUERY, .data = step.bytes});
    else if (action == INQUIRE)
        inquire(scene);
    else if (action == RULING)
        send_ruling(scene, setback, step.bytes);
    else if (action == TELL)
        send_letters(scene, step.option % TOP, step.bytes);
    else
        send_card(scene, step.option % TOP, step.bytes);
    run_loop(scene);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!conf)
        make_site();
    struct scene scene = {.arena = arena_new(), .trust = STR("")};
    set_scene(&scene);
    struct str script = str_bytes(data, size);
    struct step step;
    for (int count = 0; count < 16 && step_next(&script, &step); count++)
        act(&scene, step);
    clear_scene(&scene);
    return 0;
}

/* About a file that is here, one that is above, or one of several chunks. */
static struct step make_blob_message(struct rng *rng, struct buf *out) {
    struct str content = rng_below(rng, 2) ? STR("own") : STR("far");
    struct blob blob = {.size = rng_below(rng, 4) ? 3 : 2 * CHUNK_BYTES + 3};
    crypto_hash_sha256(blob.hash, (const unsigned char *)content.data, content.len);
    enum message_type type = MESSAGE_FETCH + rng_below(rng, MESSAGE_LACK - MESSAGE_FETCH + 1);
    message_encode(out,
                   &(struct message){
                       type, .blob = {blob_name(&blob), (int64_t)rng_below(rng, 3) / 2, .window = 2,
                                      .setback = 1 + (int64_t)rng_below(rng, 4), .data = content}});
    return (struct step){MESSAGES, .option = type >= MESSAGE_CHUNK ? TOP : rng_below(rng, DB)};
}

static void make_trust(struct rng *rng, struct buf *out) {
    for (enum who who = EU; who <= SELF; who++) {
        struct fingerprint print = key_fingerprint(&test_identity(who)->public_key);
        if (rng_below(rng, 2))
            pack_str(out, str_of(print.text));
    }
}

/* The data serves as an event's, or with no tag as a mine. */
static void make_letter(struct rng *rng, struct arena *arena, struct buf *out) {
    static const char *const tags[] = {"", "app/done", "salt/minion/web/start", "salt/key"};
    struct str json = STR("{\"a\": {\"value\": [1], \"allow_tgt\": \"d*\"}}");
    CLEANUP(buf_free) struct buf data = {0};
    pack_value(&data, json_parse(arena, json, &(struct error){0}));
    letter_write(out, &(struct letter){str_of(tags[rng_below(rng, COUNT_OF(tags))]),
                                       (int64_t)rng_below(rng, 2), buf_str(&data)});
}

static const struct {
    enum action action;
    const char *json;
} samples[] = {
    {ASK, "{\"want\": \"files\"}"},
    {ASK, "{\"want\": \"files\", \"env\": \"qa\"}"},
    {ASK, "{\"want\": \"files\", \"env\": \"dev\"}"},
    {ASK, "{\"want\": \"pillar\", \"saltenv\": \"base\", \"pillarenv\": \"base\"}"},
    {ASK, "{\"want\": \"verdicts\", \"type\": \"pillar_pcre\", \"expression\": \"role|name|w.*\","
          " \"delimiter\": \"|\", \"names\": [\"db\", \"web\"]}"},
    {QUERY, "{\"type\": \"compound\", \"expression\": \"N@a or I@role:ports:80\","
            " \"nodegroups\": {\"a\": [\"J@*:w\"]}, \"names\": [\"web\", \"eu/\"]}"},
    {SUPPLY, "{\"dev\": {\"hash\": \"h\", \"size\": 1, \"origin\": 1}, \"base\": null}"},
    {CARD, "{\"os\": \"abc\", \"__pillarenv\": \"base\", \"__trust\": \"\"}"},
    {CARD, "{\"serves\": {\"pillar\": true}, \"lineage\": \"\"}"},
};

static struct step make_step(struct rng *rng, struct buf *bytes) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct step step = {.action = rng_below(rng, ACTION_COUNT), .option = (uint8_t)rng_next(rng)};
    if (step.action == MESSAGES || rng_below(rng, 8) == 0)
        return make_blob_message(rng, bytes);
    if (step.action == TRUST) {
        make_trust(rng, bytes);
    } else if (step.action == TELL) {
        make_letter(rng, arena, bytes);
    } else if (step.action == RULING) {
        pack_int(bytes, SETBACK_NONE);
        pack_str(bytes, STR("01"));
    } else if (step.action != INQUIRE && step.action != NOTICE) {
        size_t pick = rng_below(rng, COUNT_OF(samples));
        step.action = samples[pick].action;
        pack_value(bytes, json_parse(arena, str_of(samples[pick].json), &err));
    }
    return step;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return script_mutate(data, size, max_size, seed, make_step);
}
