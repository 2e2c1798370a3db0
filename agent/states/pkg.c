/* pkg: packages. Only a real run refreshes the lists of what is on offer, so whatever depends on
 * them is worked out in `rehearse` and again in `apply`. */
#include "agent/system/pkg.h"

#include "agent/state.h"
#include "agent/system/texts.h"

#include <errno.h>

struct pkg_args {
    struct pkg_request request;
    struct value *hold;
    bool all;
};

#define REQUEST ARG_INCLUDE(struct pkg_args, request, pkg_request_spec)

static const struct arg_spec plain_spec[] = {REQUEST, {0}};

static const struct arg_spec installed_spec[] = {
    REQUEST,
    ARG(struct pkg_args, hold, ARG_ANY, "Whether the packages are held at their version."),
    {0},
};

static const struct arg_spec held_spec[] = {
    REQUEST,
    ARG_AS("replace", struct pkg_args, all, ARG_BOOL, "Release every other package."),
    {0},
};

static const struct arg_spec unheld_spec[] = {
    REQUEST,
    ARG(struct pkg_args, all, ARG_BOOL, "Release every package."),
    {0},
};

struct plan {
    struct pkg pkg;
    struct pkg_targets all;        /* What the state names. */
    struct pkg_targets due;        /* To be installed, removed or upgraded. */
    struct pkg_targets latest;     /* Not known to be due until the offers are seen. */
    struct pkg_targets hold, free; /* To be held, and released. */
};

static struct plan *open_plan(struct state *state, const struct pkg_request *request,
                              struct error *err) {
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    if (pkg_targets_of(state->ctx, request, &plan->all, err) < 0 ||
        pkg_open(&plan->pkg, state->ctx, &request->options, err) < 0)
        return NULL;
    return plan;
}

static void list_in_comment(struct state *state, const char *heading, struct pkg_targets targets) {
    if (targets.len)
        state_comment(state, "%s: %s", heading, pkg_targets_text(state->arena, targets));
}

static void expect_each(struct state *state, struct pkg_targets targets, const char *outcome) {
    for (size_t i = 0; i < targets.len; i++)
        state_add_change(state->expected, targets.items[i].name, value_text(state->arena, ""),
                         value_text(state->arena, outcome));
}

static int sort_target(struct state *state, struct pkg_target *target, struct error *err) {
    struct plan *plan = state->plan;
    bool present = value_get(plan->pkg.now.installed, target->name);
    if (!present && plan->pkg.options.only_upgrade)
        return 0;
    if (present && target->source && pkg_fetch(&plan->pkg, target, err) < 0) {
        /* An earlier state may yet bring the file. If not, installing fails. */
        pkg_targets_add(state->arena, &plan->due, *target);
        return err->code == ENOENT ? 0 : -1;
    }
    if (plan->pkg.options.reinstall || !pkg_is_installed(&plan->pkg, target))
        pkg_targets_add(state->arena, &plan->due, *target);
    else if (pkg_wants_latest(target))
        pkg_targets_add(state->arena, &plan->latest, *target);
    return 0;
}

static int sort_targets(struct state *state, const struct pkg_args *args, struct error *err) {
    struct plan *plan = state->plan;
    for (size_t i = 0; i < plan->all.len; i++)
        if (sort_target(state, &plan->all.items[i], err) < 0)
            return -1;
    if (args->hold && args->hold->type != VALUE_NULL) {
        bool hold = args_as_bool(args->hold);
        if (pkg_needing_hold(&plan->pkg, plan->all, hold, hold ? &plan->hold : &plan->free, err))
            return -1;
    }
    if (plan->due.len || plan->latest.len || plan->hold.len || plan->free.len)
        return STATE_PENDING;
    return state_good(state, "All specified packages are already installed");
}

static int installed_inspect(struct state *state, const void *raw, struct error *err) {
    const struct pkg_args *args = raw;
    return open_plan(state, &args->request, err) ? sort_targets(state, args, err) : -1;
}

static int latest_inspect(struct state *state, const void *raw, struct error *err) {
    const struct pkg_args *args = raw;
    if (value_truthy(args->request.sources))
        return error_set(err, "sources cannot be kept at the latest version");
    struct plan *plan = open_plan(state, &args->request, err);
    for (size_t i = 0; plan && i < plan->all.len; i++)
        plan->all.items[i].wanted = "latest";
    return plan ? sort_targets(state, args, err) : -1;
}

static int add_outdated(struct state *state, struct plan *plan, struct error *err) {
    const struct value *newer = pkg_newer(&plan->pkg, plan->latest, err);
    for (size_t i = 0; newer && i < plan->latest.len; i++) {
        struct pkg_target target = plan->latest.items[i];
        target.version = value_get_text(newer, target.name, "");
        if (*target.version)
            pkg_targets_add(state->arena, &plan->due, target);
    }
    return newer ? 0 : -1;
}

static int conclude(struct state *state, const struct plan *plan, bool done) {
    list_in_comment(state, done ? "Installed" : "Would install", plan->due);
    list_in_comment(state, done ? "Held" : "Would hold", plan->hold);
    list_in_comment(state, done ? "Released" : "Would release", plan->free);
    if (!*state->comment)
        return state_good(state, "All specified packages are up to date");
    return done ? STATE_GOOD : STATE_PENDING;
}

static int latest_rehearse(struct state *state, UNUSED const void *args, struct error *err) {
    return add_outdated(state, state->plan, err) < 0 ? -1 : conclude(state, state->plan, false);
}

static int installed_rehearse(struct state *state, const void *args, struct error *err) {
    int verdict = latest_rehearse(state, args, err);
    expect_each(state, ((const struct plan *)state->plan)->due, "installed");
    return verdict;
}

/* Where a package's version changed too, Salt puts the hold on a second line. */
static void merge_hold_changes(struct state *state, const struct value *holds) {
    for (size_t i = 0; i < holds->map.len; i++) {
        const struct value_entry *hold = &holds->map.entries[i];
        struct value *change = value_find(state->changes, hold->key);
        for (size_t j = 0; change && j < change->map.len; j++) {
            struct value_entry *side = &change->map.entries[j];
            side->value = value_printf(state->arena, "%s%s%s", side->value->str.data,
                                       side->value->str.len ? "\n" : "",
                                       value_find(hold->value, side->key)->str.data);
        }
        value_put(state->changes, hold->key, change ? change : hold->value);
    }
}

static int install_due(struct state *state, struct plan *plan, struct error *err) {
    if ((plan->due.len || plan->latest.len) && pkg_refresh(&plan->pkg, true, err) < 0)
        return -1;
    if (add_outdated(state, plan, err) < 0 ||
        (plan->due.len && pkg_install(&plan->pkg, plan->due, state->changes, err) < 0))
        return -1;
    struct pkg_targets failed = pkg_lacking(&plan->pkg, plan->due);
    if (failed.len)
        return error_set(err, "the package manager succeeded, yet these are not installed: %s",
                         pkg_targets_text(state->arena, failed));
    return 0;
}

static int installed_apply(struct state *state, UNUSED const void *args, struct error *err) {
    struct plan *plan = state->plan;
    struct value *holds = value_map(state->arena);
    bool failed = (plan->free.len && pkg_set_hold(&plan->pkg, plan->free, false, holds, err) < 0) ||
                  install_due(state, plan, err) < 0 ||
                  (plan->hold.len && pkg_set_hold(&plan->pkg, plan->hold, true, holds, err) < 0);
    merge_hold_changes(state, holds);
    return failed ? -1 : conclude(state, plan, true);
}

static int inspect_removal(struct state *state, const struct pkg_args *args, bool purge,
                           struct error *err) {
    struct plan *plan = open_plan(state, &args->request, err);
    if (!plan)
        return -1;
    plan->due = pkg_removable(&plan->pkg, plan->all, purge);
    if (!plan->due.len)
        return state_good(state, "All specified packages are already absent");
    expect_each(state, plan->due, purge ? "purged" : "removed");
    list_in_comment(state, purge ? "Would purge" : "Would remove", plan->due);
    return STATE_PENDING;
}

static int apply_removal(struct state *state, bool purge, struct error *err) {
    struct plan *plan = state->plan;
    if (pkg_remove(&plan->pkg, plan->all, purge, state->changes, err) < 0)
        return -1;
    struct pkg_targets left = pkg_removable(&plan->pkg, plan->all, purge);
    if (left.len)
        return error_set(err, "these are still there: %s", pkg_targets_text(state->arena, left));
    list_in_comment(state, purge ? "Purged" : "Removed", plan->due);
    return STATE_GOOD;
}

static int removed_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_removal(state, args, false, err);
}

static int removed_apply(struct state *state, UNUSED const void *args, struct error *err) {
    return apply_removal(state, false, err);
}

static int purged_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_removal(state, args, true, err);
}

static int purged_apply(struct state *state, UNUSED const void *args, struct error *err) {
    return apply_removal(state, true, err);
}

/* For states whose name is only a label. */
static struct plan *open_unnamed(struct state *state, const struct pkg_args *args,
                                 struct error *err) {
    struct pkg_request request = args->request;
    request.pkgs = request.pkgs ? request.pkgs : value_list(state->arena);
    return open_plan(state, &request, err);
}

static int find_upgrades(struct state *state, struct plan *plan, struct error *err) {
    const struct value *upgrades = plan->pkg.backend->upgrades(state->ctx, &plan->pkg.options, err);
    if (!upgrades)
        return -1;
    for (size_t i = 0; i < (plan->all.len ? plan->all.len : upgrades->map.len); i++) {
        const char *name =
            plan->all.len ? plan->all.items[i].name : upgrades->map.entries[i].key->str.data;
        if (!value_get(upgrades, name))
            continue;
        pkg_targets_add(state->arena, &plan->due, (struct pkg_target){.name = name});
        state_add_change(state->expected, name,
                         pkg_versions(state->arena, plan->pkg.now.installed, name),
                         value_get(upgrades, name));
    }
    return plan->due.len ? STATE_PENDING : state_good(state, "The system is up to date");
}

static int uptodate_rehearse(struct state *state, const void *args, struct error *err) {
    struct plan *plan = open_unnamed(state, args, err);
    int verdict = plan ? find_upgrades(state, plan, err) : -1;
    if (verdict == STATE_PENDING)
        list_in_comment(state, "Would upgrade", plan->due);
    return verdict;
}

static int uptodate_apply(struct state *state, const void *args, struct error *err) {
    struct plan *plan = open_unnamed(state, args, err);
    if (!plan || pkg_refresh(&plan->pkg, false, err) < 0)
        return -1;
    int verdict = find_upgrades(state, plan, err);
    if (verdict != STATE_PENDING)
        return verdict;
    if (pkg_upgrade(&plan->pkg, plan->all.len ? plan->due : plan->all, state->changes, err) < 0)
        return -1;
    list_in_comment(state, "Upgraded", plan->due);
    return STATE_GOOD;
}

/* Plans the release of each held package that is not among `kept`. */
static int release_others(struct state *state, struct plan *plan, struct pkg_targets kept,
                          struct error *err) {
    const struct value *held = pkg_holds(&plan->pkg, err);
    if (!held)
        return -1;
    struct value *names = value_list(state->arena);
    for (size_t i = 0; i < kept.len; i++)
        value_append(names, value_text(state->arena, kept.items[i].name));
    names = texts_without(state->arena, texts_of_keys(state->arena, held), names);
    for (size_t i = 0; i < names->list.len; i++)
        pkg_targets_add(state->arena, &plan->free,
                        (struct pkg_target){.name = names->list.items[i]->str.data});
    return 0;
}

static int conclude_holds(struct state *state, const struct plan *plan) {
    if (!plan->hold.len && !plan->free.len)
        return state_good(state, "The holds are as they should be");
    return conclude(state, plan, false);
}

static int held_inspect(struct state *state, const void *raw, struct error *err) {
    const struct pkg_args *args = raw;
    struct plan *plan = open_plan(state, &args->request, err);
    if (!plan || pkg_needing_hold(&plan->pkg, plan->all, true, &plan->hold, err) < 0 ||
        (args->all && release_others(state, plan, plan->all, err) < 0))
        return -1;
    return conclude_holds(state, plan);
}

static int unheld_inspect(struct state *state, const void *raw, struct error *err) {
    const struct pkg_args *args = raw;
    struct plan *plan =
        args->all ? open_unnamed(state, args, err) : open_plan(state, &args->request, err);
    if (!plan || (args->all ? release_others(state, plan, (struct pkg_targets){0}, err)
                            : pkg_needing_hold(&plan->pkg, plan->all, false, &plan->free, err)))
        return -1;
    return conclude_holds(state, plan);
}

static int set_holds(struct state *state, struct pkg_targets targets, bool hold,
                     struct error *err) {
    struct value *changes = value_map(state->arena);
    int status = pkg_set_hold(&((struct plan *)state->plan)->pkg, targets, hold, changes, err);
    for (size_t i = 0; i < changes->map.len; i++) {
        const char *name = changes->map.entries[i].key->str.data;
        value_set(state->changes, name,
                  pkg_hold_report(state->arena, name, hold, changes->map.entries[i].value));
    }
    return status;
}

static int holds_apply(struct state *state, UNUSED const void *args, struct error *err) {
    const struct plan *plan = state->plan;
    if (set_holds(state, plan->hold, true, err) < 0 || set_holds(state, plan->free, false, err) < 0)
        return -1;
    return conclude(state, plan, true);
}

const struct state_def pkg_states[] = {
    {"pkg.installed", installed_inspect, installed_apply, installed_spec,
     .rehearse = installed_rehearse,
     .doc = "Keep packages installed. The lists are refreshed once a run, if anything is to do."},
    {"pkg.latest", latest_inspect, installed_apply, installed_spec, .rehearse = latest_rehearse,
     .doc = "Keep packages at the newest version on offer."},
    {"pkg.removed", removed_inspect, removed_apply, plain_spec,
     .doc = "Keep packages uninstalled. Their configuration files stay."},
    {"pkg.purged", purged_inspect, purged_apply, plain_spec,
     .doc = "Keep packages uninstalled, without their configuration files."},
    {"pkg.uptodate", NULL, uptodate_apply, plain_spec, .rehearse = uptodate_rehearse,
     .doc = "Keep every package up to date, or those in `pkgs`."},
    {"pkg.held", held_inspect, holds_apply, held_spec, .doc = "Keep packages from changing."},
    {"pkg.unheld", unheld_inspect, holds_apply, unheld_spec,
     .doc = "Leave packages free to change."},
    {0},
};
