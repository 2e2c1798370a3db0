/* Salt's roster file: the hosts that a master reaches by SSH. */
#pragma once
#include "conf/conf.h"
#include "router/ssh/target.h"

/* A map from each host's name to its entry, a map in which the master's settings and `defaults`
 * have filled the gaps. `path` is NULL for the configured file, and `defaults` may be NULL. The
 * file is rendered like an SLS, but its template can call no function. Errors name the file and the
 * line.
 */
struct value *roster_file_load(struct arena *arena, const struct conf *conf, const char *path,
                               const struct value *defaults, struct error *err);
/* The target borrows from `entry`. Fails for a field that is bad, or asks for what cannot be done.
 */
int roster_file_target(struct arena *arena, const char *name, const struct value *entry,
                       struct ssh_target *target, struct error *err);
