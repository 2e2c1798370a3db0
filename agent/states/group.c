/* group: groups and their members. */
#include "agent/state.h"
#include "agent/system/accounts.h"
#include "agent/system/texts.h"

struct present_args {
    struct group_spec group;
    struct arg_texts members, addusers, delusers;
};

static const struct arg_spec present_spec[] = {
    ARG_INCLUDE(struct present_args, group, accounts_group_spec),
    ARG(struct present_args, members, ARG_TEXTS, "All of the group's members."),
    ARG(struct present_args, addusers, ARG_TEXTS, "Users who must be members."),
    ARG(struct present_args, delusers, ARG_TEXTS, "Users who must not be."),
    {0},
};

struct plan {
    bool exists, new_gid;
    struct value *joining, *leaving;
};

static int check_args(struct arena *arena, const struct present_args *args, int64_t *gid,
                      struct error *err) {
    if (args->group.gid && (!str_to_int(str_of(args->group.gid), gid) || *gid < 0))
        return error_set(err, "gid must be a whole number, not '%s'", args->group.gid);
    if (args->members.items && (args->addusers.len || args->delusers.len))
        return error_set(err, "members cannot be combined with addusers or delusers");
    const struct value *added = texts_of_args(arena, args->addusers);
    if (texts_without(arena, added, texts_of_args(arena, args->delusers))->list.len !=
        added->list.len)
        return error_set(err, "a user cannot be in both addusers and delusers");
    return 0;
}

static int present_inspect(struct state *state, const void *raw, struct error *err) {
    const struct present_args *args = raw;
    struct arena *arena = state->arena;
    int64_t gid = 0;
    if (check_args(arena, args, &gid, err) < 0)
        return -1;
    const struct value *group = accounts_group(arena, state->name);
    const struct value *have = group ? value_get(group, "members") : value_list(arena);
    const struct value *listed =
        texts_of_args(arena, args->members.items ? args->members : args->addusers);
    const struct value *staying =
        args->members.items ? listed
                            : texts_without(arena, have, texts_of_args(arena, args->delusers));
    struct plan *plan = state->plan = arena_alloc(arena, sizeof *plan);
    *plan = (struct plan){group, group && args->group.gid && gid != value_get_int(group, "gid", 0),
                          texts_without(arena, listed, have), texts_without(arena, have, staying)};
    if (!group)
        return state_pending(state, "The group %s would be added", state->name);
    if (plan->new_gid)
        state_comment(state, "The gid would become %s", args->group.gid);
    if (plan->joining->list.len)
        state_comment(state, "These would join: %s", texts_join(arena, plan->joining, ", "));
    if (plan->leaving->list.len)
        state_comment(state, "These would leave: %s", texts_join(arena, plan->leaving, ", "));
    return *state->comment ? STATE_PENDING
                           : state_good(state, "The group %s is up to date", state->name);
}

static int correct(struct state *state, const struct present_args *args, struct error *err) {
    const struct plan *plan = state->plan;
    struct function_context *ctx = state->ctx;
    if ((!plan->exists && accounts_add_group(ctx, &args->group, err) < 0) ||
        (plan->new_gid && accounts_set_gid(ctx, &args->group, err) < 0))
        return -1;
    /* In one step, so that a user who is missing costs nobody their place. */
    if (args->members.items && (plan->joining->list.len || plan->leaving->list.len))
        return accounts_edit_members(ctx, state->name, MEMBERS_SET,
                                     texts_of_args(state->arena, args->members), err);
    if (accounts_edit_members(ctx, state->name, MEMBERS_REMOVE, plan->leaving, err) < 0)
        return -1;
    return accounts_edit_members(ctx, state->name, MEMBERS_ADD, plan->joining, err);
}

static int present_apply(struct state *state, const void *args, struct error *err) {
    const struct value *before = accounts_group(state->arena, state->name);
    int status = correct(state, args, err);
    struct value *after = accounts_group(state->arena, state->name);
    if (before && status == 0)
        value_set_text(state->changes, "Final", "All changes applied successfully");
    else if (after && !(before && value_equal(before, after)))
        state->changes = after;
    if (status < 0)
        return -1;
    return state_good(state, "%s the group %s", before ? "Updated" : "Added", state->name);
}

static int absent_inspect(struct state *state, UNUSED const void *args, UNUSED struct error *err) {
    if (accounts_group(state->arena, state->name))
        return state_pending(state, "The group %s would be removed", state->name);
    return state_good(state, "The group %s is not present", state->name);
}

static int absent_apply(struct state *state, UNUSED const void *args, struct error *err) {
    if (accounts_delete_group(state->ctx, state->name, err) < 0)
        return -1;
    value_set_text(state->changes, state->name, "");
    return state_good(state, "Removed the group %s", state->name);
}

const struct state_def group_states[] = {
    {"group.present", present_inspect, present_apply, present_spec,
     .doc = "Keep a group, with its number and members."},
    {"group.absent", absent_inspect, absent_apply, .doc = "Keep a group away."},
    {0},
};
