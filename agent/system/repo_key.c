/* The keys that apt checks repositories with: in a keyring of their own, or else through apt-key.
 */
#include "agent/fs/source.h"
#include "agent/fs/tree.h"
#include "agent/fs/writer.h"
#include "agent/system/repo.h"
#include "agent/system/texts.h"
#include "base/base64.h"
#include "base/file.h"

#include <stdlib.h>

#define ARMOR_BEGIN "-----BEGIN PGP PUBLIC KEY BLOCK-----"

struct key_plan {
    const struct repo_request *request;
    const char *keyring; /* NULL for apt-key's. */
};

/* Between the markers of each block come headers, the data, and a checksum that starts with =. */
static bool dearmor(struct str rest, struct buf *out) {
    CLEANUP(buf_free) struct buf data = {0};
    bool inside = false;
    for (struct str line; str_next_field(&rest, '\n', &line);) {
        line = str_trim(line);
        if (str_starts_with(line, STR("-----"))) {
            if (inside && !base64_decode(out, buf_str(&data)))
                return false;
            inside = str_is(line, ARMOR_BEGIN);
            data.len = 0;
        } else if (inside && str_find(line, STR(":")) < 0 &&
                   !(line.len == 5 && *line.data == '=')) {
            buf_add(&data, line);
        }
    }
    return !inside;
}

/* A public key packet, in the old framing or the new. An error page is neither. */
static bool is_key(struct str bytes) {
    unsigned char tag = bytes.len ? (unsigned char)*bytes.data : 0;
    return (tag & 0xFC) == 0x98 || tag == 0xC6;
}

static int store(const char *keyring, struct str key, struct error *err) {
    CLEANUP(buf_free) struct buf binary = {0};
    bool armored = !is_key(key);
    if (armored && !(dearmor(key, &binary) && is_key(buf_str(&binary))))
        return error_set(err, "the key for %s is no OpenPGP public key", keyring);
    /* apt goes by the file's name. */
    if (armored && !str_ends_with(str_of(keyring), STR(".asc")))
        key = buf_str(&binary);
    if (file_make_parents(keyring, 0755, err) < 0)
        return -1;
    return writer_put(keyring, key, TEXTFILE_PUBLIC, err);
}

struct value *repo_key_ids(struct arena *arena, const struct repo_request *request) {
    struct value *ids = value_list(arena);
    for (size_t i = 0; request->keyid && i < request->keyid->list.len; i++) {
        const struct value *id = request->keyid->list.items[i];
        if (id->type == VALUE_INT)
            value_append(ids, value_printf(arena, "0x%08llX", (unsigned long long)id->integer));
        else if (value_truthy(id))
            value_append(ids, value_str(arena, args_as_str(arena, id)));
    }
    return ids;
}

static struct program *gpg(struct function_context *ctx, const char *home) {
    return program_new(ctx, "gpg", "--batch", "--homedir", home, NULL);
}

static const char *receive_in(struct function_context *ctx, const struct repo_request *request,
                              const char *home, struct error *err) {
    struct program *fetch = gpg(ctx, home), *export = gpg(ctx, home);
    program_add(fetch, "--keyserver", request->keyserver, "--recv-keys", "--", NULL);
    program_add(export, "--armor", "--export", "--", NULL);
    const struct value *ids = repo_key_ids(ctx->arena, request);
    for (size_t i = 0; i < ids->list.len; i++) {
        program_add(fetch, texts_at(ids, i), NULL);
        program_add(export, texts_at(ids, i), NULL);
    }
    return program_run(fetch, err) < 0 ? NULL : program_output(export, err);
}

/* gpg gets a home of its own, so that root's keys and settings play no part. */
static int receive(struct function_context *ctx, const struct repo_request *request,
                   struct str *key, struct error *err) {
    char home[] = "/tmp/mangrove-gpg-XXXXXX";
    if (!mkdtemp(home))
        return error_errno(err, "making a folder for gpg");
    const char *text = receive_in(ctx, request, home, err);
    struct error ignored;
    program_try(program_new(ctx, "gpgconf", "--homedir", home, "--kill", "all", NULL), &ignored);
    tree_remove(home, &ignored);
    *key = str_of(text ? text : "");
    return text ? 0 : -1;
}

static int obtain(struct function_context *ctx, const struct repo_request *request, struct str *key,
                  struct error *err) {
    if (repo_key_ids(ctx->arena, request)->list.len)
        return receive(ctx, request, key, err);
    if (!texts_unless_empty(request->key_url)) {
        *key = str_of(request->key_text);
        return 0;
    }
    struct source_options options = {.saltenv = request->saltenv, .skip_verify = true};
    struct source source;
    if (source_named(ctx, request->key_url, &options, &source, err) < 0)
        return -1;
    return source_text(ctx, &source, NULL, NULL, key, err);
}

static int trust(struct function_context *ctx, const void *data, struct error *err) {
    const struct key_plan *plan = data;
    struct str key;
    if (obtain(ctx, plan->request, &key, err) < 0)
        return error_wrap(err, "fetching the key");
    if (plan->keyring)
        return store(plan->keyring, key, err);
    struct program *tool = program_new(ctx, "apt-key", "add", "-", NULL);
    tool->options.input = key;
    return program_run(tool, err);
}

int repo_trust_key(struct work *work, const struct repo_request *request, const char *keyring,
                   bool changes, struct error *err) {
    bool by_id = repo_key_ids(work->ctx->arena, request)->list.len;
    bool has_key =
        by_id || texts_unless_empty(request->key_url) || texts_unless_empty(request->key_text);
    if (by_id && !request->keyserver)
        return error_set(err, "keyid needs a keyserver");
    if (request->key_url && !request->allow_insecure_key &&
        str_starts_with(str_of(request->key_url), STR("http:")))
        return error_set(err, "key_url uses http://, which allow_insecure_key forbids");
    struct stat status;
    bool missing = keyring && (stat(keyring, &status) < 0 || !status.st_size);
    if (!has_key || !(changes || missing))
        return 0;
    /* With signed-by, apt looks nowhere else, so apt-key cannot make up for a missing keyring. */
    bool own = missing || !request->aptkey || !program_exists("apt-key");
    if (own && !keyring)
        return error_set(err, "without apt-key, the line needs [signed-by=FILE] for its key");
    struct key_plan *plan = arena_alloc(work->ctx->arena, sizeof *plan);
    *plan = (struct key_plan){request, own ? keyring : NULL};
    work_call(work, trust, plan);
    if (!changes)
        work_note_text(work, "signedby", keyring);
    return 0;
}
