/* An IPv4 or IPv6 network. A single address is a network of one. */
#pragma once
#include "base/error.h"
#include "base/str.h"

struct subnet {
    int family; /* AF_INET or AF_INET6. */
    uint8_t address[16], mask[16];
};

/* Reads "10.0.0.1", "10.0.0.0/8", "10.0.0.0/255.0.0.0" or "fd00::/8". */
int subnet_parse(struct str text, struct subnet *subnet, struct error *err);
/* False for anything that is not an address of the subnet's family. A "%zone" is ignored. */
bool subnet_contains(const struct subnet *subnet, struct str address);
