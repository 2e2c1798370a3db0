/* HTTPS, from TLS 1.2 up. */
#pragma once
#include "api/settings.h"

#include <event2/bufferevent.h>
#include <openssl/types.h>

/* Loads the certificate and its key. NULL on failure. */
SSL_CTX *tls_context_new(const struct api_settings *settings, struct error *err);
/* The stream of a connection that is being accepted. It keeps `context` alive by itself. */
RETURNS_NONNULL struct bufferevent *tls_stream_new(struct event_base *base, SSL_CTX *context);
