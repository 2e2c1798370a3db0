/* hashutil.*: digests, base64 and HMACs of text. */
#include "agent/fs/writer.h"
#include "agent/modules/file/status.h"
#include "base/base64.h"
#include "base/digest.h"
#include "base/file.h"
#include "render/files.h"

struct hashutil_args {
    struct str text, secret, challenge;
    const char *path, *checksum;
};

#define TEXT_AS(name)                                                                              \
    ARG_AS(name, struct hashutil_args, text, ARG_STR, "The text.", .required = true)
#define PATH_AS(name)                                                                              \
    ARG_AS(name, struct hashutil_args, path, ARG_TEXT, "The file.", .required = true)
#define CHECKSUM_ROW                                                                               \
    ARG(struct hashutil_args, checksum, ARG_TEXT, "md5, sha1, sha224, sha256, sha384 or sha512.",  \
        .fallback = "md5")
#define SECRET_ROW                                                                                 \
    ARG_AS("shared_secret", struct hashutil_args, secret, ARG_STR, "The key.", .required = true)

static const struct arg_spec text_spec[] = {TEXT_AS("instr"), {0}};
static const struct arg_spec digest_spec[] = {TEXT_AS("instr"), CHECKSUM_ROW, {0}};
static const struct arg_spec digest_file_spec[] = {PATH_AS("infile"), CHECKSUM_ROW, {0}};
static const struct arg_spec encodefile_spec[] = {PATH_AS("fname"), {0}};
static const struct arg_spec decodefile_spec[] = {TEXT_AS("instr"), PATH_AS("outfile"), {0}};
static const struct arg_spec compute_spec[] = {TEXT_AS("string"), SECRET_ROW, {0}};

static const struct arg_spec signature_spec[] = {
    TEXT_AS("string"),
    SECRET_ROW,
    ARG_AS("challenge_hmac", struct hashutil_args, challenge, ARG_STR,
           "The HMAC to check, in base64.", .required = true),
    {0},
};

static struct value *hex_digest(struct function_context *ctx, const struct hashutil_args *args,
                                const char *name, struct error *err) {
    enum digest_type type;
    char hex[DIGEST_HEX_SIZE];
    if (digest_type_named(str_of(name), &type, err) < 0 ||
        digest_str(type, args->text, hex, err) < 0)
        return NULL;
    return value_text(ctx->arena, hex);
}

static struct value *digest(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hashutil_args *args = raw;
    return hex_digest(ctx, args, args->checksum, err);
}

static struct value *md5_digest(struct function_context *ctx, const void *args, struct error *err) {
    return hex_digest(ctx, args, "md5", err);
}

static struct value *sha256_digest(struct function_context *ctx, const void *args,
                                   struct error *err) {
    return hex_digest(ctx, args, "sha256", err);
}

static struct value *sha512_digest(struct function_context *ctx, const void *args,
                                   struct error *err) {
    return hex_digest(ctx, args, "sha512", err);
}

static struct value *digest_file(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hashutil_args *args = raw;
    return status_hash(ctx->arena, args->path, args->checksum, err);
}

static struct value *encode(struct function_context *ctx, const void *raw,
                            UNUSED struct error *err) {
    const struct hashutil_args *args = raw;
    CLEANUP(buf_free) struct buf text = {0};
    base64_add(&text, args->text);
    return value_str(ctx->arena, buf_str(&text));
}

static struct value *encode_in_lines(struct arena *arena, struct str bytes) {
    enum {
        BYTES_PER_LINE = 57
    };
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t at = 0; at < bytes.len; at += BYTES_PER_LINE) {
        base64_add(&text,
                   str_slice(bytes, at,
                             bytes.len - at < BYTES_PER_LINE ? bytes.len : at + BYTES_PER_LINE));
        buf_add_char(&text, '\n');
    }
    return value_str(arena, buf_str(&text));
}

static struct value *encodestring(struct function_context *ctx, const void *raw,
                                  UNUSED struct error *err) {
    const struct hashutil_args *args = raw;
    return encode_in_lines(ctx->arena, args->text);
}

static struct value *encodefile(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hashutil_args *args = raw;
    CLEANUP(buf_free) struct buf bytes = {0};
    return file_read(args->path, FILES_MAX_READ_BYTES, &bytes, err) < 0
               ? NULL
               : encode_in_lines(ctx->arena, buf_str(&bytes));
}

static struct value *decode(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hashutil_args *args = raw;
    CLEANUP(buf_free) struct buf bytes = {0};
    if (base64_decode(&bytes, args->text))
        return value_str(ctx->arena, buf_str(&bytes));
    error_format(err, 0, "the text is not valid base64");
    return NULL;
}

static struct value *decodefile(struct function_context *ctx, const void *raw, struct error *err) {
    const struct hashutil_args *args = raw;
    const struct value *bytes = decode(ctx, args, err);
    return !bytes || writer_put(args->path, bytes->str, ATTRS_ANY, err) < 0
               ? NULL
               : value_bool(ctx->arena, true);
}

static void compute(const struct hashutil_args *args,
                    unsigned char mac[crypto_auth_hmacsha256_BYTES]) {
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)args->secret.data, args->secret.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)args->text.data, args->text.len);
    crypto_auth_hmacsha256_final(&state, mac);
}

static struct value *hmac_compute(struct function_context *ctx, const void *args,
                                  UNUSED struct error *err) {
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    char hex[2 * sizeof mac + 1];
    compute(args, mac);
    return value_text(ctx->arena, sodium_bin2hex(hex, sizeof hex, mac, sizeof mac));
}

static struct value *hmac_signature(struct function_context *ctx, const void *raw,
                                    UNUSED struct error *err) {
    const struct hashutil_args *args = raw;
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    CLEANUP(buf_free) struct buf given = {0};
    compute(args, mac);
    return value_bool(ctx->arena, base64_decode(&given, args->challenge) &&
                                      given.len == sizeof mac &&
                                      sodium_memcmp(given.data, mac, sizeof mac) == 0);
}

const struct function_def hashutil_functions[] = {
    {"hashutil.base64_b64decode", decode, text_spec, .doc = "Decode base64."},
    {"hashutil.base64_b64encode", encode, text_spec, .doc = "Encode a text as one line of base64."},
    {"hashutil.base64_decodefile", decodefile, decodefile_spec,
     .doc = "Decode base64 into a file."},
    {"hashutil.base64_decodestring", decode, text_spec, .doc = "Decode lines of base64."},
    {"hashutil.base64_encodefile", encodefile, encodefile_spec,
     .doc = "Encode a file as lines of base64."},
    {"hashutil.base64_encodestring", encodestring, text_spec,
     .doc = "Encode a text as lines of base64."},
    {"hashutil.digest", digest, digest_spec, .doc = "Return the hash of a text."},
    {"hashutil.digest_file", digest_file, digest_file_spec, .doc = "Return the hash of a file."},
    {"hashutil.hmac_compute", hmac_compute, compute_spec,
     .doc = "Return the HMAC-SHA256 of a text, in hex."},
    {"hashutil.hmac_signature", hmac_signature, signature_spec,
     .doc = "Say whether an HMAC-SHA256 is that of a text."},
    {"hashutil.md5_digest", md5_digest, text_spec, .doc = "Return the MD5 of a text."},
    {"hashutil.sha256_digest", sha256_digest, text_spec, .doc = "Return the SHA-256 of a text."},
    {"hashutil.sha512_digest", sha512_digest, text_spec, .doc = "Return the SHA-512 of a text."},
    {0},
};
