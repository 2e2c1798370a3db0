#include "router/client.h"

#include "router/local_wire.h"
#include "router/offline.h"
#include "router/premises.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10
};

struct client {
    int fd;
    pid_t server; /* Of the stores, or 0. */
    struct buf input;
    size_t consumed;
};

static int connect_to_master(const struct conf *conf, struct error *err) {
    struct sockaddr_un address;
    const char *name = local_socket_name(conf);
    const char *role = conf->kind == CONF_MASTER ? "master" : "agent";
    CLEANUP(closep) int folder = local_address(conf->sock_dir, name, &address);
    int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int code = errno;
    closep(&fd);
    if (code == ENOENT || code == ECONNREFUSED)
        return error_set_code(
            err, ECONNREFUSED, "no %s is running here (none listens on %s/%s)%s", role,
            conf->sock_dir, name,
            conf->is_partial
                ? "; this user cannot read all of the config, which may name another sock_dir"
                : "");
    return error_set_code(err, code, "reaching the %s at %s/%s: %s%s", role, conf->sock_dir, name,
                          strerror(code),
                          code == EACCES ? "; run this as root or as its user" : "");
}

static int fork_store_server(const struct conf *conf, pid_t *server, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "opening the master's stores");
    *server = fork();
    if (*server == 0) {
        close(ends[0]);
        offline_serve(conf, ends[1]);
        _exit(0);
    }
    if (*server < 0) {
        error_errno(err, "opening the master's stores");
        close(ends[0]);
    }
    close(ends[1]);
    return *server < 0 ? -1 : ends[0];
}

/* With no master to answer, either we get the node's lock, or somebody has it who is starting up,
 * or who is using the stores as we would. */
static int reach_stores(const struct conf *conf, pid_t *server, struct error *err) {
    for (int tries = 0; tries < 1000; tries++) {
        int fd = connect_to_master(conf, err);
        if (fd >= 0 || err->code != ECONNREFUSED)
            return fd;
        if (!premises_are_locked(conf))
            return fork_store_server(conf, server, err);
        usleep(20 * 1000);
    }
    return error_set(err, "the master's stores are in use, and no master answers");
}

struct client *client_new(const struct conf *conf, enum client_reach reach, struct error *err) {
    pid_t server = 0;
    int fd = reach == CLIENT_STORES && !conf->is_partial ? reach_stores(conf, &server, err)
                                                         : connect_to_master(conf, err);
    if (fd < 0)
        return NULL;
    struct client *client = xmalloc(sizeof *client);
    *client = (struct client){.fd = fd, .server = server};
    return client;
}

void client_free(struct client *client) {
    if (!client)
        return;
    close(client->fd);
    while (client->server && waitpid(client->server, NULL, 0) < 0 && errno == EINTR)
        continue;
    buf_free(&client->input);
    free(client);
}

int client_send(struct client *client, const struct value *request, struct error *err) {
    CLEANUP(buf_free) struct buf frame = {0};
    buf_repeat(&frame, 0, LOCAL_HEADER_BYTES);
    pack_value(&frame, request);
    if (frame.len - LOCAL_HEADER_BYTES > LOCAL_REQUEST_MAX_BYTES)
        return error_set(err, "the request is larger than the limit of %d MiB",
                         LOCAL_REQUEST_MAX_BYTES >> 20);
    local_write_header(frame.data, LOCAL_REQUEST, frame.len - LOCAL_HEADER_BYTES);
    /* EINTR fails too: the only signals that a client handles ask it to stop. */
    for (size_t done = 0; done < frame.len;) {
        ssize_t sent = send(client->fd, frame.data + done, frame.len - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno == EPIPE || errno == ECONNRESET)
            break; /* Reading will tell, and may find a reason. */
        else
            return error_errno(err, "writing to the master");
    }
    return 0;
}

static struct str unread(const struct client *client) {
    return str_slice(buf_str(&client->input), client->consumed, client->input.len);
}

bool client_has_event(const struct client *client) {
    struct str rest = unread(client);
    return rest.len >= LOCAL_HEADER_BYTES &&
           rest.len - LOCAL_HEADER_BYTES >= local_read_length(rest.data);
}

bool client_wait(const struct client *client, int timeout_ms) {
    return poll(&(struct pollfd){client->fd, POLLIN, 0}, 1, timeout_ms) > 0;
}

int client_fd(const struct client *client) {
    return client->fd;
}

static int read_more(struct client *client, struct error *err) {
    struct buf *input = &client->input;
    buf_consume(input, client->consumed);
    client->consumed = 0;
    char *end = buf_reserve(input, READ_BYTES);
    ssize_t got = read(client->fd, end, input->cap - input->len - 1);
    if (got == 0 || (got < 0 && errno == ECONNRESET))
        return error_set_code(err, ECONNRESET, "the master went away");
    if (got < 0)
        return error_errno(err, "reading from the master");
    input->len += (size_t)got;
    return 0;
}

int client_next(struct client *client, struct arena *arena, struct client_event *event,
                struct error *err) {
    while (!client_has_event(client))
        if (read_more(client, err) < 0)
            return -1;
    const char *header = unread(client).data;
    struct str bytes = str_bytes(header + LOCAL_HEADER_BYTES, local_read_length(header));
    client->consumed += LOCAL_HEADER_BYTES + bytes.len;
    switch (header[LOCAL_HEADER_BYTES - 1]) {
    case LOCAL_ITEM:
        *event = (struct client_event){CLIENT_ITEM, .value = unpack_value(arena, bytes, err)};
        return event->value ? 0 : error_wrap(err, "reading from the master");
    case LOCAL_ROW:
        *event = (struct client_event){CLIENT_ROW, .row = bytes};
        return 0;
    case LOCAL_END:
        *event = (struct client_event){.kind = CLIENT_END};
        return 0;
    default:
        return error_set(err, "%.*s", STR_ARG(bytes));
    }
}

struct value *client_call(struct client *client, struct arena *arena, const struct value *request,
                          struct error *err) {
    struct value *items = value_list(arena);
    if (client_send(client, request, err) < 0)
        return NULL;
    for (struct client_event event;;) {
        if (client_next(client, arena, &event, err) < 0) {
            if (err->code != EINTR)
                return NULL;
        } else if (event.kind == CLIENT_END) {
            return items;
        } else if (event.kind == CLIENT_ITEM) {
            value_append(items, event.value);
        }
    }
}
