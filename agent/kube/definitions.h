/* Objects as values: reading their definitions, and comparing two. Nothing here needs a cluster. */
#pragma once
#include "agent/kube/change.h"

/* A list of fresh maps, each with an apiVersion, a kind and a map of metadata. */
struct value *kube_definitions(struct function_context *ctx, const struct kube_wish *wish,
                               const char *name, struct error *err);
/* Equal in all but what the server and its controllers keep. `before` may be NULL. */
bool kube_same(struct arena *arena, const struct value *before, const struct value *after);
