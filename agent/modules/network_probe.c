/* network and dig: asking other machines. */
#include "agent/system/program.h"
#include "agent/system/texts.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <unistd.h>

#define MAX_TIMEOUT_SECONDS 3600

struct probe_args {
    const char *host, *port, *proto, *family, *nameserver;
    struct value *wait;
    double timeout;
    bool return_boolean;
};

#define ROW(...) ARG(struct probe_args, __VA_ARGS__)
#define HOST ROW(host, ARG_TEXT, "A name or an address.", .required = true)

static const struct arg_spec connect_spec[] = {
    HOST,
    ROW(port, ARG_TEXT, "The port.", .required = true),
    ROW(proto, ARG_TEXT, "`tcp`, or `udp`, which counts only if it answers.", .fallback = "tcp"),
    ROW(timeout, ARG_FLOAT, "Seconds to wait for each address.", .fallback = "5"),
    ROW(family, ARG_TEXT, "Only `ipv4` or `ipv6`."),
    {0},
};

static const struct arg_spec ping_spec[] = {
    HOST,
    ARG_AS("timeout", struct probe_args, wait, ARG_ANY, "Seconds to wait for an answer."),
    ROW(return_boolean, ARG_BOOL, "Return only whether it answered."),
    {0},
};

static const struct arg_spec dig_spec[] = {
    HOST,
    ROW(nameserver, ARG_TEXT, "The server to ask."),
    {0},
};

static bool answers(const struct addrinfo *address, double seconds) {
    CLEANUP(closep) int fd = socket(address->ai_family, address->ai_socktype | SOCK_CLOEXEC, 0);
    /* On Linux, the limit for sending is that for connecting too. */
    int64_t us = (int64_t)(seconds * 1e6) + 1;
    struct timeval limit = {us / 1000000, us % 1000000};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) < 0 ||
        connect(fd, address->ai_addr, address->ai_addrlen) < 0)
        return false;
    char byte = '\n';
    return address->ai_socktype == SOCK_STREAM ||
           (send(fd, &byte, 1, 0) == 1 && recv(fd, &byte, 1, 0) >= 0);
}

static struct value *outcome(struct arena *arena, bool result, const char *words, const char *host,
                             const struct probe_args *args) {
    struct value *value = value_map(arena);
    value_set_bool(value, "result", result);
    value_set(value, "comment",
              value_printf(arena, "%s %s on %s port %s", words, host, args->proto, args->port));
    return value;
}

static int choose_kind(const struct probe_args *args, struct addrinfo *kind, struct error *err) {
    if (strcmp(args->proto, "tcp") != 0 && strcmp(args->proto, "udp") != 0)
        return error_set(err, "proto must be tcp or udp, not '%s'", args->proto);
    if (args->family && strcmp(args->family, "ipv4") != 0 && strcmp(args->family, "ipv6") != 0)
        return error_set(err, "family must be ipv4 or ipv6, not '%s'", args->family);
    if (args->timeout < 0 || args->timeout > MAX_TIMEOUT_SECONDS)
        return error_set(err, "the timeout must be from 0 to %d seconds", MAX_TIMEOUT_SECONDS);
    int64_t port;
    if (str_to_int(str_of(args->port), &port) && (port < 1 || port > UINT16_MAX))
        return error_set(err, "%s is not a port", args->port);
    kind->ai_socktype = *args->proto == 't' ? SOCK_STREAM : SOCK_DGRAM;
    if (args->family)
        kind->ai_family = strcmp(args->family, "ipv4") == 0 ? AF_INET : AF_INET6;
    return 0;
}

static struct value *network_connect(struct function_context *ctx, const void *raw,
                                     struct error *err) {
    const struct probe_args *args = raw;
    struct addrinfo kind = {0}, *all;
    if (choose_kind(args, &kind, err) < 0)
        return NULL;
    if (getaddrinfo(args->host, args->port, &kind, &all) != 0)
        return outcome(ctx->arena, false, "Unable to resolve host", args->host, args);
    bool reached = false;
    char text[NI_MAXHOST] = "";
    for (const struct addrinfo *address = all; address && !reached; address = address->ai_next) {
        getnameinfo(address->ai_addr, address->ai_addrlen, text, sizeof text, NULL, 0,
                    NI_NUMERICHOST);
        reached = answers(address, args->timeout);
    }
    freeaddrinfo(all);
    return outcome(ctx->arena, reached,
                   reached ? "Successfully connected to" : "Unable to connect to",
                   arena_printf(ctx->arena, "%s (%s)", args->host, text), args);
}

static struct value *network_ping(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct probe_args *args = raw;
    struct program *ping = program_new(ctx, "ping", "-c", "4", NULL);
    if (value_truthy(args->wait))
        program_add_option(ping, "-W", args_as_str(ctx->arena, args->wait).data);
    program_add(ping, args->host, NULL);
    ping->options.redirect_stderr = true;
    int code = program_check_name(args->host, "a host", "", err) < 0 ? -1 : program_try(ping, err);
    if (code < 0)
        return NULL;
    if (args->return_boolean)
        return value_bool(ctx->arena, code == 0);
    ctx->retcode = code;
    return ping->result.out;
}

static struct value *look_up(struct function_context *ctx, const struct probe_args *args,
                             int family, struct error *err) {
    struct program *dig = program_new(ctx, "dig", "+short", "-t", family == AF_INET ? "A" : "AAAA",
                                      "-q", args->host, NULL);
    if (args->nameserver)
        program_add(dig, arena_printf(ctx->arena, "@%s", args->nameserver), NULL);
    if (program_run(dig, err) < 0)
        return NULL;
    /* The names that an alias leads through are listed too. */
    const struct value *words = texts_words(ctx->arena, dig->result.out->str);
    struct value *addresses = value_list(ctx->arena);
    for (size_t i = 0; i < words->list.len; i++)
        if (inet_pton(family, words->list.items[i]->str.data, &(struct in6_addr){0}) == 1)
            value_append(addresses, words->list.items[i]);
    return addresses;
}

static struct value *dig_a(struct function_context *ctx, const void *args, struct error *err) {
    return look_up(ctx, args, AF_INET, err);
}

static struct value *dig_aaaa(struct function_context *ctx, const void *args, struct error *err) {
    return look_up(ctx, args, AF_INET6, err);
}

const struct function_def network_probe_functions[] = {
    {"dig.A", dig_a, dig_spec, .doc = "Return a name's IPv4 addresses in DNS."},
    {"dig.AAAA", dig_aaaa, dig_spec, .doc = "Return a name's IPv6 addresses in DNS."},
    {"network.connect", network_connect, connect_spec, .doc = "Tell whether a port answers."},
    {"network.ping", network_ping, ping_spec, .doc = "Ping a host four times."},
    {0},
};
