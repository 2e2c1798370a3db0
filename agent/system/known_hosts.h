/* The SSH keys by which hosts are known, for one user or for all. A user's file is handled with the
 * care that ssh_keys.h describes. */
#pragma once
#include "agent/system/work.h"

struct known_host {
    const char *user, *hostname, *key, *fingerprint, *enc, *config, *hash_type;
    int64_t port, timeout;
    bool hashed;
};

#define KNOWN_HOST_USER                                                                            \
    ARG(struct known_host, user, ARG_TEXT, "Whose file. By default the system's.")
/* The rows that a table for that struct ends with, after those for the user and the host. */
extern const struct arg_spec known_host_spec[];

/* The host's entries, each {hostname, key, enc, fingerprint}. */
struct value *known_hosts_find(struct function_context *ctx, const struct known_host *host,
                               struct error *err);
/* Whether any of those entries has the wanted key or fingerprint, if there is one. */
bool known_hosts_satisfy(struct arena *arena, const struct value *entries,
                         const struct known_host *host);
/* These add the work, if any, and note the entries as "old" and "new". A host whose key is not
 * given is asked for it only when the work is done. */
int known_hosts_set(struct work *work, const struct known_host *host, struct error *err);
int known_hosts_remove(struct work *work, const struct known_host *host, struct error *err);
