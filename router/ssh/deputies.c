#include "router/ssh/deputies.h"

#include "agent/pki.h"
#include "base/digest.h"
#include "base/glob.h"
#include "base/pack.h"
#include "router/local_wire.h"
#include "router/ssh/deputy.h"
#include "router/ssh/roster_file.h"
#include "router/timer.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_HOSTS = 2000,
    ORDER_MAX_BYTES = 64 << 10, /* It must fit a socket's buffer, so that we never wait. */
    RESTART_MS = 1000,
    STAGGER_MS = 20, /* Between starts, so that the handshakes do not all come at once. */
};

struct deputy {
    LIST_ENTRY(deputy) in_all;
    struct event_base *base;
    char *name;
    struct buf order;
    bool is_wanted;
    int fd; /* Ends with its process, which the pillar pool reaps like any child of ours. */
    struct event *start, *ended;
};

struct deputies {
    struct master *master;
    LIST_HEAD(, deputy) all;
    struct table by_name;
};

static struct str name_of(const void *deputy) {
    return str_of(((const struct deputy *)deputy)->name);
}

static void stop(struct deputy *deputy) {
    if (deputy->ended)
        event_free(deputy->ended);
    closep(&deputy->fd);
    deputy->ended = NULL;
    deputy->fd = -1;
}

static void on_ended(TIMER_PARAMS) {
    struct deputy *deputy = data;
    stop(deputy);
    timer_start(deputy->start, RESTART_MS);
}

static int spawn(struct deputy *deputy, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "making a socket");
    CLEANUP(closep) int theirs = ends[1];
    deputy->fd = ends[0];
    if (local_send_frame(deputy->fd, LOCAL_REQUEST, buf_str(&deputy->order), err) < 0 ||
        spawn_self("ssh-deputy", &theirs, 1, err) < 0)
        return -1;
    deputy->ended = event_new(deputy->base, deputy->fd, EV_READ, on_ended, deputy);
    event_add(deputy->ended, NULL);
    return 0;
}

static void on_start(TIMER_PARAMS) {
    struct deputy *deputy = data;
    struct error err;
    if (spawn(deputy, &err) == 0)
        return;
    log_error("starting the deputy of the SSH host %s: %s", deputy->name, err.text);
    on_ended(-1, 0, deputy);
}

static struct deputy *add(struct deputies *deputies, const char *name) {
    struct event_base *base = deputies->master->pump->base;
    struct deputy *deputy = xmalloc(sizeof *deputy);
    *deputy = (struct deputy){.base = base,
                              .name = xstrdup(name),
                              .fd = -1,
                              .start = evtimer_new(base, on_start, deputy)};
    LIST_INSERT_HEAD(&deputies->all, deputy, in_all);
    table_add(&deputies->by_name, deputy);
    return deputy;
}

static void drop_unwanted(struct deputies *deputies) {
    for (struct deputy *deputy = LIST_FIRST(&deputies->all), *next; deputy; deputy = next) {
        next = LIST_NEXT(deputy, in_all);
        if (deputy->is_wanted) {
            deputy->is_wanted = false;
            continue;
        }
        LIST_REMOVE(deputy, in_all);
        table_remove(&deputies->by_name, deputy);
        stop(deputy);
        event_free(deputy->start);
        buf_free(&deputy->order);
        free(deputy->name);
        free(deputy);
    }
}

/* A host that has never been reached is then known all the same, and counts as down. */
static int accept_key(struct master *master, const char *name, const char *folder,
                      struct error *err) {
    CLEANUP(identity_freep) struct identity *identity = pki_ensure_new(folder, err);
    if (!identity)
        return -1;
    enum verdict verdict =
        keyring_enrol(&master_enter(master)->keyring, str_of(name), buf_str(&identity->lineage),
                      KEY_ACCEPTED, (size_t)master->conf->max_pending_keys);
    return verdict == VERDICT_ACCEPTED ? 0 : error_set(err, "%s", verdict_text(verdict));
}

static const char *own_address(const struct conf *conf) {
    if (strcmp(conf->interface, "0.0.0.0") == 0)
        return "127.0.0.1";
    return strcmp(conf->interface, "::") == 0 ? "::1" : conf->interface;
}

static struct value *settings_of(struct arena *arena, const struct master *master, const char *name,
                                 const char *leaf, struct value *entry) {
    static const char *const inherited[] = {"heartbeat_interval", "log_level", "log_level_logfile"};
    const struct conf *conf = master->conf;
    struct value *settings = value_map(arena);
    value_set_text(settings, "id", name);
    value_set_text(settings, "master", own_address(conf));
    value_set_int(settings, "master_port", conf->ret_port);
    struct key first = lineage_key(buf_str(&master->pump->identity->lineage), 0);
    value_set_text(settings, "master_finger", key_fingerprint(&first).text);
    value_set(settings, "pki_dir", value_printf(arena, "%s/%s", conf->pki_dir, leaf));
    value_set(settings, "cachedir", value_printf(arena, "%s/%s", conf->cachedir, leaf));
    value_set(settings, "sock_dir", value_printf(arena, "%s/%s", conf->sock_dir, leaf));
    value_set_text(settings, "log_file", conf->log_file);
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        value_set(settings, inherited[i], value_get(conf->settings, inherited[i]));
    value_set(settings, DEPUTY_ENTRY, entry);
    return settings;
}

/* Of the host's own settings, those that its agent acts on. A bad one is an error. */
static int add_host_settings(struct arena *arena, struct value *settings, const char *name,
                             const struct value *entry, struct error *err) {
    static const char *const keys[] = {"saltenv",        "pillarenv",     "mine_enabled",
                                       "mine_functions", "mine_interval", "process_count_max"};
    struct ssh_target target;
    if (roster_file_target(arena, name, entry, &target, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (value_get(target.settings, keys[i]))
            value_set(settings, keys[i], value_get(target.settings, keys[i]));
    CLEANUP(conf_freep) struct conf *tried = conf_from_settings(CONF_MINION, "/", settings, err);
    return tried ? 0 : -1;
}

/* Appends what its deputy is to be told. */
static int prepare(struct master *master, const char *name, struct value *entry, struct buf *order,
                   struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    char hash[DIGEST_HEX_SIZE]; /* A name never becomes a path. */
    if (digest_str(DIGEST_SHA256, str_of(name), hash, err) < 0)
        return -1;
    const char *leaf = arena_printf(arena, "mangrove-ssh/%.32s", hash);
    struct value *settings = settings_of(arena, master, name, leaf, entry);
    if (add_host_settings(arena, settings, name, entry, err) < 0)
        return -1;
    const char *pki_dir = value_get_text(settings, "pki_dir", "");
    pack_list(order, 2);
    pack_str(order, str_of(pki_dir));
    pack_value(order, settings);
    if (order->len > ORDER_MAX_BYTES)
        return error_set(err, "its entry is over the limit of %d KiB", ORDER_MAX_BYTES >> 10);
    return accept_key(master, name, pki_dir, err);
}

/* Returns whether its deputy is to start anew. */
static bool keep(struct deputies *deputies, const char *name, struct value *entry,
                 int64_t delay_ms) {
    CLEANUP(buf_free) struct buf order = {0};
    struct error err;
    if (prepare(deputies->master, name, entry, &order, &err) < 0) {
        log_error("the SSH host %s is left out of the tree: %s", name, err.text);
        return false;
    }
    struct deputy *deputy = table_find(&deputies->by_name, str_of(name)) ?: add(deputies, name);
    deputy->is_wanted = true;
    if (str_equal(buf_str(&deputy->order), buf_str(&order)))
        return false;
    stop(deputy);
    deputy->order.len = 0;
    buf_add(&deputy->order, buf_str(&order));
    timer_start(deputy->start, delay_ms);
    return true;
}

static bool is_chosen(const struct value *globs, const char *name) {
    if (globs->type == VALUE_STR)
        return glob_matches(globs->str.data, name);
    for (size_t i = 0; i < globs->list.len; i++)
        if (is_chosen(globs->list.items[i], name))
            return true;
    return false;
}

static struct value *chosen_hosts(struct arena *arena, const struct conf *conf, struct error *err) {
    const struct value *globs = value_get(conf->settings, "ssh_tree_hosts");
    struct value *chosen = value_map(arena);
    const struct value *all =
        value_truthy(globs) ? roster_file_load(arena, conf, NULL, NULL, err) : value_map(arena);
    for (size_t i = 0; all && i < all->map.len; i++)
        if (is_chosen(globs, all->map.entries[i].key->str.data))
            value_put(chosen, all->map.entries[i].key, all->map.entries[i].value);
    if (chosen->map.len <= MAX_HOSTS)
        return all ? chosen : NULL;
    error_set(err, "%zu hosts match, and one master can have %d", chosen->map.len, MAX_HOSTS);
    return NULL;
}

void deputies_configure(struct deputies *deputies) {
    struct error err;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *hosts = chosen_hosts(arena, deputies->master->conf, &err);
    if (!hosts) {
        log_error("ssh_tree_hosts: %s", err.text);
        return;
    }
    int64_t starting = 0;
    for (size_t i = 0; i < hosts->map.len; i++) {
        struct value_entry host = hosts->map.entries[i];
        starting += keep(deputies, host.key->str.data, host.value, starting * STAGGER_MS);
    }
    drop_unwanted(deputies);
}

struct deputies *deputies_new(struct master *master) {
    struct deputies *deputies = xmalloc(sizeof *deputies);
    *deputies = (struct deputies){master, .by_name.key_of = name_of};
    return deputies;
}

void deputies_free(struct deputies *deputies) {
    if (!deputies)
        return;
    drop_unwanted(deputies);
    table_free(&deputies->by_name);
    free(deputies);
}
