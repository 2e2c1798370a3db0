/* Holds a master's roster against the truth. Behind a link that is down, any history will do. */
#include "topology/tests/sim_private.h"

static bool is_linked(const struct host *child, const struct host *parent) {
    for (size_t i = 0; i < child->dialer_count; i++)
        if (net_is_sound(child->dialers[i].end) && child->dialers[i].end->other->host == parent)
            return true;
    return false;
}

static const struct route *find_route(const struct node *node, struct str path) {
    const struct route *route = node ? node->routes : NULL;
    while (route && !str_equal(atom_str(route->path), path))
        route = route->next;
    return route;
}

struct audit {
    const struct roster *roster;
    struct buf path;
    size_t up; /* Routes that should be. */
    const char *mistake;
};

/* `relay` lies at the end of the audit's path, every link of which is up. */
static void audit_below(struct audit *audit, const struct host *relay) {
    struct sim *sim = relay->sim;
    for (const struct host *child = relay + 1; child < sim->hosts + sim->host_count; child++) {
        const struct node *node = roster_find(audit->roster, child->address);
        const struct route *route = find_route(node, buf_str(&audit->path));
        bool accepted = keyring_holder(&relay->core->subtree->keyring, child->address) != NULL;
        if (accepted != (route != NULL))
            audit->mistake = accepted ? "its roster lacks a route" : "its roster has a deleted key";
        if (!route || !is_linked(child, relay))
            continue;
        audit->up++;
        if (route->status.state != ROUTE_UP || route->status.instance != child->core->self.instance)
            audit->mistake = "its roster has a live node as down, or as another process";
        if (node->serial != child->card_serial || !node->grains || node_clone_route(node))
            audit->mistake = "its roster has old grains, or a false clone";
        if (child->core->subtree) {
            buf_add(&audit->path, child->address);
            audit_below(audit, child);
            audit->path.len -= child->address.len;
        }
    }
}

const char *roster_unfinished(struct host *host) {
    for (size_t i = 0; i < host->dialer_count; i++)
        if (!net_is_sound(host->dialers[i].end))
            return "one of its links is not up";
    if (!host->core->subtree)
        return NULL;
    struct audit audit = {.roster = &host->core->subtree->roster};
    audit_below(&audit, host);
    buf_free(&audit.path);
    const struct node *node;
    TAILQ_FOREACH (node, &audit.roster->nodes, in_roster)
        for (const struct route *route = node->routes; route; route = route->next)
            audit.up -= route->status.state == ROUTE_UP;
    return !audit.mistake && audit.up ? "its roster has a dead route as up" : audit.mistake;
}
