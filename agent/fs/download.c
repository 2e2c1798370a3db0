#include "agent/fs/download.h"

#include "base/file.h"
#include "base/library.h"

#include <curl/curl.h>
#include <errno.h>

#define CONNECT_SECONDS 30L
#define SILENT_SECONDS 120L
#define MAX_REDIRECTS 20L

static struct {
    CURL *(*init)(void);
    CURLcode (*set)(CURL *handle, CURLoption option, ...);
    CURLcode (*perform)(CURL *handle);
    CURLcode (*get)(CURL *handle, CURLINFO info, ...);
    const char *(*explain)(CURLcode code);
    void (*cleanup)(CURL *handle);
} curl;

static int load_libcurl(struct error *err) {
    return library_load("libcurl.so.4", "curl_easy_",
                        "init setopt perform getinfo strerror cleanup", &curl, err);
}

struct sink {
    int fd;
    struct error *err;
    bool failed;
};

static size_t receive(char *bytes, UNUSED size_t one, size_t len, void *data) {
    struct sink *sink = data;
    sink->failed = file_write_all(sink->fd, str_bytes(bytes, len), sink->err) < 0;
    return sink->failed ? 0 : len;
}

static void configure(CURL *handle, bool verify_ssl) {
    curl.set(handle, CURLOPT_USERAGENT, "Mangrove/" MANGROVE_VERSION);
    curl.set(handle, CURLOPT_FAILONERROR, 1L);
    curl.set(handle, CURLOPT_FOLLOWLOCATION, 1L);
    curl.set(handle, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
    curl.set(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl.set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.set(handle, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS);
    curl.set(handle, CURLOPT_SSL_VERIFYPEER, verify_ssl ? 1L : 0L);
    curl.set(handle, CURLOPT_SSL_VERIFYHOST, verify_ssl ? 2L : 0L);
    curl.set(handle, CURLOPT_WRITEFUNCTION, receive);
}

int download(const char *url, bool verify_ssl, int fd, struct error *err) {
    if (load_libcurl(err) < 0)
        return -1;
    CURL *handle = curl.init();
    if (!handle)
        return error_set(err, "cannot start libcurl");
    char detail[CURL_ERROR_SIZE] = "";
    struct sink sink = {.fd = fd, .err = err};
    configure(handle, verify_ssl);
    curl.set(handle, CURLOPT_URL, url);
    curl.set(handle, CURLOPT_ERRORBUFFER, detail);
    curl.set(handle, CURLOPT_WRITEDATA, &sink);
    CURLcode code = curl.perform(handle);
    long status = 0;
    curl.get(handle, CURLINFO_RESPONSE_CODE, &status);
    curl.cleanup(handle);
    if (sink.failed)
        return -1;
    if (code == CURLE_OK) /* Even so, a redirect that leads nowhere is not the content. */
        return status < 300 ? 0 : error_set(err, "the server answered with status %ld", status);
    bool absent = status == 404 || status == 410 || code == CURLE_REMOTE_FILE_NOT_FOUND;
    return error_set_code(err, absent ? ENOENT : 0, "%s", *detail ? detail : curl.explain(code));
}
