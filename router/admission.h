/* What a master answers a child that enrols, by its config and its keyring. */
#pragma once
#include "conf/conf.h"
#include "topology/core.h"

/* Fills in `verdict`. Without `has_room`, even an accepted child must come back later. */
void admission_judge(struct core *core, const struct conf *conf, bool has_room,
                     const struct message *request, struct message *verdict);
