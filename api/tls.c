#include "api/tls.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

static int failure(const char *key, const char *path, struct error *err) {
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return error_set(err, "rest_cherrypy: %s: cannot use %s: %s", key, path,
                     reason ?: "it is not PEM");
}

static bool add_chain(SSL_CTX *context, const char *path) {
    BIO *file = BIO_new_file(path, "r");
    int count = 0;
    for (X509 *next; file && (next = PEM_read_bio_X509(file, NULL, NULL, NULL)); X509_free(next))
        count += (int)SSL_CTX_add1_chain_cert(context, next);
    BIO_free(file);
    return count > 0;
}

static int load(SSL_CTX *context, const struct api_settings *settings, struct error *err) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* Or a locked key would prompt. */
    if (SSL_CTX_use_certificate_chain_file(context, settings->ssl_crt) != 1)
        return failure("ssl_crt", settings->ssl_crt, err);
    if (SSL_CTX_use_PrivateKey_file(context, settings->ssl_key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return failure("ssl_key", settings->ssl_key, err);
    if (settings->ssl_chain && !add_chain(context, settings->ssl_chain))
        return failure("ssl_chain", settings->ssl_chain, err);
    return 0;
}

SSL_CTX *tls_context_new(const struct api_settings *settings, struct error *err) {
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    int status = context ? load(context, settings, err) : error_set(err, "OpenSSL cannot start");
    ERR_clear_error();
    if (status == 0)
        return context;
    SSL_CTX_free(context);
    return NULL;
}

struct bufferevent *tls_stream_new(struct event_base *base, SSL_CTX *context) {
    SSL *ssl = SSL_new(context);
    struct bufferevent *stream =
        ssl ? bufferevent_openssl_socket_new(base, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                             BEV_OPT_CLOSE_ON_FREE)
            : NULL;
    if (!stream) /* Memory has run out. Given no stream, libevent would serve in the clear. */
        abort();
    bufferevent_openssl_set_allow_dirty_shutdown(stream, 1);
    return stream;
}
