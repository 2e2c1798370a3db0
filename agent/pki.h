/* The node's own key, kept in its pki folder beside Salt's files, which it leaves alone. */
#pragma once
#include "proto/identity.h"

/* Fails with ENOENT if the node has no key yet. */
struct identity *pki_load_new(const char *pki_dir, struct error *err);
/* Makes the folder and a key if there is none. Processes that race here end up with the same. */
struct identity *pki_ensure_new(const char *pki_dir, struct error *err);
/* Replaces the stored key with a successor of `old`. */
int pki_rotate(const char *pki_dir, const struct identity *old, struct error *err);
