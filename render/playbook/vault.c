/* After a header line comes, in hex, three lines that are in hex again: a salt, an HMAC-SHA256 of
 * the ciphertext, and the padded text under AES-256-CTR. PBKDF2 gives both keys and the counter. */
#include "render/playbook/vault.h"

#include "base/library.h"
#include "base/utf8.h"

#include <limits.h>
#include <sodium.h>

enum {
    ROUNDS = 10000,
    BLOCK_BYTES = 16,
};

struct keys {
    unsigned char cipher[32], mac[32], counter[BLOCK_BYTES];
};

static struct {
    int (*derive)(const char *password, int password_len, const void *salt, int salt_len,
                  int rounds, const void *digest, int len, void *out);
    const void *(*sha256)(void);
    const void *(*aes)(void);
    void *(*context_new)(void);
    void (*context_free)(void *context);
    int (*init)(void *context, const void *cipher, void *engine, const void *key, const void *iv);
    int (*update)(void *context, void *out, int *out_len, const void *in, int in_len);
} crypto;

bool vault_is_sealed(struct str text) {
    return str_starts_with(utf8_without_bom(text), STR("$ANSIBLE_VAULT;"));
}

static bool from_hex(struct arena *arena, struct str hex, struct str *bytes) {
    unsigned char *out = arena_alloc(arena, hex.len / 2 + 1);
    *bytes = str_bytes(out, 0);
    return hex.len && hex.len < INT_MAX &&
           sodium_hex2bin(out, hex.len / 2, hex.data, hex.len, " \t\r\n", &bytes->len, NULL) == 0;
}

static struct value *decrypt(struct arena *arena, const struct keys *keys, struct str sealed) {
    unsigned char *plain = arena_alloc(arena, sealed.len);
    void *context = crypto.context_new();
    int len = 0;
    bool done = context && crypto.init(context, crypto.aes(), NULL, keys->cipher, keys->counter) &&
                crypto.update(context, plain, &len, sealed.data, (int)sealed.len);
    crypto.context_free(context);
    if (!done || !len || plain[len - 1] > len)
        return NULL;
    return value_str(arena, str_bytes(plain, (size_t)(len - plain[len - 1])));
}

static struct value *try_password(struct arena *arena, struct str password, struct str salt,
                                  struct str mac, struct str sealed) {
    struct keys keys;
    struct value *plain = NULL;
    if (crypto.derive(password.data, (int)password.len, salt.data, (int)salt.len, ROUNDS,
                      crypto.sha256(), sizeof keys, &keys) &&
        crypto_auth_hmacsha256_verify((const unsigned char *)mac.data,
                                      (const unsigned char *)sealed.data, sealed.len,
                                      keys.mac) == 0)
        plain = decrypt(arena, &keys, sealed);
    sodium_memzero(&keys, sizeof keys);
    return plain;
}

struct value *vault_open(struct arena *arena, struct str text, const struct value *passwords,
                         struct error *err) {
    struct str header = STR(""), body, parts[3], line;
    str_next_field(&text, '\n', &header);
    bool whole = str_find(header, STR(";AES256")) >= 0 && from_hex(arena, str_trim(text), &body);
    for (size_t i = 0; whole && i < COUNT_OF(parts); i++)
        whole = str_next_field(&body, '\n', &line) && from_hex(arena, line, &parts[i]);
    if (!whole || parts[1].len != crypto_auth_hmacsha256_BYTES) {
        error_set(err, "the vault is damaged, or of a format other than AES256");
        return NULL;
    }
    if (library_load("libcrypto.so.3", "",
                     "PKCS5_PBKDF2_HMAC EVP_sha256 EVP_aes_256_ctr EVP_CIPHER_CTX_new "
                     "EVP_CIPHER_CTX_free EVP_DecryptInit_ex EVP_DecryptUpdate",
                     &crypto, err) < 0)
        return NULL;
    for (size_t i = 0; i < passwords->list.len; i++) {
        struct value *plain =
            try_password(arena, passwords->list.items[i]->str, parts[0], parts[1], parts[2]);
        if (plain)
            return plain;
    }
    error_set(err, passwords->list.len
                       ? "no vault password that was given opens it"
                       : "it is in a vault: give --vault-password-file or --ask-vault-pass");
    return NULL;
}
