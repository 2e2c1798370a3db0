/* iptables: the packet filter. Salt reports every change here under the key "locale". */
#include "agent/system/iptables.h"

#include "agent/ensure.h"

struct iptables_args {
    struct iptables_target target;
    int64_t position;
    const char *policy;
    struct value *save, *rule;
};

#define PLACE(chain, needed)                                                                       \
    IPTABLES_TABLE(struct iptables_args), IPTABLES_CHAIN(struct iptables_args, chain, needed),     \
        IPTABLES_FAMILY(struct iptables_args)
#define SAVE                                                                                       \
    ARG(struct iptables_args, save, ARG_ANY, "True, or a file: save the rules for the next boot.")
#define POSITION(needed)                                                                           \
    ARG(struct iptables_args, position, ARG_INT,                                                   \
        "The place in the chain, from 1. From the end if negative.", .required = (needed))
#define RULE                                                                                       \
    ARG_REFUSE("rules"),                                                                           \
        ARG(struct iptables_args, rule, ARG_KEYWORDS,                                              \
            "The rule, as the long options of iptables. `connstate` is --state, and `if` and "     \
            "`of` are the interfaces. A value that starts with ! is negated.")

static const struct arg_spec append_spec[] = {
    PLACE("chain", true), SAVE, ARG_IGNORE("position"), RULE, {0}};
static const struct arg_spec insert_spec[] = {
    PLACE("chain", true), POSITION(true), SAVE, RULE, {0}};
static const struct arg_spec delete_spec[] = {
    PLACE("chain", true), POSITION(false), SAVE, RULE, {0}};
static const struct arg_spec chain_spec[] = {PLACE("name", true), {0}};
static const struct arg_spec flush_spec[] = {PLACE("chain", false), SAVE, {0}};
static const struct arg_spec policy_spec[] = {
    PLACE("chain", true),
    ARG(struct iptables_args, policy, ARG_TEXT, "ACCEPT or DROP.", .required = true),
    SAVE,
    {0},
};

/* Adds the work, if any, given the chain as it is. */
typedef int planner(struct work *work, const struct iptables_args *args,
                    const struct iptables_listing *chain, struct error *err);

static int run(struct work *work, const struct iptables_args *args, const char *action,
               const char *first, const char *rule, struct error *err) {
    struct program *tool = iptables_tool(work->ctx, &args->target, action, first, rule, err);
    if (tool)
        work_run(work, tool);
    return tool ? 0 : -1;
}

static int plan_save(struct work *work, const struct iptables_args *args, struct error *err) {
    if (!args->save || !args_as_bool(args->save))
        return 0;
    bool named = args->save->type == VALUE_STR && *args->save->str.data == '/';
    const char *family = args->target.family;
    const char *file = iptables_file(work->ctx, family, named ? args->save->str.data : NULL);
    bool alone = !work_is_pending(work);
    int saved = alone ? iptables_is_saved(work->ctx, family, file, err) : 0;
    if (saved == 0)
        iptables_save(work, family, file);
    if (saved == 0 && alone)
        work_note_text(work, "saved", file);
    return saved;
}

static int inspect(struct state *state, const struct iptables_args *args, planner *plan,
                   struct error *err) {
    struct work *work = ensure_begin(state);
    struct iptables_listing chain;
    if (!work_lacks(work, "iptables") &&
        (iptables_list(state->ctx, &args->target, &chain, err) < 0 ||
         plan(work, args, &chain, err) < 0))
        return -1;
    if (work_is_pending(work))
        work_note_text(work, "locale", state->name);
    if (plan_save(work, args, err) < 0)
        return -1;
    return ensure_verdict(state, "The %s table for %s", args->target.table, args->target.family);
}

/* `last` is the place that -1 stands for. */
static const char *place(struct work *work, int64_t position, size_t last) {
    return arena_printf(work->ctx->arena, "%lld",
                        (long long)(position < 0 ? (int64_t)last + 1 + position : position));
}

static int plan_rule(struct work *work, const struct iptables_args *args,
                     const struct iptables_listing *chain, struct error *err) {
    const char *rule = iptables_build_rule(work->ctx->arena, args->rule, err);
    int has = rule ? iptables_has_rule(work->ctx, &args->target, rule, err) : -1;
    if (has)
        return has;
    if (!args->position)
        return run(work, args, "-A", NULL, rule, err);
    return run(work, args, "-I", place(work, args->position, chain->rules + 1), rule, err);
}

static int plan_deletion(struct work *work, const struct iptables_args *args,
                         const struct iptables_listing *chain, struct error *err) {
    if (!args->rule->map.len && args->position) {
        bool exists =
            args->position >= -(int64_t)chain->rules && args->position <= (int64_t)chain->rules;
        return exists ? run(work, args, "-D", place(work, args->position, chain->rules), NULL, err)
                      : 0;
    }
    const char *rule = iptables_build_rule(work->ctx->arena, args->rule, err);
    int has = rule ? iptables_has_rule(work->ctx, &args->target, rule, err) : -1;
    return has > 0 ? run(work, args, "-D", NULL, rule, err) : has;
}

static int plan_chain(struct work *work, const struct iptables_args *args,
                      const struct iptables_listing *chain, struct error *err) {
    return chain->exists ? 0 : run(work, args, "-N", NULL, NULL, err);
}

static int plan_flush(struct work *work, const struct iptables_args *args,
                      const struct iptables_listing *chain, struct error *err) {
    return chain->rules ? run(work, args, "-F", NULL, NULL, err) : 0;
}

static int plan_no_chain(struct work *work, const struct iptables_args *args,
                         const struct iptables_listing *chain, struct error *err) {
    if (chain->policy)
        return error_set(err, "%s is built in, and cannot be removed", args->target.chain);
    if (plan_flush(work, args, chain, err) < 0)
        return -1;
    return chain->exists ? run(work, args, "-X", NULL, NULL, err) : 0;
}

static int plan_policy(struct work *work, const struct iptables_args *args,
                       const struct iptables_listing *chain, struct error *err) {
    bool right = chain->policy && strcmp(chain->policy, args->policy) == 0;
    return right ? 0 : run(work, args, "-P", args->policy, NULL, err);
}

#define INSPECTOR(name, plan)                                                                      \
    static int name(struct state *state, const void *args, struct error *err) {                    \
        return inspect(state, args, plan, err);                                                    \
    }
INSPECTOR(rule_inspect, plan_rule)
INSPECTOR(delete_inspect, plan_deletion)
INSPECTOR(chain_inspect, plan_chain)
INSPECTOR(no_chain_inspect, plan_no_chain)
INSPECTOR(policy_inspect, plan_policy)
INSPECTOR(flush_inspect, plan_flush)

const struct state_def iptables_states[] = {
    {"iptables.append", rule_inspect, ensure_apply, append_spec,
     .doc = "Keep a rule in a chain. A new one goes last."},
    {"iptables.insert", rule_inspect, ensure_apply, insert_spec,
     .doc = "Keep a rule in a chain. A new one goes at `position`."},
    {"iptables.delete", delete_inspect, ensure_apply, delete_spec,
     .doc = "Keep a rule out of a chain. Given only a `position`, delete whatever is there."},
    {"iptables.chain_present", chain_inspect, ensure_apply, chain_spec, .doc = "Keep a chain."},
    {"iptables.chain_absent", no_chain_inspect, ensure_apply, chain_spec,
     .doc = "Keep a chain away, with its rules."},
    {"iptables.set_policy", policy_inspect, ensure_apply, policy_spec,
     .doc = "Keep the policy of a built-in chain."},
    {"iptables.flush", flush_inspect, ensure_apply, flush_spec,
     .doc = "Keep a chain, or a whole table, without rules."},
    {0},
};
