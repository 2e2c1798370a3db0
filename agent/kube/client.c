#include "agent/kube/client.h"

#include "agent/fs/http.h"
#include "agent/job_data.h"
#include "agent/system/texts.h"
#include "base/json.h"

#include <strings.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    TOO_MANY_REQUESTS = 429,
    PATIENCE_S = 60,
    REQUEST_S = 300,
};

struct kube {
    struct arena *arena;
    struct kube_access access;
    CURL *handle;
    struct value *kinds; /* By API version: the server's list of resources. */
};

struct arena *kube_arena(const struct kube *kube) {
    return kube->arena;
}

const char *kube_namespace(const struct kube *kube) {
    return kube->access.namespace ?: "default";
}

static void close_handle(void *handle) {
    libcurl.cleanup(handle);
}

static void set_pem(const struct kube *kube, CURLoption option, struct str pem) {
    struct curl_blob blob = {arena_printf(kube->arena, "%.*s", STR_ARG(pem)), pem.len, 0};
    if (pem.len)
        libcurl.set(kube->handle, option, &blob);
}

static struct kube *connect_to(struct function_context *ctx, const struct kube_options *options,
                               struct error *err) {
    struct kube *kube = arena_alloc(ctx->arena, sizeof *kube);
    const struct kube_access *access = &kube->access;
    *kube = (struct kube){.arena = ctx->arena, .kinds = value_map(ctx->arena)};
    if (kube_access_find(ctx, options, &kube->access, err) < 0 ||
        !(kube->handle = libcurl_open(access->verifies, err)))
        return NULL;
    arena_defer(ctx->arena, close_handle, kube->handle);
    libcurl.set(kube->handle, CURLOPT_FOLLOWLOCATION, 0L);
    libcurl.set(kube->handle, CURLOPT_DEFAULT_PROTOCOL, "https");
    libcurl.set(kube->handle, CURLOPT_PATH_AS_IS, 1L);
    libcurl.set(kube->handle, CURLOPT_TIMEOUT, (long)REQUEST_S);
    libcurl.set(kube->handle, CURLOPT_ACCEPT_ENCODING, "");
    libcurl.set(kube->handle, CURLOPT_PROXY, access->proxy);
    libcurl.set(kube->handle, CURLOPT_USERNAME, access->token ? NULL : access->username);
    libcurl.set(kube->handle, CURLOPT_PASSWORD, access->token ? NULL : access->password);
    if (access->authority.len) /* It alone is trusted, and the system's need not be read. */
        libcurl.set(kube->handle, CURLOPT_CAPATH, NULL);
    set_pem(kube, CURLOPT_CAINFO_BLOB, access->authority);
    set_pem(kube, CURLOPT_SSLCERT_BLOB, access->certificate);
    set_pem(kube, CURLOPT_SSLKEY_BLOB, access->key);
    return kube;
}

static struct value *key_of(struct arena *arena, const struct kube_options *options) {
    const char *texts[] = {options->context,  options->host,        options->api_key,
                           options->username, options->password,    options->proxy,
                           options->ca_cert,  options->client_cert, options->client_key};
    struct value *all = value_list(arena);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        value_append(all, texts_value_or_null(arena, texts[i]));
    value_append(all, options->kubeconfig ?: value_null(arena));
    value_append(all, options->validate_certs ?: value_null(arena));
    return value_str(arena, args_as_str(arena, all));
}

struct kube *kube_open(struct function_context *ctx, const struct kube_options *options,
                       struct error *err) {
    static const char key;
    struct value **clients = job_data(ctx, &key, sizeof(struct value *));
    struct value *name = key_of(ctx->arena, options);
    const struct value *known = value_find(*clients, name);
    struct kube *kube = known ? known->object.data : connect_to(ctx, options, err);
    *clients = *clients ?: value_map(ctx->arena);
    if (kube && !known)
        value_put(*clients, name, value_object(ctx->arena, &key, kube));
    return kube;
}

static int prepare(struct kube *kube, struct kube_request request, struct str body,
                   struct error *err) {
    struct arena *arena = kube->arena;
    struct curl_slist *headers = NULL;
    const char *token = kube->access.token, *type = request.content_type ?: "application/json";
    struct str server = str_of(kube->access.server);
    server.len -= str_ends_with(server, STR("/"));
    if (http_add_header(arena, &headers, "Accept: application/json", err) < 0 ||
        http_add_header(arena, &headers, arena_printf(arena, "Content-Type: %s", type), err) < 0 ||
        (token && http_add_header(arena, &headers,
                                  arena_printf(arena, "Authorization: Bearer %s", token), err) < 0))
        return -1;
    libcurl.set(kube->handle, CURLOPT_URL,
                arena_printf(arena, "%.*s%s", STR_ARG(server), request.path));
    libcurl.set(kube->handle, CURLOPT_HTTPHEADER, headers);
    libcurl.set(kube->handle, CURLOPT_HTTPGET, 1L);
    if (request.body) {
        libcurl.set(kube->handle, CURLOPT_POSTFIELDSIZE, (long)body.len);
        libcurl.set(kube->handle, CURLOPT_POSTFIELDS, body.data);
    }
    libcurl.set(kube->handle, CURLOPT_CUSTOMREQUEST, request.method);
    return 0;
}

/* The refusal of a patch quotes the whole patched object, with a Secret's values, before its cause.
 */
static const char *without_patch(struct arena *arena, const char *message) {
    static const char mark[] = "patch: Invalid value: \"";
    const char *at = strstr(message, mark);
    if (!at)
        return message;
    for (at += strlen(mark); *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return arena_printf(arena, "the patch is invalid%s", at + (*at != 0));
}

static struct value *read_answer(const struct kube *kube, const struct http_answer *answer,
                                 struct error *err) {
    if (*answer->failure) {
        error_format(err, 0, "reaching %s: %s", kube->access.server, answer->failure);
        return NULL;
    }
    struct value *value = json_parse(kube->arena, buf_str(&answer->body), err);
    if (answer->status >= 200 && answer->status < 300) {
        if (!value)
            error_prefix(err, "the answer of %s", kube->access.server);
        return value;
    }
    const char *message = value_get_text(value, "message", "the API server refused");
    error_format(err, (int)answer->status, "%s (HTTP %ld)", without_patch(kube->arena, message),
                 answer->status);
    return NULL;
}

struct value *kube_send(struct kube *kube, struct kube_request request, struct error *err) {
    CLEANUP(buf_free) struct buf body = {0};
    if (request.body)
        json_add(&body, request.body, NULL);
    if (prepare(kube, request, buf_str(&body), err) < 0)
        return NULL;
    for (int64_t waited_s = 0, pause_s;; waited_s += pause_s) {
        CLEANUP(http_answer_free) struct http_answer answer = {.headers = value_map(kube->arena)};
        if (http_perform(kube->handle, &answer, err) < 0)
            return NULL;
        if (!str_to_int(str_of(value_get_text(answer.headers, "Retry-After", "")), &pause_s))
            pause_s = 1;
        pause_s = MAX(pause_s, 1);
        if (answer.status != TOO_MANY_REQUESTS || pause_s > PATIENCE_S - waited_s)
            return read_answer(kube, &answer, err);
        sleep((unsigned)pause_s);
    }
}

static void add_segment(struct buf *out, struct str text) {
    buf_add_char(out, '/');
    http_add_escaped(out, text);
}

static void add_root(struct buf *out, const char *api_version) {
    buf_add_text(out, strchr(api_version, '/') ? "/apis" : "/api");
    for (struct str rest = str_of(api_version), part; str_next_field(&rest, '/', &part);)
        add_segment(out, part);
}

void kube_add_path(struct buf *out, const struct kube_kind *kind, const char *namespace,
                   const char *name) {
    add_root(out, kind->api_version);
    if (kind->namespaced && namespace) {
        buf_add_text(out, "/namespaces");
        add_segment(out, str_of(namespace));
    }
    add_segment(out, str_of(kind->plural));
    if (name)
        add_segment(out, str_of(name));
}

static bool goes_by(const struct value *resource, const char *name) {
    const struct value *short_names = value_get(resource, "shortNames");
    const char *plural = value_get_text(resource, "name", "/");
    if (strchr(plural, '/')) /* A subresource, such as pods/log. */
        return false;
    for (size_t i = 0; value_is(short_names, VALUE_LIST) && i < short_names->list.len; i++)
        if (value_is_text(short_names->list.items[i], name))
            return true;
    return strcasecmp(value_get_text(resource, "kind", ""), name) == 0 || strcmp(plural, name) == 0;
}

static bool pick(const struct value *resources, const char *name, struct kube_kind *kind) {
    for (size_t i = 0; value_is(resources, VALUE_LIST) && i < resources->list.len; i++) {
        const struct value *resource = resources->list.items[i];
        if (!goes_by(resource, name))
            continue;
        kind->kind = value_get_text(resource, "kind", name);
        kind->plural = value_get_text(resource, "name", name);
        kind->namespaced = value_truthy(value_get(resource, "namespaced"));
        return true;
    }
    return false;
}

static int look_in(struct kube *kube, const char *api_version, const char *name,
                   struct kube_kind *kind, struct error *err) {
    CLEANUP(buf_free) struct buf path = {0};
    kind->api_version = api_version;
    if (pick(value_get(kube->kinds, api_version), name, kind))
        return 1;
    add_root(&path, api_version); /* An earlier step of the job may have defined it. */
    const struct value *list = kube_send(kube, (struct kube_request){.path = buf_text(&path)}, err);
    if (!list)
        return err->code == KUBE_NOT_FOUND ? 0 : -1;
    value_set(kube->kinds, api_version, value_get(list, "resources") ?: value_list(kube->arena));
    return pick(value_get(list, "resources"), name, kind);
}

/* "v1" is the usual default, so it also finds a Deployment, say, in the v1 of another group. */
static int look_in_groups(struct kube *kube, const char *version, const char *name,
                          struct kube_kind *kind, struct error *err) {
    const struct value *reply = kube_send(kube, (struct kube_request){.path = "/apis"}, err);
    const struct value *groups = value_get(reply, "groups");
    for (size_t i = 0; value_is(groups, VALUE_LIST) && i < groups->list.len; i++) {
        const struct value *preferred = value_get(groups->list.items[i], "preferredVersion");
        struct error unavailable; /* One broken add-on must not hide the other groups. */
        if (value_is_text(value_get(preferred, "version"), version) &&
            look_in(kube, value_get_text(preferred, "groupVersion", ""), name, kind, &unavailable) >
                0)
            return 1;
    }
    return reply ? 0 : -1;
}

int kube_find_kind(struct kube *kube, const char *api_version, const char *name,
                   struct kube_kind *kind, struct error *err) {
    int found = look_in(kube, api_version, name, kind, err);
    if (found == 0 && !strchr(api_version, '/'))
        found = look_in_groups(kube, api_version, name, kind, err);
    if (found == 0)
        return error_set_code(err, KUBE_NOT_FOUND, "the cluster has no kind '%s' in %s", name,
                              api_version);
    return found < 0 ? -1 : 0;
}
