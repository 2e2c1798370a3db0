#include "topology/rollout.h"

#include <sys/param.h>

struct site {
    struct str address;
    int64_t held;
    struct line_list blocked;
};

/* While it has turns, a line is either ready or blocked at one site. */
struct line {
    struct str addresses;
    struct site **sites;
    size_t site_count;
    struct turn_list turns;
    STAILQ_ENTRY(line) in_list;
};

#define FIELD(name) offsetof(struct rollout_plan, name)
static const size_t plan_fields[] = {FIELD(batch),    FIELD(per_relay), FIELD(tier),
                                     FIELD(canary),   FIELD(stop_at),   FIELD(rest_ms),
                                     FIELD(stall_ms), FIELD(queue_ms)};

void plan_write(struct buf *out, const struct rollout_plan *plan) {
    for (size_t i = 0; i < COUNT_OF(plan_fields); i++)
        pack_int(out, *(const int64_t *)((const char *)plan + plan_fields[i]));
}

bool plan_read(struct str bytes, struct rollout_plan *plan) {
    struct unpacker in = {.rest = bytes};
    for (size_t i = 0; i < COUNT_OF(plan_fields); i++)
        *(int64_t *)((char *)plan + plan_fields[i]) = unpack_int(&in);
    return unpack_done(&in);
}

static bool lists_site(struct str addresses, struct str site) {
    for (struct str name; str_next_field(&addresses, '/', &name);)
        if (str_equal(name, address_name(site)))
            return true;
    return false;
}

void plan_add_sites(struct buf *out, const struct rollout_plan *plan, const struct node *node,
                    struct str issuer) {
    size_t start = out->len, tier = plan->per_relay ? (size_t)MAX(plan->tier, 1) : 1;
    for (const struct route *route = node->routes; route; route = route->next) {
        struct str path = atom_str(route->path);
        struct str site = path.len ? path_hop(path, MIN(tier, path_hops(path)) - 1) : issuer;
        if (!lists_site(str_slice(buf_str(out), start, out->len), site))
            buf_add(out, site);
        if (!plan->per_relay)
            return;
    }
}

static struct str site_key(const void *site) {
    return ((const struct site *)site)->address;
}

static struct str line_key(const void *line) {
    return ((const struct line *)line)->addresses;
}

static void free_tables(void *object) {
    struct rollout *rollout = object;
    table_free(&rollout->sites);
    table_free(&rollout->lines);
}

struct rollout *rollout_new(struct arena *arena, const struct rollout_plan *plan) {
    struct rollout *rollout = arena_alloc(arena, sizeof *rollout);
    *rollout = (struct rollout){*plan, arena, .sites.key_of = site_key, .lines.key_of = line_key};
    STAILQ_INIT(&rollout->ready);
    STAILQ_INIT(&rollout->resting);
    arena_defer(arena, free_tables, rollout);
    return rollout;
}

static struct site *site_at(struct rollout *rollout, struct str address) {
    struct site *site = table_find(&rollout->sites, address);
    if (!site) {
        site = arena_alloc(rollout->arena, sizeof *site);
        site->address = address;
        STAILQ_INIT(&site->blocked);
        table_add(&rollout->sites, site);
    }
    return site;
}

static struct line *line_for(struct rollout *rollout, struct str addresses) {
    struct line *line = table_find(&rollout->lines, addresses);
    if (line)
        return line;
    line = arena_alloc(rollout->arena, sizeof *line);
    line->addresses = arena_str(rollout->arena, addresses);
    line->site_count = path_hops(addresses);
    line->sites = arena_array(rollout->arena, line->site_count, sizeof *line->sites);
    for (size_t i = 0; i < line->site_count; i++)
        line->sites[i] = site_at(rollout, path_hop(line->addresses, i));
    STAILQ_INIT(&line->turns);
    table_add(&rollout->lines, line);
    return line;
}

struct turn *rollout_add(struct rollout *rollout, struct target *target, struct str sites) {
    struct turn *turn = arena_alloc(rollout->arena, sizeof *turn);
    turn->target = target;
    turn->line = line_for(rollout, rollout->plan.per_relay ? sites : STR(""));
    return turn;
}

void rollout_line_up(struct rollout *rollout, struct turn *turn) {
    if (STAILQ_EMPTY(&turn->line->turns))
        STAILQ_INSERT_TAIL(&rollout->ready, turn->line, in_list);
    STAILQ_INSERT_TAIL(&turn->line->turns, turn, in_line);
}

static bool has_room(const struct rollout *rollout, int64_t doubtful) {
    const struct rollout_plan *plan = &rollout->plan;
    return rollout->verdict == ROLLOUT_GOES_ON && (!plan->batch || rollout->held < plan->batch) &&
           (rollout->proven >= plan->canary || rollout->proven + rollout->held < plan->canary) &&
           (!plan->stop_at || rollout->failed + doubtful < plan->stop_at);
}

static struct site *full_site(const struct rollout *rollout, const struct line *line) {
    for (size_t i = 0; i < line->site_count; i++)
        if (line->sites[i]->held >= rollout->plan.per_relay)
            return line->sites[i];
    return NULL;
}

struct turn *rollout_next(struct rollout *rollout, size_t doubtful) {
    while (has_room(rollout, (int64_t)doubtful) && !STAILQ_EMPTY(&rollout->ready)) {
        struct line *line = STAILQ_FIRST(&rollout->ready);
        STAILQ_REMOVE_HEAD(&rollout->ready, in_list);
        struct site *full = full_site(rollout, line);
        if (full) {
            STAILQ_INSERT_TAIL(&full->blocked, line, in_list);
            continue;
        }
        struct turn *turn = STAILQ_FIRST(&line->turns);
        STAILQ_REMOVE_HEAD(&line->turns, in_line);
        if (!STAILQ_EMPTY(&line->turns))
            STAILQ_INSERT_TAIL(&rollout->ready, line, in_list);
        return turn;
    }
    return NULL;
}

void rollout_hold(struct rollout *rollout, struct turn *turn) {
    rollout->held++;
    for (size_t i = 0; i < turn->line->site_count; i++)
        turn->line->sites[i]->held++;
}

static void release(struct rollout *rollout, const struct turn *turn) {
    rollout->held--;
    for (size_t i = 0; i < turn->line->site_count; i++) {
        struct site *site = turn->line->sites[i];
        site->held--;
        STAILQ_CONCAT(&rollout->ready, &site->blocked);
    }
}

static void count_failure(struct rollout *rollout) {
    rollout->failed++;
    if (rollout->succeeded < rollout->plan.canary)
        rollout->verdict = ROLLOUT_CANARY_FAILED;
    else if (rollout->failed == rollout->plan.stop_at)
        rollout->verdict = ROLLOUT_OVER_BUDGET;
}

void rollout_end(struct rollout *rollout, struct turn *turn, enum turn_result result,
                 int64_t now_ms) {
    if (result == TURN_UNUSED) {
        release(rollout, turn);
        return;
    }
    if (result == TURN_FAILED)
        count_failure(rollout);
    else
        rollout->succeeded++;
    turn->rested_ms = now_ms + rollout->plan.rest_ms;
    STAILQ_INSERT_TAIL(&rollout->resting, turn, in_line);
}

int64_t rollout_tick(struct rollout *rollout, int64_t now_ms) {
    for (struct turn *turn; (turn = STAILQ_FIRST(&rollout->resting));) {
        if (now_ms < turn->rested_ms)
            return turn->rested_ms;
        STAILQ_REMOVE_HEAD(&rollout->resting, in_line);
        release(rollout, turn);
        rollout->proven++; /* A failure before the last canary's success has ended it anyway. */
    }
    return NEVER;
}
