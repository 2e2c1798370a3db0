/* Finds what a playbook asks for that is not here, before anything runs. */
#pragma once
#include "render/playbook/play.h"

/* For the project's `form_of`. */
enum action_form review_form_of(const char *action);
/* Adds to the project's lacks the arguments that no module has, and whatever lacks in the files and
 * roles that are included by a fixed name. Calls `visit`, unless it is NULL, for each action. */
int review_play(struct project *project, struct play *play,
                int (*visit)(void *data, struct task *task), void *data, struct error *err);
/* Fails, naming each, if any of the lacks from `first` on is beyond doubt. */
int review_refuse(const struct project *project, size_t first, struct error *err);
/* " Did you mean ...?" for a module's name, or "". */
RETURNS_NONNULL const char *review_hint(struct arena *arena, const struct lack *lack);
