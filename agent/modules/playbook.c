/* playbook: the jobs that carry a playbook's tasks to an agent. */
#include "agent/pki.h"
#include "agent/playbook/seal.h"
#include "agent/playbook/task.h"
#include "base/file.h"
#include "base/pack.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define KEY_PURPOSE "mangrove playbook seal"

enum {
    ABANDONED_AFTER_S = 3600,
};

struct stage_args {
    const char *upload;
    struct str sealed;
};

struct task_args {
    const char *module, *upload;
    struct str key, sealed;
};

static const struct arg_spec stage_spec[] = {
    ARG(struct stage_args, upload, ARG_TEXT, "A name in hex digits.", .required = true),
    ARG(struct stage_args, sealed, ARG_STR, "The next piece.", .required = true),
    {0},
};

static const struct arg_spec task_spec[] = {
    ARG(struct task_args, module, ARG_TEXT, "What the task runs, for the record.",
        .required = true),
    ARG(struct task_args, key, ARG_STR, "The sender's public key.", .required = true),
    ARG(struct task_args, sealed, ARG_STR, "The task, or its last piece.", .required = true),
    ARG(struct task_args, upload, ARG_TEXT, "The name of the pieces that went ahead."),
    {0},
};

static void wipe_keys(struct seal_keys *keys) {
    sodium_memzero(keys, sizeof *keys);
}

static int derive_keys(const struct conf *conf, struct seal_keys *keys, struct error *err) {
    CLEANUP(identity_freep) struct identity *identity = pki_load_new(conf->pki_dir, err);
    if (!identity)
        return -1;
    unsigned char seed[crypto_box_SEEDBYTES];
    crypto_generichash(seed, sizeof seed, (const unsigned char *)KEY_PURPOSE, strlen(KEY_PURPOSE),
                       identity->secret, sizeof identity->secret);
    crypto_box_seed_keypair(keys->public_key, keys->secret_key, seed);
    sodium_memzero(seed, sizeof seed);
    return 0;
}

static struct value *playbook_key(struct function_context *ctx, UNUSED const void *args,
                                  struct error *err) {
    CLEANUP(wipe_keys) struct seal_keys keys = {0};
    if (derive_keys(ctx->conf, &keys, err) < 0)
        return NULL;
    return seal_public_key(ctx->arena, &keys);
}

static const char *uploads_folder(struct function_context *ctx) {
    return arena_printf(ctx->arena, "%s/playbook-uploads", ctx->conf->cachedir);
}

static const char *upload_path(struct function_context *ctx, const char *name, struct error *err) {
    if (*name && !name[strspn(name, "0123456789abcdef")])
        return arena_printf(ctx->arena, "%s/%s", uploads_folder(ctx), name);
    error_format(err, 0, "an upload's name must be in hex digits");
    return NULL;
}

static void remove_abandoned(const char *folder) {
    DIR *listing = opendir(folder);
    struct stat info;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(info.st_mode) && info.st_mtime < time(NULL) - ABANDONED_AFTER_S)
            unlinkat(dirfd(listing), entry->d_name, 0);
    if (listing)
        closedir(listing);
}

static struct value *playbook_stage(struct function_context *ctx, const void *args,
                                    struct error *err) {
    const struct stage_args *a = args;
    const char *path = upload_path(ctx, a->upload, err);
    if (!path || file_make_folder(uploads_folder(ctx), 0700, err) < 0)
        return NULL;
    remove_abandoned(uploads_folder(ctx));
    CLEANUP(closep)
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        error_format_errno(err, "opening %s", path);
    return fd < 0 || file_write_all(fd, a->sealed, err) < 0 ? NULL : value_bool(ctx->arena, true);
}

static struct value *open_task(struct function_context *ctx, const struct task_args *a,
                               struct seal *seal, struct error *err) {
    CLEANUP(wipe_keys) struct seal_keys keys = {0};
    CLEANUP(buf_free) struct buf sealed = {0};
    const char *path = a->upload ? upload_path(ctx, a->upload, err) : NULL;
    if (a->upload && (!path || file_read(path, TASK_FRAME_MAX_BYTES, &sealed, err) < 0))
        return NULL;
    if (path)
        unlink(path);
    buf_add(&sealed, a->sealed);
    if (derive_keys(ctx->conf, &keys, err) < 0)
        return NULL;
    if (!seal_agree(seal, &keys, a->key)) {
        error_format(err, 0, "'key' is no public key");
        return NULL;
    }
    return seal_open(ctx->arena, seal, buf_str(&sealed), err);
}

static struct value *playbook_task(struct function_context *ctx, const void *args,
                                   struct error *err) {
    const struct task_args *a = args;
    struct seal seal;
    const struct value *request = open_task(ctx, a, &seal, err);
    if (!request)
        return NULL;
    if (!value_is_text(value_get(request, "module"), a->module)) {
        error_format(err, 0, "the sealed task is not for the module '%s'", a->module);
        return NULL;
    }
    const struct value *result = task_run(ctx, request);
    CLEANUP(buf_free) struct buf packed = {0};
    CLEANUP(buf_free) struct buf sealed = {0};
    pack_value(&packed, result);
    seal_add(&sealed, &seal, buf_str(&packed));
    struct value *answer = value_map(ctx->arena);
    ctx->retcode = value_truthy(value_get(result, "failed"));
    value_set_bool(answer, "changed", value_truthy(value_get(result, "changed")));
    value_set_str(answer, "sealed", buf_str(&sealed));
    return answer;
}

const struct function_def playbook_functions[] = {
    {"playbook.key", playbook_key, .pure = true,
     .doc = "Return the public key for which `ansible-playbook` seals its tasks."},
    {"playbook.stage", playbook_stage, stage_spec,
     .doc = "Keep a piece of a large sealed task, for `ansible-playbook`."},
    {"playbook.task", playbook_task, task_spec,
     .doc = "Run a sealed task for `ansible-playbook`, and return its result sealed."},
    {0},
};
