/* libcurl, loaded on first use. Not for threads. */
#pragma once
#include "base/error.h"

#include <curl/curl.h>
#include <stdbool.h>

/* Filled by libcurl_open. */
extern struct libcurl {
    CURL *(*init)(void);
    CURLcode (*set)(CURL *handle, CURLoption option, ...);
    CURLcode (*perform)(CURL *handle);
    CURLcode (*get)(CURL *handle, CURLINFO info, ...);
    const char *(*explain)(CURLcode code);
    void (*cleanup)(CURL *handle);
} libcurl;

/* A handle that follows redirects and gives up on a silent server, or NULL. The caller passes it
 * to libcurl.cleanup. */
CURL *libcurl_open(bool verify_ssl, struct error *err);
