/* Target expressions, compiled once and tried on many agents. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

enum match_source {
    MATCH_GRAINS,
    MATCH_PILLAR,
};

/* One agent, as a matcher sees it. */
struct match_subject {
    struct str name; /* Terminated. */
    void *data;
    /* The packed value of one top-level key, or an empty string if there is none. The bytes must
     * stay in place, unchanged, for as long as the matcher is used, and equal values should share
     * them: a matcher remembers its verdicts by address. The key "*" asks for the whole map, whose
     * bytes need last only until the next call. */
    struct str (*lookup)(void *data, enum match_source source, struct str key);
    /* Calls `visit` with the terminated name of each relay above the agent until it returns true,
     * and returns whether it did. NULL if there are none. */
    bool (*any_relay)(void *data, bool (*visit)(void *visitor, struct str relay), void *visitor);
};

struct match_query {
    /* glob, list, pcre, grain, grain_pcre, pillar, pillar_pcre, pillar_exact, ipcidr, nodegroup,
     * compound or relay. */
    const char *type;
    const struct value *expression; /* A string; for list and compound, also a list of them. */
    const char *delimiter;          /* NULL for ":". */
    const struct value *nodegroups; /* A map, or NULL. */
    /* Reads web[01-40] as in base/hostrange.h. Top files and node groups are written for Salt, to
     * which "[1-35]" is one of four digits, so only a job's own target has this. */
    bool ranges;
    bool refuses_ambiguity; /* With `ranges`: a glob that Salt reads otherwise is an error. */
};

/* Limits on an expression, counted with its node groups written out. */
#define MATCH_MAX_BYTES ((size_t)64 << 20)
#define MATCH_MAX_TERMS 10000
#define MATCH_MAX_DEPTH 100

struct matcher;

/* The matcher lives in `arena`. A bad expression is an error that says what is wrong with it. */
struct matcher *matcher_new(struct arena *arena, const struct match_query *query,
                            struct error *err);
bool matcher_test(struct matcher *matcher, const struct match_subject *subject);
bool matcher_uses_pillar(const struct matcher *matcher);

/* A pillar target is judged in two places, so that no value need travel. */
#define MATCH_MAX_PILLAR_TERMS 256
enum match_truth {
    MATCH_FALSE,
    MATCH_OPEN, /* It turns on a verdict that is missing. */
    MATCH_TRUE,
};
/* Where the pillar is: appends a verdict for each term that uses it, "0" or "1". */
int matcher_judge_pillar(const struct matcher *matcher, const struct value *pillar,
                         struct buf *verdicts, struct error *err);
/* Where the rest is known: tests with those verdicts, which may be empty, in place of pillar. */
enum match_truth matcher_test_given(struct matcher *matcher, const struct match_subject *subject,
                                    struct str verdicts);

/* If the whole expression is a list, or a glob with no wildcard: its names, each once, so that they
 * can be looked up without a scan. Otherwise NULL. */
const struct value *matcher_exact_names(const struct matcher *matcher);
