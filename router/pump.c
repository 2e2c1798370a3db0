#include "router/pump.h"

#include "agent/pki.h"
#include "base/clock.h"
#include "router/timer.h"

#include <sodium.h>
#include <stdlib.h>

static void read_clocks(struct pump *pump) {
    core_set_time(pump->core, clock_monotonic_us(), clock_wall_us());
}

struct core *pump_enter(struct pump *pump) {
    read_clocks(pump);
    event_active(pump->settle, EV_TIMEOUT, 0);
    return pump->core;
}

void pump_settle(struct pump *pump) {
    event_del(pump->settle);
    int64_t wake_ms = core_settle(pump->core);
    if (wake_ms < pump->timer_ms) {
        pump->timer_ms = wake_ms;
        timer_start(pump->timer, wake_ms - pump->core->self.now_ms + 1);
    }
    if (pump->settled)
        pump->settled(pump->core->host.data);
}

static void on_settle(TIMER_PARAMS) {
    pump_settle(data);
}

static void on_timer(TIMER_PARAMS) {
    struct pump *pump = data;
    pump->timer_ms = NEVER;
    pump_enter(pump);
}

static bool is_current(void *data, struct str lineage) {
    const struct pump *pump = data;
    const struct policy *policy = &pump->core->self.policy;
    return pins_check_trusted(pump->pins, lineage, policy->trusted_masters, policy->trusted_count);
}

void pump_configure(struct pump *pump, const struct conf *conf) {
    pump->core->self.policy = (struct policy){.heartbeat_ms = conf->heartbeat_interval_ms,
                                              .trusted_masters = conf->trusted_masters.items,
                                              .trusted_count = conf->trusted_masters.len,
                                              .relay_scopes = conf->relay_scopes,
                                              .refuses_relays = !conf->order_masters};
}

struct pump *pump_new(struct event_base *base, const struct conf *conf, struct identity *identity,
                      struct pins *pins, struct core_host host, struct error *err) {
    if (!name_valid(str_of(conf->id))) {
        error_set(err, "the id '%s' is not valid: a name has 1 to %d bytes of UTF-8, with no slash",
                  conf->id, NAME_MAX_BYTES);
        identity_free(identity);
        pins_free(pins);
        return NULL;
    }
    struct pump *pump = xmalloc(sizeof *pump);
    *pump =
        (struct pump){.base = base,
                      .identity = identity,
                      .pins = pins,
                      .address = xasprintf("%s%s", conf->id, conf->kind == CONF_MASTER ? "/" : ""),
                      .settle = evtimer_new(base, on_settle, pump),
                      .timer = evtimer_new(base, on_timer, pump),
                      .timer_ms = NEVER};
    uint64_t seed;
    randombytes_buf(&seed, sizeof seed);
    host.trust = (struct trust_check){is_current, pump};
    pump->core = core_new(identity, str_of(pump->address), (struct policy){0}, host, seed);
    pump_configure(pump, conf);
    pump_enter(pump);
    return pump;
}

struct pump *pump_open_new(struct event_base *base, const struct conf *conf, struct core_host host,
                           struct error *err) {
    struct identity *identity = pki_ensure_new(conf->pki_dir, err);
    struct pins *pins = identity ? pins_new(conf->pki_dir, err) : NULL;
    if (pins)
        return pump_new(base, conf, identity, pins, host, err);
    identity_free(identity);
    return NULL;
}

void pump_free(struct pump *pump) {
    if (!pump)
        return;
    core_free(pump->core);
    event_free(pump->settle);
    event_free(pump->timer);
    identity_free(pump->identity);
    pins_free(pump->pins);
    free(pump->address);
    free(pump);
}

static void drop_largest(struct value *grains) {
    CLEANUP(buf_free) struct buf packed = {0};
    struct value_entry *largest = grains->map.entries;
    size_t largest_bytes = 0;
    for (size_t i = 0; i < grains->map.len; i++) {
        packed.len = 0;
        pack_value(&packed, grains->map.entries[i].value);
        if (packed.len > largest_bytes) {
            largest = &grains->map.entries[i];
            largest_bytes = packed.len;
        }
    }
    log_error("the grains are past the limit of %d KiB, so masters cannot target by '%s'",
              GRAINS_MAX_BYTES >> 10,
              value_is(largest->key, VALUE_STR) ? largest->key->str.data : "?");
    value_remove(grains, largest->key);
}

void pump_publish_card(struct pump *pump, const struct value *grains) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf packed = {0};
    struct value *kept = grains ? value_copy(arena, grains) : value_map(arena);
    for (pack_value(&packed, kept); packed.len > GRAINS_MAX_BYTES; pack_value(&packed, kept)) {
        drop_largest(kept);
        packed.len = 0;
    }
    parents_set_card(&pump_enter(pump)->parents, pins_next_serial(pump->pins),
                     STR(MANGROVE_VERSION), buf_str(&packed));
}
