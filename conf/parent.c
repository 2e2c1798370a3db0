#include "conf/parent.h"

#include <arpa/inet.h>
#include <ctype.h>

static bool is_ipv6(struct str host) {
    ptrdiff_t zone = str_find(host, STR("%"));
    CLEANUP(freep) char *text = str_dup(zone < 0 ? host : str_slice(host, 0, (size_t)zone));
    return inet_pton(AF_INET6, text, &(struct in6_addr){0}) == 1;
}

static bool is_name(struct str host) {
    for (size_t i = 0; i < host.len; i++) {
        unsigned char c = host.data[i];
        if (!isalnum(c) && c != '.' && c != '-' && c != '_')
            return false;
    }
    return host.len > 0;
}

int parent_parse(struct arena *arena, struct str text, struct conf_parent *out, struct error *err) {
    struct str host = text, rest = {0};
    bool bracketed = str_starts_with(text, STR("["));
    ptrdiff_t end = str_find(text, bracketed ? STR("]") : STR(":"));
    if (end >= 0 && !is_ipv6(text)) {
        host = str_slice(text, bracketed, (size_t)end);
        rest = str_slice(text, (size_t)end + bracketed, text.len);
    }
    if (!is_name(host) && !is_ipv6(host))
        return error_set(err, "'%.*s' is not a host name or an address", STR_ARG(text));
    int64_t port = out->port;
    if (rest.len && (*rest.data != ':' || !str_to_int(str_slice(rest, 1, rest.len), &port) ||
                     port < 1 || port > 65535))
        return error_set(err, "'%.*s' does not end in a port from 1 to 65535", STR_ARG(text));
    *out = (struct conf_parent){arena_str(arena, host).data, (int)port};
    return 0;
}
