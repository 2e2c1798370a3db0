#include "api/password_file.h"

#include "base/base64.h"
#include "base/utf8.h"

#include <crypt.h>
#include <ctype.h>

static int read_field_number(const struct value *section, const char *key, int64_t *number,
                             struct error *err) {
    const struct value *given = value_get(section, key);
    if (value_is(given, VALUE_INT))
        *number = given->integer;
    else if (given && !(given->type == VALUE_STR && str_to_int(given->str, number)))
        *number = 0;
    return *number > 0 ? 0 : error_set(err, "%s must be a number from 1 up", key);
}

static int describe_text(const struct value *section, struct password_file *file,
                         struct error *err) {
    const char *hash = value_get_text(section, "^hashtype", "plaintext");
    file->form = strcmp(hash, "plaintext") == 0 ? PASSWORD_PLAIN : PASSWORD_DIGEST;
    file->separator = str_of(value_get_text(section, "^field_separator", ":"));
    if (file->form == PASSWORD_DIGEST && digest_type_named(str_of(hash), &file->digest, err) < 0)
        return error_wrap(err, "^hashtype");
    if (!file->separator.len)
        return error_set(err, "^field_separator is empty");
    if (read_field_number(section, "^username_field", &file->user_field, err) < 0 ||
        read_field_number(section, "^password_field", &file->password_field, err) < 0)
        return -1;
    if (file->user_field == file->password_field)
        return error_set(err, "^username_field and ^password_field must differ");
    return 0;
}

int password_file_describe(const struct value *section, struct password_file *file,
                           struct error *err) {
    const char *type = value_get_text(section, "^filetype", "text");
    *file = (struct password_file){.path = value_get_text(section, "^filename", NULL),
                                   .form = PASSWORD_HTPASSWD,
                                   .separator = STR(":"),
                                   .user_field = 1,
                                   .password_field = 2};
    if (!file->path)
        return error_set(err, "^filename is needed");
    if (strcmp(type, "text") == 0)
        return describe_text(section, file, err);
    if (strcmp(type, "htpasswd") == 0)
        return 0;
    if (strcmp(type, "htdigest") != 0)
        return error_set(err, "^filetype must be text, htpasswd or htdigest");
    file->form = PASSWORD_HTDIGEST;
    file->digest = DIGEST_MD5;
    file->password_field = 3;
    file->realm = value_get_text(section, "^realm", NULL);
    return file->realm ? 0 : error_set(err, "htdigest needs a ^realm");
}

/* Empty if the line has too few. */
static struct str field_of(const struct password_file *file, struct str line, int64_t number) {
    for (;; number--) {
        ptrdiff_t end = str_find(line, file->separator);
        if (number == 1)
            return end < 0 ? line : str_slice(line, 0, (size_t)end);
        if (end < 0)
            return STR("");
        line = str_slice(line, (size_t)end + file->separator.len, line.len);
    }
}

/* Takes a time that says nothing of where they differ. */
static bool same_secret(struct str a, struct str b) {
    unsigned char hashes[2][crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hashes[0], (const unsigned char *)a.data, a.len);
    crypto_hash_sha256(hashes[1], (const unsigned char *)b.data, b.len);
    return sodium_memcmp(hashes[0], hashes[1], sizeof hashes[0]) == 0;
}

static int check_digest(enum digest_type type, struct str stored, const char *text,
                        struct error *err) {
    char hex[DIGEST_HEX_SIZE];
    CLEANUP(freep) char *lower = str_dup(stored);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (digest_str(type, str_of(text), hex, err) < 0)
        return -1;
    return same_secret(str_of(lower), str_of(hex));
}

static int check_apache_sha(struct str encoded, const char *password, struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0}, hex = {0};
    if (!base64_decode(&bytes, encoded))
        return error_set(err, "its {SHA} hash is not base64");
    for (size_t i = 0; i < bytes.len; i++)
        buf_printf(&hex, "%02x", (unsigned char)bytes.data[i]);
    return check_digest(DIGEST_SHA1, buf_str(&hex), password, err);
}

static int check_htpasswd(struct str stored, const char *password, struct error *err) {
    if (str_starts_with(stored, STR("{SHA}")))
        return check_apache_sha(str_slice(stored, strlen("{SHA}"), stored.len), password, err);
    CLEANUP(freep) char *setting = str_dup(stored);
    CLEANUP(freep) struct crypt_data *scratch = xcalloc(1, sizeof *scratch);
    const char *hash = crypt_rn(password, setting, scratch, sizeof *scratch);
    if (!hash)
        return error_set(err, "its hash is of an unknown kind; set it anew with htpasswd -B");
    return same_secret(stored, str_of(hash));
}

static int check_stored(const struct password_file *file, struct str stored, const char *user,
                        const char *password, struct error *err) {
    if (file->form == PASSWORD_PLAIN)
        return same_secret(stored, str_of(password));
    if (file->form == PASSWORD_HTPASSWD)
        return check_htpasswd(stored, password, err);
    if (file->form == PASSWORD_DIGEST)
        return check_digest(file->digest, stored, password, err);
    CLEANUP(freep) char *joined = xasprintf("%s:%s:%s", user, file->realm, password);
    return check_digest(file->digest, stored, joined, err);
}

int password_file_check(const struct password_file *file, struct str text, const char *user,
                        const char *password, struct error *err) {
    size_t number = 0;
    for (struct str rest = utf8_without_bom(text), line; str_next_field(&rest, '\n', &line);) {
        number++;
        line = str_trim(line);
        if (str_starts_with(line, STR("#")) ||
            !str_is(field_of(file, line, file->user_field), user) ||
            (file->realm && !str_is(field_of(file, line, 2), file->realm)))
            continue;
        struct str stored = field_of(file, line, file->password_field);
        int verdict = stored.len ? check_stored(file, stored, user, password, err) : 0;
        return verdict < 0 ? error_wrap(err, "%s:%zu", file->path, number) : verdict;
    }
    return 0;
}
