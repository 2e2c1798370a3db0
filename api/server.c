#include "api/server.h"

#include "api/dispatch.h"
#include "api/tls.h"
#include "router/net.h"

#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HEADERS_MAX_BYTES = 32 << 10,
    SILENCE_MAX_S = 60, /* While a request is read or a reply is written; not while a job runs. */
};

struct server {
    struct dispatcher dispatcher;
    struct evhttp *http;
    SSL_CTX *tls; /* NULL on plain loopback. */
};

static struct bufferevent *on_connection(struct event_base *base, void *data) {
    const struct server *server = data;
    struct bufferevent *stream = server->tls
                                     ? tls_stream_new(base, server->tls)
                                     : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    connections_add(server->dispatcher.connections, stream);
    return stream;
}

static bool is_loopback(const struct endpoint *address) {
    return address->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
               : ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static int open_port(struct server *server, struct error *err) {
    const struct api_settings *settings = server->dispatcher.settings;
    struct endpoint address;
    if (net_resolve(settings->host, (int)settings->port, false, &address, 1, err) < 0)
        return error_wrap(err, "rest_cherrypy: host");
    if (!server->tls && !is_loopback(&address))
        return error_set(err,
                         "rest_cherrypy: disable_ssl needs a host on loopback, such as 127.0.0.1; "
                         "on %s, passwords would cross the network in the clear",
                         settings->host);
    int fd = net_listen(endpoint_host(&address).text, (int)settings->port, err);
    if (fd < 0)
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* Connections inherit it. */
    if (evhttp_accept_socket(server->http, fd) < 0) /* The process ends, which closes it. */
        return error_errno(err, "listening for HTTP");
    log_info("listening on %s port %d", settings->host, (int)settings->port);
    return 0;
}

static bool listens_alike(const struct api_settings *a, const struct api_settings *b) {
    return strcmp(a->host, b->host) == 0 && a->port == b->port && a->disable_ssl == b->disable_ssl;
}

static int configure(struct server *server, const struct conf *conf, struct error *err) {
    struct api_settings *now = server->dispatcher.settings, *next = api_settings_new(conf, err);
    SSL_CTX *tls = NULL;
    if (!next)
        return -1;
    if (!next->disable_ssl && !(tls = tls_context_new(next, err))) {
        api_settings_release(next);
        return -1;
    }
    if (now && !listens_alike(now, next)) {
        SSL_CTX_free(tls);
        api_settings_release(next);
        return error_set(err, "a change of host, port or disable_ssl needs a restart");
    }
    if (now)
        api_settings_release(now);
    SSL_CTX_free(server->tls);
    server->tls = tls;
    server->dispatcher.settings = next;
    feeds_end_all(server->dispatcher.feeds); /* Their listeners were let in under the old rules. */
    evhttp_set_max_body_size(server->http, next->max_request_body_size);
    connections_set_body_limit(server->dispatcher.connections, (size_t)next->max_request_body_size);
    return 0;
}

static void stop(void *self) {
    struct server *server = self;
    dispatch_stop(&server->dispatcher);
    feeds_free(server->dispatcher.feeds);
    evhttp_free(server->http);
    connections_free(server->dispatcher.connections);
    SSL_CTX_free(server->tls);
    if (server->dispatcher.settings)
        api_settings_release(server->dispatcher.settings);
    free(server);
}

static void *start(struct event_base *base, const struct conf *conf,
                   struct supervisor supervisor UNUSED, struct error *err) {
    struct server *server = xmalloc(sizeof *server);
    *server = (struct server){.dispatcher = {.base = base,
                                             .connections = connections_new(base),
                                             .feeds = feeds_new(base)},
                              .http = evhttp_new(base)};
    evhttp_set_bevcb(server->http, on_connection, server);
    evhttp_set_gencb(server->http, dispatch_request, &server->dispatcher);
    evhttp_set_allowed_methods(server->http, UINT16_MAX); /* The table of routes decides. */
    evhttp_set_max_headers_size(server->http, HEADERS_MAX_BYTES);
    evhttp_set_flags(server->http, EVHTTP_SERVER_LINGERING_CLOSE); /* Or a 413 would be lost. */
    evhttp_set_timeout(server->http, SILENCE_MAX_S);
    if (configure(server, conf, err) == 0 && open_port(server, err) == 0)
        return server;
    stop(server);
    return NULL;
}

static void reconfigure(void *self, const struct conf *conf) {
    struct error err;
    if (configure(self, conf, &err) < 0)
        log_error("keeping the API's config as it was: %s", err.text);
}

const struct role role_api = {start, reconfigure, stop};
