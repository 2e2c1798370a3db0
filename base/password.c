#include "base/password.h"

#include "base/library.h"

const char *password_hash(struct arena *arena, const char *password, const char *setting,
                          struct error *err) {
    struct {
        char *(*hash)(const char *password, const char *setting);
        char *(*new_salt)(const char *prefix, unsigned long cost, const char *random, int len);
    } libcrypt = {0};
    if (library_load("libcrypt.so.1", "", "crypt crypt_gensalt", &libcrypt, err) < 0)
        return NULL;
    /* A hash that starts with a star is libcrypt's way to fail. */
    const char *made = setting && *setting == '$' ? libcrypt.hash(password, setting) : NULL;
    if ((!made || *made == '*') && (setting = libcrypt.new_salt("$6$", 0, NULL, 0)))
        made = libcrypt.hash(password, setting);
    if (made && *made != '*')
        return arena_printf(arena, "%s", made);
    error_format_errno(err, "hashing the password");
    return NULL;
}
