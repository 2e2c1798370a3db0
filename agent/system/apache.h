/* The links by which Debian's Apache turns its modules, sites and pieces of configuration on. */
#pragma once
#include "agent/system/work.h"

enum apache_kind {
    APACHE_MOD,
    APACHE_SITE,
    APACHE_CONF,
};

/* `name` may end with .conf or .load. */
bool apache_is_enabled(struct arena *arena, enum apache_kind kind, const char *name);
/* Adds a2enmod or one of its kin to `work`, unless there is no need. */
int apache_switch(struct work *work, enum apache_kind kind, const char *name, bool on,
                  struct error *err);
