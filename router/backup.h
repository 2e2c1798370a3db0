/* A backup is a folder with copies of a master's own files, in `pki/` and `cache/`. */
#pragma once
#include "conf/conf.h"

/* Makes `folder`, whole or not at all. The master may be running. */
int backup_write(const struct conf *conf, const char *folder, struct error *err);
/* The master must be stopped. Files that are replaced move to a folder called `aside`, which is
 * made beside them. Root becomes the master's user, for good, before it writes. */
int backup_restore(const struct conf *conf, const char *folder, const char *aside,
                   struct error *err);
