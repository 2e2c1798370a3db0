/* network: the machine's interfaces, addresses and names, at this moment. */
#include "agent/function.h"
#include "agent/system/texts.h"
#include "base/glob.h"
#include "topology/subnet.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <unistd.h>

struct network_args {
    const char *iface, *cidr, *type, *ip_addr, *netmask;
    struct arg_texts interfaces;
    bool include_loopback;
};

#define ROW(...) ARG(struct network_args, __VA_ARGS__)
#define CIDR ROW(cidr, ARG_TEXT, "A subnet, such as 10.0.0.0/8.", .required = true)
#define IP_ADDR ROW(ip_addr, ARG_TEXT, "An address.", .required = true)

static const struct arg_spec address_spec[] = {
    ARG_AS("interface", struct network_args, interfaces, ARG_TEXTS,
           "Only those of these interfaces, which may be globs."),
    ROW(include_loopback, ARG_BOOL, "Also loopback addresses."),
    ROW(cidr, ARG_TEXT, "Only those in this subnet."),
    ROW(type, ARG_TEXT, "Only `public` or `private` ones."),
    {0},
};
static const struct arg_spec iface_spec[] = {
    ROW(iface, ARG_TEXT, "The interface's name.", .required = true), {0}};
static const struct arg_spec subnets_spec[] = {
    ROW(interfaces, ARG_TEXTS, "Only those of these interfaces."), {0}};
static const struct arg_spec cidr_spec[] = {CIDR, {0}};
static const struct arg_spec ip_in_spec[] = {IP_ADDR, CIDR, {0}};
static const struct arg_spec calc_spec[] = {
    IP_ADDR, ROW(netmask, ARG_TEXT, "Its mask, unless the address ends with one."), {0}};

/* An address with the mask of its network. */
struct address {
    const char *interface, *label, *broadcast;
    struct subnet net;
};

struct survey {
    struct value *links; /* A map from an interface's name to {up, hwaddr}. */
    struct address *addresses;
    size_t len, cap;
};

static size_t size_of(int family) {
    return family == AF_INET ? 4 : 16;
}

static const void *bytes_of(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return &((const struct sockaddr_in *)address)->sin_addr;
    return &((const struct sockaddr_in6 *)address)->sin6_addr;
}

static const char *text_of(struct arena *arena, int family, const void *bytes) {
    return inet_ntop(family, bytes, arena_alloc(arena, INET6_ADDRSTRLEN), INET6_ADDRSTRLEN);
}

static int prefix_of(const struct subnet *net) {
    int bits = 0;
    for (size_t i = 0; i < size_of(net->family); i++)
        bits += __builtin_popcount(net->mask[i]);
    return bits;
}

/* The first or the last address of a network. */
static const char *edge_of(struct arena *arena, const struct subnet *net, bool last) {
    uint8_t edge[sizeof net->address];
    for (size_t i = 0; i < sizeof edge; i++)
        edge[i] =
            (uint8_t)(last ? net->address[i] | ~net->mask[i] : net->address[i] & net->mask[i]);
    return text_of(arena, net->family, edge);
}

static struct value *cidr_of(struct arena *arena, const struct subnet *net) {
    return value_printf(arena, "%s/%d", edge_of(arena, net, false), prefix_of(net));
}

static void add_link(struct arena *arena, struct survey *survey, const struct ifaddrs *entry) {
    struct value *link = value_map(arena), *parts = value_list(arena);
    const struct sockaddr_ll *hardware = (const struct sockaddr_ll *)entry->ifa_addr;
    /* The array is declared with 8 bytes, and glibc makes room for longer addresses. */
    const uint8_t *bytes = hardware ? hardware->sll_addr : NULL;
    for (size_t i = 0; hardware && i < hardware->sll_halen; i++)
        value_append(parts, value_printf(arena, "%02x", bytes[i]));
    value_set_bool(link, "up", entry->ifa_flags & IFF_UP);
    if (parts->list.len)
        value_set_text(link, "hwaddr", texts_join(arena, parts, ":"));
    value_set(survey->links, entry->ifa_name, link);
}

static void add_address(struct arena *arena, struct survey *survey, const struct ifaddrs *entry) {
    survey->addresses =
        arena_grow(arena, survey->addresses, survey->len, &survey->cap, sizeof *survey->addresses);
    struct address *address = &survey->addresses[survey->len++];
    int family = entry->ifa_addr->sa_family;
    /* An alias, such as eth0:1, counts as its interface. */
    const char *label = arena_str(arena, str_of(entry->ifa_name)).data;
    *address = (struct address){arena_str(arena, str_bytes(label, strcspn(label, ":"))).data, label,
                                .net.family = family};
    memcpy(address->net.address, bytes_of(entry->ifa_addr), size_of(family));
    memcpy(address->net.mask, bytes_of(entry->ifa_netmask), size_of(family));
    /* Where there is no broadcast address, glibc gives the address itself. */
    if (entry->ifa_flags & IFF_BROADCAST && entry->ifa_broadaddr &&
        memcmp(bytes_of(entry->ifa_broadaddr), address->net.address, size_of(family)) != 0)
        address->broadcast = text_of(arena, family, bytes_of(entry->ifa_broadaddr));
}

static int take_survey(struct arena *arena, struct survey *survey, struct error *err) {
    *survey = (struct survey){.links = value_map(arena)};
    struct ifaddrs *entries;
    if (getifaddrs(&entries) < 0)
        return error_errno(err, "listing the network interfaces");
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_PACKET;
        if (family == AF_PACKET)
            add_link(arena, survey, entry);
        else if ((family == AF_INET || family == AF_INET6) && entry->ifa_netmask)
            add_address(arena, survey, entry);
    }
    freeifaddrs(entries);
    return 0;
}

static bool is_in_any(const char *address, const char *subnets) {
    struct subnet subnet;
    struct error never;
    for (struct str rest = str_of(subnets), text; texts_next_word(&rest, &text);)
        if (subnet_parse(text, &subnet, &never) == 0 && subnet_contains(&subnet, str_of(address)))
            return true;
    return false;
}

#define LOOPBACK "127.0.0.0/8 ::1"
#define PRIVATE                                                                                    \
    LOOPBACK " 0.0.0.0/8 10.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.2.0/24 "       \
             "192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 "            \
             "2001:db8::/32 fc00::/7 fe80::/10"

static struct value *describe(struct arena *arena, const struct address *address) {
    const struct subnet *net = &address->net;
    const char *text = text_of(arena, net->family, net->address);
    struct value *entry = value_map(arena);
    value_set_text(entry, "address", text);
    if (net->family == AF_INET) {
        value_set_text(entry, "netmask", text_of(arena, AF_INET, net->mask));
        value_set(entry, "broadcast", texts_value_or_null(arena, address->broadcast));
        value_set_text(entry, "label", address->label);
    } else {
        value_set(entry, "prefixlen", value_printf(arena, "%d", prefix_of(net)));
        value_set_text(entry, "scope",
                       is_in_any(text, "::1")         ? "host"
                       : is_in_any(text, "fe80::/10") ? "link"
                                                      : "global");
    }
    return entry;
}

static struct value *network_interfaces(struct function_context *ctx, UNUSED const void *args,
                                        struct error *err) {
    struct arena *arena = ctx->arena;
    struct survey survey;
    if (take_survey(arena, &survey, err) < 0)
        return NULL;
    struct value *seen = value_map(arena);
    for (size_t i = 0; i < survey.len; i++) {
        const struct address *address = &survey.addresses[i];
        struct value *link = value_get(survey.links, address->interface);
        struct value *entry = describe(arena, address);
        /* As for the kernel, an interface's later addresses in one IPv4 network are secondary. */
        const char *place = arena_printf(arena, "%s %s", address->interface,
                                         cidr_of(arena, &address->net)->str.data);
        const char *kind = address->net.family == AF_INET6 ? "inet6" : "inet";
        if (address->net.family == AF_INET && value_get(seen, place)) {
            value_set_text(entry, "type", kind);
            kind = "secondary";
        }
        value_set(seen, place, entry);
        if (link && !value_get(link, kind))
            value_set(link, kind, value_list(arena));
        if (link)
            value_append(value_get(link, kind), entry);
    }
    return survey.links;
}

static struct value *part_of_interface(struct function_context *ctx,
                                       const struct network_args *args, const char *path,
                                       struct error *err) {
    const struct value *all = network_interfaces(ctx, NULL, err),
                       *link = value_get(all, args->iface);
    if (all && !link)
        error_format(err, 0, "the interface '%s' is not one of %s", args->iface,
                     texts_join(ctx->arena, texts_of_keys(ctx->arena, all), ", "));
    if (!link)
        return NULL;
    struct value *part = value_traverse(link, str_of(path), STR(":"));
    return part ? part : value_text(ctx->arena, "");
}

static struct value *network_interface(struct function_context *ctx, const void *args,
                                       struct error *err) {
    return part_of_interface(ctx, args, "inet", err);
}

static struct value *network_interface_ip(struct function_context *ctx, const void *args,
                                          struct error *err) {
    return part_of_interface(ctx, args, "inet:0:address", err);
}

static struct value *network_hw_addr(struct function_context *ctx, const void *args,
                                     struct error *err) {
    return part_of_interface(ctx, args, "hwaddr", err);
}

static bool is_wanted(struct arena *arena, const struct address *address,
                      const struct network_args *args) {
    const char *text = text_of(arena, address->net.family, address->net.address);
    if (args->type && is_in_any(text, PRIVATE) != (strcmp(args->type, "private") == 0))
        return false;
    if (args->cidr && !is_in_any(text, args->cidr))
        return false;
    const struct value *patterns = texts_of_args(arena, args->interfaces);
    for (size_t i = 0; i < patterns->list.len; i++)
        if (glob_matches(patterns->list.items[i]->str.data, address->interface) ||
            value_is_text(patterns->list.items[i], address->label))
            return true;
    return !patterns->list.len && (args->include_loopback || !is_in_any(text, LOOPBACK));
}

static int check_filters(const struct network_args *args, struct error *err) {
    if (args->type && strcmp(args->type, "public") != 0 && strcmp(args->type, "private") != 0)
        return error_set(err, "type must be public or private, not '%s'", args->type);
    return args->cidr ? subnet_parse(str_of(args->cidr), &(struct subnet){0}, err) : 0;
}

/* The wanted addresses, or else their networks: in order, and each once. */
static struct value *select_addresses(struct arena *arena, const struct network_args *args,
                                      int family, bool networks, struct error *err) {
    struct survey survey;
    if (check_filters(args, err) < 0 || take_survey(arena, &survey, err) < 0)
        return NULL;
    struct value *by_bytes = value_map(arena), *once = value_map(arena);
    for (size_t i = 0; i < survey.len; i++) {
        const struct subnet *net = &survey.addresses[i].net;
        if ((!family || net->family == family) && is_wanted(arena, &survey.addresses[i], args))
            value_put(by_bytes, value_str(arena, str_bytes(net->address, sizeof net->address)),
                      networks ? cidr_of(arena, net)
                               : value_text(arena, text_of(arena, net->family, net->address)));
    }
    value_sort_keys(by_bytes);
    for (size_t i = 0; i < by_bytes->map.len; i++)
        value_put(once, by_bytes->map.entries[i].value, by_bytes->map.entries[i].value);
    return texts_of_keys(arena, once);
}

static struct value *network_ip_addrs(struct function_context *ctx, const void *args,
                                      struct error *err) {
    return select_addresses(ctx->arena, args, AF_INET, false, err);
}

static struct value *network_ip_addrs6(struct function_context *ctx, const void *args,
                                       struct error *err) {
    return select_addresses(ctx->arena, args, AF_INET6, false, err);
}

static struct value *network_subnets(struct function_context *ctx, const void *args,
                                     struct error *err) {
    return select_addresses(ctx->arena, args, AF_INET, true, err);
}

static struct value *network_subnets6(struct function_context *ctx, const void *args,
                                      struct error *err) {
    return select_addresses(ctx->arena, args, AF_INET6, true, err);
}

static struct value *network_in_subnet(struct function_context *ctx, const void *args,
                                       struct error *err) {
    const struct value *found = select_addresses(ctx->arena, args, AF_UNSPEC, false, err);
    return found ? value_bool(ctx->arena, found->list.len) : NULL;
}

static struct value *network_ip_in_subnet(struct function_context *ctx, const void *raw,
                                          struct error *err) {
    const struct network_args *args = raw;
    return check_filters(args, err) < 0
               ? NULL
               : value_bool(ctx->arena, is_in_any(args->ip_addr, args->cidr));
}

static struct value *network_calc_net(struct function_context *ctx, const void *raw,
                                      struct error *err) {
    const struct network_args *args = raw;
    struct str mask = str_of(args->ip_addr), address = mask;
    str_next_field(&mask, '/', &address);
    mask = args->netmask ? str_of(args->netmask) : mask;
    struct subnet net, masked;
    if (subnet_parse(address, &net, err) < 0)
        return NULL;
    /* A subnet with host bits is refused, so the mask is read apart from the address. */
    const char *any = net.family == AF_INET ? "0.0.0.0" : "::";
    const char *text = mask.len ? arena_printf(ctx->arena, "%s/%.*s", any, STR_ARG(mask)) : any;
    if (subnet_parse(str_of(text), &masked, err) < 0)
        return NULL;
    memcpy(net.mask, masked.mask, sizeof net.mask);
    return cidr_of(ctx->arena, &net);
}

static struct value *network_convert_cidr(struct function_context *ctx, const void *args,
                                          struct error *err) {
    struct subnet net = {0};
    if (subnet_parse(str_of(((const struct network_args *)args)->cidr), &net, err) < 0)
        return NULL;
    struct value *parts = value_map(ctx->arena);
    value_set_text(parts, "network", edge_of(ctx->arena, &net, false));
    value_set_text(parts, "netmask", text_of(ctx->arena, net.family, net.mask));
    value_set_text(parts, "broadcast", edge_of(ctx->arena, &net, true));
    return parts;
}

static struct value *network_get_hostname(struct function_context *ctx, UNUSED const void *args,
                                          UNUSED struct error *err) {
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name);
    return value_text(ctx->arena, name);
}

static struct value *network_get_fqdn(struct function_context *ctx, UNUSED const void *args,
                                      UNUSED struct error *err) {
    return value_text(ctx->arena, value_get_text(ctx->grains, "fqdn", ""));
}

const struct function_def network_functions[] = {
    {"network.calc_net", network_calc_net, calc_spec, .doc = "Return an address's subnet."},
    {"network.convert_cidr", network_convert_cidr, cidr_spec,
     .doc = "Return a subnet's first address, mask and last address."},
    {"network.get_fqdn", network_get_fqdn,
     .doc = "Return the full name, as the fqdn grain has it."},
    {"network.get_hostname", network_get_hostname, .doc = "Return the host name."},
    {"network.hw_addr", network_hw_addr, iface_spec, .doc = "Return an interface's MAC address."},
    {"network.hwaddr", network_hw_addr, iface_spec, .doc = "The same as network.hw_addr."},
    {"network.in_subnet", network_in_subnet, cidr_spec,
     .doc = "Tell whether the machine has an address in a subnet."},
    {"network.interface", network_interface, iface_spec,
     .doc = "Describe an interface's IPv4 addresses."},
    {"network.interface_ip", network_interface_ip, iface_spec,
     .doc = "Return an interface's first IPv4 address."},
    {"network.interfaces", network_interfaces, .doc = "Describe every interface."},
    {"network.ip_addrs", network_ip_addrs, address_spec, .doc = "Return the IPv4 addresses."},
    {"network.ip_addrs6", network_ip_addrs6, address_spec, .doc = "Return the IPv6 addresses."},
    {"network.ip_in_subnet", network_ip_in_subnet, ip_in_spec,
     .doc = "Tell whether an address is in a subnet."},
    {"network.ipaddrs", network_ip_addrs, address_spec, .doc = "The same as network.ip_addrs."},
    {"network.ipaddrs6", network_ip_addrs6, address_spec, .doc = "The same as network.ip_addrs6."},
    {"network.subnets", network_subnets, subnets_spec, .doc = "Return the IPv4 subnets."},
    {"network.subnets6", network_subnets6, subnets_spec, .doc = "Return the IPv6 subnets."},
    {0},
};
