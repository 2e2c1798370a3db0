#include "agent/system/known_hosts_entry.h"
#include "agent/system/ssh_keys.h"
#include "agent/system/texts.h"

#include <errno.h>

#define ROW(text, field, kind, ...)                                                                \
    ARG_AS(text, struct known_host, field, kind, __VA_ARGS__, .keyword_only = true)

const struct arg_spec known_host_spec[] = {
    ROW("key", key, ARG_TEXT, "The host's public key. Without it, the host is asked."),
    ROW("enc", enc, ARG_TEXT, "The type of key, such as ssh-ed25519."),
    ROW("fingerprint", fingerprint, ARG_TEXT, "What the key must hash to: hex, or SHA256:..."),
    ROW("port", port, ARG_INT, "The host's port."),
    ROW("config", config, ARG_TEXT, "The file, from the user's home unless absolute."),
    ROW("hash_known_hosts", hashed, ARG_BOOL, "Hide the host's name in the file.",
        .fallback = "True"),
    ROW("timeout", timeout, ARG_INT, "Seconds to wait for the host.", .fallback = "5"),
    ROW("fingerprint_hash_type", hash_type, ARG_TEXT, "The hash of the fingerprints in results.",
        .fallback = "sha256"),
    {0},
};

struct plan {
    const struct known_host *host;
    const char *label;
    struct ssh_keys keys; /* Without a user, only its file counts. */
    struct value *old, *added;
};

/* An unknown user fails with code ENOENT. */
static struct plan *load(struct function_context *ctx, const struct known_host *host,
                         struct error *err) {
    struct plan *plan = arena_alloc(ctx->arena, sizeof *plan);
    *plan = (struct plan){host, known_host_label(ctx->arena, host), .old = value_list(ctx->arena),
                          .added = value_list(ctx->arena)};
    const char *usual = host->user ? ".ssh/known_hosts" : "/etc/ssh/ssh_known_hosts";
    const char *path = host->config ? host->config : usual;
    if (!host->user && *path != '/') {
        error_format(err, 0, "without a user, config must be an absolute path");
        return NULL;
    }
    if (program_check_name(host->hostname, "a host", "#@|,*?!", err) < 0 ||
        (host->user ? ssh_keys_load(ctx, host->user, path, &plan->keys, err)
                    : textfile_load(ctx->arena, path, &plan->keys.file, err)) < 0)
        return NULL;
    for (size_t i = 0; i < plan->keys.file.lines->list.len; i++) {
        struct value *entry = known_host_parse(ctx->arena, textfile_line(&plan->keys.file, i),
                                               plan->label, host->hash_type);
        if (entry)
            value_append(plan->old, entry);
    }
    return plan;
}

struct value *known_hosts_find(struct function_context *ctx, const struct known_host *host,
                               struct error *err) {
    const struct plan *plan = load(ctx, host, err);
    return plan ? plan->old : NULL;
}

static bool is_wanted(struct arena *arena, const struct value *entry,
                      const struct known_host *host) {
    const char *key = value_get_text(entry, "key", "");
    if (host->key)
        return str_is(str_trim(str_of(host->key)), key);
    if (host->fingerprint)
        return known_host_has_fingerprint(arena, key, host->fingerprint);
    return !host->enc || strstr(value_get_text(entry, "enc", ""), host->enc);
}

bool known_hosts_satisfy(struct arena *arena, const struct value *entries,
                         const struct known_host *host) {
    for (size_t i = 0; i < entries->list.len; i++)
        if (is_wanted(arena, entries->list.items[i], host))
            return true;
    return false;
}

/* Takes the host out of its lines of the type `enc`, or out of all. Other names on a line stay. */
static void forget(struct arena *arena, struct plan *plan, const char *enc) {
    struct textfile *file = &plan->keys.file;
    struct value *own = texts_split(arena, str_of(plan->label), ',');
    for (size_t i = 0; i < file->lines->list.len; i++) {
        struct str rest = textfile_line(file, i), names;
        const struct value *entry = known_host_parse(arena, rest, plan->label, "sha256");
        if (!entry || (enc && !strstr(value_get_text(entry, "enc", ""), enc)))
            continue;
        texts_next_word(&rest, &names);
        const struct value *all = texts_split(arena, names, ',');
        const struct value *others = texts_without(arena, all, own);
        bool shared = others->list.len && others->list.len < all->list.len;
        textfile_set(file, i,
                     shared ? arena_printf(arena, "%s %.*s", texts_join(arena, others, ","),
                                           STR_ARG(str_trim(rest)))
                            : NULL);
    }
}

static int store(struct function_context *ctx, const void *data, struct error *err) {
    struct ssh_keys keys = ((const struct plan *)data)->keys;
    keys.edited = true;
    if (keys.user)
        return ssh_keys_store(&keys, err);
    struct work *work = work_new(ctx);
    work_publish(work, &keys.file);
    return work_do(work, NULL, err);
}

/* Lines for the host, as they would stand in the file without hashing. */
static const char *offered(struct function_context *ctx, const struct plan *plan,
                           struct error *err) {
    const struct known_host *host = plan->host;
    if (host->key)
        return arena_printf(ctx->arena, "%s %s %s", plan->label, host->enc, host->key);
    struct program *scan = program_new(
        ctx, "ssh-keyscan", "-T", arena_printf(ctx->arena, "%lld", (long long)host->timeout), NULL);
    if (host->port)
        program_add(scan, "-p", arena_printf(ctx->arena, "%lld", (long long)host->port), NULL);
    program_add_option(scan, "-t", host->enc);
    program_add(scan, host->hostname, NULL);
    if (program_try(scan, err) < 0)
        return NULL;
    if (!scan->result.out->str.len)
        error_format(err, 0, "%s gave no key. %s", plan->label, scan->result.err->str.data);
    return scan->result.out->str.len ? scan->result.out->str.data : NULL;
}

/* A fingerprint vouches for one key, so the host's other keys are not taken with it. */
static int learn(struct function_context *ctx, const void *data, struct error *err) {
    struct plan *plan = (struct plan *)data;
    const struct known_host *host = plan->host;
    const char *text = offered(ctx, plan, err);
    if (!text)
        return -1;
    forget(ctx->arena, plan, host->enc);
    for (struct str rest = str_of(text), line; str_next_field(&rest, '\n', &line);) {
        struct value *entry = known_host_parse(ctx->arena, line, plan->label, host->hash_type);
        if (!entry || !is_wanted(ctx->arena, entry, host))
            continue;
        const char *name =
            host->hashed ? known_host_hashed(ctx->arena, plan->label, err) : plan->label;
        if (!name)
            return -1;
        textfile_add(&plan->keys.file,
                     arena_printf(ctx->arena, "%s %s %s", name, value_get_text(entry, "enc", ""),
                                  value_get_text(entry, "key", "")));
        if (host->key)
            value_remove(entry, value_text(ctx->arena, "fingerprint"));
        value_append(plan->added, entry);
    }
    if (!plan->added->list.len)
        return error_set(
            err, host->key ? "the key for %s is not valid" : "no key of %s has that fingerprint",
            plan->label);
    return store(ctx, plan, err);
}

int known_hosts_set(struct work *work, const struct known_host *host, struct error *err) {
    struct arena *arena = work->ctx->arena;
    if (host->key && !host->enc)
        return error_set(err, "a key needs its enc");
    if (host->key && host->fingerprint &&
        !known_host_has_fingerprint(arena, host->key, host->fingerprint))
        return error_set(err, "the key does not have that fingerprint");
    struct plan *plan = load(work->ctx, host, err);
    if (!plan)
        return err->code == ENOENT ? work_fail(work, "%s", err->text) : -1;
    if (known_hosts_satisfy(arena, plan->old, host))
        return 0;
    work_call(work, learn, plan);
    work_note(work, "old", plan->old->list.len ? plan->old : value_null(arena));
    work_note(work, "new", plan->added);
    return 0;
}

int known_hosts_remove(struct work *work, const struct known_host *host, struct error *err) {
    struct plan *plan = load(work->ctx, host, err);
    if (!plan || !plan->old->list.len)
        return plan || err->code == ENOENT ? 0 : -1;
    forget(work->ctx->arena, plan, NULL);
    work_call(work, store, plan);
    work_note(work, "old", plan->old);
    work_note(work, "new", value_null(work->ctx->arena));
    return 0;
}
