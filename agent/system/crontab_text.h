/* What crontab.c needs of the layout. */
#pragma once
#include "agent/system/crontab.h"

extern const char *const crontab_fields[CRONTAB_FIELDS];

/* Entries that are None are left out. */
RETURNS_NONNULL const char *crontab_render(struct arena *arena, const struct value *tab);
/* A comment as it reads back from the file. */
RETURNS_NONNULL const char *crontab_plain_comment(struct arena *arena, const char *comment);
