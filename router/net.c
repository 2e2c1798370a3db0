#include "router/net.h"

#include <errno.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    BACKLOG = 65535 /* The kernel lowers it to net.core.somaxconn. */
};

struct endpoint_text endpoint_host(const struct endpoint *endpoint) {
    struct endpoint_text out = {"?"};
    getnameinfo(&endpoint->any, endpoint->len, out.text, sizeof out.text, NULL, 0, NI_NUMERICHOST);
    return out;
}

struct endpoint_text endpoint_format(const struct endpoint *endpoint) {
    struct endpoint_text out;
    bool v6 = endpoint->any.sa_family == AF_INET6;
    snprintf(out.text, sizeof out.text, v6 ? "[%.55s]:%u" : "%.55s:%u",
             endpoint_host(endpoint).text,
             ntohs(v6 ? endpoint->v6.sin6_port : endpoint->v4.sin_port));
    return out;
}

void endpoint_set_port(struct endpoint *endpoint, int port) {
    if (endpoint->any.sa_family == AF_INET6)
        endpoint->v6.sin6_port = htons((uint16_t)port);
    else
        endpoint->v4.sin_port = htons((uint16_t)port);
}

int net_resolve(const char *host, int port, bool numeric_only, struct endpoint *out, int max,
                struct error *err) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                             .ai_flags = numeric_only ? AI_NUMERICHOST : 0};
    struct addrinfo *found;
    int status = getaddrinfo(host, NULL, &hints, &found);
    if (status != 0)
        return error_set(err, "its name does not resolve: %s",
                         status == EAI_SYSTEM ? strerror(errno) : gai_strerror(status));
    int count = 0;
    for (const struct addrinfo *each = found; each && count < max; each = each->ai_next) {
        out[count] = (struct endpoint){.len = each->ai_addrlen};
        memcpy(&out[count].v6, each->ai_addr, each->ai_addrlen);
        endpoint_set_port(&out[count++], port);
    }
    freeaddrinfo(found);
    return count;
}

int net_listen(const char *host, int port, struct error *err) {
    struct endpoint local = {0};
    if (net_resolve(host, port, false, &local, 1, err) < 0)
        return error_wrap(err, "interface %s", host);
    int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &local.any, local.len) == 0 && listen(fd, BACKLOG) == 0)
        return fd;
    int code = errno;
    closep(&fd);
    return error_set_code(err, code, "listening on %s: %s", endpoint_format(&local).text,
                          strerror(code));
}

bool net_peer(int fd, struct endpoint *peer) {
    *peer = (struct endpoint){.len = sizeof peer->v6};
    return getpeername(fd, &peer->any, &peer->len) == 0;
}

uint64_t net_bytes_received(int fd) {
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_bytes_received;
}
