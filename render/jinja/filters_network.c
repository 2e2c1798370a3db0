/* Salt's filters for IP addresses. An address may carry its network, as in 10.0.0.1/8. */
#include "render/jinja/address.h"

#include <arpa/inet.h>

#define PRIVATE_NETWORKS                                                                           \
    "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 "   \
    "192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 "        \
    "::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10"

static const struct {
    const char *names, *networks;
    bool outside;
} classes[] = {
    {"private", PRIVATE_NETWORKS, false},
    {"global public", PRIVATE_NETWORKS, true},
    {"link-local link_local linklocal ll", "169.254.0.0/16 fe80::/10", false},
    {"loopback lo", "127.0.0.0/8 ::1", false},
    {"multicast", "224.0.0.0/4 ff00::/8", false},
    {"reserved", "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9",
     false},
    {"site-local site_local sl", "fec0::/10", false},
    {"unspecified", "0.0.0.0 ::", false},
};

bool jinja_read_address(struct render *r, const struct value *value, struct address *address) {
    jinja_is_blank(r, value);
    jinja_spend(r, 4 * WORK_PER_STEP);
    *address = (struct address){0};
    if (value->type != VALUE_STR)
        return false;
    struct str s = value->str;
    size_t slash = strcspn(s.data, "/"), zone = strcspn(s.data, "%/");
    if (subnet_parse(str_slice(s, 0, zone), &address->host, r->err) < 0)
        return false;
    bool old = address->host.family == AF_INET;
    const char *network = arena_printf(r->arena, "%s%s", old ? "0.0.0.0" : "::", s.data + slash);
    if ((old && zone < slash) || subnet_parse(str_of(network), &address->net, r->err) < 0)
        return false;
    address->zone = str_slice(s, zone, slash);
    address->has_prefix = slash < s.len;
    address->bits = old ? 32 : 128;
    for (int i = 0; i < address->bits / 8; i++)
        address->prefix += __builtin_popcount(address->net.mask[i]);
    return true;
}

struct value *jinja_address_text(struct render *r, const struct address *address, bool prefixed) {
    char text[INET6_ADDRSTRLEN];
    size_t start = r->out.len;
    jinja_spend(r, 2 * WORK_PER_STEP);
    jinja_emit(r,
               str_of(inet_ntop(address->host.family, address->host.address, text, sizeof text)));
    jinja_emit(r, address->zone);
    if (prefixed)
        buf_printf(&r->out, "/%d", address->prefix);
    return jinja_take(r, start);
}

bool jinja_address_is(struct render *r, const struct address *address, struct str option) {
    struct str text = jinja_address_text(r, address, false)->str, word;
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        bool named = false, inside = false;
        for (struct str rest = str_of(classes[i].names); str_next_field(&rest, ' ', &word);)
            named |= str_equal(word, option);
        if (!named)
            continue;
        jinja_spend(r, 64 * WORK_PER_STEP);
        struct subnet net;
        for (struct str rest = str_of(classes[i].networks); str_next_field(&rest, ' ', &word);)
            inside |= subnet_parse(word, &net, r->err) == 0 && subnet_contains(&net, text);
        return inside != classes[i].outside;
    }
    jinja_fail(r, "'%.*s' is not a kind of address", STR_ARG(option));
}

/* Reads an address of that `version`, or of either for 0, that is all that `options` lists. */
static bool qualifies(struct render *r, const struct value *value, int64_t version,
                      const struct value *options, struct address *address) {
    if (!jinja_read_address(r, value, address) ||
        (version && version != (address->bits == 32 ? 4 : 6)))
        return false;
    for (struct str rest = jinja_str_or(r, options, ""), name; str_next_field(&rest, ',', &name);)
        if (!jinja_address_is(r, address, str_trim(name)))
            return false;
    return true;
}

static struct value *run_is_ip(struct render *r, const struct call *c) {
    struct address address;
    return jinja_bool(qualifies(r, c->self, c->variant, c->arg[0], &address));
}

typedef struct value *describe_fn(struct render *r, struct address address);

/* Describes one address, or those of a list that qualify, IPv4 first. */
static struct value *describe_each(struct render *r, const struct call *c, describe_fn *describe) {
    struct address address;
    int64_t wanted = jinja_int_or(r, c->arg[1], c->variant);
    if (c->self->type != VALUE_LIST)
        return qualifies(r, c->self, wanted, c->arg[0], &address) ? describe(r, address)
                                                                  : &jinja_none;
    struct value *list = jinja_list(r, 0);
    for (int version = 4; version <= 6; version += 2)
        for (size_t i = 0; (!wanted || wanted == version) && i < c->self->list.len; i++)
            if (qualifies(r, c->self->list.items[i], version, c->arg[0], &address))
                value_append(list, describe(r, address));
    return list;
}

static struct value *as_given(struct render *r, struct address address) {
    return jinja_address_text(r, &address, address.has_prefix);
}

static struct value *with_prefix(struct render *r, struct address address) {
    return jinja_address_text(r, &address, true);
}

static struct value *network_size(struct render *r, struct address address) {
    return jinja_arithmetic(r, OP_POWER, jinja_int(r, 2),
                            jinja_int(r, address.bits - address.prefix));
}

/* All but the network's own address and IPv4's broadcast, unless that leaves none. */
static struct value *network_hosts(struct render *r, struct address address) {
    size_t size = (size_t)network_size(r, address)->integer;
    size_t first = size > 2, end = size - (size > 2 && address.bits == 32);
    jinja_afford(r, size, sizeof(struct value) + INET_ADDRSTRLEN);
    struct value *hosts = jinja_list(r, size);
    for (size_t host = first; host < end; host++) {
        size_t left = host;
        for (int i = address.bits / 8 - 1; i >= 0; i--, left >>= 8)
            address.host.address[i] =
                (address.host.address[i] & address.net.mask[i]) | (uint8_t)left;
        value_append(hosts, jinja_address_text(r, &address, false));
    }
    return hosts;
}

static struct value *run_addresses(struct render *r, const struct call *c) {
    return describe_each(r, c, as_given);
}

static struct value *run_ip_host(struct render *r, const struct call *c) {
    return describe_each(r, c, with_prefix);
}

static struct value *run_network_size(struct render *r, const struct call *c) {
    return describe_each(r, c, network_size);
}

static struct value *run_network_hosts(struct render *r, const struct call *c) {
    return describe_each(r, c, network_hosts);
}

static struct value *bracketed(struct render *r, struct value *value) {
    struct address address;
    return qualifies(r, value, 6, NULL, &address) ? value_printf(r->arena, "[%s]", value->str.data)
                                                  : value;
}

static struct value *run_ipwrap(struct render *r, const struct call *c) {
    if (c->self->type != VALUE_LIST)
        return bracketed(r, c->self);
    struct value *list = jinja_items_copy(r, c->self);
    for (size_t i = 0; i < list->list.len; i++)
        list->list.items[i] = bracketed(r, list->list.items[i]);
    return list;
}

static struct value *within(struct render *r, struct value *addresses,
                            const struct value *networks) {
    struct value *kept = jinja_list(r, 0);
    addresses = jinja_items(r, addresses);
    for (size_t i = 0; i < addresses->list.len; i++) {
        bool inside = false;
        for (size_t k = 0; !inside && k < networks->list.len; k++) {
            struct subnet net;
            jinja_spend(r, 4 * WORK_PER_STEP);
            if (subnet_parse(jinja_need_str(r, networks->list.items[k]), &net, r->err) < 0)
                jinja_rethrow(r);
            inside = subnet_contains(&net, jinja_need_str(r, addresses->list.items[i]));
        }
        if (inside)
            value_append(kept, addresses->list.items[i]);
    }
    return kept;
}

static struct value *run_filter_by_networks(struct render *r, const struct call *c) {
    if (jinja_is_absent(c->arg[0]))
        return c->self;
    const struct value *networks = jinja_items(r, c->arg[0]);
    if (c->self->type != VALUE_MAP)
        return within(r, c->self, networks);
    struct value *map = value_map(r->arena);
    for (size_t i = 0; i < c->self->map.len; i++)
        value_put(map, c->self->map.entries[i].key,
                  within(r, c->self->map.entries[i].value, networks));
    return map;
}

const struct builtin jinja_network_filters[] = {
    {"filter_by_networks", run_filter_by_networks, {"networks"}, .required = 1},
    {"ip_host", run_ip_host, .parameters = {"options", "version"}},
    {"ipaddr", run_addresses, .parameters = {"options"}},
    {"ipv4", run_addresses, {"options"}, .variant = 4},
    {"ipv6", run_addresses, {"options"}, .variant = 6},
    {"ipwrap", .run = run_ipwrap},
    {"is_ip", run_is_ip, .parameters = {"options"}},
    {"is_ipv4", run_is_ip, {"options"}, .variant = 4},
    {"is_ipv6", run_is_ip, {"options"}, .variant = 6},
    {"network_hosts", run_network_hosts, .parameters = {"options", "version"}},
    {"network_size", run_network_size, .parameters = {"options", "version"}},
    {0},
};
