/* TCP addresses and descriptors. */
#pragma once
#include "base/error.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t len;
};

struct endpoint_text {
    char text[64];
};

/* "192.0.2.1:4505" or "[2001:db8::1]:4505". */
struct endpoint_text endpoint_format(const struct endpoint *endpoint);
/* The same without the port or the brackets. */
struct endpoint_text endpoint_host(const struct endpoint *endpoint);
void endpoint_set_port(struct endpoint *endpoint, int port);

/* Fills up to `max` endpoints, and returns how many. Blocks, unless `numeric_only`. */
int net_resolve(const char *host, int port, bool numeric_only, struct endpoint *out, int max,
                struct error *err);
/* A non-blocking, listening socket. */
int net_listen(const char *host, int port, struct error *err);
bool net_peer(int fd, struct endpoint *peer);
/* All that the kernel has taken in on this connection; 0 if `fd` is none. */
uint64_t net_bytes_received(int fd);
