#include "agent/playbook/facts_network.h"

#include "agent/system/texts.h"
#include "base/merge.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>

static struct str link_property(const struct probe *probe, const char *device, const char *name) {
    return probe_read(probe, arena_printf(probe->arena, "/sys/class/net/%s/%s", device, name));
}

/* The fact for an interface, which is made on first use. */
static struct value *interface(const struct probe *probe, struct value *facts, const char *device,
                               unsigned flags) {
    char *key = arena_printf(probe->arena, "%s", device);
    for (char *c = key; (c = strpbrk(c, "-:"));)
        *c = '_';
    if (value_get(facts, key))
        return value_get(facts, key);
    struct value *about = value_map(probe->arena);
    value_set_text(about, "device", device);
    value_set_bool(about, "active", flags & IFF_UP);
    value_set_text(about, "type", flags & IFF_LOOPBACK ? "loopback" : "ether");
    value_set_int(about, "mtu", strtoll(link_property(probe, device, "mtu").data, NULL, 10));
    if (!(flags & IFF_LOOPBACK))
        value_set_str(about, "macaddress", link_property(probe, device, "address"));
    value_append(value_get(facts, "interfaces"), value_text(probe->arena, device));
    value_set(facts, key, about);
    return about;
}

static void set_address(struct value *map, const char *key, int family, const void *bytes) {
    char text[INET6_ADDRSTRLEN];
    value_set_text(map, key, inet_ntop(family, bytes, text, sizeof text));
}

static void set_prefix(struct value *map, const unsigned char *mask, size_t len) {
    int prefix = 0;
    for (size_t i = 0; i < len; i++)
        prefix += __builtin_popcount(mask[i]);
    value_set(map, "prefix", value_printf(map->map.arena, "%d", prefix));
}

static void append_at(struct value *map, const char *key, struct value *item) {
    if (!value_get(map, key))
        value_set(map, key, value_list(map->map.arena));
    value_append(value_get(map, key), item);
}

static struct value *add_ipv4(struct value *about, const struct ifaddrs *entry) {
    struct value *address = value_map(about->map.arena);
    in_addr_t host = ((const struct sockaddr_in *)entry->ifa_addr)->sin_addr.s_addr;
    in_addr_t mask = ((const struct sockaddr_in *)entry->ifa_netmask)->sin_addr.s_addr;
    set_address(address, "address", AF_INET, &host);
    set_address(address, "netmask", AF_INET, &mask);
    set_address(address, "network", AF_INET, &(in_addr_t){host & mask});
    set_address(address, "broadcast", AF_INET, &(in_addr_t){host | ~mask});
    set_prefix(address, (const unsigned char *)&mask, sizeof mask);
    if (value_get(about, "ipv4"))
        append_at(about, "ipv4_secondaries", address);
    else
        value_set(about, "ipv4", address);
    return address;
}

static struct value *add_ipv6(struct value *about, const struct ifaddrs *entry) {
    struct value *address = value_map(about->map.arena);
    const struct in6_addr *host = &((const struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr;
    set_address(address, "address", AF_INET6, host);
    set_prefix(address, ((const struct sockaddr_in6 *)entry->ifa_netmask)->sin6_addr.s6_addr,
               sizeof *host);
    value_set_text(address, "scope",
                   IN6_IS_ADDR_LOOPBACK(host)    ? "host"
                   : IN6_IS_ADDR_LINKLOCAL(host) ? "link"
                                                 : "global");
    append_at(about, "ipv6", address);
    return address;
}

/* The interface of the default route, or "". */
static const char *default_device(const struct probe *probe, bool v6) {
    struct str table = probe_read_start(probe, v6 ? "/proc/net/ipv6_route" : "/proc/net/route");
    for (struct str line; str_next_field(&table, '\n', &line);) {
        const struct value *words = probe_words(probe, line);
        const char *mask = texts_at(words, v6 ? 1 : 7), *device = texts_at(words, v6 ? 9 : 0);
        if (*mask && !mask[strspn(mask, "0")] && strcmp(device, "lo") != 0)
            return device;
    }
    return "";
}

static void offer_default(struct value *chosen, const struct value *about, struct value *address) {
    if (chosen->map.len || value_is_text(value_get(address, "scope"), "link"))
        return;
    merge_shallow(chosen, address);
    value_set(chosen, "interface", value_get(about, "device"));
    value_set(chosen, "alias", value_get(about, "device"));
    value_set(chosen, "mtu", value_get(about, "mtu"));
    value_set(chosen, "type", value_get(about, "type"));
    value_set_text(chosen, "macaddress", value_get_text(about, "macaddress", ""));
}

void facts_add_network(const struct probe *probe, struct value *facts) {
    static const char *const lists[] = {"all_ipv4_addresses", "all_ipv6_addresses", "interfaces"};
    struct value *defaults[] = {value_map(probe->arena), value_map(probe->arena)};
    const char *devices[] = {default_device(probe, false), default_device(probe, true)};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        value_set(facts, lists[i], value_list(probe->arena));
    struct ifaddrs *entries = NULL;
    getifaddrs(&entries);
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        struct value *about = interface(probe, facts, entry->ifa_name, entry->ifa_flags);
        int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_PACKET;
        bool v6 = family == AF_INET6;
        if ((!v6 && family != AF_INET) || !value_get(about, "device"))
            continue;
        struct value *address = (v6 ? add_ipv6 : add_ipv4)(about, entry);
        if (!(entry->ifa_flags & IFF_LOOPBACK))
            append_at(facts, lists[v6], value_get(address, "address"));
        if (strcmp(entry->ifa_name, devices[v6]) == 0)
            offer_default(defaults[v6], about, address);
    }
    freeifaddrs(entries);
    if (defaults[0]->map.len && value_get_text(probe->grains, "ip4_gw", NULL))
        value_set(defaults[0], "gateway", value_get(probe->grains, "ip4_gw"));
    value_set(facts, "default_ipv4", defaults[0]);
    value_set(facts, "default_ipv6", defaults[1]);
}
