/* ssh: the keys that may log in as a user. */
#include "agent/system/ssh_keys.h"

#define USER ARG(struct ssh_key_args, user, ARG_TEXT, "Whose keys these are.", .required = true)
#define KEY ARG(struct ssh_key_args, key, ARG_TEXT, "The public key.", .required = true)
#define SOURCE ARG(struct ssh_key_args, source, ARG_TEXT, "A file of keys.", .required = true)
#define CONFIG                                                                                     \
    ARG(struct ssh_key_args, config, ARG_TEXT, "The user's file.",                                 \
        .fallback = ".ssh/authorized_keys")

static const struct arg_spec list_spec[] = {USER, CONFIG, {0}};
static const struct arg_spec remove_spec[] = {USER, KEY, CONFIG, {0}};
static const struct arg_spec file_spec[] = {USER, SOURCE, CONFIG, {0}};
static const struct arg_spec key_spec[] = {
    USER, KEY, {.type = ARG_GROUP, .group = ssh_key_details_spec}, {0}};

static struct value *auth_keys(struct function_context *ctx, const void *raw, struct error *err) {
    const struct ssh_key_args *args = raw;
    struct ssh_keys keys;
    return ssh_keys_load(ctx, args->user, args->config, &keys, err) ? NULL : ssh_keys_list(&keys);
}

/* Returns the change, or -1. */
static int edit(struct function_context *ctx, const struct ssh_key_args *args, bool present,
                bool store, struct error *err) {
    struct ssh_keys keys;
    if (ssh_keys_load(ctx, args->user, args->config, &keys, err) < 0)
        return -1;
    int change = ssh_keys_edit(&keys, args, present, err);
    return change >= 0 && store && ssh_keys_store(&keys, err) < 0 ? -1 : change;
}

static struct value *check_key(struct function_context *ctx, const void *args, struct error *err) {
    static const char *const answers[] = {"exists", "add", "update"};
    int change = edit(ctx, args, true, false, err);
    return change < 0 ? NULL : value_text(ctx->arena, answers[change]);
}

static struct value *set_key(struct function_context *ctx, const void *args, struct error *err) {
    static const char *const answers[] = {"no change", "new", "replace"};
    int change = edit(ctx, args, true, true, err);
    return change < 0 ? NULL : value_text(ctx->arena, answers[change]);
}

static struct value *remove_key(struct function_context *ctx, const void *args, struct error *err) {
    int change = edit(ctx, args, false, true, err);
    return change < 0 ? NULL : value_text(ctx->arena, change ? "Key removed" : "Key not present");
}

const struct function_def ssh_functions[] = {
    {"ssh.auth_keys", auth_keys, list_spec, .doc = "Return a user's authorized keys."},
    {"ssh.check_key", check_key, key_spec,
     .doc = "Return what setting a key would do: add, update, or nothing as it exists."},
    {"ssh.set_auth_key", set_key, key_spec,
     .doc = "Authorize a key, and return new, replace or no change."},
    {"ssh.set_auth_key_from_file", set_key, file_spec, .doc = "Authorize the keys in a file."},
    {"ssh.rm_auth_key", remove_key, remove_spec, .doc = "Remove an authorized key."},
    {"ssh.rm_auth_key_from_file", remove_key, file_spec, .doc = "Remove the keys that a file has."},
    {0},
};
