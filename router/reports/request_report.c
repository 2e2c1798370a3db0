/* The op `report`: the last state runs of a target's agents, summed by relay and then one by one.
 * The agents are sent as the caller takes them, so a long listing does not hold up the loop. */
#include "base/clock.h"
#include "router/reports/archive.h"
#include "router/requests.h"

#include <sys/param.h>

/* The worst comes last. */
enum status {
    STATUS_OK,
    STATUS_CHANGED,
    STATUS_NEVER,
    STATUS_DRIFTED,
    STATUS_OVERDUE,
    STATUS_FAILED,
    STATUS_END,
};

static const char *const status_names[STATUS_END] = {"ok",      "changed", "never",
                                                     "drifted", "overdue", "failed"};

struct tally {
    int64_t by_status[STATUS_END], down;
};

struct report {
    struct archive *archive;
    int64_t now, overdue_s;
    bool detail;
    uint64_t ticket;
    struct node **listed; /* Those from `next` on are held. */
    size_t next, len;
};

static bool is_overdue(const struct report *report, const struct run_digest *run) {
    int64_t limit = report->overdue_s ?: run->overdue_s;
    return limit && report->now - run->ended > limit;
}

static enum status status_of(const struct report *report, const struct run_digest *run) {
    if (!run)
        return STATUS_NEVER;
    if (run->failed || run->broken)
        return STATUS_FAILED;
    if (is_overdue(report, run))
        return STATUS_OVERDUE;
    if (!run->changed && !run->pending)
        return STATUS_OK;
    return run->test ? STATUS_DRIFTED : STATUS_CHANGED;
}

static struct str path_of(const struct node *node) {
    return node->routes ? atom_str(node->routes->path) : STR("");
}

static struct tally *tally_at(struct value *tallies, struct str path) {
    struct arena *arena = tallies->map.arena;
    struct value *found = value_find_str(tallies, path);
    if (!found) {
        found = value_object(arena, NULL, arena_alloc(arena, sizeof(struct tally)));
        value_put(tallies, value_str(arena, path), found);
    }
    return found->object.data;
}

/* Adds what hangs directly at each path to every place above it. */
static struct value *sum_upward(const struct value *direct) {
    struct value *sums = value_map(direct->map.arena);
    tally_at(sums, STR(""));
    for (size_t i = 0; i < direct->map.len; i++) {
        struct str path = direct->map.entries[i].key->str;
        const struct tally *own = direct->map.entries[i].value->object.data;
        for (size_t len = 0; len <= path.len; len++) {
            if (len && path.data[len - 1] != '/')
                continue;
            struct tally *sum = tally_at(sums, str_slice(path, 0, len));
            for (enum status status = 0; status < STATUS_END; status++)
                sum->by_status[status] += own->by_status[status];
            sum->down += own->down;
        }
    }
    value_sort_keys(sums);
    return sums;
}

static struct value *describe_places(struct arena *arena, const struct value *sums) {
    struct value *places = value_list(arena);
    for (size_t i = 0; i < sums->map.len; i++) {
        const struct tally *tally = sums->map.entries[i].value->object.data;
        struct value *place = value_map(arena);
        int64_t agents = 0;
        value_set(place, "path", sums->map.entries[i].key);
        for (enum status status = 0; status < STATUS_END; status++) {
            value_set_int(place, status_names[status], tally->by_status[status]);
            agents += tally->by_status[status];
        }
        value_set_int(place, "agents", agents);
        value_set_int(place, "down", tally->down);
        value_append(places, place);
    }
    return places;
}

static struct value *describe_agent(const struct report *report, const struct node *node,
                                    struct arena *arena) {
    const struct run_digest *run = archive_last_run(report->archive, node);
    struct value *agent = value_map(arena);
    value_set_str(agent, "name", node_address(node));
    value_set_str(agent, "path", path_of(node));
    value_set_bool(agent, "up", node_is_up(node));
    value_set_text(agent, "status", status_names[status_of(report, run)]);
    if (!run)
        return agent;
    value_set_int(agent, "ended", run->ended);
    value_set_bool(agent, "overdue", is_overdue(report, run));
    value_set_bool(agent, "test", run->test);
    value_set_int(agent, "total", run->total);
    value_set_int(agent, "changed", run->changed);
    value_set_int(agent, "failed", run->failed);
    value_set_int(agent, "pending", run->pending);
    if (report->detail)
        value_set(agent, "run",
                  archive_read_record(report->archive, node, arena) ?: value_null(arena));
    return agent;
}

static int send_agents(struct request *request, struct error *err) {
    struct report *report = request->state;
    const struct db *db = archive_db(report->archive);
    if (db_committed(db) < report->ticket)
        return db_problem(db) ? error_set(err, "the master %s", db_problem(db)) : REPLY_GOES_ON;
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    while (report->next < report->len && request_has_room(request)) {
        struct node *node = report->listed[report->next++];
        request_send_item(request, describe_agent(report, node, scratch));
        node_release(node);
        arena_reset(scratch);
    }
    return report->next < report->len ? REPLY_GOES_ON : REPLY_COMPLETE;
}

static void release_listed(void *data) {
    const struct report *report = data;
    for (size_t i = report->next; i < report->len; i++)
        node_release(report->listed[i]);
}

static int read_least_listed(const struct request *request, enum status *least, struct error *err) {
    struct str which = str_of(value_get_text(request->fields, "agents", "all"));
    *least = str_is(which, "all")        ? STATUS_OK
             : str_is(which, "troubled") ? STATUS_NEVER
                                         : STATUS_END;
    return *least != STATUS_END || str_is(which, "none")
               ? 0
               : error_set(err, "agents must be all, troubled or none");
}

/* Counts the selection, and leaves in it only the agents that are to be listed. */
static struct value *count_and_narrow(const struct report *report, struct selection *selection,
                                      enum status least, struct arena *arena) {
    struct value *direct = value_map(arena);
    size_t kept = 0;
    for (size_t i = 0; i < selection->len; i++) {
        struct node *node = selection->nodes[i];
        enum status status = status_of(report, archive_last_run(report->archive, node));
        struct tally *tally = tally_at(direct, path_of(node));
        tally->by_status[status]++;
        tally->down += !node_is_up(node);
        if (status >= least)
            selection->nodes[kept++] = node_hold(node);
    }
    selection->len = kept;
    return describe_places(arena, sum_upward(direct));
}

int request_report(struct request *request, struct error *err) {
    const struct master *master = request->server;
    struct selection selection;
    enum status least;
    int status = read_least_listed(request, &least, err) < 0
                     ? -1
                     : request_resolve(request, &selection, err);
    if (status != 0)
        return status;
    int64_t overdue_s = value_get_int(request->fields, "overdue_s", 0);
    struct report *report = request->state = arena_alloc(request->arena, sizeof *report);
    *report = (struct report){master->archive, clock_wall_us() / 1000000, MAX(overdue_s, 0),
                              .detail = value_truthy(value_get(request->fields, "detail"))};
    struct value *head = value_map(request->arena);
    value_set_text(head, "master", master->conf->id);
    value_set_int(head, "now", report->now);
    value_set(head, "warnings", selection.warnings);
    value_set(head, "relays", count_and_narrow(report, &selection, least, request->arena));
    request_send_item(request, head);

    selection_sort(&selection);
    report->listed = selection.nodes;
    report->len = selection.len;
    report->ticket = report->detail ? db_hurry(archive_db(master->archive)) : 0;
    arena_defer(request->arena, release_listed, report);
    request->step = send_agents;
    return send_agents(request, err);
}
