/* The answers that Debian's packages get to their questions. */
#pragma once
#include "agent/system/work.h"

/* A map from each package to a list of [question, type, value]. */
struct value *debconf_selections(struct function_context *ctx, struct error *err);
/* A line for debconf_feed, or NULL if a part would not stay in its place. */
const char *debconf_line(struct arena *arena, const char *package, const char *question,
                         const char *type, const char *value, struct error *err);
/* Adds the work of setting the answers in `lines`. */
void debconf_feed(struct work *work, struct str lines);
/* The same, unless all are set. Notes each question whose answer changes, and hides passwords. */
int debconf_ensure(struct work *work, struct str lines, struct error *err);
