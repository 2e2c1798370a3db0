/* The `file` section of `external_auth`: a file with a user and a password on each line. */
#pragma once
#include "base/digest.h"
#include "base/value.h"

enum password_form {
    PASSWORD_PLAIN,
    PASSWORD_DIGEST,
    PASSWORD_HTPASSWD,
    PASSWORD_HTDIGEST,
};

struct password_file {
    const char *path;
    enum password_form form;
    enum digest_type digest;
    const char *realm; /* Of PASSWORD_HTDIGEST. */
    struct str separator;
    int64_t user_field, password_field; /* From 1. */
};

/* Reads the section's keys that start with ^, and borrows from it. */
int password_file_describe(const struct value *section, struct password_file *file,
                           struct error *err);
/* 1 if `text`, which is the file's, gives the user this password, and 0 if not. Fails if the user's
 * hash is of a kind that cannot be checked. */
int password_file_check(const struct password_file *file, struct str text, const char *user,
                        const char *password, struct error *err);
