/* The files and pillar of a relay's own runs. Each environment comes from where the relay's agents
 * would get it. Pillar comes only from the relay's own roots, since masters give it only to agents.
 */
#pragma once
#include "agent/content.h"

/* Lives in `arena`, and borrows `conf`. NULL on failure. */
const struct content_source *home_files_of_relay(struct arena *arena, const struct conf *conf,
                                                 struct error *err);
