/* host: names in the hosts file. `inspect` edits a copy in memory, and `apply` stores it. */
#include "agent/state.h"
#include "agent/system/hosts.h"
#include "agent/system/texts.h"

struct host_args {
    struct arg_texts ip, hostnames;
    const char *comment;
    bool clean;
};

#define IP ARG(struct host_args, ip, ARG_TEXTS, "The address, or several.", .required = true)

static const struct arg_spec present_spec[] = {
    IP,
    ARG(struct host_args, comment, ARG_TEXT, "A comment for the address's line.", .fallback = ""),
    ARG(struct host_args, clean, ARG_BOOL, "Take the name away from every other address."),
    {0},
};

static const struct arg_spec absent_spec[] = {IP, {0}};

static const struct arg_spec only_spec[] = {
    ARG(struct host_args, hostnames, ARG_TEXTS, "All of the address's names.", .required = true),
    {0},
};

struct plan {
    struct textfile file;
    const struct value *table; /* As it was. */
    struct value *changes;
};

static struct plan *open_plan(struct state *state, struct error *err) {
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    if (hosts_load(state->ctx, &plan->file, err) < 0)
        return NULL;
    plan->table = hosts_table(&plan->file);
    plan->changes = value_map(state->arena);
    return plan;
}

static int conclude(struct state *state, const struct plan *plan) {
    if (plan->changes->map.len)
        return state_pending(state, "%s would change for %s", plan->file.path, state->name);
    return state_good(state, "%s is right about %s", plan->file.path, state->name);
}

static void note(struct plan *plan, const char *kind, const char *ip, const char *text) {
    if (!value_get(plan->changes, kind))
        value_set(plan->changes, kind, value_map(plan->changes->map.arena));
    texts_file_under(value_get(plan->changes, kind), str_of(ip), str_of(text));
}

static int add_to(struct state *state, const char *ip, const char *comment, struct error *err) {
    struct plan *plan = state->plan;
    if (!texts_have(hosts_names(plan->table, ip), state->name)) {
        if (hosts_add(&plan->file, ip, state->name, err) < 0)
            return -1;
        note(plan, "added", ip, state->name);
    }
    struct str wanted = str_trim(str_of(comment));
    if (!wanted.len || str_is(wanted, value_get_text(value_get(plan->table, ip), "comment", "")))
        return 0;
    note(plan, "comment_added", ip, comment);
    return hosts_set_comment(&plan->file, ip, comment, err);
}

static int present_inspect(struct state *state, const void *raw, struct error *err) {
    const struct host_args *args = raw;
    struct plan *plan = open_plan(state, err);
    if (!plan)
        return -1;
    const struct value *ips = texts_of_args(state->arena, args->ip);
    for (size_t i = 0; i < ips->list.len; i++)
        if (add_to(state, ips->list.items[i]->str.data, args->comment, err) < 0)
            return -1;
    for (size_t i = 0; i < plan->table->map.len; i++) {
        const char *ip = plan->table->map.entries[i].key->str.data;
        if (texts_have(ips, ip) || !texts_have(hosts_names(plan->table, ip), state->name))
            continue;
        if (args->clean) {
            hosts_remove(&plan->file, ip, state->name);
            note(plan, "removed", ip, state->name);
        } else {
            state_warn(state, "%s also names %s; set `clean` to end that", state->name, ip);
        }
    }
    state->expected = plan->changes;
    return conclude(state, plan);
}

static int absent_inspect(struct state *state, const void *raw, struct error *err) {
    const struct host_args *args = raw;
    struct plan *plan = open_plan(state, err);
    for (size_t i = 0; plan && i < args->ip.len; i++)
        if (texts_have(hosts_names(plan->table, args->ip.items[i]), state->name)) {
            hosts_remove(&plan->file, args->ip.items[i], state->name);
            value_set_text(plan->changes, "host", state->name);
        }
    return plan ? conclude(state, plan) : -1;
}

static int only_inspect(struct state *state, const void *raw, struct error *err) {
    const struct host_args *args = raw;
    struct arena *arena = state->arena;
    struct plan *plan = open_plan(state, err);
    if (!plan)
        return -1;
    const struct value *have = hosts_names(plan->table, state->name);
    const struct value *wanted =
        texts_words(arena, str_of(texts_join(arena, texts_of_args(arena, args->hostnames), " ")));
    if (!value_equal(have, wanted))
        state_add_change(plan->changes, state->name,
                         value_text(arena, texts_join(arena, have, " ")),
                         value_text(arena, texts_join(arena, wanted, " ")));
    return hosts_set(&plan->file, state->name, wanted, err) < 0 ? -1 : conclude(state, plan);
}

static int apply(struct state *state, UNUSED const void *args, struct error *err) {
    const struct plan *plan = state->plan;
    if (hosts_store(&plan->file, err) < 0)
        return -1;
    state->changes = plan->changes;
    return state_good(state, "Updated %s for %s", plan->file.path, state->name);
}

const struct state_def host_states[] = {
    {"host.present", present_inspect, apply, present_spec,
     .doc = "Keep a name at an address in the hosts file."},
    {"host.absent", absent_inspect, apply, absent_spec,
     .doc = "Keep a name away from an address in the hosts file."},
    {"host.only", only_inspect, apply, only_spec,
     .doc = "Give an address, which is the state's name, these host names and no others."},
    {0},
};
