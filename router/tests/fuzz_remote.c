/* A job gets any answer from a master that it trusts: lists of environments, manifests that match
 * their hash, and pillar, in line or validly sealed. */
#include "base/tests/fuzz.h"
#include "router/content/manifest.h"
#include "router/content/remote.h"
#include "router/content/remote_files.h"
#include "router/tests/scratch.h"

#include <assert.h>

/* Each step answers one request. */
enum action {
    VALUE,
    MANIFEST,
    SEALED,
    ACTION_COUNT,
};

static const struct conf *conf;
static struct str script;

/* The linker's --wrap sends the product's calls to this. */
__typeof__(line_call) __wrap_line_call;

static struct value *point_to(struct arena *arena, const char *name, struct str bytes) {
    struct blob blob = {0};
    struct error err;
    int status = blob_store(conf->cachedir, bytes, &blob, &err);
    assert(status == 0);
    struct value *pointer = value_map(arena);
    value_set(pointer, name, blob_to_value(arena, &blob));
    return pointer;
}

static struct value *seal(struct arena *arena, struct str bytes) {
    unsigned char key[crypto_secretbox_KEYBYTES] = {0}, nonce[crypto_secretbox_NONCEBYTES] = {0};
    size_t len = bytes.len + crypto_secretbox_MACBYTES;
    unsigned char *box = arena_alloc(arena, len);
    crypto_secretbox_easy(box, (const unsigned char *)bytes.data, bytes.len, nonce, key);
    struct value *pointer = point_to(arena, "sealed", str_bytes(box, len));
    value_set_str(pointer, "key", str_bytes(key, sizeof key));
    return pointer;
}

struct value *__wrap_line_call(struct line *line UNUSED, struct arena *arena,
                               const struct value *request UNUSED, struct error *err) {
    struct step step;
    if (!step_next(&script, &step)) {
        error_set(err, "the script has ended");
        return NULL;
    }
    if (step.action % ACTION_COUNT == VALUE)
        return unpack_value(arena, step.bytes, err);
    return step.action % ACTION_COUNT == MANIFEST ? point_to(arena, "base", step.bytes)
                                                  : seal(arena, step.bytes);
}

static void read_files(const struct files *files, struct arena *arena) {
    struct files_list list = {0};
    struct error err;
    if (files_list(files, arena, "base", STR(""), &list, &err) < 0)
        return;
    for (size_t i = 0; i < MIN(list.len, 8); i++) {
        const char *path = list.items[i].path;
        assert(*path != '/' && !strstr(arena_printf(arena, "/%s/", path), "/../"));
        CLEANUP(closep) int fd = -1;
        files_info(files, "base", str_of(path), &(struct files_info){0}, &err);
        files_open(files, "base", str_of(path), &fd, NULL, &err);
        files_list(files, arena, "base", str_of(path), &(struct files_list){0}, &err);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    conf = conf ?: scratch_conf(CONF_MINION, "id: web\n");
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    script = str_bytes(data, size);
    const struct content_source *source = remote_for_worker(arena, conf, NULL, NULL);
    const struct value *pillar =
        source->pillar(source->data, arena, &(struct pillar_request){0}, PILLAR_KEPT, &err);
    assert(!pillar || pillar->type == VALUE_MAP);
    files_environments(source->files, arena, &err);
    const struct value *settings = source->settings(source->data, arena, &err);
    assert(!settings || settings->type == VALUE_MAP);
    read_files(source->files, arena);
    scratch_empty_cache();
    return 0;
}

static struct step make_step(struct rng *rng, struct buf *bytes) {
    static const struct manifest_entry entries[] = {
        {.listed = {.path = "a", .is_folder = true}},
        {.listed = {.path = "a/b.sls", .link = "../c"}, .mode = 0644, .blob.size = 3},
        {.listed.path = "c", .problem = "unreadable"},
    };
    struct step step = {.action = rng_below(rng, ACTION_COUNT)};
    if (step.action != MANIFEST) {
        buf_add(bytes, rng_below(rng, 2) ? STR("\x81\xa6pillar\x81\xa1k\x01") : STR("\xc2"));
        return step;
    }
    pack_map(bytes, 0);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        manifest_add(bytes, &entries[i]);
    return step;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return script_mutate(data, size, max_size, seed, make_step);
}
