/* The roster seen as a tree: each place where a relay hangs, with what lies below it. A relay with
 * two parents hangs in two places. */
#pragma once
#include "topology/roster.h"

enum survey_filter {
    SURVEY_ALL,
    SURVEY_UP,
    SURVEY_DOWN,
};

struct tally {
    int64_t up, down;
};

struct place {
    struct str path; /* That of its children. Empty for the master itself. */
    struct place *parent, *first_child, *next_sibling; /* Siblings are in order of name. */
    const struct route *route; /* NULL for the master, and for a relay that is itself unreported. */
    struct tally direct, below;  /* Agents. `below` counts each once, however many paths it has. */
    bool degraded;               /* Something below it is down. */
    const struct route **agents; /* Its own: troubled ones first, then by name. */
    size_t agent_count, agents_omitted;

    size_t agent_cap;
    const struct node *last_counted;
};

/* Returns the master's own place, which lives in `arena` and points into the roster. Each place
 * lists up to `max_agents` of those that pass the filter. O(routes). */
struct place *survey_new(const struct roster *roster, enum survey_filter filter, size_t max_agents,
                         struct arena *arena);

bool route_is_up(const struct route *route);
bool route_is_in_use(const struct route *route);
/* Whether two keys claim the name of the route's node. */
bool route_has_conflict(const struct route *route);
