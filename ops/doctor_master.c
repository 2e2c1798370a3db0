/* The checks that only a master gets: its ports, its limits, and the nodes below it. */
#include "ops/doctor.h"

#include "base/hostrange.h"
#include "ops/session.h"
#include "router/net.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    AGENTS_PER_RELAY = 20, /* The troubled ones come first. */
    NAMES_SHOWN = 200,     /* In bytes. */
    MANY_LINKS_PERCENT = 80,
};

static void check_port_is_free(struct examination *exam, const char *setting, int64_t port) {
    struct error err;
    CLEANUP(closep) int fd = net_listen(exam->conf->interface, (int)port, &err);
    if (fd >= 0)
        doctor_note(exam, "port", FINDING_OK, NULL, "%s, %" PRId64 ", is free", setting, port);
    else
        doctor_note(exam, "port", FINDING_FAULT,
                    arena_printf(exam->arena, "Stop what holds it, or change `%s` or `interface`.",
                                 setting),
                    "%s", err.text);
}

static void check_limits(struct examination *exam, const struct value *stats) {
    int64_t links = value_get_int(stats, "links", 0), most = value_get_int(stats, "max_links", 0);
    bool crowded = links * 100 >= most * MANY_LINKS_PERCENT;
    doctor_note(exam, "limits", crowded ? FINDING_WARNING : FINDING_OK,
                crowded ? "Raise the daemon's limit on open files (LimitNOFILE), or add a relay."
                        : NULL,
                "%" PRId64 " of %" PRId64 " links are in use", links, most);
    if (value_get_int(stats, "waiting_keys", 0) >= exam->conf->max_pending_keys)
        doctor_note(exam, "limits", FINDING_FAULT, "Accept or delete some with salt-key.",
                    "no more keys can wait (max_pending_keys)");
    const char *problem = value_get_text(stats, "store_problem", NULL);
    if (problem)
        doctor_note(exam, "disk", FINDING_FAULT, "Make room. Nothing is lost meanwhile.", "%s",
                    problem);
}

struct suspects {
    struct str *names;
    size_t len, cap;
};

static void suspect(struct examination *exam, struct suspects *all, const struct value *node) {
    all->names = arena_grow(exam->arena, all->names, all->len, &all->cap, sizeof *all->names);
    all->names[all->len++] = str_of(value_get_text(node, "name", ""));
}

static void note_suspects(struct examination *exam, const struct suspects *all, const char *check,
                          const char *what, const char *advice) {
    CLEANUP(buf_free) struct buf names = {0};
    hostrange_fold(&names, all->names, all->len);
    if (all->len)
        doctor_note(exam, check, FINDING_WARNING, advice, "%s: %.*s%s", what, NAMES_SHOWN,
                    buf_text(&names), names.len > NAMES_SHOWN ? "..." : "");
}

static void check_keys(struct examination *exam, const struct value *reply) {
    struct suspects pending = {0}, denied = {0};
    struct items keys = items_of(value_get(reply, "keys"));
    for (size_t i = 0; i < keys.len; i++) {
        const struct value *state = value_get(keys.at[i], "state");
        if (value_is_text(state, "pending") || value_is_text(state, "denied"))
            suspect(exam, value_is_text(state, "pending") ? &pending : &denied, keys.at[i]);
    }
    note_suspects(exam, &pending, "keys", "pending",
                  "Check each with `salt-key -f NAME`, and accept it with -a.");
    note_suspects(exam, &denied, "keys", "denied, as another key holds the name",
                  "If the host was rebuilt, delete its old key with `salt-key -d NAME`.");
    if (exam->conf->auto_accept)
        doctor_note(exam, "keys", FINDING_WARNING, "Turn it off unless the network is trusted.",
                    "auto_accept admits whoever can reach this master");
}

struct troubles {
    struct value *seen; /* A node with two paths comes twice. */
    struct suspects down, conflicts, clones, skewed;
};

static void sort_out(struct examination *exam, struct troubles *troubles, const struct value *node,
                     bool is_relay) {
    bool down = !flag_of(node, "up");
    struct value *key =
        value_printf(exam->arena, "%d%d%s", is_relay, down, value_get_text(node, "name", ""));
    if (value_find(troubles->seen, key))
        return;
    value_put(troubles->seen, key, key);
    if (down && is_relay)
        suspect(exam, &troubles->down, node);
    if (flag_of(node, "conflict"))
        suspect(exam, &troubles->conflicts, node);
    if (flag_of(node, "clone"))
        suspect(exam, &troubles->clones, node);
    if (llabs(value_get_int(node, "skew_s", 0)) > DOCTOR_SKEW_S)
        suspect(exam, &troubles->skewed, node);
}

static void check_tree(struct examination *exam, struct items places) {
    struct troubles troubles = {.seen = value_map(exam->arena)};
    for (size_t i = 0; i < places.len; i++) {
        struct items agents = items_of(value_get(places.at[i], "agents"));
        if (i > 0)
            sort_out(exam, &troubles, places.at[i], true);
        for (size_t j = 0; j < agents.len; j++)
            sort_out(exam, &troubles, agents.at[j], false);
    }
    int64_t down = value_get_int(places.at[0], "agents_down", 0);
    doctor_note(exam, "agents", down ? FINDING_WARNING : FINDING_OK,
                down ? "`mangrove topology --state=down` names them." : NULL,
                "%" PRId64 " up, %" PRId64 " down", value_get_int(places.at[0], "agents_up", 0),
                down);
    note_suspects(exam, &troubles.down, "relays", "a path is down", "Run `mangrove doctor` there.");
    note_suspects(exam, &troubles.conflicts, "names", "claimed by two keys",
                  "Rename one host, or delete the old key where it was accepted.");
    note_suspects(exam, &troubles.clones, "names", "one key in two processes",
                  "Empty pki_dir on the copy, and give it a name of its own.");
    note_suspects(exam, &troubles.skewed, "clock", "far from this master's", "Run NTP there.");
}

static int check_daemon(struct examination *exam, struct session *session) {
    struct value *survey = master_request(session, "topology"), *reply;
    value_set_int(survey, "max_agents", AGENTS_PER_RELAY);
    if (master_connect(session, CLIENT_RUNNING_MASTER) < 0 ||
        !(reply = master_call_one(session, master_request(session, "stats"), VALUE_MAP)))
        return -1;
    check_limits(exam, reply);
    if (!(reply = master_call_one(session, master_request(session, "keys"), VALUE_MAP)))
        return -1;
    check_keys(exam, reply);
    if (!(reply = master_call(session, survey)))
        return -1;
    struct items places = items_of(reply);
    if (places.len)
        check_tree(exam, places);
    return 0;
}

void doctor_examine_master(struct examination *exam, bool running) {
    struct error err;
    struct session *session = arena_alloc(exam->arena, sizeof *session);
    *session = session_of(exam->arena, exam->conf, &err);
    if (!running) {
        check_port_is_free(exam, "publish_port", exam->conf->publish_port);
        check_port_is_free(exam, "ret_port", exam->conf->ret_port);
    } else if (check_daemon(exam, session) < 0) {
        doctor_note(exam, "daemon", FINDING_FAULT, "See its log.", "%s", err.text);
    }
}
