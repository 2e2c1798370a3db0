/* Compiles one agent's pillar from a tree of SLS files and its top file. */
#pragma once
#include "render/renderer.h"

struct pillar_request {
    const char *name;
    const struct value *grains;
    const char *saltenv, *pillarenv; /* Either may be NULL. */
};

/* `renderer` reads the pillar roots. Returns a map, which is empty if there is no top file. Any
 * file that fails fails the whole: half a pillar would configure a machine wrongly. */
struct value *pillar_compile(struct arena *arena, struct renderer *renderer,
                             const struct pillar_request *request, struct error *err);
/* Makes `err`, which reads "place: cause", fit for the agent `name` to see, as a failure of the
 * pillar `what`. Returns -1. */
int pillar_fail_discreetly(const struct value *settings, const char *name, const char *what,
                           struct error *err);
/* Merges a copy of the map `addition` into `pillar`, by the strategy that `settings` name. */
void pillar_merge(struct value *pillar, const struct value *addition, const struct value *settings);
