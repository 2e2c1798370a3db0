/* From Salt's low data to the plan: requisites become links between numbered steps. */
#include "render/plan.h"

#include "base/log.h"
#include "render/high.h"
#include "render/requisite.h"

struct linker {
    struct plan *plan;
    struct state_index *index; /* NULL until a requisite needs it. */
};

bool high_is_argument(const struct value *key) {
    return !high_is_private(key) && !requisite_named(key) && !value_is_text(key, "state") &&
           !value_is_text(key, "fun") && !value_is_text(key, "name") &&
           !value_is_text(key, "order");
}

static void add_step(struct plan *plan, const struct value *low) {
    struct plan_step step = {.module = value_get_text(low, "state", ""),
                             .function = value_get_text(low, "fun", ""),
                             .name = value_get_text(low, "name", ""),
                             .origin = value_get_text(low, "__sls__", NULL),
                             .env = value_get_text(low, "__env__", NULL),
                             .arguments = value_map(plan->arena)};
    step.id = value_get_text(low, "__id__", step.name);
    for (size_t i = 0; i < low->map.len; i++)
        if (high_is_argument(low->map.entries[i].key))
            value_put(step.arguments, low->map.entries[i].key, low->map.entries[i].value);
    plan_add_step(plan, &step);
}

static struct state_index *index_steps(const struct plan *plan) {
    struct state_index *index = state_index_new(plan->arena);
    for (size_t i = 0; i < plan->len; i++) {
        const struct plan_step *step = &plan->steps[i];
        const char *names[] = {step->id, step->name};
        for (size_t k = 0; k < (strcmp(step->id, step->name) == 0 ? 1U : 2U); k++) {
            state_index_add(index, step->module, names[k], i);
            state_index_add(index, "id", names[k], i);
        }
        if (step->origin)
            state_index_add(index, "sls", step->origin, i);
    }
    return index;
}

static void note_missing(struct plan *plan, size_t number, const char *keyword,
                         struct reference reference) {
    struct plan_step *step = &plan->steps[number];
    if (step->defect && strlen(step->defect) > 2000)
        return;
    step->defect =
        arena_printf(plan->arena, "%s\n    %s: %s: %s",
                     step->defect ? step->defect : "These requisites were not found:", keyword,
                     reference.kind, reference.pattern);
}

static void add_listening(struct plan *plan, size_t step, struct plan_group *others,
                          bool reversed) {
    struct plan_group *self = arena_alloc(plan->arena, sizeof *self);
    plan_group_add(plan->arena, self, step);
    plan_listen(plan, reversed ? others : self, reversed ? self : others);
}

/* Salt reports a listener's missing target as a failed state of its own, under these names. */
static void add_listen_error(struct plan *plan, size_t listener, struct reference reference) {
    struct arena *arena = plan->arena;
    const char *defect =
        arena_printf(arena, "The ID '%s' listens for or to '%s: %s', which is not part of this run",
                     plan->steps[listener].id, reference.kind, reference.pattern);
    if (strcmp(reference.kind, "id") == 0) {
        log_warning("%s", defect);
        return;
    }
    plan_add_step(plan, &(struct plan_step){"Listen_Error", "Listen_Error",
                                            arena_printf(arena, "listen_%s", reference.pattern),
                                            arena_printf(arena, "listen_%s", reference.kind),
                                            .arguments = value_map(arena), .defect = defect});
}

static void link_requisite(struct linker *linker, size_t step, struct value_entry argument) {
    struct plan *plan = linker->plan;
    const struct requisite *requisite = requisite_named(argument.key);
    bool listens = requisite && str_starts_with(argument.key->str, STR("listen"));
    if (!requisite || (requisite->relation == PLAN_RELATION_COUNT && !listens))
        return;
    if (!linker->index)
        linker->index = index_steps(plan);
    struct references references = references_read(plan->arena, argument.value);
    for (size_t i = 0; i < references.len; i++) {
        struct plan_group *group = state_index_find(linker->index, references.items[i]);
        if (listens && group->len)
            add_listening(plan, step, group, str_is(argument.key->str, "listen_in"));
        else if (listens)
            add_listen_error(plan, step, references.items[i]);
        else if (group->len)
            plan_link(plan, step, requisite->relation, group);
        else
            note_missing(plan, step, requisite->name, references.items[i]);
    }
}

void plan_add_low(struct plan *plan, const struct value *low) {
    for (size_t i = 0; i < low->list.len; i++)
        add_step(plan, low->list.items[i]);
    struct linker linker = {.plan = plan};
    for (size_t i = 0; i < low->list.len; i++)
        for (size_t k = 0; k < low->list.items[i]->map.len; k++)
            link_requisite(&linker, i, low->list.items[i]->map.entries[k]);
}
