/* Mail aliases, in /etc/aliases or the file that the setting `aliases.file` names. */
#pragma once
#include "agent/system/work.h"

/* A map from each alias to its targets, as one text. */
struct value *aliases_list(struct function_context *ctx, struct error *err);
/* Targets as that text. */
RETURNS_NONNULL const char *aliases_join(struct arena *arena, struct arg_texts targets);
/* Adds the work, if any. Without `targets.items`, the alias is removed. */
int aliases_set(struct work *work, const char *alias, struct arg_texts targets, struct error *err);
