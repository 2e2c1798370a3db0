#include "agent/fs/download.h"

#include "base/file.h"

#include <errno.h>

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

int download_with(CURL *handle, const char *url, int fd, struct error *err) {
    char detail[CURL_ERROR_SIZE] = "";
    struct sink sink = {.fd = fd, .err = err};
    libcurl.set(handle, CURLOPT_FAILONERROR, 1L);
    libcurl.set(handle, CURLOPT_WRITEFUNCTION, receive);
    libcurl.set(handle, CURLOPT_URL, url);
    libcurl.set(handle, CURLOPT_ERRORBUFFER, detail);
    libcurl.set(handle, CURLOPT_WRITEDATA, &sink);
    CURLcode code = libcurl.perform(handle);
    long status = 0;
    libcurl.get(handle, CURLINFO_RESPONSE_CODE, &status);
    libcurl.set(handle, CURLOPT_ERRORBUFFER, NULL);
    if (sink.failed)
        return -1;
    if (code == CURLE_OK) /* Even so, a redirect that leads nowhere is not the content. */
        return status < 300 ? 0 : error_set(err, "the server answered with status %ld", status);
    bool absent = status == 404 || status == 410 || code == CURLE_REMOTE_FILE_NOT_FOUND;
    return error_set_code(err, absent ? ENOENT : 0, "%s", *detail ? detail : libcurl.explain(code));
}

int download(const char *url, bool verify_ssl, int fd, struct error *err) {
    CURL *handle = libcurl_open(verify_ssl, err);
    if (!handle)
        return -1;
    int status = download_with(handle, url, fd, err);
    libcurl.cleanup(handle);
    return status;
}
