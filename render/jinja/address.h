/* IP addresses, for the filters of Salt and of Ansible. */
#pragma once
#include "render/jinja/builtin.h"
#include "topology/subnet.h"

struct address {
    struct subnet host, net; /* Of `net`, only the mask matters. */
    struct str zone;         /* As in fe80::1%eth0, with the "%". */
    int bits, prefix;
    bool has_prefix;
};

/* False if `value` is none. */
bool jinja_read_address(struct render *r, const struct value *value, struct address *address);
RETURNS_NONNULL struct value *jinja_address_text(struct render *r, const struct address *address,
                                                 bool prefixed);
/* Whether it is of a kind such as "private". Fails if there is no such kind. */
bool jinja_address_is(struct render *r, const struct address *address, struct str option);
