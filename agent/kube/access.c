#include "agent/kube/access.h"

#include "agent/system/texts.h"
#include "base/base64.h"
#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "conf/yaml.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

enum {
    FILE_MAX_BYTES = 64 << 20,
    PLUGIN_MS = 120 * 1000,
};

#define ROW(...) ARG(struct kube_options, __VA_ARGS__, .keyword_only = true)
const struct arg_spec kube_options_spec[] = {
    ROW(kubeconfig, ARG_ANY,
        "A kubeconfig's path, or its content as a map. The default is the setting "
        "`kubernetes.kubeconfig`, $KUBECONFIG, ~/.kube/config, or the pod's own account."),
    ROW(context, ARG_TEXT, "Which of its contexts. Also the setting `kubernetes.context`."),
    ROW(host, ARG_TEXT, "The URL of the API server.", .alias = "api_url"),
    ROW(api_key, ARG_TEXT, "A bearer token."),
    ROW(username, ARG_TEXT, "For basic authentication."),
    ROW(password, ARG_TEXT, "For basic authentication."),
    ROW(ca_cert, ARG_TEXT, "A file of the authorities to trust.", .alias = "ssl_ca_cert"),
    ROW(client_cert, ARG_TEXT, "The file of a client certificate.", .alias = "cert_file"),
    ROW(client_key, ARG_TEXT, "The file of its key.", .alias = "key_file"),
    ROW(validate_certs, ARG_ANY, "False to trust any server.", .alias = "verify_ssl"),
    ROW(proxy, ARG_TEXT, "The URL of a proxy."),
    {0},
};

struct search {
    struct function_context *ctx;
    struct arena *arena;
    struct value *files; /* A map from each kubeconfig's path to its content. */
    struct value *tried; /* The paths that hold nothing. */
    struct kube_access *access;
    struct error *err;
};

/* A cluster, user or context, with the file that its paths are relative to. */
struct entry {
    const struct value *fields;
    const char *file;
};

static const char *from_environment(const char *name) {
    return texts_unless_empty(getenv(name));
}

static const char *from_settings(struct search *search, const char *name) {
    struct value *call = value_list(search->arena);
    struct error ignored;
    value_append(call, value_text(search->arena, name));
    const struct value *found =
        function_call(search->ctx, STR("config.option"), call, NULL, &ignored);
    return value_is(found, VALUE_STR) ? texts_unless_empty(found->str.data) : NULL;
}

static const char *expand_home(struct arena *arena, const char *path) {
    const char *home = from_environment("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    if (strncmp(path, "~/", 2) != 0)
        return path;
    return arena_printf(arena, "%s%s", user ? user->pw_dir : home ?: "", path + 1);
}

static int read_whole(struct search *search, const char *path, struct str *content) {
    CLEANUP(buf_free) struct buf bytes = {0};
    if (file_read(expand_home(search->arena, path), FILE_MAX_BYTES, &bytes, search->err) < 0)
        return -1;
    *content = arena_str(search->arena, buf_str(&bytes));
    return 0;
}

static int add_config(struct search *search, const char *name, struct str text) {
    const struct value *documents = yaml_load_standard(search->arena, text, name, search->err);
    if (documents && documents->list.len)
        value_set(search->files, name, documents->list.items[0]);
    return documents ? 0 : -1;
}

static int add_files(struct search *search, const char *paths) {
    const struct value *list = texts_split(search->arena, str_of(paths), ':');
    for (size_t i = 0; i < list->list.len; i++) {
        const char *path = expand_home(search->arena, texts_at(list, i));
        struct str text;
        if (read_whole(search, path, &text) == 0 ? add_config(search, path, text) < 0
                                                 : search->err->code != ENOENT)
            return -1;
        if (!value_get(search->files, path))
            value_append(search->tried, value_text(search->arena, path));
    }
    return 0;
}

static int add_encoded(struct search *search, const char *encoded) {
    CLEANUP(buf_free) struct buf text = {0};
    if (!base64_decode(&text, str_of(encoded)))
        return error_set(search->err, "the setting kubernetes.kubeconfig-data is not base64");
    return add_config(search, "kubernetes.kubeconfig-data", buf_str(&text));
}

/* Of several files, the first to give a name has it. */
static struct entry find_entry(const struct search *search, const char *kind, const char *name) {
    const char *plural = arena_printf(search->arena, "%ss", kind);
    for (size_t i = 0; name && i < search->files->map.len; i++) {
        struct value_entry file = search->files->map.entries[i];
        const struct value *list = value_get(file.value, plural);
        for (size_t j = 0; value_is(list, VALUE_LIST) && j < list->list.len; j++)
            if (value_is_text(value_get(list->list.items[j], "name"), name))
                return (struct entry){value_get(list->list.items[j], kind), file.key->str.data};
    }
    return (struct entry){NULL, ""};
}

static const char *text_of(struct entry entry, const char *key) {
    return texts_unless_empty(value_get_text(entry.fields, key, NULL));
}

static const char *path_from(struct arena *arena, struct entry entry, const char *path) {
    const char *slash = strrchr(entry.file, '/');
    return path[0] == '/' || !slash
               ? path
               : arena_printf(arena, "%.*s/%s", (int)(slash - entry.file), entry.file, path);
}

/* From `key`-data if there is that, else from the file that `key` names. */
static int read_pem(struct search *search, struct entry entry, const char *key, struct str *pem) {
    const char *encoded = text_of(entry, arena_printf(search->arena, "%s-data", key));
    const char *path = text_of(entry, key);
    CLEANUP(buf_free) struct buf bytes = {0};
    if (!encoded)
        return path ? read_whole(search, path_from(search->arena, entry, path), pem) : 0;
    if (!base64_decode(&bytes, str_of(encoded)))
        return error_set(search->err, "%s: %s-data is not base64", entry.file, key);
    *pem = arena_str(search->arena, buf_str(&bytes));
    return 0;
}

static int read_token(struct search *search, const char *path) {
    struct str token;
    if (read_whole(search, path, &token) < 0)
        return -1;
    search->access->token = arena_str(search->arena, str_trim(token)).data;
    return 0;
}

static const char *const *vector_of(struct arena *arena, const struct value *list) {
    const char **vector = arena_array(arena, list->list.len + 1, sizeof *vector);
    for (size_t i = 0; i < list->list.len; i++)
        vector[i] = args_as_str(arena, list->list.items[i]).data;
    return vector;
}

static const char *const *plugin_environment(struct arena *arena, const struct value *plugin) {
    const struct value *own = value_get(plugin, "env");
    struct value *all = value_list(arena), *by_name = value_map(arena);
    for (char **variable = environ; *variable; variable++)
        value_put(by_name, value_str(arena, str_bytes(*variable, strcspn(*variable, "="))),
                  value_text(arena, *variable));
    for (size_t i = 0; value_is(own, VALUE_LIST) && i < own->list.len; i++) {
        const char *name = value_get_text(own->list.items[i], "name", "");
        const struct value *text = value_get(own->list.items[i], "value");
        value_set(by_name, name,
                  value_printf(arena, "%s=%s", name, text ? args_as_str(arena, text).data : ""));
    }
    CLEANUP(buf_free) struct buf version = {0};
    json_add_str(&version, str_of(value_get_text(plugin, "apiVersion", "")), NULL);
    value_set(by_name, "KUBERNETES_EXEC_INFO",
              value_printf(arena,
                           "KUBERNETES_EXEC_INFO={\"kind\": \"ExecCredential\", \"apiVersion\": %s,"
                           " \"spec\": {\"interactive\": false}}",
                           buf_text(&version)));
    for (size_t i = 0; i < by_name->map.len; i++)
        value_append(all, by_name->map.entries[i].value);
    return vector_of(arena, all);
}

static int run_plugin(struct search *search, struct entry user, const struct value *plugin) {
    struct arena *arena = search->arena;
    const char *command = value_get_text(plugin, "command", "");
    const struct value *arguments = value_get(plugin, "args");
    struct value *argv = value_list(arena);
    value_append(
        argv, value_text(arena, strchr(command, '/') ? path_from(arena, user, command) : command));
    for (size_t i = 0; value_is(arguments, VALUE_LIST) && i < arguments->list.len; i++)
        value_append(argv, arguments->list.items[i]);
    struct process_spec spec = {vector_of(arena, argv), plugin_environment(arena, plugin),
                                .timeout_ms = PLUGIN_MS};
    CLEANUP(process_result_free) struct process_result result = {0};
    struct error unreadable; /* It might quote the token. */
    if (process_run(&spec, &result, search->err) < 0)
        return error_wrap(search->err, "the credential plugin of %s", user.file);
    const struct value *status =
        value_get(json_parse(arena, buf_str(&result.out), &unreadable), "status");
    if (result.status != 0 || !status)
        return error_set(search->err, "the credential plugin %s gave no credential: %.*s", command,
                         STR_ARG(str_trim(buf_str(&result.err))));
    search->access->token = value_get_text(status, "token", NULL);
    search->access->certificate = str_of(value_get_text(status, "clientCertificateData", ""));
    search->access->key = str_of(value_get_text(status, "clientKeyData", ""));
    return 0;
}

static int take_user(struct search *search, struct entry user) {
    struct kube_access *access = search->access;
    const char *token_file = text_of(user, "tokenFile");
    if (value_truthy(value_get(user.fields, "exec")))
        return run_plugin(search, user, value_get(user.fields, "exec"));
    if (value_truthy(value_get(user.fields, "auth-provider")) || text_of(user, "as"))
        return error_set(search->err, "%s: `auth-provider` and `as` are not supported", user.file);
    access->token = text_of(user, "token");
    access->username = text_of(user, "username");
    access->password = text_of(user, "password");
    if (token_file && read_token(search, path_from(search->arena, user, token_file)) < 0)
        return -1;
    return read_pem(search, user, "client-certificate", &access->certificate) < 0
               ? -1
               : read_pem(search, user, "client-key", &access->key);
}

static int take_context(struct search *search, const char *name, bool wants_user) {
    struct kube_access *access = search->access;
    for (size_t i = 0; !name && i < search->files->map.len; i++)
        name = text_of((struct entry){search->files->map.entries[i].value, ""}, "current-context");
    const char *files =
        texts_join(search->arena, texts_of_keys(search->arena, search->files), ", ");
    struct entry context = find_entry(search, "context", name);
    struct entry cluster = find_entry(search, "cluster", text_of(context, "cluster"));
    struct entry user = find_entry(search, "user", text_of(context, "user"));
    if (!name)
        return error_set(search->err, "%s has no current-context, so name a context", files);
    if (!context.fields)
        return error_set(search->err, "%s has no context '%s'", files, name);
    if (!(access->server = text_of(cluster, "server")) || (text_of(context, "user") && !*user.file))
        return error_set(search->err, "%s lacks the %s of context '%s'", files,
                         access->server ? "user" : "cluster", name);
    access->namespace = text_of(context, "namespace");
    access->proxy = text_of(cluster, "proxy-url");
    const struct value *skips = value_get(cluster.fields, "insecure-skip-tls-verify");
    access->verifies = !(value_is(skips, VALUE_BOOL) && value_truthy(skips));
    if (read_pem(search, cluster, "certificate-authority", &access->authority) < 0)
        return -1;
    return wants_user ? take_user(search, user) : 0;
}

static int take_account(struct search *search) {
    const char *host = from_environment("KUBERNETES_SERVICE_HOST");
    const char *port = from_environment("KUBERNETES_SERVICE_PORT") ?: "443";
    if (!host)
        return error_set(search->err, "there is no kubeconfig at %s, and this is not a pod",
                         texts_join(search->arena, search->tried, " or "));
    search->access->server = arena_printf(
        search->arena, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    struct str namespace;
    if (read_token(search, ACCOUNT "/token") < 0 ||
        read_whole(search, ACCOUNT "/ca.crt", &search->access->authority) < 0 ||
        read_whole(search, ACCOUNT "/namespace", &namespace) < 0)
        return error_wrap(search->err, "using the pod's service account");
    search->access->namespace = arena_str(search->arena, str_trim(namespace)).data;
    return 0;
}

/* The default kubeconfig's credentials are for its own server, so they never go to a `host`. */
static int take_config(struct search *search, const struct kube_options *options) {
    const struct value *given = options->kubeconfig;
    const char *paths = value_is(given, VALUE_STR) ? given->str.data : NULL, *encoded = NULL;
    if (value_is(given, VALUE_MAP))
        value_set(search->files, "the kubeconfig", options->kubeconfig);
    else if (!paths && options->host)
        return 0;
    else if (!paths && !(paths = from_settings(search, "kubernetes.kubeconfig")))
        encoded = from_settings(search, "kubernetes.kubeconfig-data");
    const char *usual = from_environment("KUBECONFIG") ?: "~/.kube/config";
    if (!search->files->map.len &&
        (encoded ? add_encoded(search, encoded) : add_files(search, paths ?: usual)) < 0)
        return -1;
    if (search->files->map.len)
        return take_context(search, options->context ?: from_settings(search, "kubernetes.context"),
                            !options->api_key);
    if (paths)
        return error_set(search->err, "there is no kubeconfig at %s",
                         texts_join(search->arena, search->tried, " or "));
    return take_account(search);
}

static struct kube_options with_environment(struct arena *arena, struct kube_options options) {
    const char *paths = from_environment("K8S_AUTH_KUBECONFIG");
    const char *verifies = from_environment("K8S_AUTH_VERIFY_SSL");
    if (!value_truthy(options.kubeconfig))
        options.kubeconfig = paths ? value_text(arena, paths) : NULL;
    if (!options.validate_certs || options.validate_certs->type == VALUE_NULL ||
        value_is_text(options.validate_certs, ""))
        options.validate_certs = verifies ? value_text(arena, verifies) : NULL;
    options.context = options.context ?: from_environment("K8S_AUTH_CONTEXT");
    options.host = options.host ?: from_environment("K8S_AUTH_HOST");
    options.api_key = options.api_key ?: from_environment("K8S_AUTH_API_KEY");
    options.ca_cert = options.ca_cert ?: from_environment("K8S_AUTH_SSL_CA_CERT");
    options.client_cert = options.client_cert ?: from_environment("K8S_AUTH_CERT_FILE");
    options.client_key = options.client_key ?: from_environment("K8S_AUTH_KEY_FILE");
    return options;
}

int kube_access_find(struct function_context *ctx, const struct kube_options *given,
                     struct kube_access *access, struct error *err) {
    struct kube_options options = with_environment(ctx->arena, *given);
    struct search search = {ctx,    ctx->arena, value_map(ctx->arena), value_list(ctx->arena),
                            access, err};
    *access = (struct kube_access){.verifies = true};
    if (take_config(&search, &options) < 0 ||
        (options.ca_cert && read_whole(&search, options.ca_cert, &access->authority) < 0) ||
        (options.client_cert &&
         read_whole(&search, options.client_cert, &access->certificate) < 0) ||
        (options.client_key && read_whole(&search, options.client_key, &access->key) < 0))
        return -1;
    access->server = options.host ?: access->server;
    access->token = options.api_key ?: access->token;
    access->username = options.username ?: access->username;
    access->password = options.password ?: access->password;
    access->proxy = options.proxy ?: access->proxy;
    if (options.validate_certs)
        access->verifies = args_as_bool(options.validate_certs);
    return 0;
}
