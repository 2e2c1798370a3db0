#include "api/dispatch.h"

#include "api/body.h"
#include "api/login.h"
#include "api/routes.h"
#include "router/background.h"

#include <ctype.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <stdlib.h>

enum {
    /* Those with a token have as many to themselves, which strangers cannot use up. */
    MAX_CALLS = 512,
    /* A body takes many times its size once parsed, so few of strangers' large ones are let in. */
    SMALL_BODY_BYTES = 4 << 10,
    STRANGERS_MAX_BYTES = 4 << 20,
};

struct errand {
    LIST_ENTRY(errand) link;
    struct dispatcher *dispatcher;
    struct evhttp_request *request;
    struct background *thread;
    bool has_token;
    struct api_call call; /* The thread's alone, while that runs. */
};

static const char *const usual_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
};

static struct value *read_headers(struct arena *arena, struct evhttp_request *request) {
    struct value *map = value_map(arena);
    const struct evkeyval *header;
    TAILQ_FOREACH (header, evhttp_request_get_input_headers(request), next) {
        char *name = arena_printf(arena, "%s", header->key);
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        value_set_text(map, name, header->value);
    }
    return map;
}

static const char *read_peer(struct arena *arena, struct evhttp_request *request) {
    char *address;
    ev_uint16_t port;
    evhttp_connection_get_peer(evhttp_request_get_connection(request), &address, &port);
    bool is_mapped = str_starts_with(str_of(address), STR("::ffff:")) && strchr(address, '.');
    return arena_printf(arena, "%s", address + (is_mapped ? strlen("::ffff:") : 0));
}

static struct str read_body(struct arena *arena, struct evhttp_request *request) {
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    size_t len = evbuffer_get_length(input);
    char *bytes = arena_alloc(arena, len + 1);
    evbuffer_remove(input, bytes, len);
    return str_bytes(bytes, len);
}

static struct errand *errand_new(struct dispatcher *dispatcher, struct evhttp_request *request) {
    struct arena *arena = arena_new();
    struct errand *errand = arena_alloc(arena, sizeof *errand);
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    *errand = (struct errand){.dispatcher = dispatcher, .request = request};
    struct api_call *call = &errand->call;
    *call = (struct api_call){.arena = arena,
                              .settings = api_settings_hold(dispatcher->settings),
                              .peer = read_peer(arena, request),
                              .query = body_parse_query(arena, str_of(query ?: "")),
                              .headers = read_headers(arena, request),
                              .raw_body = read_body(arena, request),
                              .status = STATUS_OK,
                              .warnings = value_list(arena),
                              .reply_headers = value_map(arena)};
    call->session = session_of(arena, call->settings->conf, &call->err);
    call->session.owner = (struct session_owner){call, .warn = api_note_warning};
    for (size_t i = 0; i < COUNT_OF(usual_headers); i++)
        value_set_text(call->reply_headers, usual_headers[i][0], usual_headers[i][1]);
    return errand;
}

static void errand_free(void *state) {
    struct api_call *call = &((struct errand *)state)->call;
    api_settings_release(call->settings);
    buf_free(&call->reply);
    arena_free(call->arena);
}

static void release_bytes(const void *bytes UNUSED, size_t len UNUSED, void *memory) {
    free(memory);
}

/* If the client has gone, libevent only frees the request. */
static void send_reply(struct errand *errand) {
    struct api_call *call = &errand->call;
    struct evhttp_request *request = errand->request;
    for (size_t i = 0; i < call->reply_headers->map.len; i++) {
        const struct value_entry *header = &call->reply_headers->map.entries[i];
        evhttp_add_header(evhttp_request_get_output_headers(request), header->key->str.data,
                          header->value->str.data);
    }
    log_debug("%s %s for %s at %s: %d", call->route ? call->route->method : "-",
              call->route ? call->route->path : "-", call->login.user ?: "-", call->peer,
              call->status);
    if (call->feed) {
        feeds_join(errand->dispatcher->feeds, call, request);
        return;
    }
    if (call->reply.len && evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), call->reply.data,
                               call->reply.len, release_bytes, call->reply.data);
        call->reply = (struct buf){0};
    }
    evhttp_send_reply(request, call->status,
                      call->status == STATUS_TOO_MANY ? "Too Many Requests" : NULL, NULL);
}

static int answer(struct api_call *call) {
    if (call->route->access == ROUTE_USER && login_complete(call) < 0)
        return -1;
    call->body =
        body_parse(call->arena, api_header(call, "content-type") ?: "", call->raw_body, &call->err);
    if (!call->body) {
        call->status = call->err.code == ENOTSUP ? STATUS_NOT_ACCEPTABLE : STATUS_BAD_REQUEST;
        return error_wrap(&call->err, "reading the request's body");
    }
    return call->route->handle(call);
}

static void work(void *state) {
    struct api_call *call = &((struct errand *)state)->call;
    if (answer(call) < 0)
        api_reply_error(call);
}

static int admit_listener(const struct dispatcher *dispatcher, struct api_call *call) {
    if (call->settings != dispatcher->settings)
        return api_refuse(call, STATUS_UNAVAILABLE, "the config has just changed; ask again");
    if (!feeds_have_room(dispatcher->feeds, call))
        return api_refuse(call, STATUS_TOO_MANY, "one user may listen to %d sets of tags at once",
                          FEEDS_PER_USER);
    return 0;
}

static void on_answered(void *data, void *state) {
    struct dispatcher *dispatcher = data;
    struct errand *errand = state;
    struct api_call *call = &errand->call;
    LIST_REMOVE(errand, link);
    dispatcher->running[errand->has_token]--;
    dispatcher->strangers_bytes -= errand->has_token ? 0 : call->raw_body.len;
    if (call->login.user)
        connections_vouch(dispatcher->connections, errand->request);
    if (call->feed && admit_listener(dispatcher, call) < 0) {
        call->feed = NULL;
        api_reply_error(call);
    }
    send_reply(errand);
}

/* Browsers say where a request comes from, and a page cannot make them lie. Other clients send
 * neither header, and no other site can drive them. */
static bool is_cross_site(const struct api_call *call) {
    const char *site = api_header(call, "sec-fetch-site"), *origin = api_header(call, "origin");
    if (site)
        return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    const char *authority = origin ? strstr(origin, "://") : NULL;
    return origin &&
           (!authority || strcmp(authority + strlen("://"), api_header(call, "host") ?: "") != 0);
}

static bool address_may_call(const struct api_call *call) {
    const struct value *allowed = call->settings->authorized_ips;
    return !value_truthy(allowed) || api_settings_list_address(allowed, call->peer);
}

static int find_route(struct api_call *call, struct evhttp_request *request) {
    const char *raw = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
    struct str path = body_decode(call->arena, str_of(*raw ? raw : "/"), false);
    struct str hook = str_of(call->settings->webhook_url);
    if (strlen(path.data) != path.len)
        return api_refuse(call, STATUS_BAD_REQUEST, "the path holds a NUL");
    if (str_starts_with(path, hook) && (path.len == hook.len || path.data[hook.len] == '/'))
        path = str_of(arena_printf(call->arena, "/hook%s", path.data + hook.len));
    enum evhttp_cmd_type command = evhttp_request_get_command(request);
    const char *method = command == EVHTTP_REQ_POST ? "POST" : "";
    return routes_find(call, command == EVHTTP_REQ_GET ? "GET" : method, path);
}

static bool has_room(const struct errand *errand) {
    const struct dispatcher *dispatcher = errand->dispatcher;
    return dispatcher->running[errand->has_token] < MAX_CALLS &&
           (errand->has_token || errand->call.raw_body.len <= SMALL_BODY_BYTES ||
            dispatcher->strangers_bytes < STRANGERS_MAX_BYTES);
}

static int admit(struct errand *errand) {
    struct api_call *call = &errand->call;
    if (!address_may_call(call))
        return api_refuse(call, STATUS_FORBIDDEN, "authorized_ips does not list %s", call->peer);
    if (find_route(call, errand->request) < 0)
        return -1;
    if (call->route->access != ROUTE_PUBLIC && is_cross_site(call))
        return api_refuse(call, STATUS_FORBIDDEN, "a page of another site may not call this API");
    errand->has_token = call->route->access == ROUTE_USER && login_from_token(call);
    if (!has_room(errand))
        return api_refuse(call, STATUS_UNAVAILABLE,
                          "too many calls are under way; try again later");
    if (errand->has_token)
        connections_vouch(errand->dispatcher->connections, errand->request);
    return 0;
}

void dispatch_request(struct evhttp_request *request, void *data) {
    struct dispatcher *dispatcher = data;
    struct errand *errand = errand_new(dispatcher, request);
    struct error err;
    if (admit(errand) < 0) {
        api_reply_error(&errand->call);
        send_reply(errand);
        errand_free(errand);
        return;
    }
    /* Or the limit on silence would apply to the wait for a job. */
    bufferevent_disable(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)),
                        EV_READ);
    size_t strangers_bytes = errand->has_token ? 0 : errand->call.raw_body.len;
    struct background *thread = background_start(dispatcher->base, work, errand_free, errand,
                                                 on_answered, dispatcher, &err);
    if (!thread) {
        log_error("%s", err.text);
        evhttp_send_error(request, STATUS_UNAVAILABLE, NULL);
        return;
    }
    errand->thread = thread;
    LIST_INSERT_HEAD(&dispatcher->errands, errand, link);
    dispatcher->running[errand->has_token]++;
    dispatcher->strangers_bytes += strangers_bytes;
}

void dispatch_stop(struct dispatcher *dispatcher) {
    for (struct errand *errand = LIST_FIRST(&dispatcher->errands), *next; errand; errand = next) {
        next = LIST_NEXT(errand, link);
        evhttp_send_error(errand->request, STATUS_UNAVAILABLE, NULL);
        background_cancel(errand->thread);
    }
}
