#include "proto/address.h"

#include "base/utf8.h"

bool name_valid(struct str name) {
    if (name.len == 0 || name.len > NAME_MAX_BYTES || str_is(name, ".") || str_is(name, ".."))
        return false;
    while (name.len) {
        int32_t c = utf8_next(&name);
        if (c == UTF8_INVALID || c == '/' || utf8_is_control(c))
            return false;
    }
    return true;
}

bool address_valid(struct str address) {
    return name_valid(address_name(address));
}

bool path_valid(struct str path) {
    if (path.len && !address_is_relay(path))
        return false;
    size_t hops = 0;
    for (struct str name; str_next_field(&path, '/', &name);)
        if (!name_valid(name) || ++hops > PATH_MAX_HOPS)
            return false;
    return true;
}

size_t path_hops(struct str path) {
    size_t hops = 0;
    for (size_t i = 0; i < path.len; i++)
        hops += path.data[i] == '/';
    return hops;
}

struct str path_hop(struct str path, size_t hop) {
    for (struct str name; str_next_field(&path, '/', &name); hop--)
        if (hop == 0)
            return str_bytes(name.data, name.len + 1);
    return STR("");
}
