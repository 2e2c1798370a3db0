#include "render/plan.h"

#include "base/buf.h"

#include <stdlib.h>

void plan_add_step(struct plan *plan, const struct plan_step *step) {
    plan->steps = arena_grow(plan->arena, plan->steps, plan->len, &plan->cap, sizeof *step);
    plan->steps[plan->len++] = *step;
}

void plan_group_add(struct arena *arena, struct plan_group *group, size_t step) {
    group->steps = arena_grow(arena, group->steps, group->len, &group->cap, sizeof step);
    group->steps[group->len++] = step;
}

static void enrol(struct plan *plan, struct plan_group *group) {
    if (group->number)
        return;
    plan->groups = arena_grow(plan->arena, plan->groups, plan->group_count, &plan->group_cap,
                              sizeof *plan->groups);
    plan->groups[plan->group_count++] = group;
    group->number = plan->group_count;
}

void plan_link(struct plan *plan, size_t step, enum plan_relation relation,
               struct plan_group *group) {
    struct plan_step *from = &plan->steps[step];
    enrol(plan, group);
    from->links = arena_grow(plan->arena, from->links, from->link_count, &from->link_cap,
                             sizeof *from->links);
    size_t at = from->link_count++;
    for (; at > 0 && from->links[at - 1].relation > relation; at--)
        from->links[at] = from->links[at - 1];
    from->links[at] = (struct plan_link){relation, group};
}

void plan_listen(struct plan *plan, struct plan_group *listeners, struct plan_group *causes) {
    enrol(plan, listeners);
    enrol(plan, causes);
    plan->listenings = arena_grow(plan->arena, plan->listenings, plan->listening_count,
                                  &plan->listening_cap, sizeof *plan->listenings);
    plan->listenings[plan->listening_count++] = (struct plan_listening){listeners, causes};
}

/* Makes each target of a PLAN_PREREQ wait for the steps that go before it. */
static bool link_prerequired(struct plan *plan) {
    size_t count = plan->group_count;
    struct plan_group *askers = arena_array(plan->arena, count, sizeof *askers);
    bool any = false;
    for (size_t i = 0; i < plan->len; i++)
        for (size_t k = 0; k < plan->steps[i].link_count; k++)
            if (plan->steps[i].links[k].relation == PLAN_PREREQ) {
                plan_group_add(plan->arena, &askers[plan->steps[i].links[k].group->number - 1], i);
                plan->steps[i].is_foreseen = true;
            }
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; askers[i].len && k < plan->groups[i]->len; k++) {
            size_t target = plan->groups[i]->steps[k];
            plan_link(plan, target, PLAN_PREREQUIRED, &askers[i]);
            any = plan->steps[target].is_foreseen = true;
        }
    return any;
}

/* The search runs over steps and then groups, each of which is two nodes: itself, and its preview.
 * A preview runs what it needs for real, as Salt's does, except the steps that are themselves held
 * up by a preview. Of those it takes previews in turn, and does without one that is under way:
 * that is no cycle, as a step may well require the one that goes before it. */
struct node {
    size_t index;
    bool is_preview;
};

struct frame {
    struct node node;
    size_t next;
};

enum progress {
    UNSEEN,
    OPEN,
    DONE
};

struct search {
    struct plan *plan;
    bool without_prereq; /* For the pass that spreads `is_foreseen`. */
    unsigned char *progress;
    bool *foreseen; /* By index. */
    struct frame *stack;
    size_t depth;
};

static unsigned char *progress_of(const struct search *search, struct node node) {
    return &search->progress[2 * node.index + node.is_preview];
}

static bool next_need(const struct search *search, struct frame *frame, struct node *need) {
    const struct plan *plan = search->plan;
    struct node node = frame->node;
    if (node.index >= plan->len) {
        const struct plan_group *group = plan->groups[node.index - plan->len];
        if (frame->next == group->len)
            return false;
        size_t member = group->steps[frame->next++];
        *need = (struct node){member, false};
        need->is_preview = node.is_preview && plan->steps[member].is_foreseen &&
                           *progress_of(search, *need) != DONE;
        return true;
    }
    const struct plan_step *step = &plan->steps[node.index];
    while (!step->defect && frame->next < step->link_count) {
        struct plan_link link = step->links[frame->next++];
        bool is_prereq = link.relation == PLAN_PREREQ;
        if (is_prereq ? search->without_prereq
                      : link.relation == PLAN_PREREQUIRED && node.is_preview)
            continue;
        *need = (struct node){plan->len + link.group->number - 1, node.is_preview || is_prereq};
        return true;
    }
    return false;
}

static int report_cycle(const struct search *search, struct node again, struct error *err) {
    size_t start = 0;
    while (progress_of(search, search->stack[start].node) != progress_of(search, again))
        start++;
    if (again.index >= search->plan->len)
        start++;
    CLEANUP(buf_free) struct buf path = {0};
    for (size_t i = start; i <= search->depth; i++) {
        size_t index = search->stack[i < search->depth ? i : start].node.index;
        if (index >= search->plan->len)
            continue;
        const struct plan_step *step = &search->plan->steps[index];
        buf_printf(&path, "%s%s: %s", path.len ? " -> " : "", step->module, step->id);
        if (step->origin && *step->origin && i < search->depth)
            buf_printf(&path, " (%s)", step->origin);
    }
    return error_set(err, "these states wait for each other in a cycle: %s", buf_text(&path));
}

static void finish(struct search *search, struct node node) {
    struct plan *plan = search->plan;
    *progress_of(search, node) = DONE;
    if (node.index < plan->len)
        plan->turns[plan->turn_count++] = (struct plan_turn){node.index, node.is_preview};
}

static int visit(struct search *search, struct node node, struct error *err) {
    for (bool has_need = true;;) {
        if (has_need && *progress_of(search, node) == OPEN && !node.is_preview)
            return report_cycle(search, node, err);
        if (has_need && *progress_of(search, node) == UNSEEN) {
            *progress_of(search, node) = OPEN;
            search->stack[search->depth++] = (struct frame){.node = node};
        } else {
            if (!has_need)
                finish(search, node = search->stack[--search->depth].node);
            if (!search->depth)
                return 0;
            search->foreseen[search->stack[search->depth - 1].node.index] |=
                search->foreseen[node.index];
        }
        has_need = next_need(search, &search->stack[search->depth - 1], &node);
    }
}

static int search_all(struct plan *plan, const char *only, bool without_prereq, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    size_t count = plan->len + plan->group_count;
    struct search search = {plan, without_prereq, arena_alloc(scratch, 2 * count),
                            arena_array(scratch, count, sizeof(bool)),
                            .stack = arena_array(scratch, 2 * count, sizeof(struct frame))};
    for (size_t i = 0; i < plan->len; i++)
        search.foreseen[i] = plan->steps[i].is_foreseen;
    plan->turn_count = 0;
    for (size_t i = 0; i < plan->len; i++)
        if ((!only || strcmp(plan->steps[i].id, only) == 0) &&
            visit(&search, (struct node){i, false}, err) < 0)
            return -1;
    for (size_t i = 0; without_prereq && i < plan->len; i++)
        plan->steps[i].is_foreseen = search.foreseen[i];
    return 0;
}

int plan_order(struct plan *plan, const char *only, struct error *err) {
    plan->turns = arena_array(plan->arena, 2 * plan->len, sizeof *plan->turns);
    if (link_prerequired(plan) && search_all(plan, NULL, true, err) < 0)
        return -1;
    return search_all(plan, only, false, err);
}
