/* network: the kernel's tables of routes, neighbours and sockets. */
#include "agent/fs/tree.h"
#include "agent/function.h"
#include "agent/system/procfs.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/route.h>
#include <sodium.h>
#include <stdlib.h>

/* A kernel without IPv6 lacks its tables. */
static struct value *read_table(struct arena *arena, const char *name, size_t skip,
                                struct error *err) {
    struct value *rows = procfs_rows(arena, arena_printf(arena, "/proc/net/%s", name), skip, err);
    return !rows && err->code == ENOENT && strchr(name, '6') ? value_list(arena) : rows;
}

static unsigned long hex_at(const struct value *row, size_t index) {
    return strtoul(procfs_word(row, index), NULL, 16);
}

/* Reads 8 or 32 hex digits. Most tables print them as 32-bit words in the machine's byte order. */
static const char *address_of(struct arena *arena, const char *hex, bool as_words) {
    uint32_t words[4] = {0};
    size_t len = 0;
    sodium_hex2bin((unsigned char *)words, sizeof words, hex, strcspn(hex, ":"), NULL, &len, NULL);
    for (size_t i = 0; as_words && i < COUNT_OF(words); i++)
        words[i] = ntohl(words[i]);
    return inet_ntop(len == 4 ? AF_INET : AF_INET6, words, arena_alloc(arena, INET6_ADDRSTRLEN),
                     INET6_ADDRSTRLEN);
}

static const char *route_flags(struct arena *arena, unsigned long flags) {
    return arena_printf(arena, "%s%s%s", flags & RTF_REJECT ? "!" : "U",
                        flags & RTF_GATEWAY ? "G" : "", flags & RTF_HOST ? "H" : "");
}

static struct value *route4(struct arena *arena, const struct value *row) {
    struct value *route = value_map(arena);
    value_set_text(route, "addr_family", "inet");
    value_set_text(route, "destination", address_of(arena, procfs_word(row, 1), true));
    value_set_text(route, "gateway", address_of(arena, procfs_word(row, 2), true));
    value_set_text(route, "netmask", address_of(arena, procfs_word(row, 7), true));
    value_set_text(route, "flags", route_flags(arena, hex_at(row, 3)));
    value_set_text(route, "interface", procfs_word(row, 0));
    return route;
}

static struct value *route6(struct arena *arena, const struct value *row) {
    struct value *route = value_map(arena);
    value_set_text(route, "addr_family", "inet6");
    value_set(route, "destination",
              value_printf(arena, "%s/%lu", address_of(arena, procfs_word(row, 0), false),
                           hex_at(row, 1)));
    value_set_text(route, "gateway", address_of(arena, procfs_word(row, 4), false));
    value_set_text(route, "netmask", "");
    value_set_text(route, "flags", route_flags(arena, hex_at(row, 8)));
    value_set_text(route, "interface", procfs_word(row, 9));
    return route;
}

struct route_args {
    const char *family;
};

static const struct arg_spec route_spec[] = {
    ARG(struct route_args, family, ARG_TEXT, "Only `inet` or `inet6`."),
    {0},
};

static struct value *network_routes(struct function_context *ctx, const void *args,
                                    struct error *err) {
    const char *family = ((const struct route_args *)args)->family;
    bool wanted[] = {!family || strcmp(family, "inet") == 0,
                     !family || strcmp(family, "inet6") == 0};
    if (!wanted[0] && !wanted[1]) {
        error_format(err, 0, "family must be inet or inet6, not '%s'", family);
        return NULL;
    }
    struct value *routes = value_list(ctx->arena);
    for (int v6 = !wanted[0]; v6 <= wanted[1]; v6++) {
        const struct value *rows = read_table(ctx->arena, v6 ? "ipv6_route" : "route", !v6, err);
        if (!rows)
            return NULL;
        for (size_t i = 0; i < rows->list.len; i++)
            value_append(routes, (v6 ? route6 : route4)(ctx->arena, rows->list.items[i]));
    }
    return routes;
}

static struct value *network_default_route(struct function_context *ctx, const void *args,
                                           struct error *err) {
    const struct value *routes = network_routes(ctx, args, err);
    struct value *found = routes ? value_list(ctx->arena) : NULL;
    for (size_t i = 0; routes && i < routes->list.len; i++) {
        struct value *route = routes->list.items[i];
        if (*value_get_text(route, "flags", "") != '!' &&
            (value_is_text(value_get(route, "netmask"), "0.0.0.0") ||
             value_is_text(value_get(route, "destination"), "::/0")))
            value_append(found, route);
    }
    return found;
}

static struct value *network_arp(struct function_context *ctx, UNUSED const void *args,
                                 struct error *err) {
    const struct value *rows = read_table(ctx->arena, "arp", 1, err);
    struct value *found = rows ? value_map(ctx->arena) : NULL;
    for (size_t i = 0; rows && i < rows->list.len; i++) {
        const struct value *row = rows->list.items[i];
        if (hex_at(row, 2)) /* Without flags, the neighbour has not answered. */
            value_set_text(found, procfs_word(row, 3), procfs_word(row, 0));
    }
    return found;
}

/* A map from "socket:[INODE]" to "PID/NAME", for the processes that we may look into. */
static struct value *socket_owners(struct arena *arena, struct error *err) {
    struct procfs_processes all;
    if (procfs_processes(arena, &all, err) < 0)
        return NULL;
    struct value *owners = value_map(arena);
    for (const struct procfs_process *p = all.items; p < all.items + all.len; p++) {
        struct error gone;
        const char *folder = arena_printf(arena, "/proc/%d/fd", p->pid);
        const struct value *names = tree_names(arena, folder, &gone);
        struct value *owner = value_printf(arena, "%d/%s", p->pid, p->name);
        for (size_t i = 0; names && i < names->list.len; i++) {
            const char *path = arena_printf(arena, "%s/%s", folder, procfs_word(names, i));
            const char *target = tree_read_link(arena, path, &gone);
            if (target && !value_get(owners, target))
                value_set(owners, target, owner);
        }
    }
    return owners;
}

static unsigned long after_colon(const char *word) {
    const char *colon = strchr(word, ':');
    return colon ? strtoul(colon + 1, NULL, 16) : 0;
}

static struct value *endpoint_of(struct arena *arena, const char *word) {
    const char *address = address_of(arena, word, true);
    return after_colon(word) ? value_printf(arena, "%s:%lu", address, after_colon(word))
                             : value_printf(arena, "%s:*", address);
}

static struct value *socket_of(struct arena *arena, const char *protocol, const struct value *row,
                               const struct value *owners) {
    static const char *const states[] = {"UNKNOWN",    "ESTABLISHED", "SYN_SENT",  "SYN_RECV",
                                         "FIN_WAIT1",  "FIN_WAIT2",   "TIME_WAIT", "CLOSE",
                                         "CLOSE_WAIT", "LAST_ACK",    "LISTEN",    "CLOSING"};
    struct value *entry = value_map(arena);
    value_set_text(entry, "proto", protocol);
    value_set(entry, "recv-q", value_printf(arena, "%lu", after_colon(procfs_word(row, 4))));
    value_set(entry, "send-q", value_printf(arena, "%lu", hex_at(row, 4)));
    value_set(entry, "local-address", endpoint_of(arena, procfs_word(row, 1)));
    value_set(entry, "remote-address", endpoint_of(arena, procfs_word(row, 2)));
    if (*protocol == 't')
        value_set_text(entry, "state",
                       states[hex_at(row, 3) < COUNT_OF(states) ? hex_at(row, 3) : 0]);
    value_set_text(entry, "user", procfs_word(row, 7));
    value_set_text(entry, "inode", procfs_word(row, 9));
    const char *link = arena_printf(arena, "socket:[%s]", procfs_word(row, 9));
    value_set_text(entry, "program", value_get_text(owners, link, "-"));
    return entry;
}

static struct value *network_netstat(struct function_context *ctx, UNUSED const void *args,
                                     struct error *err) {
    static const char *const protocols[] = {"tcp", "tcp6", "udp", "udp6"};
    const struct value *owners = socket_owners(ctx->arena, err);
    struct value *sockets = value_list(ctx->arena);
    for (size_t p = 0; p < COUNT_OF(protocols); p++) {
        const struct value *rows = owners ? read_table(ctx->arena, protocols[p], 1, err) : NULL;
        if (!rows)
            return NULL;
        for (size_t i = 0; i < rows->list.len; i++)
            value_append(sockets, socket_of(ctx->arena, protocols[p], rows->list.items[i], owners));
    }
    return sockets;
}

const struct function_def network_tables_functions[] = {
    {"network.arp", network_arp, .doc = "Return the neighbours' IPv4 addresses, by MAC address."},
    {"network.default_route", network_default_route, route_spec,
     .doc = "Return the default routes."},
    {"network.netstat", network_netstat, .doc = "Describe the TCP and UDP sockets."},
    {"network.routes", network_routes, route_spec, .doc = "Return the routes."},
    {0},
};
