/* HTTP, HTTPS and FTP through libcurl, which is loaded on first use: linking it would more than
 * double the time that every command takes to start. */
#pragma once
#include "agent/fs/libcurl.h"

/* Writes what `url` holds to `fd`, following redirects. The code is ENOENT only if the server says
 * that there is no such thing. The error does not quote the URL, which may hold a password. */
int download(const char *url, bool verify_ssl, int fd, struct error *err);
/* The same through a handle that the caller has set up, and keeps. */
int download_with(CURL *handle, const char *url, int fd, struct error *err);
