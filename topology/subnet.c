#include "topology/subnet.h"

#include <arpa/inet.h>

static bool read_address(int family, struct str text, uint8_t *address) {
    char copy[INET6_ADDRSTRLEN] = "";
    struct str bare;
    if (!str_next_field(&text, '%', &bare) || bare.len >= sizeof copy)
        return false;
    memcpy(copy, bare.data, bare.len);
    return inet_pton(family, copy, address) == 1;
}

static bool read_mask(struct subnet *subnet, struct str text) {
    int64_t bits;
    if (!str_to_int(text, &bits))
        return read_address(subnet->family, text, subnet->mask);
    if (bits < 0 || bits > (subnet->family == AF_INET ? 32 : 128))
        return false;
    memset(subnet->mask, 0, sizeof subnet->mask);
    for (int64_t bit = 0; bit < bits; bit++)
        subnet->mask[bit / 8] |= 0x80 >> bit % 8;
    return true;
}

static bool holds(const struct subnet *subnet, const uint8_t *address) {
    for (size_t i = 0; i < sizeof subnet->address; i++)
        if ((address[i] & subnet->mask[i]) != subnet->address[i])
            return false;
    return true;
}

int subnet_parse(struct str text, struct subnet *subnet, struct error *err) {
    *subnet = (struct subnet){.family = str_find(text, STR(":")) < 0 ? AF_INET : AF_INET6};
    memset(subnet->mask, 0xff, sizeof subnet->mask);
    struct str mask = text, address;
    if (!str_next_field(&mask, '/', &address) ||
        !read_address(subnet->family, address, subnet->address) ||
        (address.len < text.len && !read_mask(subnet, mask)))
        return error_set(err, "'%.*s' is not an IP address or a network", STR_ARG(text));
    /* "10.1.2.3/8" may be a slip for "/28", so it must not select all of 10.0.0.0/8. */
    if (!holds(subnet, subnet->address))
        return error_set(err, "'%.*s' is not a network: its host bits are set", STR_ARG(text));
    return 0;
}

bool subnet_contains(const struct subnet *subnet, struct str address) {
    uint8_t bytes[sizeof subnet->address] = {0};
    return read_address(subnet->family, address, bytes) && holds(subnet, bytes);
}
