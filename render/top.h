/* Top files: which SLS files an agent gets, from which environments. */
#pragma once
#include "render/renderer.h"
#include "topology/match.h"

struct top_subject {
    const char *name;
    const struct value *grains, *pillar; /* Either may be NULL. */
};

/* Returns whether the target matches, or -1 if it is malformed. */
int top_target_matches(const struct match_query *query, const struct top_subject *subject,
                       struct error *err);

struct top_request {
    struct top_subject subject;
    const char
        *env; /* If not NULL, the only one whose top file is read and whose section counts. */
    const char *path; /* NULL for the setting `state_top`. */
};

/* Both return a map from each environment to its list of SLS names, which may be globs. It is empty
 * if there is no top file. State trees follow `top_file_merging_strategy` and its kin. */
struct value *top_for_states(struct arena *arena, struct renderer *renderer,
                             const struct top_request *request, struct error *err);
/* Pillar takes every top file, and heeds `order`. Each "env:name" that `ignore_missing` covers
 * becomes a key of the map `optional`. */
struct value *top_for_pillar(struct arena *arena, struct renderer *renderer,
                             const struct top_request *request, struct value *optional,
                             struct error *err);
/* What that matches against: a map from each environment to its targets and their entries. */
struct value *top_merged_for_pillar(struct arena *arena, struct renderer *renderer,
                                    const struct top_request *request, struct error *err);
