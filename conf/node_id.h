/* The name of a node whose config gives none. */
#pragma once
#include "conf/conf.h"

/* Sets `id` in `settings` if it is missing, and applies `append_domain`. The name comes from a
 * minion_id file, else from the host. Only for an agent can that involve DNS. */
int node_id_settle(struct value *settings, enum conf_kind kind, const char *folder,
                   struct error *err);
