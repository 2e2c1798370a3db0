#include "router/local_wire.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>

void local_write_header(char header[LOCAL_HEADER_BYTES], enum local_kind kind, size_t len) {
    uint32_t big_endian = htonl((uint32_t)len);
    memcpy(header, &big_endian, sizeof big_endian);
    header[sizeof big_endian] = (char)kind;
}

size_t local_read_length(const char header[LOCAL_HEADER_BYTES]) {
    uint32_t big_endian;
    memcpy(&big_endian, header, sizeof big_endian);
    return ntohl(big_endian);
}

int local_address(const char *folder, const char *name, struct sockaddr_un *address) {
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (fd >= 0)
        snprintf(address->sun_path, sizeof address->sun_path, "/proc/self/fd/%d/%s", fd, name);
    return fd;
}
