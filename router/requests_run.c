/* Runners and wheel functions, for callers who have only their permissions.
 *
 * A runner needs the master's own rights, which such a caller's process lacks and must not be lent.
 * So it runs in a worker, whose frames are passed on as they come. */
#include "router/requests.h"

#include "agent/spawn.h"
#include "router/access/audit.h"
#include "router/history/copier_host.h"
#include "router/local_wire.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 256
};

struct errand {
    struct request *request;
    struct bufferevent *stream;
    pid_t pid; /* 0 once it has hung up, or has said its last word. */
};

/* As Ctrl-C would stop the same runner in a command. */
static void end_errand(void *data) {
    struct errand *errand = data;
    if (errand->pid)
        kill(errand->pid, SIGINT);
    bufferevent_free(errand->stream);
}

static int pass_frames_on(struct request *request, struct error *err) {
    struct errand *errand = request->state;
    struct evbuffer *input = bufferevent_get_input(errand->stream);
    enum local_kind kind;
    for (struct str bytes; request_has_room(request) && local_peek_frame(input, &kind, &bytes);
         evbuffer_drain(input, LOCAL_HEADER_BYTES + bytes.len)) {
        if (kind != LOCAL_ITEM) {
            errand->pid = 0;
            return kind == LOCAL_END ? REPLY_COMPLETE : error_set(err, "%.*s", STR_ARG(bytes));
        }
        request_send_packed(request, bytes);
    }
    if (!request_has_room(request))
        bufferevent_disable(errand->stream, EV_READ);
    else if (errand->pid)
        bufferevent_enable(errand->stream, EV_READ);
    else
        return error_set(err, "the process that ran it ended with no result");
    return REPLY_GOES_ON;
}

static void on_readable(struct bufferevent *stream UNUSED, void *errand) {
    request_wake(((struct errand *)errand)->request);
}

static void on_hang_up(struct bufferevent *stream, short what UNUSED, void *errand) {
    ((struct errand *)errand)->pid = 0;
    on_readable(stream, errand);
}

static void send_order(const struct errand *errand, struct value *as) {
    const struct request *request = errand->request;
    const struct conf *conf = ((const struct master *)request->server)->conf;
    CLEANUP(buf_free) struct buf order = {0};
    pack_list(&order, 4);
    pack_str(&order, str_of(conf->folder));
    pack_value(&order, conf->settings);
    pack_value(&order, as);
    pack_value(&order, request->fields);
    local_queue_frame(errand->stream, LOCAL_REQUEST, buf_str(&order));
}

static size_t count_workers(const struct master *master) {
    size_t count = 0;
    for (const struct request *request = local_first(master->local); request;
         request = TAILQ_NEXT(request, in_local))
        count += request->step == pass_frames_on;
    return count;
}

static int start_worker(struct request *request, struct value *as, struct error *err) {
    const struct master *master = request->server;
    int ends[2];
    if (!master->link_port)
        return error_set(err, "the master is not running");
    if (count_workers(master) >= MAX_WORKERS)
        return error_set(err, "the master is running its limit of %d runners", MAX_WORKERS);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "starting a worker");
    pid_t pid = spawn_self("runner-worker", &ends[1], 1, err);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -1;
    }
    evutil_make_socket_nonblocking(ends[0]);
    struct errand *errand = request->state = arena_alloc(request->arena, sizeof *errand);
    *errand = (struct errand){
        request, bufferevent_socket_new(master->pump->base, ends[0], BEV_OPT_CLOSE_ON_FREE), pid};
    bufferevent_setcb(errand->stream, on_readable, NULL, on_hang_up, errand);
    arena_defer(request->arena, end_errand, errand);
    send_order(errand, as);
    request->step = pass_frames_on;
    return pass_frames_on(request, err);
}

/* These do nothing but make requests that show each caller only what is theirs. So anybody may run
 * them, with no rights beyond their own. */
static bool needs_no_rights(const char *kind, struct str fun) {
    static const char *const names[] = {
        "jobs.active",    "jobs.cancel",     "jobs.exit_success", "jobs.last_run", "jobs.list_job",
        "jobs.list_jobs", "jobs.lookup_jid", "jobs.print_job",    "state.event",
    };
    for (size_t i = 0; strcmp(kind, "runner") == 0 && i < COUNT_OF(names); i++)
        if (str_is(fun, names[i]))
            return true;
    return false;
}

int request_run(struct request *request, struct error *err) {
    const struct caller *caller = request->caller;
    const char *kind = value_get_text(request->fields, "kind", "");
    struct acl_call call = {str_of(value_get_text(request->fields, "fun", "")),
                            value_get(request->fields, "arg"), value_get(request->fields, "kwarg")};
    if ((strcmp(kind, "runner") != 0 && strcmp(kind, "wheel") != 0) ||
        (call.arg && call.arg->type != VALUE_LIST) || (call.kwarg && call.kwarg->type != VALUE_MAP))
        return error_set(err, "kind must be runner or wheel, arg a list, and kwarg a map");
    bool is_allowed = !caller->acl || acl_allows_at_master(caller->acl, kind, &call);
    if (!is_allowed && !needs_no_rights(kind, call.fun)) {
        error_format(err, 0, "%s may not call the %s function %.200s", caller->user.name, kind,
                     call.fun.data);
        return guard_refuse(request, err);
    }
    audit_note(request);
    /* Listening prints as it goes, and the `listen` op knows who may hear what. */
    bool listens = str_is(call.fun, "state.event");
    bool has_config = !value_truthy(value_get(request->fields, "lacks_config"));
    /* The password of the shared history is not for a user's own process. */
    bool needs_database = history_is_shared(((const struct master *)request->server)->conf);
    if (value_truthy(value_get(request->fields, "here")) &&
        ((!is_allowed && !needs_database) || listens || (!caller->acl && has_config)))
        return REPLY_COMPLETE;
    if (listens)
        return error_set(err, "state.event needs a terminal; use the op 'listen'");
    struct value *as = value_map(request->arena);
    value_set_text(as, "user", caller->user.name);
    if (caller->acl && str_is(call.fun, "event.send"))
        value_set_bool(as, "plain_tags", true);
    if (is_allowed)
        value_set_bool(as, "unrestricted", true);
    else
        value_set(as, "permissions", caller->permissions);
    return start_worker(request, as, err);
}

int request_permissions(struct request *request, struct error *err UNUSED) {
    struct value *reply = value_map(request->arena);
    value_set_text(reply, "user", request->caller->user.name);
    value_set(reply, "permissions", request->caller->permissions ?: value_null(request->arena));
    request_send_item(request, reply);
    return REPLY_COMPLETE;
}
