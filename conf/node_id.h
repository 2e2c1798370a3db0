/* The name of a node whose config gives none. */
#pragma once
#include "conf/conf.h"

/* Sets `id` in the settings if it is missing, and applies `append_domain`. The name comes from a
 * minion_id file, else from the host. Only for an agent can that involve DNS. */
int node_id_settle(struct conf *conf, struct error *err);
/* Writes a name that came from the host to minion_id, so that it outlasts a change of host name. */
int node_id_remember(const struct conf *conf, struct error *err);
