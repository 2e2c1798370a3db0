/* Names, and the addresses and paths made of them.
 *
 * An agent's address is its name. A relay's is its name and a slash, which keeps the two name
 * spaces apart. A path is the addresses of the relays above a node, top first: "eu/eu-a/". */
#pragma once
#include "base/str.h"

enum {
    NAME_MAX_BYTES = 255,
    PATH_MAX_HOPS = 64,
};

/* UTF-8 with no slash and no control character, and neither "." nor "..". */
bool name_valid(struct str name);
bool address_valid(struct str address);
bool path_valid(struct str path);
size_t path_hops(struct str path);
/* The address of the relay at `hop`, counting from 0. Empty past the end. */
struct str path_hop(struct str path, size_t hop);

static inline bool address_is_relay(struct str address) {
    return address.len && address.data[address.len - 1] == '/';
}

static inline struct str address_name(struct str address) {
    return str_slice(address, 0, address.len - address_is_relay(address));
}

static inline const char *address_role(struct str address) {
    return address_is_relay(address) ? "relay" : "agent";
}

/* The arguments for "%s %.*s", which gives "relay eu" or "agent web1". */
#define ADDRESS_ARG(address) address_role(address), STR_ARG(address_name(address))
