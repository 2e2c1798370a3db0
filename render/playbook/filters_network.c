/* `ipaddr` and its kin, which answer one query about an address, or about each of a list. */
#include "render/jinja/address.h"
#include "render/playbook/reuse.h"

/* The address that lies `offset` into the network, or that far before its end if negative. */
static struct address at_offset(struct address address, int64_t offset) {
    for (int i = address.bits / 8 - 1; i >= 0; i--, offset >>= 8) {
        uint8_t mask = address.net.mask[i];
        address.host.address[i] = (address.host.address[i] & mask) | ((uint8_t)offset & ~mask);
    }
    return address;
}

static struct value *nth(struct render *r, struct address address, int64_t offset, bool prefixed) {
    int free_bits = address.bits - address.prefix;
    if (free_bits < 63 && (offset < 0 ? ~offset : offset) >> free_bits)
        return &jinja_false;
    address = at_offset(address, offset);
    return jinja_address_text(r, &address, prefixed);
}

static struct value *mask_text(struct render *r, struct address address, bool inverted) {
    for (int i = 0; i < address.bits / 8; i++)
        address.host.address[i] = inverted ? ~address.net.mask[i] : address.net.mask[i];
    return jinja_address_text(r, &address, false);
}

/* NULL unless `query` asks for a part of the network. */
static struct value *network_part(struct render *r, struct address address, struct str query) {
    bool small = address.bits - address.prefix < 2;
    if (str_is(query, "network") || str_is(query, "network_id"))
        return nth(r, address, 0, false);
    if (str_is(query, "subnet") || str_is(query, "network/prefix"))
        return nth(r, address, 0, true);
    if (str_is(query, "broadcast"))
        return small ? &jinja_none : nth(r, address, -1, false);
    if (str_is(query, "first_usable") || str_is(query, "last_usable"))
        return nth(r, address, *query.data == 'f' ? !small : small - 2, false);
    if (str_is(query, "netmask") || str_is(query, "hostmask") || str_is(query, "wildcard"))
        return mask_text(r, address, *query.data != 'n');
    if (str_is(query, "prefix"))
        return jinja_int(r, address.prefix);
    if (str_is(query, "size"))
        return jinja_arithmetic(r, OP_POWER, jinja_int(r, 2),
                                jinja_int(r, address.bits - address.prefix));
    return NULL;
}

static struct value *answer(struct render *r, struct value *value, struct address address,
                            struct str query) {
    struct address first = at_offset(address, 0);
    bool is_network = address.bits - address.prefix > 1 &&
                      !memcmp(first.host.address, address.host.address, sizeof first.host.address);
    int64_t offset;
    struct subnet range;
    if (!query.len || str_is(query, "bool"))
        return query.len ? &jinja_true : value;
    if (str_to_int(query, &offset))
        return nth(r, address, offset, true);
    if (str_is(query, "address") || str_is(query, "ip"))
        return is_network ? &jinja_none : jinja_address_text(r, &address, false);
    if (str_is(query, "host") || str_is(query, "host/prefix") || str_is(query, "address/prefix"))
        return is_network ? &jinja_none : jinja_address_text(r, &address, true);
    if (str_is(query, "net"))
        return is_network ? jinja_address_text(r, &address, true) : &jinja_none;
    if (str_is(query, "version"))
        return jinja_int(r, address.bits == 32 ? 4 : 6);
    if (subnet_parse(query, &range, r->err) == 0)
        return subnet_contains(&range, jinja_address_text(r, &address, false)->str) ? value
                                                                                    : &jinja_false;
    struct value *part = network_part(r, address, query);
    return part ? part : jinja_address_is(r, &address, query) ? value : &jinja_none;
}

/* The variant is the number of bits that an address must have, if any. */
static struct value *ask(struct render *r, const struct call *c, struct value *value) {
    struct address address;
    if (!jinja_read_address(r, value, &address) || (c->variant && c->variant != address.bits))
        return &jinja_false;
    return answer(r, value, address, c->arg[0] ? jinja_text(r, c->arg[0]) : STR(""));
}

static struct value *run_ipaddr(struct render *r, const struct call *c) {
    if (c->self->type != VALUE_LIST)
        return ask(r, c, c->self);
    struct value *answers = jinja_list(r, 0);
    for (size_t i = 0; i < c->self->list.len; i++) {
        struct value *found = ask(r, c, c->self->list.items[i]);
        if (value_truthy(found))
            value_append(answers, found);
    }
    return answers;
}

static struct value *run_nthhost(struct render *r, const struct call *c) {
    struct address address;
    if (!jinja_read_address(r, c->self, &address))
        return &jinja_false;
    return nth(r, address, jinja_need_int(r, c->arg[0]), false);
}

const struct builtin playbook_network_filters[] = {
    {"ipaddr", run_ipaddr, .parameters = {"query"}},
    {"ipv4", run_ipaddr, {"query"}, .variant = 32},
    {"ipv6", run_ipaddr, {"query"}, .variant = 128},
    {"nthhost", run_nthhost, {"query"}, .required = 1},
    {0},
};
