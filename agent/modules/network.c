/* network: the machine's addresses, as its grains have them. */
#include "agent/function.h"
#include "topology/subnet.h"

struct address_args {
    const char *interface, *cidr;
    bool include_loopback;
};

static const struct arg_spec address_spec[] = {
    ARG(struct address_args, interface, ARG_TEXT, "Only those of this interface."),
    ARG(struct address_args, include_loopback, ARG_BOOL, "Also loopback addresses."),
    ARG(struct address_args, cidr, ARG_TEXT, "Only those in this subnet."),
    ARG_REFUSE("type"),
    {0},
};

static bool is_on_interface(const struct value *interfaces, const char *name,
                            const struct value *address) {
    const struct value *own = value_get(interfaces, name);
    for (size_t i = 0; own && own->type == VALUE_LIST && i < own->list.len; i++)
        if (value_equal(own->list.items[i], address))
            return true;
    return false;
}

static struct value *addresses(struct function_context *ctx, const struct address_args *a,
                               const char *grain, struct error *err) {
    struct subnet subnet;
    if (a->cidr && subnet_parse(str_of(a->cidr), &subnet, err) < 0)
        return NULL;
    const struct value *all = value_get(ctx->grains, grain);
    const struct value *interfaces = value_get(ctx->grains, "ip_interfaces");
    struct value *found = value_list(ctx->arena);
    for (size_t i = 0; all && all->type == VALUE_LIST && i < all->list.len; i++) {
        struct str text = args_as_str(ctx->arena, all->list.items[i]);
        bool is_loopback = str_starts_with(text, STR("127.")) || str_is(text, "::1");
        if ((a->interface ? is_on_interface(interfaces, a->interface, all->list.items[i])
                          : a->include_loopback || !is_loopback) &&
            (!a->cidr || subnet_contains(&subnet, text)))
            value_append(found, value_str(ctx->arena, text));
    }
    return found;
}

static struct value *network_ip_addrs(struct function_context *ctx, const void *args,
                                      struct error *err) {
    return addresses(ctx, args, "ipv4", err);
}

static struct value *network_ip_addrs6(struct function_context *ctx, const void *args,
                                       struct error *err) {
    return addresses(ctx, args, "ipv6", err);
}

const struct function_def network_functions[] = {
    {"network.ip_addrs", network_ip_addrs, address_spec, .doc = "Return the IPv4 addresses."},
    {"network.ip_addrs6", network_ip_addrs6, address_spec, .doc = "Return the IPv6 addresses."},
    {0},
};
