/* http: one request, with its answer as a value. No error quotes the URL or a header. */
#include "agent/fs/http.h"
#include "agent/function.h"
#include "base/json.h"
#include "conf/yaml.h"

#include <strings.h>

struct query_args {
    const char *url, *method, *username, *password, *decode_type, *ca_bundle, *agent;
    struct value *params, *data, *header_dict;
    struct arg_texts header_list, cert;
    double timeout;
    bool decode, status, headers, text, verify_ssl, raise_error;
};

#define ROW(...) ARG(struct query_args, __VA_ARGS__)
static const struct arg_spec query_spec[] = {
    ROW(url, ARG_TEXT, "An http:// or https:// URL.", .required = true),
    ROW(method, ARG_TEXT, "Such as POST.", .fallback = "GET"),
    ROW(params, ARG_MAP, "Added to the URL's query."),
    ROW(data, ARG_ANY, "The body: text, or a map that is sent as a form."),
    ROW(header_dict, ARG_MAP, "Headers to send."),
    ROW(header_list, ARG_TEXTS, "More of them, each as `Name: value`."),
    ROW(username, ARG_TEXT, "For basic authentication."),
    ROW(password, ARG_TEXT, "For basic authentication."),
    ROW(decode, ARG_BOOL, "Also return the parsed body, as `dict`."),
    ROW(decode_type, ARG_TEXT, "`json`, `yaml`, `plain`, or `auto` to follow the content type.",
        .fallback = "auto"),
    ROW(status, ARG_BOOL, "Also return the status."),
    ROW(headers, ARG_BOOL, "Also return the headers."),
    ROW(text, ARG_BOOL, "Also return the body as `text`."),
    ROW(raise_error, ARG_BOOL, "For a status of 400 or more, return `error` and no body.",
        .fallback = "True"),
    ROW(verify_ssl, ARG_BOOL, "Check the server's certificate.", .fallback = "True"),
    ROW(ca_bundle, ARG_TEXT, "A file of the authorities to trust."),
    ROW(cert, ARG_TEXTS, "The file of a client certificate, and that of its key."),
    ROW(agent, ARG_TEXT, "The User-Agent header."),
    ROW(timeout, ARG_FLOAT, "Seconds for the whole request.", .fallback = "3600"),
    ARG_IGNORE("backend"),
    ARG_IGNORE("hide_fields"),
    ARG_IGNORE("decode_body"),
    ARG_REFUSE("data_file"),
    ARG_REFUSE("header_file"),
    ARG_REFUSE("cookies"),
    ARG_REFUSE("formdata"),
    ARG_REFUSE("text_out"),
    {0},
};

static int list_headers(struct arena *arena, const struct query_args *args,
                        struct curl_slist **list, struct error *err) {
    for (size_t i = 0; args->header_dict && i < args->header_dict->map.len; i++) {
        struct value_entry entry = args->header_dict->map.entries[i];
        const char *line = arena_printf(arena, "%s: %s", args_as_str(arena, entry.key).data,
                                        args_as_str(arena, entry.value).data);
        if (http_add_header(arena, list, line, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < args->header_list.len; i++)
        if (http_add_header(arena, list, args->header_list.items[i], err) < 0)
            return -1;
    return 0;
}

static void set_text(CURL *handle, CURLoption option, const char *text) {
    if (text)
        libcurl.set(handle, option, text);
}

static void describe(struct arena *arena, CURL *handle, const struct query_args *args) {
    const char *url = args->url;
    if (value_truthy(args->params))
        url = arena_printf(arena, "%s%c%s", url, strchr(url, '?') ? '&' : '?',
                           http_form(arena, args->params).data);
    set_text(handle, CURLOPT_URL, url);
    bool has_data = args->data && args->data->type != VALUE_NULL;
    bool is_post = strcmp(args->method, "POST") == 0;
    if (has_data || is_post) {
        struct str body = !has_data                       ? STR("")
                          : args->data->type == VALUE_MAP ? http_form(arena, args->data)
                                                          : args_as_str(arena, args->data);
        libcurl.set(handle, CURLOPT_POSTFIELDSIZE, (long)body.len);
        set_text(handle, CURLOPT_POSTFIELDS, body.data);
    }
    if (strcmp(args->method, "HEAD") == 0)
        libcurl.set(handle, CURLOPT_NOBODY, 1L);
    else if (!is_post)
        set_text(handle, CURLOPT_CUSTOMREQUEST, args->method);
    set_text(handle, CURLOPT_USERNAME, args->username);
    set_text(handle, CURLOPT_PASSWORD, args->password);
    set_text(handle, CURLOPT_USERAGENT, args->agent);
    set_text(handle, CURLOPT_CAINFO, args->ca_bundle);
    set_text(handle, CURLOPT_SSLCERT, args->cert.len ? args->cert.items[0] : NULL);
    set_text(handle, CURLOPT_SSLKEY, args->cert.len > 1 ? args->cert.items[1] : NULL);
    set_text(handle, CURLOPT_ACCEPT_ENCODING, "");
    libcurl.set(handle, CURLOPT_TIMEOUT_MS, (long)(args->timeout * 1000));
}

static int check_args(const struct query_args *args, struct error *err) {
    if (strncasecmp(args->url, "http://", 7) != 0 && strncasecmp(args->url, "https://", 8) != 0)
        return error_set(err, "the URL must start with http:// or https://");
    if (!*args->method || args->method[strspn(args->method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")])
        return error_set(err, "'%s' is not an HTTP method", args->method);
    if (args->timeout < 0 || args->timeout > 1e6)
        return error_set(err, "the timeout must be from 0 to 1,000,000 seconds");
    return 0;
}

static int ask(struct arena *arena, const struct query_args *args, struct http_answer *answer,
               struct error *err) {
    struct curl_slist *headers = NULL;
    if (check_args(args, err) < 0 || list_headers(arena, args, &headers, err) < 0)
        return -1;
    CURL *handle = libcurl_open(args->verify_ssl, err);
    if (!handle)
        return -1;
    describe(arena, handle, args);
    libcurl.set(handle, CURLOPT_HTTPHEADER, headers);
    int status = http_perform(handle, answer, err);
    libcurl.cleanup(handle);
    return status;
}

static int decode(struct value *result, const char *type, const struct http_answer *answer,
                  struct error *err) {
    struct arena *arena = result->map.arena;
    struct str body = buf_str(&answer->body);
    bool is_auto = strcmp(type, "auto") == 0;
    if (is_auto)
        type = value_get_text(answer->headers, "Content-Type", "json");
    bool is_json = strstr(type, "json");
    if (!is_json && !strstr(type, "yaml")) {
        value_set_str(result, "text", body);
        return is_auto || strcmp(type, "plain") == 0
                   ? 0
                   : error_set(err, "decode_type must be auto, json, yaml or plain");
    }
    struct value *parsed =
        is_json ? json_parse(arena, body, err) : yaml_load(arena, body, NULL, NULL, err);
    if (!parsed)
        return error_wrap(err, "decoding the answer");
    value_set(result, "dict", parsed);
    return 0;
}

static struct value *http_query(struct function_context *ctx, const void *raw, struct error *err) {
    const struct query_args *args = raw;
    struct arena *arena = ctx->arena;
    CLEANUP(http_answer_free)
    struct http_answer answer = {.headers = value_map(arena), .reason = ""};
    if (ask(arena, args, &answer, err) < 0)
        return NULL;
    struct value *result = value_map(arena);
    bool refused = !*answer.failure && args->raise_error && answer.status >= 400;
    if (args->status || refused)
        value_set_int(result, "status", *answer.failure ? 0 : answer.status);
    if (*answer.failure || refused) {
        value_set_text(result, "error",
                       refused ? arena_printf(arena, "HTTP %ld: %s", answer.status, answer.reason)
                               : answer.failure);
        return result;
    }
    value_set_str(result, "body", buf_str(&answer.body));
    if (args->headers)
        value_set(result, "headers", answer.headers);
    if (args->text)
        value_set_str(result, "text", buf_str(&answer.body));
    return args->decode && decode(result, args->decode_type, &answer, err) < 0 ? NULL : result;
}

const struct function_def http_functions[] = {
    {"http.query", http_query, query_spec,
     .doc = "Make a request, and return its `body`, or else an `error`."},
    {0},
};
