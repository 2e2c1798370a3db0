#include "topology/survey.h"

#include <stdlib.h>

enum {
    NOTABLE_SKEW_S = 2
};

struct survey {
    struct arena *arena;
    struct table by_path;
    struct place **places;
    size_t len, cap;
    enum survey_filter filter;
    size_t max_agents;
};

bool route_is_up(const struct route *route) {
    return route->status.state == ROUTE_UP;
}

bool route_is_in_use(const struct route *route) {
    return route == route->node->routes && node_is_up(route->node);
}

bool route_has_conflict(const struct route *route) {
    return !route->node->pinned || route->node->rival || route->status.state == ROUTE_CONFLICT;
}

static struct str path_of(const void *place) {
    return ((const struct place *)place)->path;
}

static struct place *place_at(struct survey *survey, struct str path) {
    struct place *place = table_find(&survey->by_path, path);
    if (place)
        return place;
    place = arena_alloc(survey->arena, sizeof *place);
    place->path = arena_str(survey->arena, path);
    if (path.len)
        place->parent = place_at(
            survey, str_slice(path, 0, path.len - path_hop(path, path_hops(path) - 1).len));
    table_add(&survey->by_path, place);
    survey->places = arena_grow(survey->arena, survey->places, survey->len, &survey->cap,
                                sizeof *survey->places);
    return survey->places[survey->len++] = place;
}

static bool is_troubled(const struct route *route) {
    return !route_is_up(route) || route_has_conflict(route) || node_clone_route(route->node) ||
           llabs(route->status.skew_s) >= NOTABLE_SKEW_S;
}

static int compare_agents(const void *left, const void *right) {
    const struct route *a = *(const struct route *const *)left,
                       *b = *(const struct route *const *)right;
    int order = is_troubled(b) - is_troubled(a);
    return order ? order : str_compare(node_address(a->node), node_address(b->node));
}

static void keep_the_first(const struct survey *survey, struct place *place) {
    if (place->agent_count > 1)
        qsort(place->agents, place->agent_count, sizeof *place->agents, compare_agents);
    if (place->agent_count > survey->max_agents) {
        place->agents_omitted += place->agent_count - survey->max_agents;
        place->agent_count = survey->max_agents;
    }
}

/* The list is cut whenever it doubles, after which most agents lose to its last at once. */
static void list_agent(const struct survey *survey, struct place *place,
                       const struct route *route) {
    size_t max = survey->max_agents;
    if (survey->filter != SURVEY_ALL && route_is_up(route) != (survey->filter == SURVEY_UP))
        return;
    if (max == 0 ||
        (place->agents_omitted && compare_agents(&route, &place->agents[max - 1]) > 0)) {
        place->agents_omitted++;
        return;
    }
    place->agents = arena_grow(survey->arena, place->agents, place->agent_count, &place->agent_cap,
                               sizeof *place->agents);
    place->agents[place->agent_count++] = route;
    if (place->agent_count / 2 >= max)
        keep_the_first(survey, place);
}

static void count(struct tally *tally, const struct route *route) {
    (*(route_is_up(route) ? &tally->up : &tally->down))++;
}

static void degrade(struct place *place) {
    for (; place && !place->degraded; place = place->parent)
        place->degraded = true;
}

static void add_agent(const struct survey *survey, struct place *place, const struct route *route) {
    list_agent(survey, place, route);
    if (!route->node->pinned)
        return;
    count(&place->direct, route);
    /* Routes come best first, so the first to pass through a place decides how it counts there. */
    for (; place && place->last_counted != route->node; place = place->parent) {
        place->last_counted = route->node;
        count(&place->below, route);
    }
}

static void add_relay(struct survey *survey, const struct route *route) {
    struct place *place =
        place_at(survey, str_of(arena_printf(survey->arena, "%s%s", atom_str(route->path).data,
                                             route->node->address)));
    if (!place->route)
        place->route = route;
}

static int compare_places(const void *a, const void *b) {
    return str_compare(address_name((*(struct place *const *)a)->path),
                       address_name((*(struct place *const *)b)->path));
}

struct place *survey_new(const struct roster *roster, enum survey_filter filter, size_t max_agents,
                         struct arena *arena) {
    struct survey survey = {arena, {.key_of = path_of}, .filter = filter, .max_agents = max_agents};
    struct place *top = place_at(&survey, STR("")), *place = top;
    const struct atom *path = NULL;
    const struct node *node;
    TAILQ_FOREACH (node, &roster->nodes, in_roster) {
        for (const struct route *route = node->routes; route; route = route->next) {
            if (route->path != path)
                place = place_at(&survey, atom_str(path = route->path));
            if (!route_is_up(route))
                degrade(place);
            if (address_is_relay(node_address(node)))
                add_relay(&survey, route);
            else
                add_agent(&survey, place, route);
        }
    }
    qsort(survey.places, survey.len, sizeof *survey.places, compare_places);
    for (size_t i = survey.len; i-- > 0;) {
        place = survey.places[i];
        keep_the_first(&survey, place);
        if (place->parent) {
            place->next_sibling = place->parent->first_child;
            place->parent->first_child = place;
        }
    }
    table_free(&survey.by_path);
    return top;
}
