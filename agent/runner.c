#include "agent/runner.h"

#include "agent/custom/custom.h"
#include "agent/event.h"
#include "agent/step.h"
#include "base/buf.h"
#include "base/clock.h"
#include "base/glob.h"

#include <time.h>

#define MAX_CULPRITS_NAMED 10

struct outcome {
    bool is_known, changed;
    bool was_idle; /* Its onchanges or onfail did not fire. */
    enum state_verdict verdict;
    const char *comment;
};

struct step_record {
    struct outcome real, preview;
    struct value *dependents;
    bool is_in_run, is_excused, has_listened;
};

/* What became of a group's members, counted once they are all done. */
struct tally {
    bool is_known;
    size_t total, failed, pending, succeeded;
    size_t changed, half_done;  /* With changes: those that did not fail, and those that did. */
    struct plan_group culprits; /* The first few that failed. */
};

struct runner {
    struct function_context *ctx;
    struct arena *arena;
    const struct plan *plan;
    const struct runner_options *options;
    struct step_record *records;
    struct tally *tallies; /* Two for each group: as run, and as previewed. */
    struct value *results;
    int64_t run_number;
};

enum gate {
    GATE_OPEN,
    GATE_TRIGGERED, /* And something that it watches has changed. */
    GATE_BLOCKED,
    GATE_NOTHING_FORESEEN,
    GATE_NOTHING_FAILED,
    GATE_NOTHING_CHANGED,
};

static const struct outcome *outcome_of(const struct runner *r, size_t step, bool previewed) {
    const struct step_record *record = &r->records[step];
    return previewed && !record->real.is_known ? &record->preview : &record->real;
}

static const struct tally *tally_of(struct runner *r, struct plan_link link, bool in_preview) {
    bool previewed = in_preview || link.relation == PLAN_PREREQ;
    struct tally *tally = &r->tallies[2 * (link.group->number - 1) + previewed];
    if (tally->is_known)
        return tally;
    *tally = (struct tally){.is_known = true};
    for (size_t i = 0; i < link.group->len; i++) {
        const struct outcome *outcome = outcome_of(r, link.group->steps[i], previewed);
        bool failed = outcome->verdict == STATE_FAILED;
        tally->is_known &= outcome->is_known;
        tally->total++;
        tally->failed += failed;
        if (failed && tally->culprits.len <= MAX_CULPRITS_NAMED)
            plan_group_add(r->arena, &tally->culprits, link.group->steps[i]);
        tally->pending += outcome->verdict == STATE_PENDING;
        tally->changed += !failed && outcome->changed;
        tally->half_done += failed && outcome->changed;
        tally->succeeded += !failed && !outcome->was_idle;
    }
    return tally;
}

static void add_up(struct runner *r, const struct plan_step *step, bool in_preview,
                   struct tally by[PLAN_RELATION_COUNT]) {
    for (size_t i = 0; i < step->link_count; i++) {
        struct plan_link link = step->links[i];
        if (in_preview && link.relation == PLAN_PREREQUIRED)
            continue;
        const struct tally *tally = tally_of(r, link, in_preview);
        struct tally *sum = &by[link.relation];
        sum->total += tally->total;
        sum->failed += tally->failed;
        sum->pending += tally->pending;
        sum->changed += tally->changed;
        sum->succeeded += tally->succeeded;
    }
}

static bool blocks(enum plan_relation relation, const struct tally *tally) {
    switch (relation) {
    case PLAN_ONFAIL:
    case PLAN_ONFAIL_ANY:
    case PLAN_ONFAIL_ALL:
        return false;
    case PLAN_REQUIRE_ANY:
    case PLAN_WATCH_ANY:
        return tally->failed && !tally->succeeded;
    case PLAN_ONCHANGES_ANY:
        return tally->failed && !tally->changed;
    default:
        return tally->failed;
    }
}

static enum gate gate_of(const struct tally by[PLAN_RELATION_COUNT]) {
    for (int relation = 0; relation < PLAN_RELATION_COUNT; relation++)
        if (blocks(relation, &by[relation]))
            return GATE_BLOCKED;
    if (by[PLAN_PREREQ].total && !by[PLAN_PREREQ].pending)
        return GATE_NOTHING_FORESEEN;
    if ((by[PLAN_ONFAIL].total && !by[PLAN_ONFAIL].failed) ||
        (by[PLAN_ONFAIL_ANY].total && !by[PLAN_ONFAIL_ANY].failed) ||
        by[PLAN_ONFAIL_ALL].failed < by[PLAN_ONFAIL_ALL].total)
        return GATE_NOTHING_FAILED;
    if (by[PLAN_ONCHANGES].total + by[PLAN_ONCHANGES_ANY].total &&
        !(by[PLAN_ONCHANGES].changed + by[PLAN_ONCHANGES_ANY].changed))
        return GATE_NOTHING_CHANGED;
    return by[PLAN_WATCH].changed + by[PLAN_WATCH_ANY].changed ? GATE_TRIGGERED : GATE_OPEN;
}

static const char *name_culprits(struct runner *r, struct plan_turn turn,
                                 const struct tally by[PLAN_RELATION_COUNT]) {
    const struct plan_step *step = &r->plan->steps[turn.step];
    const struct outcome *foreseen = &r->records[turn.step].preview;
    if (foreseen->is_known && foreseen->verdict == STATE_FAILED)
        return foreseen->comment; /* Its own preview is what failed the step before it. */
    CLEANUP(buf_free) struct buf names = {0};
    size_t count = 0;
    for (size_t i = 0; i < step->link_count; i++) {
        struct plan_link link = step->links[i];
        if (!blocks(link.relation, &by[link.relation]))
            continue;
        const struct plan_group *culprits = &tally_of(r, link, turn.is_preview)->culprits;
        for (size_t k = 0; k < culprits->len && count++ < MAX_CULPRITS_NAMED; k++) {
            const struct plan_step *other = &r->plan->steps[culprits->steps[k]];
            buf_printf(&names, "%s%s.%s", names.len ? ", " : "", other->origin ? other->origin : "",
                       other->id);
        }
    }
    if (count > MAX_CULPRITS_NAMED)
        buf_add_text(&names, " and more");
    return arena_printf(r->arena, "One or more requisite failed: %s", buf_text(&names));
}

static struct value *triggers_of(const struct runner *r, const struct plan_step *step) {
    struct value *triggers = value_list(r->arena);
    for (size_t i = 0; i < step->link_count; i++) {
        struct plan_link link = step->links[i];
        for (size_t k = 0; link.relation == PLAN_WATCH && k < link.group->len; k++) {
            const struct plan_step *cause = &r->plan->steps[link.group->steps[k]];
            if (r->records[link.group->steps[k]].real.changed)
                value_append(triggers, value_printf(r->arena, "%s: %s", cause->module, cause->id));
        }
    }
    return triggers;
}

static struct value *required_by(const struct runner *r, const struct plan_step *step) {
    struct value *required = value_list(r->arena);
    for (size_t i = 0; i < step->link_count; i++) {
        struct plan_link link = step->links[i];
        for (size_t k = 0; link.relation == PLAN_REQUIRE && k < link.group->len; k++) {
            const struct plan_step *other = &r->plan->steps[link.group->steps[k]];
            struct value *entry = value_map(r->arena);
            value_set(entry, "state",
                      value_printf(r->arena, "%s.%s", other->module, other->function));
            value_set_text(entry, "name", other->name);
            value_append(required, entry);
        }
    }
    return required;
}

bool runner_is_disabled(const struct function_context *ctx, const char *name, struct error *err) {
    const struct value *globs = value_get(ctx->grains, "state_runs_disabled");
    for (size_t i = 0; globs && globs->type == VALUE_LIST && i < globs->list.len; i++)
        if (glob_matches(args_as_str(ctx->arena, globs->list.items[i]).data, name)) {
            error_format(err, 0, "%s is disabled by the grain state_runs_disabled", name);
            return true;
        }
    return false;
}

static const struct state_def *find_def(struct runner *r, const struct plan_step *step,
                                        struct error *err) {
    if (r->options->only_state)
        return r->options->only_state;
    CLEANUP(freep) char *name = xasprintf("%s.%s", step->module, step->function);
    return custom_state_find(r->ctx, str_of(name), err);
}

/* A step's result on its way into the report. */
struct entry {
    struct step_result result;
    bool was_idle;
    int64_t started_us, started_wall_us;
};

static struct entry entry_now(void) {
    return (struct entry){.result.attempts = 1,
                          .started_us = clock_monotonic_us(),
                          .started_wall_us = clock_wall_us()};
}

static void run_open(struct runner *r, struct plan_turn turn, bool triggered, struct entry *entry) {
    const struct plan_step *step = &r->plan->steps[turn.step];
    struct error err;
    struct state_call call = {find_def(r, step, &err),
                              .dependents = r->records[turn.step].dependents,
                              .dry_run = r->options->dry_run || turn.is_preview};
    if (!call.def || runner_is_disabled(r->ctx, call.def->name, &err)) {
        entry->result.state = step_verdict(r->arena, step, STATE_FAILED, err.text);
        return;
    }
    if (call.def->required_for && value_get(step->arguments, call.def->required_for))
        call.required = required_by(r, step);
    call.triggers = triggered ? triggers_of(r, step) : NULL;
    struct step_result own = entry->result = step_run(r->ctx, step, call);
    if (!triggered || !call.def->reaction || own.was_guarded || own.state.changes->map.len)
        return;
    if (turn.is_preview) {
        entry->result.state.verdict = STATE_PENDING;
        return;
    }
    call.react = true;
    entry->result = step_run(r->ctx, step, call);
    entry->result.attempts += own.attempts;
}

static struct entry take_turn(struct runner *r, struct plan_turn turn) {
    static const char *const excuses[] = {
        [GATE_NOTHING_FORESEEN] = "No changes detected",
        [GATE_NOTHING_FAILED] = "Not run, as its onfail requisites did not fail",
        [GATE_NOTHING_CHANGED] = "Not run, as none of its onchanges requisites changed"};
    const struct plan_step *step = &r->plan->steps[turn.step];
    struct entry entry = entry_now();
    struct tally by[PLAN_RELATION_COUNT] = {0};
    if (!step->defect)
        add_up(r, step, turn.is_preview, by);
    enum gate gate = step->defect ? GATE_BLOCKED : gate_of(by);
    entry.was_idle = gate == GATE_NOTHING_FAILED || gate == GATE_NOTHING_CHANGED;
    if (gate == GATE_OPEN || gate == GATE_TRIGGERED)
        run_open(r, turn, gate == GATE_TRIGGERED, &entry);
    else if (gate == GATE_BLOCKED)
        entry.result.state = step_verdict(r->arena, step, STATE_FAILED,
                                          step->defect ? step->defect : name_culprits(r, turn, by));
    else
        entry.result.state = step_verdict(r->arena, step, STATE_GOOD, excuses[gate]);
    return entry;
}

static struct value *time_of_day(struct arena *arena, int64_t wall_us) {
    struct tm parts;
    localtime_r(&(time_t){wall_us / 1000000}, &parts);
    return value_printf(arena, "%02d:%02d:%02d.%06d", parts.tm_hour, parts.tm_min, parts.tm_sec,
                        (int)(wall_us % 1000000));
}

static void report(struct runner *r, const struct plan_step *step, const struct entry *entry) {
    struct arena *arena = r->arena;
    const struct state_result *state = &entry->result.state;
    struct value *map = value_map(arena);
    value_set(map, "name", state->name);
    value_set(map, "changes", state->changes);
    value_set(map, "result",
              state->verdict == STATE_PENDING ? value_null(arena)
                                              : value_bool(arena, state->verdict == STATE_GOOD));
    value_set_text(map, "comment", state->comment);
    if (state->warnings->list.len)
        value_set(map, "warnings", state->warnings);
    if (state->jid)
        value_set_text(map, "__jid__", state->jid);
    if (entry->result.was_guarded)
        value_set_bool(map, "skip_watch", true);
    if (entry->was_idle)
        value_set_bool(map, "__state_ran__", false);
    value_set(map, "__sls__",
              step->origin && *step->origin ? value_text(arena, step->origin) : value_null(arena));
    /* Salt numbers every attempt and reaction, and reports the last. */
    value_set_int(map, "__run_num__", (r->run_number += entry->result.attempts) - 1);
    value_set(map, "start_time", time_of_day(arena, entry->started_wall_us));
    value_set(map, "duration",
              value_float(arena, (double)(clock_monotonic_us() - entry->started_us) / 1000));
    value_set_text(map, "__id__", step->id);
    if (!r->options->dry_run && !entry->was_idle)
        event_for_state(r->ctx, value_get(step->arguments, "fire_event"), map);
    value_put(r->results,
              value_printf(arena, "%s_|-%s_|-%s_|-%s", step->module, step->id, step->name,
                           step->function),
              map);
}

static bool ends_the_run(const struct runner *r, const struct plan_step *step,
                         enum state_verdict verdict) {
    const struct value *own = value_get(step->arguments, "failhard");
    return verdict == STATE_FAILED && !r->options->dry_run &&
           (own ? value_truthy(own) : r->options->failhard);
}

/* With `onfail_stop: False`, a handler that succeeds keeps its causes from failing the run. */
static void excuse_handled(struct runner *r, const struct plan_step *handler) {
    const struct value *stop = value_get(handler->arguments, "onfail_stop");
    for (size_t i = 0; stop && !value_truthy(stop) && i < handler->link_count; i++) {
        struct plan_link link = handler->links[i];
        for (size_t k = 0; link.relation == PLAN_ONFAIL && k < link.group->len; k++)
            r->records[link.group->steps[k]].is_excused = true;
    }
}

static void run_turns(struct runner *r) {
    for (size_t i = 0; i < r->plan->turn_count; i++) {
        struct plan_turn turn = r->plan->turns[i];
        const struct plan_step *step = &r->plan->steps[turn.step];
        struct entry entry = take_turn(r, turn);
        const struct state_result *state = &entry.result.state;
        struct step_record *record = &r->records[turn.step];
        *(turn.is_preview ? &record->preview : &record->real) = (struct outcome){
            true, state->changes->map.len > 0, entry.was_idle, state->verdict, state->comment};
        if (turn.is_preview)
            continue;
        report(r, step, &entry);
        if (state->verdict == STATE_GOOD)
            excuse_handled(r, step);
        if (ends_the_run(r, step, state->verdict))
            return;
    }
}

/* Returns whether the reaction failed. */
static bool run_listener(struct runner *r, size_t number) {
    struct plan_step step = r->plan->steps[number];
    struct entry entry = entry_now();
    struct error err;
    struct state_call call = {find_def(r, &step, &err), .dry_run = r->options->dry_run,
                              .react = true};
    if (call.def && !call.def->reaction)
        error_format(&err, 0, "%s has no reaction to a change, so it cannot listen",
                     call.def->name);
    if (call.def && call.def->reaction)
        entry.result = step_run(r->ctx, &step, call);
    else
        entry.result.state = step_verdict(r->arena, &step, STATE_FAILED, err.text);
    step.id = arena_printf(r->arena, "listener_%s", step.id);
    step.function = "mod_watch";
    report(r, &step, &entry);
    return entry.result.state.verdict == STATE_FAILED;
}

static bool run_listeners(struct runner *r) {
    bool failed = false;
    for (size_t i = 0; i < r->plan->listening_count; i++) {
        struct plan_listening listening = r->plan->listenings[i];
        const struct tally *causes =
            tally_of(r, (struct plan_link){.group = listening.causes}, false);
        for (size_t k = 0; causes->changed + causes->half_done && k < listening.listeners->len;
             k++) {
            struct step_record *record = &r->records[listening.listeners->steps[k]];
            if (record->is_in_run && !record->has_listened)
                failed |= run_listener(r, listening.listeners->steps[k]);
            record->has_listened = true;
        }
    }
    return failed;
}

static void prepare_records(struct runner *r) {
    const struct plan *plan = r->plan;
    for (size_t i = 0; i < plan->turn_count; i++)
        r->records[plan->turns[i].step].is_in_run |= !plan->turns[i].is_preview;
    for (const struct plan_step *step = plan->steps; plan->len && step < plan->steps + plan->len;
         step++)
        for (size_t i = 0; i < step->link_count; i++) {
            const struct plan_group *group = step->links[i].group;
            if (group->len != 1 || step->links[i].relation == PLAN_PREREQ)
                continue;
            struct step_record *needed = &r->records[group->steps[0]];
            if (!needed->dependents)
                needed->dependents = value_list(r->arena);
            value_append(needed->dependents, value_text(r->arena, step->id));
        }
}

struct runner_report runner_run(struct function_context *ctx, const struct plan *plan,
                                const struct runner_options *options) {
    struct arena *arena = ctx->arena;
    struct runner r = {ctx,
                       arena,
                       plan,
                       options,
                       arena_array(arena, plan->len, sizeof *r.records),
                       arena_array(arena, 2 * plan->group_count, sizeof *r.tallies),
                       .results = value_map(arena)};
    prepare_records(&r);
    run_turns(&r);
    bool failed = run_listeners(&r);
    for (size_t i = 0; i < plan->len; i++)
        failed |= r.records[i].real.verdict == STATE_FAILED && !r.records[i].is_excused;
    return (struct runner_report){r.results, failed};
}
