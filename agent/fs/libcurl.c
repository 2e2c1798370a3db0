#include "agent/fs/libcurl.h"

#include "base/bundle.h"
#include "base/library.h"

#define CONNECT_SECONDS 30L
#define SILENT_SECONDS 120L
#define MAX_REDIRECTS 20L

struct libcurl libcurl;

CURL *libcurl_open(bool verify_ssl, struct error *err) {
    if (library_load("libcurl.so.4", "curl_easy_", "init setopt perform getinfo strerror cleanup",
                     &libcurl, err) < 0)
        return NULL;
    CURL *handle = libcurl.init();
    if (!handle) {
        error_format(err, 0, "cannot start libcurl");
        return NULL;
    }
    libcurl.set(handle, CURLOPT_USERAGENT, "Mangrove/" MANGROVE_VERSION);
    libcurl.set(handle, CURLOPT_FOLLOWLOCATION, 1L);
    libcurl.set(handle, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
    libcurl.set(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    libcurl.set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    libcurl.set(handle, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS);
    libcurl.set(handle, CURLOPT_SSL_VERIFYPEER, verify_ssl ? 1L : 0L);
    libcurl.set(handle, CURLOPT_SSL_VERIFYHOST, verify_ssl ? 2L : 0L);
    const char *certificates = bundle_host_certificates();
    if (certificates)
        libcurl.set(handle, CURLOPT_CAINFO, certificates);
    return handle;
}
