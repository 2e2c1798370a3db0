/* Keeps a node connected to its parents: enrols, opens the link, and starts again when it ends. */
#pragma once
#include "router/pump.h"

struct uplinks;

/* Copies what it needs of `conf`. There may be no parents. */
struct uplinks *uplinks_new(struct pump *pump, const struct conf *conf, struct error *err);
/* Ends the links. NULL is a no-op. */
void uplinks_free(struct uplinks *uplinks);
/* Replaces `*uplinks` if the change from `before` to `after` calls for that. */
void uplinks_reconfigure(struct uplinks **uplinks, struct pump *pump, const struct conf *before,
                         const struct conf *after);
/* A list of {host, up, problem}. */
struct value *uplinks_describe(const struct uplinks *uplinks, struct arena *arena);
