/* Salt's filters for digests, base64 and random text. */
#include "base/digest.h"
#include "render/jinja/builtin.h"
#include "render/jinja/number.h"

#define BASE64 sodium_base64_VARIANT_ORIGINAL

static struct value *hex_digest(struct render *r, enum digest_type type, struct str data) {
    char hex[DIGEST_HEX_SIZE];
    jinja_spend(r, 8 * WORK_PER_STEP + data.len);
    if (digest_str(type, data, hex, r->err) < 0)
        jinja_rethrow(r);
    return value_text(r->arena, hex);
}

static struct value *run_digest(struct render *r, const struct call *c) {
    return hex_digest(r, (enum digest_type)c->variant, jinja_need_str(r, c->self));
}

static struct value *to_base64(struct render *r, struct str data) {
    size_t start = r->out.len, size = sodium_base64_encoded_len(data.len, BASE64);
    jinja_check_output(r, size);
    jinja_spend(r, data.len);
    sodium_bin2base64(buf_reserve(&r->out, size), size, (const unsigned char *)data.data, data.len,
                      BASE64);
    r->out.len += size - 1;
    return jinja_take(r, start);
}

static struct value *run_base64_encode(struct render *r, const struct call *c) {
    return to_base64(r, jinja_need_str(r, c->self));
}

static struct value *run_base64_decode(struct render *r, const struct call *c) {
    struct str text = jinja_need_str(r, c->self);
    size_t start = r->out.len, len;
    jinja_spend(r, text.len);
    if (sodium_base642bin((unsigned char *)buf_reserve(&r->out, text.len), text.len, text.data,
                          text.len, " \t\r\n", &len, NULL, BASE64) < 0)
        jinja_fail(r, "the text is not valid base64");
    r->out.len += len;
    return jinja_take(r, start);
}

/* Gives the HMAC-SHA256 in hex, or whether a given one in base64 is right. */
static struct value *run_hmac(struct render *r, const struct call *c) {
    struct str message = jinja_need_str(r, c->self), key = jinja_need_str(r, c->arg[0]);
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state state;
    jinja_spend(r, 32 * WORK_PER_STEP + message.len + key.len);
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.data, key.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)message.data, message.len);
    crypto_auth_hmacsha256_final(&state, mac);
    char hex[2 * sizeof mac + 1];
    if (!c->arg[1])
        return value_text(r->arena, sodium_bin2hex(hex, sizeof hex, mac, sizeof mac));
    struct str right = to_base64(r, str_bytes(mac, sizeof mac))->str;
    struct str given = jinja_need_str(r, c->arg[1]);
    return jinja_bool(given.len == right.len && !sodium_memcmp(given.data, right.data, right.len));
}

struct value *jinja_uuid_of(struct render *r, struct str name) {
    const char *hex = hex_digest(r, DIGEST_SHA1, name)->str.data;
    return value_printf(r->arena, "%.8s-%.4s-5%.3s-%c%.3s-%.12s", hex, hex + 8, hex + 13,
                        "89ab"[jinja_digit(hex[16]) & 3], hex + 17, hex + 20);
}

/* A version 5 UUID in Salt's name space. */
static struct value *run_uuid(struct render *r, const struct call *c) {
    size_t start = r->out.len;
    jinja_emit(r, STR("\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e"));
    jinja_emit(r, jinja_need_str(r, c->self));
    return jinja_uuid_of(r, jinja_take(r, start)->str);
}

static struct str random_bytes(struct render *r, size_t count) {
    jinja_afford(r, count, 1);
    jinja_spend(r, 8 * WORK_PER_STEP + count);
    void *bytes = arena_alloc(r->arena, count);
    randombytes_buf(bytes, count);
    return str_bytes(bytes, count);
}

static struct value *run_random_str(struct render *r, const struct call *c) {
    if (jinja_need_int(r, c->self) < 0)
        jinja_fail(r, "the length cannot be negative");
    size_t len = (size_t)jinja_need_int(r, c->self);
    return jinja_string(r, str_slice(to_base64(r, random_bytes(r, len))->str, 0, len));
}

/* Salt hashes a random number up to the value, which can be guessed. This hashes 256 bits. */
static struct value *run_random_hash(struct render *r, const struct call *c) {
    enum digest_type type;
    if (digest_type_named(jinja_str_or(r, c->arg[0], "md5"), &type, r->err) < 0)
        jinja_rethrow(r);
    return hex_digest(r, type, random_bytes(r, 32));
}

static struct value *run_gen_mac(struct render *r, const struct call *c) {
    const unsigned char *bytes = (const unsigned char *)random_bytes(r, 3).data;
    return value_printf(r->arena, "%s:%02X:%02X:%02X", jinja_need_str(r, c->self).data, bytes[0],
                        bytes[1], bytes[2]);
}

const struct builtin jinja_digest_filters[] = {
    {"base64_decode", .run = run_base64_decode},
    {"base64_encode", .run = run_base64_encode},
    {"gen_mac", .run = run_gen_mac},
    {"hmac", run_hmac, {"shared_secret", "challenge_hmac"}, .required = 2},
    {"hmac_compute", run_hmac, {"shared_secret"}, .required = 1},
    {"md5", run_digest, .variant = DIGEST_MD5},
    {"rand_str", run_random_hash, .parameters = {"hash_type"}},
    {"random_hash", run_random_hash, .parameters = {"hash_type"}},
    {"random_str", .run = run_random_str},
    {"sha1", run_digest, .variant = DIGEST_SHA1},
    {"sha256", run_digest, .variant = DIGEST_SHA256},
    {"sha512", run_digest, .variant = DIGEST_SHA512},
    {"uuid", .run = run_uuid},
    {0},
};
