#include "bench/swarm/swarm.h"

#include "router/uplinks.h"

#include <sodium.h>

static struct value *list_of(struct arena *arena, struct value *first, struct value *second) {
    struct value *list = value_list(arena);
    value_append(list, first);
    if (second)
        value_append(list, second);
    return list;
}

static struct value *by_interface(struct arena *arena, struct value *loopback,
                                  struct value *ethernet) {
    struct value *map = value_map(arena);
    value_set(map, "lo", loopback);
    value_set(map, "eth0", ethernet);
    return map;
}

static void set_network(struct value *grains, uint32_t unique, struct arena *arena) {
    unsigned a = unique >> 16 & 0xff, b = unique >> 8 & 0xff, c = unique & 0xff;
    struct value *v4 = value_printf(arena, "10.%u.%u.%u", a, b, c);
    struct value *v6 = value_printf(arena, "fe80::5054:ff:fe%02x:%02x%02x", a, b, c);
    struct value *lo4 = value_text(arena, "127.0.0.1"), *lo6 = value_text(arena, "::1");
    value_set(grains, "ipv4", list_of(arena, v4, lo4));
    value_set(grains, "ipv6", list_of(arena, lo6, v6));
    value_set(grains, "fqdn_ip4", list_of(arena, v4, NULL));
    value_set(grains, "ip_interfaces",
              by_interface(arena, list_of(arena, lo4, lo6), list_of(arena, v4, v6)));
    value_set(grains, "ip4_interfaces",
              by_interface(arena, list_of(arena, lo4, NULL), list_of(arena, v4, NULL)));
    value_set(grains, "ip6_interfaces",
              by_interface(arena, list_of(arena, lo6, NULL), list_of(arena, v6, NULL)));
    value_set(grains, "hwaddr_interfaces",
              by_interface(arena, value_text(arena, "00:00:00:00:00:00"),
                           value_printf(arena, "52:54:00:%02x:%02x:%02x", a, b, c)));
}

struct value *likeness_grains(const struct swarm *swarm, const char *name, size_t number,
                              struct arena *arena) {
    static const char *const roles[] = {"db",  "web", "web",   "web",   "app",
                                        "app", "app", "cache", "queue", "web"};
    struct value *grains = value_map(arena);
    for (size_t i = 0; i < swarm->grains->map.len; i++)
        value_put(grains, swarm->grains->map.entries[i].key, swarm->grains->map.entries[i].value);

    struct rng rng = {(uint64_t)str_hash(str_of(swarm->prefix)) << 32 | number};
    unsigned long long high = rng_next(&rng), low = rng_next(&rng);
    static const char *const same_as_name[] = {"id", "host", "nodename", "localhost"};
    for (size_t i = 0; i < COUNT_OF(same_as_name); i++)
        value_set_text(grains, same_as_name[i], name);
    value_set(grains, "fqdn", value_printf(arena, "%s.fleet.example.test", name));
    value_set(grains, "machine_id", value_printf(arena, "%016llx%016llx", high, low));
    value_set(grains, "uuid",
              value_printf(arena, "%08llx-0000-4000-8000-%012llx", high >> 32, low >> 16));
    value_set_int(grains, "server_id", (int64_t)(low & INT32_MAX));
    value_set_int(grains, "pid", (int64_t)(300 + high % 3000));
    value_set_text(grains, "role", roles[number % COUNT_OF(roles)]);
    value_set(grains, "rack", value_printf(arena, "r%zu", number / 40));
    set_network(grains, (uint32_t)high, arena);
    return grains;
}

struct identity *likeness_identity_new(void) {
    struct key seed;
    randombytes_buf(&seed, sizeof seed);
    return identity_new(&seed);
}

struct pump *likeness_join(const struct swarm *swarm, const char *name, enum conf_kind kind,
                           struct core_host host, struct error *err) {
    struct conf conf = *swarm->conf; /* The pump keeps only what this points to. */
    conf.id = name;
    conf.kind = kind;
    struct pump *pump =
        pump_new(swarm->base, &conf, likeness_identity_new(), pins_new(NULL, err), host, err);
    return pump && uplinks_new(pump, &conf, err) ? pump : NULL;
}
