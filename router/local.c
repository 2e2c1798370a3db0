#include "router/local.h"

#include "base/log.h"
#include "base/pack.h"
#include "router/timer.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OUTPUT_HIGH_BYTES = 8 << 20,
    OUTPUT_LOW_BYTES = 1 << 20,
    PAUSE_MS = 100,
    /* What other users can take of a master before it has looked at their permissions. */
    OTHERS_REQUEST_MAX_BYTES = 4 << 20,
    OTHERS_MAX_CONNECTIONS = 1024,
    USER_MAX_CONNECTIONS = 64,
};

struct local {
    struct event_base *base;
    request_step *first_step;
    void *server;
    TAILQ_HEAD(, request) requests;
    bool once, admits_others;
    int fd;
    char *path, *folder;
    mode_t folder_mode; /* As it was before others were admitted. */
    struct event *acceptable, *resume;
};

size_t request_unsent_bytes(const struct request *request) {
    return evbuffer_get_length(bufferevent_get_output(request->stream));
}

bool request_has_room(const struct request *request) {
    return request_unsent_bytes(request) < OUTPUT_HIGH_BYTES;
}

void request_send_packed(struct request *request, struct str item) {
    local_queue_frame(request->stream, LOCAL_ITEM, item);
}

void request_send_item(struct request *request, const struct value *item) {
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, item);
    request_send_packed(request, buf_str(&packed));
}

void request_send_row(struct request *request, struct str row) {
    local_queue_frame(request->stream, LOCAL_ROW, row);
}

static void end_reply(struct request *request, int status, const struct error *err) {
    if (status == REPLY_REFUSED)
        local_queue_frame(request->stream, LOCAL_REFUSAL, str_of(err->text));
    else
        local_queue_frame(request->stream, LOCAL_END, STR(""));
    request->step = NULL;
    request->state = NULL;
    request->caller = NULL;
    arena_reset(request->arena);
    if (evbuffer_get_length(bufferevent_get_input(request->stream)))
        bufferevent_trigger(request->stream, EV_READ, BEV_TRIG_DEFER_CALLBACKS);
}

void request_wake(struct request *request) {
    struct error err;
    int status = request->step ? request->step(request, &err) : REPLY_GOES_ON;
    if (status != REPLY_GOES_ON)
        end_reply(request, status, &err);
}

struct request *local_first(const struct local *local) {
    return TAILQ_FIRST(&local->requests);
}

void local_wake_all(struct local *local) {
    struct request *request;
    TAILQ_FOREACH (request, &local->requests, in_local)
        request_wake(request);
}

static void hang_up(struct request *request) {
    struct local *local = request->local;
    TAILQ_REMOVE(&local->requests, request, in_local);
    bufferevent_free(request->stream);
    arena_free(request->arena);
    free(request);
    if (local->once)
        event_base_loopbreak(local->base);
}

bool request_is_trusted(const struct request *request) {
    return request->uid == 0 || request->uid == geteuid();
}

static int check_caller(const struct request *request, struct error *err) {
    if (request_is_trusted(request) || request->local->admits_others)
        return 0;
    log_warning("refused a local request from uid %u", (unsigned)request->uid);
    return error_set(err, "permission denied: only root and the daemon's own user may use it");
}

static size_t max_bytes(const struct request *request) {
    return request_is_trusted(request) ? LOCAL_REQUEST_MAX_BYTES : OTHERS_REQUEST_MAX_BYTES;
}

/* Writes what the socket will take at once. */
static void flush(struct request *request) {
    struct evbuffer *unsent = bufferevent_get_output(request->stream);
    evbuffer_unfreeze(unsent, true);
    evbuffer_write(unsent, bufferevent_getfd(request->stream));
}

static void turn_away(struct request *request, const char *reason) {
    local_queue_frame(request->stream, LOCAL_REFUSAL, str_of(reason));
    flush(request);
    hang_up(request);
}

bool local_peek_frame(struct evbuffer *input, enum local_kind *kind, struct str *bytes) {
    char header[LOCAL_HEADER_BYTES];
    if (evbuffer_copyout(input, header, sizeof header) < (ssize_t)sizeof header)
        return false;
    *kind = (enum local_kind)header[LOCAL_HEADER_BYTES - 1];
    bytes->len = local_read_length(header);
    if (evbuffer_get_length(input) < sizeof header + bytes->len)
        return false;
    bytes->data =
        (char *)evbuffer_pullup(input, (ssize_t)(sizeof header + bytes->len)) + sizeof header;
    return true;
}

static void on_readable(struct bufferevent *stream, void *data) {
    struct request *request = data;
    struct evbuffer *input = bufferevent_get_input(stream);
    enum local_kind kind = LOCAL_REQUEST;
    struct str bytes = {0};
    if (!request_is_trusted(request) && request_unsent_bytes(request) >= OUTPUT_HIGH_BYTES)
        return; /* One who asks and never reads gets no more. */
    bool is_whole = !request->step && local_peek_frame(input, &kind, &bytes);
    if (kind != LOCAL_REQUEST || bytes.len > max_bytes(request)) {
        turn_away(request, "the request is malformed, or too large");
        return;
    }
    if (!is_whole)
        return;
    struct error err;
    request->fields =
        check_caller(request, &err) < 0 ? NULL : unpack_value(request->arena, bytes, &err);
    evbuffer_drain(input, LOCAL_HEADER_BYTES + bytes.len);
    if (!request->fields) {
        end_reply(request, REPLY_REFUSED, &err);
        return;
    }
    request->step = request->local->first_step;
    request_wake(request);
}

static void on_drained(struct bufferevent *stream, void *data) {
    struct request *request = data;
    if (request->step)
        request_wake(request);
    else
        on_readable(stream, request);
}

static void on_stream_event(struct bufferevent *stream UNUSED, short what UNUSED, void *request) {
    hang_up(request);
}

static bool has_room_for(const struct local *local, uid_t uid) {
    size_t others = 0, own = 0;
    const struct request *request;
    TAILQ_FOREACH (request, &local->requests, in_local) {
        others += !request_is_trusted(request);
        own += request->uid == uid;
    }
    return others <= OTHERS_MAX_CONNECTIONS && own <= USER_MAX_CONNECTIONS;
}

static void serve(struct local *local, int fd) {
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct request *request = xmalloc(sizeof *request);
    *request =
        (struct request){.server = local->server,
                         .uid = peer.uid,
                         .arena = arena_new(),
                         .local = local,
                         .stream = bufferevent_socket_new(local->base, fd, BEV_OPT_CLOSE_ON_FREE)};
    TAILQ_INSERT_TAIL(&local->requests, request, in_local);
    bufferevent_setcb(request->stream, on_readable, on_drained, on_stream_event, request);
    bufferevent_setwatermark(request->stream, EV_READ, 0, LOCAL_HEADER_BYTES + max_bytes(request));
    bufferevent_setwatermark(request->stream, EV_WRITE, OUTPUT_LOW_BYTES, 0);
    bufferevent_set_max_single_write(request->stream, OUTPUT_LOW_BYTES);
    bufferevent_enable(request->stream, EV_READ);
    if (!request_is_trusted(request) && !has_room_for(local, request->uid))
        turn_away(request, "too many commands of users other than root are running");
}

void local_serve_once(struct local *local, int fd) {
    local->once = true;
    evutil_make_socket_nonblocking(fd);
    serve(local, fd);
}

static void on_acceptable(evutil_socket_t listener, short what UNUSED, void *data) {
    struct local *local = data;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        serve(local, fd);
    } else if (errno == EMFILE || errno == ENFILE) {
        log_error("cannot accept a command: %s", strerror(errno));
        event_del(local->acceptable);
        timer_start(local->resume, PAUSE_MS);
    }
}

static void on_resume(TIMER_PARAMS) {
    event_add(((struct local *)data)->acceptable, NULL);
}

int local_listen(struct local *local, const struct conf *conf, struct error *err) {
    struct sockaddr_un address;
    local->folder = xstrdup(conf->sock_dir);
    local->path = xasprintf("%s/%s", conf->sock_dir, local_socket_name(conf));
    unlink(local->path);
    CLEANUP(closep) int folder = local_address(conf->sock_dir, local_socket_name(conf), &address);
    /* Linux gives the file the socket's mode. */
    if (folder < 0 ||
        (local->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) < 0 ||
        fchmod(local->fd, 0600) < 0 ||
        bind(local->fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(local->fd, SOMAXCONN) < 0)
        return error_errno(err, "listening on %s", local->path);
    local->acceptable =
        event_new(local->base, local->fd, EV_READ | EV_PERSIST, on_acceptable, local);
    event_add(local->acceptable, NULL);
    return 0;
}

static void warn_of_closed_folders(const char *folder) {
    CLEANUP(freep) char *path = xstrdup(folder);
    struct stat info;
    for (char *end = path + strlen(path); end && end > path; end = strrchr(path, '/')) {
        *end = '\0';
        if (stat(path, &info) == 0 && !(info.st_mode & S_IXOTH))
            log_warning("not every user can reach the socket, since %s is closed to them", path);
    }
}

/* Others may pass through the folder, but not list it. */
void local_admit_others(struct local *local, bool admit) {
    struct stat info;
    if (admit == local->admits_others)
        return;
    local->admits_others = admit;
    if (admit)
        local->folder_mode = stat(local->folder, &info) == 0 ? info.st_mode & ALLPERMS : S_IRWXU;
    if (chmod(local->path, admit ? 0666 : 0600) < 0 ||
        chmod(local->folder, local->folder_mode | (admit ? S_IXGRP | S_IXOTH : 0)) < 0)
        log_warning("setting the mode of %s and its folder: %s", local->path, strerror(errno));
    if (admit)
        warn_of_closed_folders(local->folder);
}

struct local *local_new(struct event_base *base, request_step *first_step, void *server) {
    struct local *local = xmalloc(sizeof *local);
    *local = (struct local){.base = base,
                            .first_step = first_step,
                            .server = server,
                            .fd = -1,
                            .resume = evtimer_new(base, on_resume, local)};
    TAILQ_INIT(&local->requests);
    return local;
}

void local_free(struct local *local) {
    if (!local)
        return;
    for (struct request *request = local_first(local), *next; request; request = next) {
        next = TAILQ_NEXT(request, in_local);
        flush(request); /* The end of a reply may be waiting. */
        hang_up(request);
    }
    if (local->acceptable) {
        event_free(local->acceptable);
        local_admit_others(local, false);
        unlink(local->path);
    }
    event_free(local->resume);
    closep(&local->fd);
    free(local->path);
    free(local->folder);
    free(local);
}
