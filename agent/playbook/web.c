/* uri and get_url. No error quotes a URL or a header, which may hold a password. */
#include "agent/fs/download.h"
#include "agent/fs/http.h"
#include "agent/fs/sums.h"
#include "agent/fs/tree.h"
#include "agent/playbook/files.h"
#include "agent/system/scratch.h"
#include "base/json.h"

#include <ctype.h>
#include <fcntl.h>
#include <strings.h>

struct web_args {
    const char *url, *dest, *url_username, *url_password, *http_agent, *client_cert, *client_key;
    const char *ca_path, *unix_socket, *checksum, *method, *body_format, *follow_redirects;
    const char *creates, *removes;
    struct value *headers, *body;
    struct arg_texts status_code;
    int64_t timeout;
    bool validate_certs, use_proxy, force, force_basic_auth, return_content;
    struct files_options options;
};

#define ROW(...) ARG(struct web_args, __VA_ARGS__)
#define COMMON                                                                                     \
    ROW(url, ARG_TEXT, "The URL.", .required = true), ROW(headers, ARG_MAP, "Headers to send."),   \
        ROW(url_username, ARG_TEXT, "For authentication.", .alias = "user username"),              \
        ROW(url_password, ARG_TEXT, "For authentication.", .alias = "password"),                   \
        ROW(force_basic_auth, ARG_BOOL, "Send those without being asked."),                        \
        ROW(http_agent, ARG_TEXT, "The User-Agent header."),                                       \
        ROW(validate_certs, ARG_BOOL, "Check the server's certificate.", .fallback = "True"),      \
        ROW(ca_path, ARG_TEXT, "A file of the authorities to trust."),                             \
        ROW(client_cert, ARG_TEXT, "The file of a client certificate."),                           \
        ROW(client_key, ARG_TEXT, "The file of its key."),                                         \
        ROW(use_proxy, ARG_BOOL, "Obey the proxy variables.", .fallback = "True"),                 \
        ROW(timeout, ARG_INT, "Seconds that the server may be silent.", .fallback = "30"),         \
        ROW(force, ARG_BOOL, "Fetch it even if `dest` is newer.", .alias = "thirsty"),             \
        ARG_INCLUDE(struct web_args, options, files_options_spec)

static const struct arg_spec uri_spec[] = {
    COMMON,
    ROW(method, ARG_TEXT, "Such as POST.", .fallback = "GET"),
    ROW(body, ARG_ANY, "What to send."),
    ROW(body_format, ARG_TEXT, "`raw`, `json` or `form-urlencoded`.", .fallback = "raw"),
    ROW(status_code, ARG_TEXTS, "The statuses that mean success.", .fallback = "200"),
    ROW(return_content, ARG_BOOL, "Return the body as `content`."),
    ROW(follow_redirects, ARG_TEXT, "`all`, `none`, or `safe` for GET and HEAD.",
        .fallback = "safe"),
    ROW(dest, ARG_TEXT, "A file to put the body in."),
    ROW(unix_socket, ARG_TEXT, "A socket to connect to, in place of the host."),
    ROW(creates, ARG_TEXT, "Ask only if this path is missing."),
    ROW(removes, ARG_TEXT, "Ask only if this path exists."),
    {0},
};
static const struct arg_spec get_spec[] = {
    COMMON,
    ROW(dest, ARG_TEXT, "The file, or a folder to put it in.", .required = true),
    ROW(checksum, ARG_TEXT, "`TYPE:HEX`, or `TYPE:URL` for a file of sums."),
    ARG_IGNORE("tmp_dest"),
    {0},
};

static void set_text(CURL *handle, CURLoption option, const char *text) {
    if (texts_unless_empty(text))
        libcurl.set(handle, option, text);
}

/* A handle that lasts as long as the task. `type` is a Content-Type, unless the task has one. */
static CURL *prepare(const struct task_context *task, const struct web_args *args, const char *type,
                     struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct curl_slist *headers = NULL;
    for (size_t i = 0; args->headers && i < args->headers->map.len; i++) {
        const char *name = args_as_str(arena, args->headers->map.entries[i].key).data;
        const char *text = args_as_str(arena, args->headers->map.entries[i].value).data;
        type = strcasecmp(name, "Content-Type") ? type : NULL;
        if (http_add_header(arena, &headers, arena_printf(arena, "%s: %s", name, text), err) < 0)
            return NULL;
    }
    if (type)
        http_add_header(arena, &headers, arena_printf(arena, "Content-Type: %s", type), err);
    CURL *handle = libcurl_open(args->validate_certs, err);
    if (!handle)
        return NULL;
    arena_defer(arena, libcurl.cleanup, handle);
    libcurl.set(handle, CURLOPT_HTTPHEADER, headers);
    libcurl.set(handle, CURLOPT_CONNECTTIMEOUT, (long)args->timeout);
    libcurl.set(handle, CURLOPT_LOW_SPEED_TIME, (long)args->timeout);
    libcurl.set(handle, CURLOPT_HTTPAUTH,
                CURLAUTH_BASIC | (args->force_basic_auth ? 0 : CURLAUTH_DIGEST));
    set_text(handle, CURLOPT_URL, args->url);
    set_text(handle, CURLOPT_USERNAME, args->url_username);
    set_text(handle, CURLOPT_PASSWORD, args->url_password);
    set_text(handle, CURLOPT_USERAGENT, args->http_agent);
    set_text(handle, CURLOPT_CAINFO, task_path(task, args->ca_path));
    set_text(handle, CURLOPT_SSLCERT, task_path(task, args->client_cert));
    set_text(handle, CURLOPT_SSLKEY, task_path(task, args->client_key));
    set_text(handle, CURLOPT_UNIX_SOCKET_PATH, task_path(task, args->unix_socket));
    set_text(handle, CURLOPT_NOPROXY, args->use_proxy ? NULL : "*");
    return handle;
}

static const char *name_in(struct arena *arena, const char *url) {
    const char *name = tree_basename(arena_str(arena, str_bytes(url, strcspn(url, "?#"))).data);
    return *name ? name : "index.html";
}

static const char *destination(const struct task_context *task, const struct web_args *args) {
    const char *path = task_path(task, args->dest);
    struct arena *arena = task->ctx->arena;
    return tree_is_folder(path) ? tree_join(arena, path, name_in(arena, args->url)) : path;
}

static void set_body(struct arena *arena, CURL *handle, const struct web_args *args) {
    CLEANUP(buf_free) struct buf body = {0};
    if (args->body->type == VALUE_MAP && task_is(args->body_format, "form-urlencoded"))
        buf_add(&body, http_form(arena, args->body));
    else if (args->body->type != VALUE_STR)
        json_add(&body, args->body, &(struct json_style){.ensure_ascii = true});
    else
        buf_add(&body, args->body->str);
    libcurl.set(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
    libcurl.set(handle, CURLOPT_COPYPOSTFIELDS, buf_text(&body));
}

static struct value *describe(const struct task_context *task, const struct web_args *args,
                              CURL *handle, const struct http_answer *answer) {
    struct arena *arena = task->ctx->arena;
    struct value *result = task_result(task);
    for (size_t i = 0; i < answer->headers->map.len; i++) {
        char *name = arena_printf(arena, "%s", answer->headers->map.entries[i].key->str.data);
        for (char *c = name; *c; c++)
            *c = *c == '-' ? '_' : (char)tolower((unsigned char)*c);
        /* A server must not be able to set facts, or say how the task went. */
        if (strncmp(name, "ansible_", strlen("ansible_")) != 0 && *name != '_' &&
            !strstr(" changed failed skipped unreachable rc diff results warnings ",
                    arena_printf(arena, " %s ", name)))
            value_set(result, name, answer->headers->map.entries[i].value);
    }
    const char *url = NULL;
    long redirects = 0;
    libcurl.get(handle, CURLINFO_EFFECTIVE_URL, &url);
    libcurl.get(handle, CURLINFO_REDIRECT_COUNT, &redirects);
    value_set_text(result, "url", url ?: args->url);
    value_set_bool(result, "redirected", redirects > 0);
    value_set_int(result, "status", *answer->failure ? -1 : answer->status);
    value_set_text(result, "msg", *answer->failure ? answer->failure : answer->reason);
    if (args->return_content)
        value_set_str(result, "content", buf_str(&answer->body));
    struct error not_json;
    struct value *json = strstr(value_get_text(result, "content_type", ""), "json")
                             ? json_parse(arena, buf_str(&answer->body), &not_json)
                             : NULL;
    if (json)
        value_set(result, "json", json);
    return result;
}

static CURL *prepare_request(const struct task_context *task, const struct web_args *args,
                             struct error *err) {
    static const char *const types[] = {NULL, "application/json",
                                        "application/x-www-form-urlencoded"};
    int format = task_choice("body_format", args->body_format, "raw json form-urlencoded", err);
    char *method = arena_printf(task->ctx->arena, "%s", args->method);
    for (char *c = method; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    if (format < 0 || program_check_name(method, "a method", "", err) < 0)
        return NULL;
    CURL *handle = prepare(task, args, types[format], err);
    if (!handle)
        return NULL;
    bool reads = task_is(method, "GET") || task_is(method, "HEAD");
    bool follows = task_is(args->follow_redirects, "safe")
                       ? reads
                       : !task_is(args->follow_redirects, "none") &&
                             args_as_bool(value_text(task->ctx->arena, args->follow_redirects));
    libcurl.set(handle, CURLOPT_FOLLOWLOCATION, (long)follows);
    libcurl.set(handle, CURLOPT_NOBODY, (long)task_is(method, "HEAD"));
    libcurl.set(handle, CURLOPT_CUSTOMREQUEST, method);
    if (task_given(args->body))
        set_body(task->ctx->arena, handle, args);
    return handle;
}

static struct value *run_uri(const struct task_context *task, const void *raw, struct error *err) {
    const struct web_args *args = raw;
    struct arena *arena = task->ctx->arena;
    if ((args->creates && tree_exists(task_path(task, args->creates))) ||
        (args->removes && !tree_exists(task_path(task, args->removes))))
        return task_keywords(task, "stdout", "skipped, because of creates or removes", NULL);
    CLEANUP(http_answer_free)
    struct http_answer answer = {.headers = value_map(arena), .reason = ""};
    CURL *handle = prepare_request(task, args, err);
    if (!handle || http_perform(handle, &answer, err) < 0)
        return NULL;
    struct value *result = describe(task, args, handle, &answer);
    const struct value *good = texts_of_args(arena, args->status_code);
    const char *status = args_as_str(arena, value_get(result, "status")).data;
    if (!texts_have(good, status))
        return task_failed(result, "Status code was %s and not [%s]: %s", status,
                           texts_join(arena, good, ", "), value_get_text(result, "msg", ""));
    struct files_text file;
    if (!args->dest)
        return result;
    if (files_load(task, destination(task, args), &file, err) < 0)
        return NULL;
    value_set_text(result, "path", file.path);
    return files_store(task, &file, buf_str(&answer.body), &args->options, result, err);
}

/* Leaves `sum->hex` empty if the task gives none. */
static int wanted_sum(const struct task_context *task, const struct web_args *args, struct sum *sum,
                      struct error *err) {
    struct arena *arena = task->ctx->arena;
    *sum = (struct sum){.type = DIGEST_SHA1};
    if (!texts_unless_empty(args->checksum))
        return 0;
    if (!strstr(args->checksum, "://"))
        return sums_parse(str_of(args->checksum), sum, err);
    struct web_args other = *args;
    other.url = strchr(args->checksum, ':') + 1;
    CLEANUP(http_answer_free) struct http_answer answer = {.headers = value_map(arena)};
    CURL *handle = prepare(task, &other, NULL, err);
    const char *name = name_in(arena, args->url);
    if (!handle || http_perform(handle, &answer, err) < 0)
        return -1;
    if (*answer.failure || answer.status >= 300 || !sums_find(buf_str(&answer.body), &name, 1, sum))
        return error_set(err, "the checksum's URL gives no sum for %s. %s", name, answer.failure);
    return 0;
}

/* Sets `*fetched` to a scratch file; or to NULL, if the server has nothing newer than `since`. */
static int fetch(const struct task_context *task, const struct web_args *args, time_t since,
                 const char **fetched, struct error *err) {
    CURL *handle = prepare(task, args, NULL, err);
    if (!handle || !(*fetched = scratch_from_text(task->ctx, (struct scratch_spec){.mode = 0600},
                                                  STR(""), err)))
        return -1;
    CLEANUP(closep) int fd = open(*fetched, O_WRONLY | O_CLOEXEC);
    libcurl.set(handle, CURLOPT_TIMECONDITION,
                (long)(since ? CURL_TIMECOND_IFMODSINCE : CURL_TIMECOND_NONE));
    libcurl.set(handle, CURLOPT_TIMEVALUE, (long)since);
    int status = download_with(handle, args->url, fd, err);
    long unmet = 0;
    libcurl.get(handle, CURLINFO_CONDITION_UNMET, &unmet);
    *fetched = unmet ? NULL : *fetched;
    return status < 0 && !unmet ? error_wrap(err, "the download failed") : 0;
}

static int update(const struct task_context *task, const struct web_args *args, const char *path,
                  struct value *result, struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct sum sum;
    struct stat status = {0};
    if (wanted_sum(task, args, &sum, err) < 0)
        return -1;
    const struct value *have =
        stat(path, &status) ? NULL : files_digest(arena, path, digest_name(sum.type), err);
    if (task->check && (!have || (*sum.hex && !value_is_text(have, sum.hex)))) {
        task_changed(result);
        return 0;
    }
    const char *fetched = NULL;
    if (!value_is_text(have, sum.hex) &&
        fetch(task, args, args->force || *sum.hex ? 0 : status.st_mtime, &fetched, err) < 0)
        return -1;
    value_set_int(result, "status_code", fetched ? 200 : 304);
    const struct value *got =
        fetched ? files_digest(arena, fetched, digest_name(sum.type), err) : have;
    if (!got)
        return -1;
    if (*sum.hex && !value_is_text(got, sum.hex))
        return error_set(err, "the checksum for %s is %s, not %s", path, got->str.data, sum.hex);
    if (have && value_equal(have, got))
        return files_settle(task, path, &args->options.attrs, true, result, err);
    return files_replace(task, path, (struct files_content){.path = fetched}, &args->options,
                         result, err);
}

static struct value *run_get(const struct task_context *task, const void *raw, struct error *err) {
    const struct web_args *args = raw;
    const char *path = destination(task, args);
    struct value *result = task_keywords(task, "dest", path, "url", args->url, NULL);
    return update(task, args, path, result, err) < 0 ? NULL : files_describe(task, path, result);
}

const struct task_module web_tasks[] = {
    {"get_url", run_get, .args = get_spec},
    {"uri", run_uri, uri_spec, .cannot_check = true},
    {0},
};
