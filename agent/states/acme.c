/* acme.cert: a certificate that certbot obtains and renews. */
#include "agent/fs/tree.h"
#include "agent/state.h"
#include "agent/system/x509.h"

#define DEFAULT_RENEWAL_DAYS 30

struct cert_args {
    struct arg_texts aliases;
    const char *email, *keysize, *server, *owner, *group, *certname, *preferred_challenges;
    const char *http_01_port, *http_01_address, *dns_plugin, *dns_plugin_credentials;
    struct value *webroot, *renew;
    int mode;
    bool test_cert;
};

#define ROW(...) ARG(struct cert_args, __VA_ARGS__)
static const struct arg_spec cert_spec[] = {
    ROW(aliases, ARG_TEXTS, "More names for it."),
    ROW(email, ARG_TEXT, "The account's address."),
    ROW(webroot, ARG_ANY,
        "The folder that a web server serves. Without it, certbot listens itself."),
    ROW(test_cert, ARG_BOOL, "Use the staging server."),
    ROW(renew, ARG_ANY, "Renew it with fewer days left than this, by default 30; `force` for now."),
    ROW(keysize, ARG_TEXT, "The bits of an RSA key."),
    ROW(server, ARG_TEXT, "The URL of the authority's directory."),
    ROW(owner, ARG_TEXT, "The owner of a new key.", .fallback = "root"),
    ROW(group, ARG_TEXT, "Its group.", .fallback = "root"),
    ROW(mode, ARG_MODE, "Its mode.", .fallback = "0640"),
    ROW(certname, ARG_TEXT, "Its folder's name, if that is not the domain."),
    ROW(preferred_challenges, ARG_TEXT, "Such as `http` or `dns`."),
    ROW(http_01_port, ARG_TEXT, "The port to listen on."),
    ROW(http_01_address, ARG_TEXT, "The address to listen on."),
    ROW(dns_plugin, ARG_TEXT, "Such as `cloudflare`."),
    ROW(dns_plugin_credentials, ARG_TEXT, "That plugin's file of credentials."),
    ARG_IGNORE("tls_sni_01_port"),
    ARG_IGNORE("tls_sni_01_address"),
    {0},
};

static const char *certname_of(const struct state *state, const struct cert_args *args) {
    return args->certname ? args->certname : state->name;
}

static const char *live_path(struct state *state, const struct cert_args *args, const char *file) {
    return arena_printf(state->arena, "/etc/letsencrypt/live/%s/%s", certname_of(state, args),
                        file);
}

static struct value *describe(struct state *state, const struct cert_args *args,
                              struct error *err) {
    const char *text = x509_load(state->arena, live_path(state, args, "cert.pem"), err);
    return text ? x509_describe(state->ctx, text, err) : NULL;
}

static int is_due(struct arena *arena, const struct value *renew, const struct value *certificate,
                  struct error *err) {
    int64_t days = DEFAULT_RENEWAL_DAYS;
    if (value_is_text(renew, "force") || (value_is(renew, VALUE_BOOL) && renew->boolean))
        return 1;
    if (value_truthy(renew) && !str_to_int(args_as_str(arena, renew), &days))
        return error_set(err, "renew must be a number of days, or force");
    return x509_days_left(certificate) < (double)days;
}

/* The plan is the description of the old certificate, if there is one. */
static int cert_inspect(struct state *state, const void *raw, struct error *err) {
    const struct cert_args *args = raw;
    if (program_check_name(certname_of(state, args), "a certificate's name", "/", err) < 0)
        return -1;
    if (args->server && args->test_cert)
        return error_set(err, "give only one of server and test_cert");
    int due = 1;
    if (tree_exists(live_path(state, args, "cert.pem"))) {
        state->plan = describe(state, args, err);
        due = state->plan ? is_due(state->arena, args->renew, state->plan, err) : -1;
    }
    if (due <= 0)
        return due < 0 ? -1 : state_good(state, "The certificate for %s is current", state->name);
    return state_pending(state, "A certificate for %s would be obtained", state->name);
}

static void add_proof(struct program *certbot, const struct cert_args *args) {
    struct arena *arena = certbot->ctx->arena;
    if (value_truthy(args->webroot)) {
        program_add_option(certbot, "--authenticator", "webroot");
        if (args->webroot->type == VALUE_STR)
            program_add_option(certbot, "--webroot-path", args->webroot->str.data);
    } else if (args->dns_plugin) {
        program_add_option(certbot, "--authenticator",
                           arena_printf(arena, "dns-%s", args->dns_plugin));
        program_add_option(certbot, arena_printf(arena, "--dns-%s-credentials", args->dns_plugin),
                           args->dns_plugin_credentials);
    } else {
        program_add_option(certbot, "--authenticator", "standalone");
    }
    program_add_option(certbot, "--preferred-challenges", args->preferred_challenges);
    program_add_option(certbot, "--http-01-port", args->http_01_port);
    program_add_option(certbot, "--http-01-address", args->http_01_address);
}

static struct program *certbot_new(struct state *state, const struct cert_args *args) {
    struct program *certbot = program_new(state->ctx, "certbot", "certonly", "--non-interactive",
                                          "--agree-tos", "--expand", "--cert-name",
                                          certname_of(state, args), "--domains", state->name, NULL);
    for (size_t i = 0; i < args->aliases.len; i++)
        program_add_option(certbot, "--domains", args->aliases.items[i]);
    program_add_if(certbot, state->plan, "--force-renewal");
    program_add_if(certbot, args->test_cert, "--test-cert");
    program_add_option(certbot, "--server", args->server);
    program_add_option(certbot, "--email", args->email);
    program_add_option(certbot, "--rsa-key-size", args->keysize);
    add_proof(certbot, args);
    return certbot;
}

static int cert_apply(struct state *state, const void *raw, struct error *err) {
    const struct cert_args *args = raw;
    struct attrs attrs;
    struct value *issued;
    if (attrs_resolve(state->ctx, args->owner, args->group, args->mode, &attrs, err) < 0 ||
        program_run(certbot_new(state, args), err) < 0 || !(issued = describe(state, args, err)))
        return -1;
    if (state->plan)
        value_set(state->changes, "old", state->plan);
    value_set(state->changes, "new", issued);
    if (attrs_apply(live_path(state, args, "privkey.pem"), attrs, true, err) < 0)
        return -1;
    return state_good(state, "Obtained a certificate for %s", state->name);
}

const struct state_def acme_states[] = {
    {"acme.cert", cert_inspect, cert_apply, cert_spec,
     .doc = "Keep a certificate for a domain, from Let's Encrypt or its like."},
    {0},
};
