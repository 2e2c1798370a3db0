/* Reads what ansible-vault has encrypted: formats 1.1 and 1.2. Loads libcrypto on first use. */
#pragma once
#include "base/error.h"
#include "base/value.h"

bool vault_is_sealed(struct str text);
/* Tries each string of the list `passwords`, at a few milliseconds each. Returns a string. */
struct value *vault_open(struct arena *arena, struct str text, const struct value *passwords,
                         struct error *err);
