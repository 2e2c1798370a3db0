/* The gpg renderer: secrets that lie in a tree as PGP messages, decrypted by the `gpg` program. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* Replaces each armoured message in the strings of `*value`, at any depth, by its plain text. Keys
 * are left alone. One message that cannot be decrypted fails the whole. The keyring is the
 * `gpg_keydir` of `settings`. Starts a process for each distinct message. */
int gpg_decrypt_all(struct arena *arena, const struct value *settings, struct value **value,
                    struct error *err);
