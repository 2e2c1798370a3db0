#include "router/events/herald.h"

#include "proto/jid.h"
#include "router/timer.h"

#include <stdlib.h>

static struct self *self_of(const struct herald *herald) {
    return &herald->exchange->site.pump->core->self;
}

static struct value *describe_key(struct arena *arena, struct str address, const struct key *key,
                                  const char *act, bool result) {
    struct value *data = value_map(arena);
    value_set_bool(data, "result", result);
    value_set_text(data, "act", act);
    value_set_str(data, "id", address_name(address));
    value_set_text(data, "role", address_role(address));
    value_set_text(data, "fingerprint", key_fingerprint(key).text);
    return data;
}

void herald_enrolment(struct herald *herald, struct str address, struct str lineage,
                      enum verdict verdict) {
    static const char *const acts[VERDICT_END] = {
        [VERDICT_ACCEPTED] = "accept",    [VERDICT_PENDING] = "pend",
        [VERDICT_REJECTED] = "reject",    [VERDICT_DENIED] = "denied",
        [VERDICT_NO_RELAYS] = "denied",   [VERDICT_LOOP] = "denied",
        [VERDICT_TOO_MANY_KEYS] = "full", [VERDICT_TOO_MANY_LINKS] = "full"};
    if (!herald || !bus_wants(herald->bus, "salt/auth"))
        return;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct key key = lineage_current(lineage);
    bus_fire(herald->bus, "salt/auth",
             describe_key(arena, address, &key, acts[verdict], verdict <= VERDICT_PENDING));
}

/* A child that waits asks every second, so the masters above hear only of each change. */
void herald_key_changed(struct herald *herald, const struct child *child) {
    static const char *const acts[] = {[KEY_PENDING] = "pend",
                                       [KEY_ACCEPTED] = "accept",
                                       [KEY_REJECTED] = "reject",
                                       [KEY_DENIED] = "denied",
                                       [KEY_DELETED] = "delete"};
    bool is_decision = child->state != KEY_PENDING && child->state != KEY_DENIED;
    if (!herald ||
        (!herald->exchange->site.conf->parent_count && !bus_wants(herald->bus, "salt/key")))
        return;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf packed = {0};
    struct error err;
    const struct value *data = describe_key(arena, child->branch.address, &child->key,
                                            acts[child->state], child->state != KEY_DENIED);
    if (is_decision)
        bus_fire(herald->bus, "salt/key", data);
    pack_value(&packed, data);
    struct letter letter = {str_of(is_decision ? "salt/key" : "salt/auth"),
                            .data = buf_str(&packed)};
    if (courier_post(herald->courier, &letter, &err) < 0)
        self_refuse(self_of(herald), "to pass an event about a key up: %s", err.text);
}

/* Salt's envelope. Nothing in it but `data` and `jid` is the agent's own word. */
static struct value *envelope(struct arena *arena, const struct node *agent,
                              const struct letter *letter, struct value *data) {
    struct value *outer = value_map(arena);
    value_set_text(outer, "id", agent->address);
    value_set_str(outer, "tag", letter->tag);
    value_set(outer, "data", data);
    value_set_text(outer, "cmd", "_minion_event");
    value_set(outer, "pretag", value_null(arena));
    if (letter->jid)
        value_set_text(outer, "jid", jid_format(letter->jid).text);
    return outer;
}

/* A relay's events stay under its own name, so it cannot speak for an agent or for this master. */
static int publish_letter(struct herald *herald, const struct node *sender,
                          const struct letter *letter, struct error *err) {
    struct str address = node_address(sender);
    bool from_relay = address_is_relay(address);
    if (event_check(letter->tag, letter->data.len, err) < 0 ||
        (!from_relay && event_check_sender(letter->tag, address, err) < 0))
        return -1;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *tag = arena_printf(arena, "%s%s%.*s", from_relay ? "syndic/" : "",
                                   from_relay ? address.data : "", STR_ARG(letter->tag));
    if (!bus_wants(herald->bus, tag))
        return 0;
    struct value *data = unpack_value(arena, letter->data, err);
    if (!data)
        return -1;
    if (from_relay && (data->type != VALUE_MAP || value_get(data, "_stamp")))
        return error_set(err, "its data is malformed");
    CLEANUP(buf_free) struct buf packed = {0};
    event_pack_data(&packed, from_relay ? data : envelope(arena, sender, letter, data));
    bus_publish(herald->bus,
                &(struct bus_event){tag, arena_printf(arena, "%s:%.*s", ADDRESS_ARG(address)),
                                    job_events_cause(herald->jobs, letter->jid), buf_str(&packed)});
    return 0;
}

static uint64_t deliver(void *data, const struct node *sender, const struct letter *letter) {
    struct herald *herald = data;
    struct error err;
    if (!letter->tag.len && !address_is_relay(node_address(sender)))
        return mine_store_replace(herald->mine, sender, letter->data);
    if (publish_letter(herald, sender, letter, &err) < 0)
        self_refuse(self_of(herald), "an event from %s %.*s: %s", ADDRESS_ARG(node_address(sender)),
                    err.text);
    return 0;
}

static bool has_room(void *herald) {
    return mine_store_has_room(((struct herald *)herald)->mine);
}

static void on_mine_stored(void *herald, uint64_t ticket) {
    mailroom_stored(((struct herald *)herald)->mailroom, ticket);
}

static void from_child(void *herald, struct session *session UNUSED, struct node *sender,
                       const struct message *tell) {
    mailroom_take(((struct herald *)herald)->mailroom, sender, tell);
}

static void from_parent(void *herald, struct ancestor *master, const struct message *heard) {
    courier_take_reply(((struct herald *)herald)->courier, master, heard);
}

static void on_ancestors_changed(void *herald) {
    courier_review(((struct herald *)herald)->courier);
}

static void on_roll_call(TIMER_PARAMS) {
    presence_report(((struct herald *)data)->presence);
}

void herald_configure(struct herald *herald) {
    const struct conf *conf = herald->exchange->site.conf;
    const struct value *given = value_get(conf->settings, "loop_interval");
    double seconds = given->type == VALUE_INT ? (double)given->integer : given->real;
    struct timeval interval = timer_span((int64_t)(1000 * seconds));
    if (value_truthy(value_get(conf->settings, "presence_events")))
        event_add(herald->roll_call, &interval);
    else
        event_del(herald->roll_call);
    reactor_host_configure(herald->reactor, conf);
    presence_review(herald->presence);
}

struct herald *herald_new(struct bus *bus, struct exchange *exchange, struct job_store *jobs) {
    struct pump *pump = exchange->site.pump;
    struct herald *herald = xmalloc(sizeof *herald);
    *herald = (struct herald){
        bus,
        exchange,
        job_events_new(bus, jobs),
        presence_new(pump, bus),
        mailroom_new(pump, (struct mailroom_host){herald, deliver, has_room}),
        courier_new(pump, NULL, NULL),
        mine_store_new(pump, exchange->site.conf->cachedir, on_mine_stored, herald),
        reactor_host_new(pump->base, bus),
        event_new(pump->base, -1, EV_PERSIST, on_roll_call, herald),
    };
    exchange->site.mine = herald->mine;
    exchange->events = (struct content_host){herald, from_child, from_parent, on_ancestors_changed};
    herald_configure(herald);
    return herald;
}

void herald_free(struct herald *herald) {
    if (!herald)
        return;
    herald->exchange->events = (struct content_host){0};
    event_free(herald->roll_call);
    reactor_host_free(herald->reactor);
    mine_store_free(herald->mine);
    courier_free(herald->courier);
    mailroom_free(herald->mailroom);
    presence_free(herald->presence);
    job_events_free(herald->jobs);
    free(herald);
}
