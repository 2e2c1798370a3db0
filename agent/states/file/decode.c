/* file.decode: a file whose content is given in base64. */
#include "agent/content.h"
#include "agent/ensure.h"
#include "agent/fs/writer.h"
#include "agent/states/file/common.h"
#include "base/base64.h"
#include "base/digest.h"

#include <errno.h>
#include <fcntl.h>

struct decode_args {
    const char *encoded_data, *contents_pillar, *encoding_type, *checksum;
};

static const struct arg_spec decode_spec[] = {
    ARG(struct decode_args, encoded_data, ARG_TEXT, "The content, encoded."),
    ARG(struct decode_args, contents_pillar, ARG_TEXT, "The pillar key that has it."),
    ARG(struct decode_args, encoding_type, ARG_TEXT, "Only base64.", .fallback = "base64"),
    ARG(struct decode_args, checksum, ARG_TEXT, "The hash that changes show.", .fallback = "md5"),
    {0},
};

struct decoded {
    const char *path;
    struct str bytes;
};

static int decode(struct state *state, const struct decode_args *args, struct str *bytes,
                  struct error *err) {
    if (!args->encoded_data == !args->contents_pillar)
        return error_set(err, "give either encoded_data or contents_pillar");
    if (strcmp(args->encoding_type, "base64") != 0)
        return error_set(err, "the only encoding_type is base64");
    const char *encoded = args->encoded_data;
    if (!encoded) {
        const struct value *pillar = content_pillar(state->ctx, err);
        if (!pillar)
            return -1;
        const struct value *found = value_traverse(pillar, str_of(args->contents_pillar), STR(":"));
        if (!value_is(found, VALUE_STR))
            return error_set(err, "the pillar has no text at %s", args->contents_pillar);
        encoded = found->str.data;
    }
    CLEANUP(buf_free) struct buf content = {0};
    if (!base64_decode(&content, str_of(encoded)))
        return error_set(err, "the content is not base64");
    *bytes = arena_str(state->arena, buf_str(&content));
    return 0;
}

static int store(UNUSED struct function_context *ctx, const void *data, struct error *err) {
    const struct decoded *file = data;
    return writer_put(file->path, file->bytes, ATTRS_ANY, err);
}

static int decode_inspect(struct state *state, const void *raw, struct error *err) {
    const struct decode_args *args = raw;
    struct decoded *file = arena_alloc(state->arena, sizeof *file);
    enum digest_type type;
    char have[DIGEST_HEX_SIZE] = "", wanted[DIGEST_HEX_SIZE];
    if (!(file->path = file_state_path(state, err)) || decode(state, args, &file->bytes, err) < 0 ||
        digest_type_named(str_of(args->checksum), &type, err) < 0 ||
        digest_str(type, file->bytes, wanted, err) < 0)
        return STATE_FAILED;
    CLEANUP(closep) int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 ? errno != ENOENT : digest_fd(type, fd, have, err) < 0)
        return error_errno(err, "reading %s", file->path);
    struct work *work = ensure_begin(state);
    if (strcmp(have, wanted) != 0) {
        work_call(work, store, file);
        work_note(work, "old", *have ? value_text(state->arena, have) : value_null(state->arena));
        work_note_text(work, "new", wanted);
    }
    if (*have)
        work_preview(work, state->expected);
    return ensure_verdict(state, "%s", file->path);
}

const struct state_def file_decode_states[] = {
    {"file.decode", decode_inspect, ensure_apply, decode_spec,
     .doc = "Keep a file with content that is given in base64."},
    {0},
};
