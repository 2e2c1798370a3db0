#include "router/local_wire.h"

#include "base/file.h"
#include "base/pack.h"

#include <arpa/inet.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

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

static bool receive(int fd, char *bytes, size_t len) {
    return recv(fd, bytes, len, MSG_WAITALL) == (ssize_t)len;
}

struct value **local_receive_order(int fd, struct arena *arena, size_t count) {
    char header[LOCAL_HEADER_BYTES];
    struct error ignored;
    if (!receive(fd, header, sizeof header))
        return NULL;
    size_t len = local_read_length(header);
    char *bytes = arena_alloc(arena, len);
    const struct value *list =
        receive(fd, bytes, len) ? unpack_value(arena, str_bytes(bytes, len), &ignored) : NULL;
    return value_is(list, VALUE_LIST) && list->list.len == count &&
                   list->list.items[0]->type == VALUE_STR
               ? list->list.items
               : NULL;
}

int local_send_frame(int fd, enum local_kind kind, struct str bytes, struct error *err) {
    CLEANUP(buf_free) struct buf frame = {0};
    buf_repeat(&frame, 0, LOCAL_HEADER_BYTES);
    local_write_header(frame.data, kind, bytes.len);
    buf_add(&frame, bytes);
    return file_write_all(fd, buf_str(&frame), err);
}

bool local_end_with_master(int fd) {
    return fcntl(fd, F_SETOWN, getpid()) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0 &&
           poll(&(struct pollfd){fd, .events = POLLIN}, 1, 0) == 0;
}

void local_queue_frame(struct bufferevent *stream, enum local_kind kind, struct str bytes) {
    char header[LOCAL_HEADER_BYTES];
    local_write_header(header, kind, bytes.len);
    bufferevent_write(stream, header, sizeof header);
    if (bytes.len)
        bufferevent_write(stream, bytes.data, bytes.len);
}

int local_address(const char *folder, const char *name, struct sockaddr_un *address) {
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (fd >= 0)
        snprintf(address->sun_path, sizeof address->sun_path, "/proc/self/fd/%d/%s", fd, name);
    return fd;
}
