/* key: the fingerprints of this agent's key and of its parents'. */
#include "agent/function.h"
#include "agent/pki.h"
#include "base/file.h"

#include <errno.h>

enum {
    PARENTS_MAX_BYTES = 1 << 20,
};

struct finger_args {
    const char *hash_type;
};

static const struct arg_spec finger_spec[] = {
    ARG(struct finger_args, hash_type, ARG_TEXT, "No other is supported.", .fallback = "sha256"),
    {0},
};

static int check_hash_type(const struct finger_args *a, struct error *err) {
    if (strcmp(a->hash_type, "sha256") != 0)
        return error_set(err, "fingerprints are sha256, not '%.100s'", a->hash_type);
    return 0;
}

static struct value *key_finger(struct function_context *ctx, const void *args, struct error *err) {
    if (check_hash_type(args, err) < 0)
        return NULL;
    CLEANUP(identity_freep) struct identity *identity = pki_load_new(ctx->conf->pki_dir, err);
    if (!identity)
        return err->code == ENOENT ? value_text(ctx->arena, "") : NULL;
    return value_text(ctx->arena, key_fingerprint(&identity->public_key).text);
}

/* From lines of "HOST:PORT FINGERPRINT". An IPv6 host may be in brackets. */
static struct str find_pin(struct arena *arena, struct str pins, const struct conf_parent *parent) {
    const char *plain = arena_printf(arena, "%s:%d", parent->host, parent->port);
    const char *bracketed = arena_printf(arena, "[%s]:%d", parent->host, parent->port);
    for (struct str line, address; str_next_field(&pins, '\n', &line);)
        if (str_next_field(&line, ' ', &address) &&
            (str_is(address, plain) || str_is(address, bracketed)))
            return str_trim(line);
    return STR("");
}

static struct value *key_finger_master(struct function_context *ctx, const void *args,
                                       struct error *err) {
    const char *path = arena_printf(ctx->arena, "%s/mangrove-parents", ctx->conf->pki_dir);
    CLEANUP(buf_free) struct buf pins = {0};
    if (check_hash_type(args, err) < 0 ||
        (file_read(path, PARENTS_MAX_BYTES, &pins, err) < 0 && err->code != ENOENT))
        return NULL;
    struct str found = STR("");
    for (size_t i = 0; i < ctx->conf->parent_count && !found.len; i++)
        found = find_pin(ctx->arena, buf_str(&pins), &ctx->conf->parents[i]);
    return value_str(ctx->arena, found);
}

const struct function_def key_functions[] = {
    {"key.finger", key_finger, finger_spec, .pure = true,
     .doc = "Return the fingerprint of this agent's key, or '' if it has none yet."},
    {"key.finger_master", key_finger_master, finger_spec, .pure = true,
     .doc = "Return the fingerprint of the first configured master that is pinned, or ''."},
    {0},
};
