/* Names, addresses and routes. DNS is never asked: a dead resolver must not stall a command. */
#include "agent/grains/probe.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <strings.h>

static struct value *list_at(const struct probe *probe, struct value *map, const char *key) {
    if (!value_get(map, key))
        value_set(map, key, value_list(probe->arena));
    return value_get(map, key);
}

static struct value *new_map(const struct probe *probe, const char *grain) {
    struct value *map = value_map(probe->arena);
    value_set(probe->grains, grain, map);
    return map;
}

/* Index 0 is for IPv4, and 1 for IPv6. */
struct interfaces {
    struct value *hardware, *any, *by_version[2];
    struct value *addresses[2]; /* The keys are the addresses in binary, which sort rightly. */
};

static void add_address(const struct probe *probe, struct interfaces *all, const char *name,
                        const struct sockaddr *address) {
    bool v6 = address->sa_family == AF_INET6;
    struct str bytes = v6 ? str_bytes(&((const struct sockaddr_in6 *)address)->sin6_addr, 16)
                          : str_bytes(&((const struct sockaddr_in *)address)->sin_addr, 4);
    char text[INET6_ADDRSTRLEN];
    inet_ntop(address->sa_family, bytes.data, text, sizeof text);
    struct value *value = value_text(probe->arena, text);
    value_append(list_at(probe, all->any, name), value);
    value_append(list_at(probe, all->by_version[v6], name), value);
    value_put(all->addresses[v6], value_str(probe->arena, bytes), value);
}

static void add_link(const struct probe *probe, struct interfaces *all, const char *name,
                     const struct sockaddr *address) {
    list_at(probe, all->any, name);
    list_at(probe, all->by_version[0], name);
    list_at(probe, all->by_version[1], name);
    const struct sockaddr_ll *link = (const struct sockaddr_ll *)address;
    if (!link || link->sll_halen != 6)
        return;
    const unsigned char *b = link->sll_addr;
    value_set(all->hardware, name,
              value_printf(probe->arena, "%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3],
                           b[4], b[5]));
}

static void add_interfaces(const struct probe *probe) {
    struct interfaces all = {.hardware = new_map(probe, "hwaddr_interfaces")};
    all.any = new_map(probe, "ip_interfaces");
    for (int v6 = 0; v6 < 2; v6++) {
        all.by_version[v6] = new_map(probe, v6 ? "ip6_interfaces" : "ip4_interfaces");
        all.addresses[v6] = value_map(probe->arena);
    }
    struct ifaddrs *entries = NULL;
    getifaddrs(&entries);
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        /* An alias, such as eth0:1, counts as its interface. */
        struct str name = str_bytes(entry->ifa_name, strcspn(entry->ifa_name, ":"));
        int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_PACKET;
        if (family == AF_PACKET)
            add_link(probe, &all, entry->ifa_name, entry->ifa_addr);
        else if (family == AF_INET || family == AF_INET6)
            add_address(probe, &all, arena_str(probe->arena, name).data, entry->ifa_addr);
    }
    freeifaddrs(entries);
    for (int v6 = 0; v6 < 2; v6++) {
        struct value *sorted = list_at(probe, probe->grains, v6 ? "ipv6" : "ipv4");
        value_sort_keys(all.addresses[v6]);
        for (size_t i = 0; i < all.addresses[v6]->map.len; i++)
            value_append(sorted, all.addresses[v6]->map.entries[i].value);
    }
}

static struct value *words_before_comment(const struct probe *probe, struct str line) {
    struct str content = {0};
    str_next_field(&line, '#', &content);
    return probe_words(probe, content);
}

/* The lines of the hosts file that name `host`, each as a list of words. */
static struct value *find_hosts(const struct probe *probe, struct str hosts, const char *host) {
    struct value *found = value_list(probe->arena);
    for (const char *at = hosts.data; *host && (at = strcasestr(at, host));
         at = strchrnul(at, '\n')) {
        while (at > hosts.data && at[-1] != '\n')
            at--;
        struct value *words = words_before_comment(probe, str_bytes(at, strcspn(at, "\n")));
        size_t i = 1;
        while (i < words->list.len && strcasecmp(words->list.items[i]->str.data, host) != 0)
            i++;
        if (i < words->list.len)
            value_append(found, words);
    }
    return found;
}

static const char *find_fqdn(const struct probe *probe, struct str hosts, const char *hostname) {
    const struct value *lines = find_hosts(probe, hosts, hostname);
    for (size_t i = 0; i < lines->list.len; i++) {
        const char *canonical = lines->list.items[i]->list.items[1]->str.data;
        if (strchr(canonical, '.') && !str_starts_with(str_of(canonical), STR("localhost")))
            return canonical;
    }
    return hostname;
}

/* Its addresses in the hosts file, or else our own that are neither loopback nor link-local. */
static void add_fqdn_addresses(const struct probe *probe, struct str hosts, const char *fqdn) {
    struct value *lists[] = {list_at(probe, probe->grains, "fqdn_ip4"),
                             list_at(probe, probe->grains, "fqdn_ip6")};
    const struct value *lines = find_hosts(probe, hosts, fqdn);
    for (size_t i = 0; i < lines->list.len; i++) {
        struct value *address = lines->list.items[i]->list.items[0];
        value_append(lists[strchr(address->str.data, ':') != NULL], address);
    }
    for (int v6 = 0; v6 < 2 && !lines->list.len; v6++) {
        const struct value *own = value_get(probe->grains, v6 ? "ipv6" : "ipv4");
        for (size_t i = 0; i < own->list.len; i++) {
            struct str address = own->list.items[i]->str;
            if (!str_starts_with(address, STR("127.")) && !str_is(address, "::1") &&
                !str_starts_with(address, STR("fe80:")))
                value_append(lists[v6], own->list.items[i]);
        }
    }
}

static void add_names(const struct probe *probe, const char *hostname) {
    struct str hosts = probe_read(probe, "/etc/hosts");
    const char *fqdn = find_fqdn(probe, hosts, hostname), *dot = strchrnul(fqdn, '.');
    value_set_text(probe->grains, "localhost", hostname);
    value_set_text(probe->grains, "fqdn", fqdn);
    value_set_str(probe->grains, "host", str_bytes(fqdn, (size_t)(dot - fqdn)));
    value_set_text(probe->grains, "domain", *dot ? dot + 1 : "");
    add_fqdn_addresses(probe, hosts, fqdn);
}

static void add_resolver_line(const struct probe *probe, struct value *dns,
                              const struct value *words) {
    const char *keyword = words->list.items[0]->str.data;
    struct value *first = words->list.items[1];
    if (strcmp(keyword, "nameserver") == 0) {
        bool v6 = strchr(first->str.data, ':');
        value_append(value_get(dns, "nameservers"), first);
        value_append(value_get(dns, v6 ? "ip6_nameservers" : "ip4_nameservers"), first);
    } else if (strcmp(keyword, "domain") == 0) {
        value_set(dns, "domain", first);
    } else if (value_get(dns, keyword)) {
        if (strcmp(keyword, "search") == 0) /* The last one counts. */
            value_set(dns, keyword, value_list(probe->arena));
        for (size_t i = 1; i < words->list.len; i++)
            value_append(value_get(dns, keyword), words->list.items[i]);
    }
}

static void add_resolver(const struct probe *probe) {
    static const char *const lists[] = {"nameservers", "ip4_nameservers", "ip6_nameservers",
                                        "sortlist",    "search",          "options"};
    struct value *dns = new_map(probe, "dns");
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_at(probe, dns, lists[i]);
    value_set_text(dns, "domain", "");
    /* Under systemd-resolved, /etc names only the local stub. */
    struct str text = probe_read(probe, "/run/systemd/resolve/resolv.conf"), line;
    if (!text.len)
        text = probe_read(probe, "/etc/resolv.conf");
    while (str_next_field(&text, '\n', &line)) {
        const struct value *words = words_before_comment(probe, line);
        if (words->list.len >= 2)
            add_resolver_line(probe, dns, words);
    }
}

/* A default route's gateway, True if it has none, or False if there is no such route. Default
 * routes come first in IPv4's table, which on a router can be very long. */
static struct value *find_gateway(const struct probe *probe) {
    struct str table = probe_read_start(probe, "/proc/net/route"), line;
    while (str_next_field(&table, '\n', &line)) {
        const struct value *words = probe_words(probe, line);
        enum {
            DESTINATION = 1,
            GATEWAY = 2,
            MASK = 7
        };
        if (words->list.len <= MASK || !value_is_text(words->list.items[DESTINATION], "00000000") ||
            !value_is_text(words->list.items[MASK], "00000000"))
            continue;
        struct in_addr gateway = {
            (in_addr_t)strtoul(words->list.items[GATEWAY]->str.data, NULL, 16)};
        char text[INET_ADDRSTRLEN];
        inet_ntop(AF_INET, &gateway, text, sizeof text);
        return gateway.s_addr ? value_text(probe->arena, text) : value_bool(probe->arena, true);
    }
    return value_bool(probe->arena, false);
}

void probe_network(const struct probe *probe, const char *hostname) {
    add_interfaces(probe);
    add_names(probe, hostname);
    add_resolver(probe);
    value_set(probe->grains, "ip4_gw", find_gateway(probe));
}
