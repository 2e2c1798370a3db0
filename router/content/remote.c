#include "router/content/remote.h"

#include "base/file.h"
#include "base/merge.h"
#include "router/content/pillar_worker.h"
#include "router/content/remote_files.h"

#include <errno.h>

struct remote {
    struct content_source source;
    struct files files;
    struct remote_files state;
    struct line pillar_line; /* Of its own, so that both questions can be under way. */
    struct stand_in stand_in;
    const struct value *published; /* The grains that the agent is known to have, or NULL. */
    const char *main_env;
};

static bool same_text(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static struct value *pillar_request(const struct remote *remote,
                                    const struct pillar_request *wanted, enum pillar_age age) {
    const struct conf *conf = remote->pillar_line.conf;
    struct value *request = remote_request(&remote->state, "pillar");
    bool is_stale = wanted->grains != remote->published;
    if (wanted->saltenv)
        value_set_text(request, "saltenv", wanted->saltenv);
    if (wanted->pillarenv)
        value_set_text(request, "pillarenv", wanted->pillarenv);
    if (is_stale)
        value_set_bool(request, "refresh_grains", true);
    if (same_text(wanted->saltenv, conf->saltenv) && same_text(wanted->pillarenv, conf->pillarenv))
        value_set_text(request, "keep",
                       age == PILLAR_RENEWED             ? "renew"
                       : age == PILLAR_KEPT && !is_stale ? "use"
                                                         : "if none");
    return request;
}

static struct value *unseal(struct remote *remote, struct arena *arena, const struct value *pointer,
                            struct error *err) {
    const struct value *key = value_get(pointer, "key");
    struct blob blob;
    if (!blob_from_value(value_get(pointer, "sealed"), &blob) || !value_is(key, VALUE_STR) ||
        key->str.len != crypto_secretbox_KEYBYTES)
        return value_null(arena);
    CLEANUP(closep) int fd = remote_open_blob(&remote->state, &blob, err);
    CLEANUP(buf_free) struct buf box = {0};
    if (fd < 0 || file_read_fd(fd, PILLAR_MAX_BYTES + crypto_secretbox_MACBYTES, &box, err) < 0)
        return NULL;
    unsigned char *bytes = (unsigned char *)box.data, nonce[crypto_secretbox_NONCEBYTES] = {0};
    if (crypto_secretbox_open_easy(bytes, bytes, box.len, nonce,
                                   (const unsigned char *)key->str.data) < 0)
        return value_null(arena);
    return unpack_value(arena, str_bytes(bytes, box.len - crypto_secretbox_MACBYTES), err);
}

static struct value *remote_pillar(void *data, struct arena *arena,
                                   const struct pillar_request *wanted, enum pillar_age age,
                                   struct error *err) {
    struct remote *remote = data;
    struct value *answer =
        line_call(&remote->pillar_line, arena, pillar_request(remote, wanted, age), err);
    if (answer && remote->published)
        remote->published = wanted->grains;
    if (value_get(answer, "sealed") && !(answer = unseal(remote, arena, answer, err)) &&
        err->code == ESTALE && age == PILLAR_KEPT) /* Every cache has dropped it by now. */
        return remote_pillar(remote, arena, wanted, PILLAR_RENEWED, err);
    struct value *pillar = value_get(answer, "pillar");
    if (value_is(pillar, VALUE_MAP))
        return pillar;
    if (answer)
        error_set(err, "the answer is malformed");
    error_prefix(err, "asking for pillar");
    return NULL;
}

static struct value *remote_catalog(void *data, struct arena *arena, const char *environment,
                                    struct value *facts, struct error *err) {
    struct remote *remote = data;
    struct value *request = remote_request(&remote->state, "catalog");
    value_set_text(request, "environment", environment);
    value_set(request, "facts", facts);
    struct value *answer = line_call(&remote->pillar_line, arena, request, err);
    if (value_get(answer, "sealed"))
        answer = unseal(remote, arena, answer, err);
    if (answer && !value_get(answer, "catalog"))
        error_set(err, "the answer is malformed");
    return value_get(answer, "catalog");
}

static struct value *remote_settings(void *data, struct arena *arena UNUSED, struct error *err) {
    struct remote *remote = data;
    return remote_files_settings(&remote->state, remote->main_env, err);
}

static void remote_expect(void *data, const char *env, bool reads_top,
                          const struct pillar_request *pillar) {
    struct remote *remote = data;
    remote->main_env = env;
    remote_files_expect(&remote->state, reads_top ? NULL : env);
    if (pillar)
        line_send_ahead(&remote->pillar_line, pillar_request(remote, pillar, PILLAR_FRESH));
}

/* A worker's agent is there, or about to be back. salt-call starts no stand-in for this. */
static struct value *remote_ask(void *data, struct arena *arena, const struct value *request,
                                struct error *err) {
    const struct remote *remote = data;
    CLEANUP(line_close) struct line line = {.conf = remote->pillar_line.conf};
    if (remote->pillar_line.stand_in &&
        !(line.client = client_new(line.conf, CLIENT_RUNNING_MASTER, err)))
        return err->code == ECONNREFUSED ? value_null(arena) : NULL;
    return line_call(&line, arena, request, err);
}

static void remote_tell(void *data, const struct value *request) {
    CLEANUP(line_close) struct line line = {.conf = ((struct remote *)data)->pillar_line.conf};
    line_send_ahead(&line, request);
}

static struct value *remote_send_up(void *data, struct arena *arena, struct value *fields,
                                    struct error *err) {
    struct remote *remote = data;
    struct value *request = remote_request(&remote->state, "");
    merge_shallow(request, fields);
    return line_call(&remote->state.line, arena, request, err);
}

static void release(void *data) {
    struct remote *remote = data;
    line_close(&remote->state.line);
    line_close(&remote->pillar_line);
    stand_in_stop(&remote->stand_in);
}

static struct remote *remote_new(struct arena *arena, const struct conf *conf) {
    struct remote *remote = arena_alloc(arena, sizeof *remote);
    *remote = (struct remote){{remote, conf->file_client_local ? NULL : &remote->files,
                               remote_pillar, remote_settings, remote_expect, remote_ask,
                               remote_tell, remote_send_up, remote_catalog},
                              {&remote_files_ops, &remote->state},
                              {arena, .line.conf = conf},
                              {.conf = conf},
                              .main_env = conf->saltenv ?: "base"};
    arena_defer(arena, release, remote);
    return remote;
}

const struct content_source *remote_for_worker(struct arena *arena, const struct conf *conf,
                                               const struct value *grains, const char *jid) {
    struct remote *remote = remote_new(arena, conf);
    remote->published = grains;
    remote->state.jid = jid;
    return &remote->source;
}

const struct content_source *remote_for_call(struct arena *arena, const struct conf *conf) {
    struct remote *remote = remote_new(arena, conf);
    remote->state.line.stand_in = remote->pillar_line.stand_in = &remote->stand_in;
    return &remote->source;
}
