/* ssh: the keys by which hosts are known. */
#include "agent/system/known_hosts.h"

static const struct arg_spec host_spec[] = {
    KNOWN_HOST_USER,
    ARG(struct known_host, hostname, ARG_TEXT, "The host.", .required = true),
    {.type = ARG_GROUP, .group = known_host_spec},
    {0},
};

static struct value *get(struct function_context *ctx, const void *args, struct error *err) {
    struct value *entries = known_hosts_find(ctx, args, err);
    return entries && !entries->list.len ? value_null(ctx->arena) : entries;
}

static struct value *check(struct function_context *ctx, const void *args, struct error *err) {
    const struct value *entries = known_hosts_find(ctx, args, err);
    if (!entries)
        return NULL;
    if (known_hosts_satisfy(ctx->arena, entries, args))
        return value_text(ctx->arena, "exists");
    return value_text(ctx->arena, entries->list.len ? "update" : "add");
}

static struct value *report(const struct work *work, const char *status, struct error *err) {
    struct value *answer = value_map(work->ctx->arena);
    value_set_text(answer, "status", status);
    return work_do(work, answer, err) < 0 ? NULL : answer;
}

static struct value *set(struct function_context *ctx, const void *args, struct error *err) {
    struct work *work = work_new(ctx);
    if (known_hosts_set(work, args, err) < 0)
        return NULL;
    return report(work, work_is_pending(work) ? "updated" : "exists", err);
}

static struct value *forget(struct function_context *ctx, const void *args, struct error *err) {
    struct work *work = work_new(ctx);
    return known_hosts_remove(work, args, err) < 0 ? NULL : report(work, "removed", err);
}

const struct function_def ssh_known_hosts_functions[] = {
    {"ssh.get_known_host_entries", get, host_spec, .doc = "Return a host's known keys, or None."},
    {"ssh.check_known_host", check, host_spec,
     .doc = "Return what setting a host's key would do: add, update, or nothing as it exists."},
    {"ssh.set_known_host", set, host_spec, .doc = "Make a host's key known."},
    {"ssh.rm_known_host", forget, host_spec, .doc = "Forget a host's keys."},
    {0},
};
