/* One line of a known_hosts file. */
#pragma once
#include "agent/system/known_hosts.h"

/* The host as ssh looks for it: in lower case, and as "[name]:port" unless the port is 22. */
RETURNS_NONNULL const char *known_host_label(struct arena *arena, const struct known_host *host);
/* The label in the hashed form, under a fresh salt. */
const char *known_host_hashed(struct arena *arena, const char *label, struct error *err);
/* {hostname, key, enc, fingerprint}, or NULL unless the line has a key for `label` itself.
 * Patterns, authorities and revocations never count. */
struct value *known_host_parse(struct arena *arena, struct str line, const char *label,
                               const char *hash_type);
/* Takes hex with or without colons, or OpenSSH's "SHA256:..." and "MD5:...". */
bool known_host_has_fingerprint(struct arena *arena, const char *key, const char *fingerprint);
