/* Hashes for /etc/shadow, through libcrypt, which is loaded on first use. */
#pragma once
#include "base/arena.h"
#include "base/error.h"

/* `setting` is an earlier hash, whose method and salt are then used; if it is NULL or no hash,
 * those are SHA-512 and a new salt. NULL on failure. */
const char *password_hash(struct arena *arena, const char *password, const char *setting,
                          struct error *err);
