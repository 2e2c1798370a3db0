/* One task on many hosts: keeps their steps in flight, and gives each outcome its effects. */
#include "ops/playbook/action.h"

#include "base/clock.h"
#include "base/merge.h"
#include "ops/playbook/links.h"
#include "render/playbook/words.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>

struct flight {
    struct playbook_run *run;
    struct host_list hosts;
    bool once;
    struct inclusions *inclusions;
    struct step **steps;
    size_t count;
    struct pollfd *fds;
    size_t *owners; /* For each descriptor, the place of its step. */
};

static void keep(struct arena *arena, struct value **map, const struct value *key,
                 const struct value *value) {
    *map = *map ?: value_map(arena);
    value_put(*map, value_copy(arena, key), value_copy(arena, value));
}

/* Results and set_fact rank alike, so the later one replaces the other. */
static void set_variable(struct playbook_run *run, struct inventory_host *host,
                         const struct value *name, const struct value *value, bool is_foreign) {
    if (!is_foreign && value_find(host->registered, name))
        value_remove(host->registered, name);
    keep(run->project->arena, is_foreign ? &host->registered : &host->set, name, value);
}

static void keep_facts(struct step *step, struct inventory_host *host, const struct value *facts) {
    struct arena *arena = step->run->project->arena;
    enum fact_kind kind = step->action ? step->action->facts : FACTS_GATHERED;
    for (size_t i = 0; i < facts->map.len; i++) {
        const struct value_entry *fact = &facts->map.entries[i];
        if (kind == FACTS_SET)
            set_variable(step->run, host, fact->key, fact->value, step->facts_are_foreign);
        else
            keep(arena, kind == FACTS_INCLUDED ? &host->included : &host->facts, fact->key,
                 fact->value);
    }
    state_of(step->run, host)->has_facts |=
        words_include("setup gather_facts", str_of(step->task->action));
}

/* Only the last value of each name is copied, however long the loop that built it up. */
static void keep_all_facts(struct step *step, struct host_list hosts) {
    struct value *own = value_map(step->arena);
    for (size_t i = 0; i < step->facts->list.len; i++) {
        struct value **pair = step->facts->list.items[i]->list.items;
        if (pair[0]->object.data)
            keep_facts(step, pair[0]->object.data, pair[1]);
        else
            merge_shallow(own, pair[1]);
    }
    for (size_t i = 0; own->map.len && i < hosts.len; i++)
        keep_facts(step, hosts.items[i], own);
}

static void join_inclusion(struct inclusions *all, size_t place, const struct inclusion *wanted,
                           struct host_list hosts) {
    struct arena *arena = all->arena;
    while (all->by_item->list.len <= place)
        value_append(all->by_item, value_map(arena));
    struct value *alike = all->by_item->list.items[place];
    const char *key =
        arena_printf(arena, "%d %s %s", wanted->is_foreign, words_as_text(arena, wanted->args),
                     wanted->loop_vars ? words_as_text(arena, wanted->loop_vars) : "");
    if (!value_get(alike, key)) {
        struct inclusion *kept = arena_alloc(arena, sizeof *kept);
        *kept = (struct inclusion){value_copy(arena, wanted->args),
                                   wanted->loop_vars ? value_copy(arena, wanted->loop_vars) : NULL,
                                   wanted->label ? arena_printf(arena, "%s", wanted->label) : NULL,
                                   .is_foreign = wanted->is_foreign};
        value_set(alike, key, value_object(arena, NULL, kept));
    }
    struct inclusion *inclusion = value_get(alike, key)->object.data;
    for (size_t i = 0; i < hosts.len; i++)
        host_list_add(arena, &inclusion->hosts, hosts.items[i]);
}

static int notify(struct step *step, struct host_list hosts) {
    struct playbook_run *run = step->run;
    struct value *names = NULL;
    if (keyword_value(&step->vars, "notify", &names, run->err) < 0)
        return error_wrap(run->err, "%s:%u", step->task->file, step->task->line);
    names = value_as_list(step->arena, names);
    for (size_t i = 0; i < names->list.len; i++)
        for (size_t j = 0; j < hosts.len; j++)
            if (walk_notify(run, hosts.items[j], words_as_text(step->arena, names->list.items[i])) <
                0)
                return error_wrap(run->err, "%s:%u", step->task->file, step->task->line);
    return 0;
}

static int succeed(struct flight *flight, struct step *step, struct host_list hosts) {
    struct host_tally *tally = &state_of(step->run, step->host)->tally;
    keep_all_facts(step, hosts);
    for (size_t i = 0; i < step->inclusions->list.len; i++)
        if (step->inclusions->list.items[i]->type == VALUE_OBJECT)
            join_inclusion(flight->inclusions, i, step->inclusions->list.items[i]->object.data,
                           hosts);
    bool changed = flag_of(step->result, "changed");
    tally->ok += !task_is_include(step->task);
    tally->changed += changed;
    return changed ? notify(step, hosts) : 0;
}

void flight_fail(struct playbook_run *run, const struct task *task, struct inventory_host *host,
                 const struct value *result) {
    struct host_state *state = state_of(run, host);
    state->failed = true;
    run->failures++;
    if (!run->rescuers) {
        state->tally.failed++;
        return;
    }
    state->tally.rescued++;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *described = value_map(arena);
    value_set_text(described, "name", "");
    merge_shallow(described, task->keywords);
    value_set_text(described, "action", task->action);
    value_set(described, "args", (struct value *)task->args);
    set_variable(run, host, value_text(arena, "ansible_failed_task"), described, true);
    set_variable(run, host, value_text(arena, "ansible_failed_result"), result, true);
}

static bool is_ignored(struct step *step, enum task_status status) {
    struct error err;
    bool ignored = false;
    const char *keyword = status == STATUS_FAILED ? "ignore_errors" : "ignore_unreachable";
    if (status >= STATUS_FAILED && keyword_flag(&step->vars, keyword, &ignored, &err) < 0)
        project_warn(step->run->project, "%s:%u: %s", step->task->file, step->task->line, err.text);
    return ignored;
}

static int conclude(struct flight *flight, struct step *step) {
    struct playbook_run *run = flight->run;
    struct host_state *state = state_of(run, step->host);
    struct host_list hosts = flight->once ? flight->hosts : (struct host_list){&step->host, 1, 1};
    enum task_status status = step_status(step->result);
    bool ignored = is_ignored(step, status);
    step_report(step, step->result, false, ignored);
    const struct value *name = value_get(step->task->keywords, "register");
    for (size_t i = 0; value_is(name, VALUE_STR) && i < hosts.len; i++)
        set_variable(run, hosts.items[i], name, step->result, true);
    if (status <= STATUS_CHANGED)
        return succeed(flight, step, hosts);
    if (status == STATUS_SKIPPED) {
        state->tally.skipped++;
    } else if (ignored) {
        state->tally.ok++;
        state->tally.ignored++;
        state->tally.changed += flag_of(step->result, "changed");
    } else if (status == STATUS_UNREACHABLE) {
        state->tally.unreachable++;
        state->unreachable = true;
        run->failures++;
    } else {
        flight_fail(run, step->task, step->host, step->result);
        for (size_t i = 0; i < hosts.len; i++)
            state_of(run, hosts.items[i])->failed = true;
    }
    return 0;
}

static void lose(struct step *step, const struct error *err, bool is_unreachable) {
    struct value *reply = step_failure(step->arena, err->text);
    if (is_unreachable) {
        value_remove(reply, value_text(step->arena, "failed"));
        value_set_bool(reply, "unreachable", true);
    }
    step_resume(step, reply);
}

/* Moves a step on until it has to wait for something. */
static void drive(struct links *links, struct step *step) {
    struct error err;
    while (step->wait != STEP_DONE && !step->link) {
        if (step->wait == STEP_RESTS) {
            if (step->wake_at_ms > clock_monotonic_ms())
                return;
            step_resume(step, NULL);
            continue;
        }
        enum link_outcome outcome = links_send(links, step, &step->link, &err);
        if (outcome == LINK_BUSY)
            return;
        if (outcome != LINK_SENT)
            lose(step, &err, outcome == LINK_UNREACHABLE);
    }
}

static void receive(struct links *links, struct step *step) {
    struct error err;
    struct value *reply = NULL;
    int arrived = links_receive(links, step->link, step->arena, &reply, &err);
    if (!arrived)
        return;
    step->link = NULL;
    if (arrived < 0)
        lose(step, &err, true);
    else
        step_resume(step, value_is(reply, VALUE_MAP)
                              ? reply
                              : step_failure(step->arena, "the host's result is no mapping"));
}

static int await(struct flight *flight) {
    size_t count = 0;
    int64_t now_ms = clock_monotonic_ms(), wait_ms = INT_MAX;
    for (size_t i = 0; i < flight->count; i++) {
        const struct step *step = flight->steps[i];
        for (size_t n = step->link ? links_waits_for(step->link, flight->fds + count) : 0; n--;)
            flight->owners[count++] = i;
        if (step->wait == STEP_RESTS)
            wait_ms = MIN(wait_ms, MAX(step->wake_at_ms - now_ms, 0));
    }
    run_tell(flight->run, NEWS_IDLE, "");
    if (poll(flight->fds, count, (int)wait_ms) < 0)
        return errno == EINTR ? 0 : error_errno(flight->run->err, "waiting for hosts");
    for (size_t i = 0, served = SIZE_MAX; i < count; i++)
        if (flight->fds[i].revents && flight->owners[i] != served)
            receive(flight->run->links, flight->steps[served = flight->owners[i]]);
    return 0;
}

/* Drives every step, and concludes those that are done. */
static int sweep(struct flight *flight) {
    size_t kept = 0;
    int result = 0;
    for (size_t i = 0; i < flight->count; i++) {
        struct step *step = flight->steps[i];
        drive(flight->run->links, step);
        if (step->wait != STEP_DONE) {
            flight->steps[kept++] = step;
            continue;
        }
        result = result ?: conclude(flight, step);
        step_free(step);
    }
    flight->count = kept;
    return result;
}

static size_t window_of(struct playbook_run *run, struct arena *arena, const struct task *task,
                        struct inventory_host *host) {
    struct vars vars = {run->project, arena, host, .task = task};
    double throttle = 0;
    if (keyword_number(&vars, "throttle", &throttle, run->err) < 0)
        return 0;
    size_t window = links_capacity(run->links), forks = (size_t)run->project->settings.forks;
    window = forks ? MIN(window, forks) : window;
    return throttle >= 1 ? MIN(window, (size_t)throttle) : window;
}

int flight_run(struct playbook_run *run, const struct task *task, struct host_list hosts, bool once,
               struct inclusions *inclusions) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    size_t total = once ? 1 : hosts.len, next = 0;
    size_t window = window_of(run, arena, task, hosts.items[0]);
    if (!(window = MIN(window, total)))
        return error_wrap(run->err, "%s:%u", task->file, task->line);
    struct flight flight = {
        run,
        hosts,
        once,
        inclusions,
        .steps = arena_array(arena, window, sizeof *flight.steps),
        .fds = arena_array(arena, window * CONNECTION_MAX_FDS, sizeof *flight.fds),
        .owners = arena_array(arena, window * CONNECTION_MAX_FDS, sizeof(size_t))};
    int result = 0;
    /* After an error no host is started, but those in flight are seen to their end. */
    while (flight.count || (next < total && result == 0)) {
        while (flight.count < window && next < total && result == 0) {
            flight.steps[flight.count] = step_start(run, task, hosts.items[next++]);
            drive(run->links, flight.steps[flight.count++]);
        }
        result |= sweep(&flight);
        bool can_start = flight.count < window && next < total && result == 0;
        if (flight.count && !can_start && await(&flight) < 0)
            break;
    }
    for (size_t i = 0; i < flight.count; i++)
        step_free(flight.steps[i]);
    return flight.count ? -1 : result;
}
