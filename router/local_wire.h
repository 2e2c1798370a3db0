/* What both ends of the local socket agree on. See docs/local-api.md. */
#pragma once
#include "base/error.h"
#include "conf/conf.h"

#include <sys/un.h>

struct bufferevent;

enum {
    LOCAL_HEADER_BYTES = 5,
    LOCAL_REQUEST_MAX_BYTES = 64 << 20,
};

enum local_kind {
    LOCAL_REQUEST = 'Q',
    LOCAL_ITEM = 'I',
    LOCAL_ROW = 'R',
    LOCAL_END = 'E',
    LOCAL_REFUSAL = 'X',
};

/* They differ, since a master and an agent may share a sock_dir. */
static inline const char *local_socket_name(const struct conf *conf) {
    return conf->kind == CONF_MASTER ? "mangrove.sock" : "mangrove-agent.sock";
}

void local_write_header(char header[LOCAL_HEADER_BYTES], enum local_kind kind, size_t len);
size_t local_read_length(const char header[LOCAL_HEADER_BYTES]);
/* For a master's workers, on a blocking socket. An order is a frame with a list of `count` items,
 * of which the first is a string. NULL at the end, or for anything else. */
struct value **local_receive_order(int fd, struct arena *arena, size_t count);
int local_send_frame(int fd, enum local_kind kind, struct str bytes, struct error *err);
/* For a master's workers: SIGIO ends the process when the master hangs up `fd`, wherever it is
 * waiting. False if the master has gone already. */
bool local_end_with_master(int fd);
/* The daemon's way to send, which never blocks. */
void local_queue_frame(struct bufferevent *stream, enum local_kind kind, struct str bytes);
/* Opens `folder`, and fills in an address that reaches the socket `name` through the descriptor
 * that it returns. A socket's own path may be only 107 bytes long. */
int local_address(const char *folder, const char *name, struct sockaddr_un *address);
