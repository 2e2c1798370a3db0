/* The links in /etc/alternatives, through update-alternatives. */
#pragma once
#include "agent/system/work.h"

struct alternative {
    const char *name, *link, *path;
    struct value *priority;
};

extern const struct arg_spec alternative_name_spec[], alternative_path_spec[],
    alternative_install_spec[];

/* The tool, for `action` (as in "--set") with whichever arguments `args` has. NULL for a bad name.
 */
struct program *alternatives_tool(struct function_context *ctx, const char *action,
                                  const struct alternative *args, struct error *err);
/* What the tool says of the group. Empty if there is none. */
const char *alternatives_display(struct function_context *ctx, const char *name, struct error *err);
/* Whether `path` is among the group's choices: 1, 0 or -1. */
int alternatives_has(struct function_context *ctx, const struct alternative *args,
                     struct error *err);
/* The chosen path, or False. */
RETURNS_NONNULL struct value *alternatives_current(struct arena *arena, const char *name);
