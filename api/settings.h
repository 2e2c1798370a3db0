/* The API's settings, checked. They never change, so any thread may read them; a reload makes new
 * ones, and each call holds those that it began with. */
#pragma once
#include "conf/conf.h"

#include <stdatomic.h>

struct api_settings {
    atomic_int holders;
    struct conf *conf; /* A copy of the master's. */

    const char *host;
    int64_t port;
    bool disable_ssl;
    const char *ssl_crt, *ssl_key, *ssl_chain; /* The last may be NULL. */
    int64_t max_request_body_size;
    const char *webhook_url;            /* Starts with a slash. */
    const struct value *authorized_ips; /* A list. If it is empty, any address may call. */
    const struct value *api_acl;        /* Each user's list of addresses, or NULL. */

    const struct value *external_auth; /* Only the sections that can be used. */
    const struct value *clients;       /* A list of names. */
    const char *pam_service;
    int64_t token_expire_ms;
};

/* Fails if the API is not configured, or badly. */
struct api_settings *api_settings_new(const struct conf *conf, struct error *err);
struct api_settings *api_settings_hold(struct api_settings *settings);
void api_settings_release(struct api_settings *settings);

/* `addresses` is `authorized_ips`, a list of `api_acl`, or NULL. */
bool api_settings_list_address(const struct value *addresses, const char *peer);
