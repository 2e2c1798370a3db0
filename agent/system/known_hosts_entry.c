#include "agent/system/known_hosts_entry.h"

#include "agent/system/texts.h"
#include "base/base64.h"
#include "base/digest.h"

#include <ctype.h>
#include <strings.h>

#define SHA1_BYTES 20
#define SHA1_BLOCK_BYTES 64
#define HASHED "|1|"

const char *known_host_label(struct arena *arena, const struct known_host *host) {
    char *label = host->port && host->port != 22
                      ? arena_printf(arena, "[%s]:%lld", host->hostname, (long long)host->port)
                      : arena_printf(arena, "%s", host->hostname);
    for (char *c = label; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return label;
}

/* One half of an HMAC. `sum` may be where `text` is. */
static int keyed_sum(const char salt[SHA1_BYTES], char pad, struct str text, char sum[SHA1_BYTES],
                     struct error *err) {
    CLEANUP(buf_free) struct buf input = {0};
    char hex[DIGEST_HEX_SIZE];
    for (size_t i = 0; i < SHA1_BLOCK_BYTES; i++)
        buf_add_char(&input, (char)((i < SHA1_BYTES ? salt[i] : 0) ^ pad));
    buf_add(&input, text);
    if (digest_str(DIGEST_SHA1, buf_str(&input), hex, err) < 0)
        return -1;
    return sodium_hex2bin((unsigned char *)sum, SHA1_BYTES, hex, strlen(hex), NULL, NULL, NULL);
}

static const char *hash_with(struct arena *arena, const char salt[SHA1_BYTES], const char *label,
                             struct error *err) {
    char sum[SHA1_BYTES];
    if (keyed_sum(salt, 0x36, str_of(label), sum, err) < 0 ||
        keyed_sum(salt, 0x5C, str_bytes(sum, sizeof sum), sum, err) < 0)
        return NULL;
    CLEANUP(buf_free) struct buf text = {0};
    buf_add_text(&text, HASHED);
    base64_add(&text, str_bytes(salt, SHA1_BYTES));
    buf_add_char(&text, '|');
    base64_add(&text, str_bytes(sum, sizeof sum));
    return arena_str(arena, buf_str(&text)).data;
}

const char *known_host_hashed(struct arena *arena, const char *label, struct error *err) {
    char salt[SHA1_BYTES];
    randombytes_buf(salt, sizeof salt);
    return hash_with(arena, salt, label, err);
}

static bool names_host(struct arena *arena, const char *names, const char *label) {
    if (!str_starts_with(str_of(names), STR(HASHED)))
        return strcasestr(arena_printf(arena, ",%s,", names), arena_printf(arena, ",%s,", label));
    CLEANUP(buf_free) struct buf salt = {0};
    struct error ignored;
    const char *encoded = names + strlen(HASHED);
    if (!base64_decode(&salt, str_bytes(encoded, strcspn(encoded, "|"))) || salt.len != SHA1_BYTES)
        return false;
    const char *hashed = hash_with(arena, salt.data, label, &ignored);
    return hashed && strcmp(hashed, names) == 0;
}

static bool sum_key(const char *key, enum digest_type type, char hex[DIGEST_HEX_SIZE]) {
    CLEANUP(buf_free) struct buf bytes = {0};
    struct error ignored;
    return base64_decode(&bytes, str_of(key)) && bytes.len &&
           digest_str(type, buf_str(&bytes), hex, &ignored) == 0;
}

struct value *known_host_parse(struct arena *arena, struct str line, const char *label,
                               const char *hash_type) {
    const struct value *words = texts_words(arena, line);
    enum digest_type type;
    struct error ignored;
    char hex[DIGEST_HEX_SIZE];
    if (digest_type_named(str_of(hash_type), &type, &ignored) < 0)
        type = DIGEST_SHA256;
    if (words->list.len < 3 || !names_host(arena, texts_at(words, 0), label) ||
        !sum_key(texts_at(words, 2), type, hex))
        return NULL;
    CLEANUP(buf_free) struct buf fingerprint = {0};
    for (size_t i = 0; hex[i]; i += 2)
        buf_printf(&fingerprint, "%s%.2s", i ? ":" : "", hex + i);
    struct value *entry = value_map(arena);
    value_set_text(entry, "hostname", texts_at(words, 0));
    value_set_text(entry, "key", texts_at(words, 2));
    value_set_text(entry, "enc", texts_at(words, 1));
    value_set_str(entry, "fingerprint", buf_str(&fingerprint));
    return entry;
}

bool known_host_has_fingerprint(struct arena *arena, const char *key, const char *fingerprint) {
    CLEANUP(buf_free) struct buf wanted = {0};
    if (str_starts_with(str_of(fingerprint), STR("SHA256:"))) {
        CLEANUP(buf_free) struct buf bytes = {0};
        const char *encoded = fingerprint + strlen("SHA256:");
        base64_decode(&bytes,
                      str_of(arena_printf(arena, "%.*s=", (int)strcspn(encoded, "="), encoded)));
        for (size_t i = 0; i < bytes.len; i++)
            buf_printf(&wanted, "%02x", (unsigned char)bytes.data[i]);
    } else {
        fingerprint += str_starts_with(str_of(fingerprint), STR("MD5:")) ? strlen("MD5:") : 0;
        buf_add_text(&wanted, texts_join(arena, texts_split(arena, str_of(fingerprint), ':'), ""));
    }
    enum digest_type type;
    char hex[DIGEST_HEX_SIZE];
    return digest_type_of_length(wanted.len, &type) && sum_key(key, type, hex) &&
           strcasecmp(hex, buf_text(&wanted)) == 0;
}
