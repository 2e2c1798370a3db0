/* The hosts file. An edit rewrites only the lines that it concerns. Each call is O(lines). */
#pragma once
#include "agent/system/textfile.h"

/* /etc/hosts, or what the `hosts.file` setting names. Edits stay in memory until hosts_store. */
int hosts_load(struct function_context *ctx, struct textfile *file, struct error *err);
int hosts_store(const struct textfile *file, struct error *err);
/* A map from each address to {aliases, comment}, where a comment is optional. */
RETURNS_NONNULL struct value *hosts_table(const struct textfile *file);
/* The list of an address's names, from that table. */
RETURNS_NONNULL struct value *hosts_names(const struct value *table, const char *ip);

/* These refuse an address, name or comment that would not read back as it is. */
int hosts_add(struct textfile *file, const char *ip, const char *name, struct error *err);
int hosts_set_comment(struct textfile *file, const char *ip, const char *comment,
                      struct error *err);
/* Gives the address one line with the list `names`, or no line if that is empty. */
int hosts_set(struct textfile *file, const char *ip, const struct value *names, struct error *err);
void hosts_remove(struct textfile *file, const char *ip, const char *name);
