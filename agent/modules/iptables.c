/* iptables: the packet filter. As in Salt, most changes return what the tool said, which is "". */
#include "agent/system/iptables.h"

#include "agent/system/texts.h"

struct iptables_args {
    struct iptables_target target;
    const char *first, *rule, *filename;
    struct value *keywords;
};

#define PLACE(needed)                                                                              \
    IPTABLES_TABLE(struct iptables_args), IPTABLES_CHAIN(struct iptables_args, "chain", needed)
#define FAMILY IPTABLES_FAMILY(struct iptables_args)
#define RULE(needed)                                                                               \
    ARG(struct iptables_args, rule, ARG_TEXT, "The rule, as on a command line.",                   \
        .required = (needed))
#define FIRST(text, doc, needed)                                                                   \
    ARG_AS(text, struct iptables_args, first, ARG_TEXT, doc, .required = (needed))
#define POSITION(needed) FIRST("position", "The place in the chain, from 1.", needed)

static const struct arg_spec chain_spec[] = {PLACE(true), FAMILY, {0}};
static const struct arg_spec flush_spec[] = {PLACE(false), FAMILY, {0}};
static const struct arg_spec rule_spec[] = {PLACE(true), RULE(true), FAMILY, {0}};
static const struct arg_spec insert_spec[] = {PLACE(true), POSITION(true), RULE(true), FAMILY, {0}};
static const struct arg_spec delete_spec[] = {
    PLACE(true), POSITION(false), RULE(false), FAMILY, {0}};
static const struct arg_spec policy_spec[] = {
    PLACE(true), FIRST("policy", "ACCEPT or DROP.", true), FAMILY, {0}};
static const struct arg_spec save_spec[] = {
    ARG(struct iptables_args, filename, ARG_ABS_PATH, "By default the distribution's file."),
    FAMILY,
    {0},
};
static const struct arg_spec build_spec[] = {
    ARG_IGNORE("table"),
    ARG_IGNORE("chain"),
    ARG_IGNORE("family"),
    ARG_REFUSE("full"),
    ARG(struct iptables_args, keywords, ARG_KEYWORDS, "As for the state iptables.append."),
    {0},
};

static struct value *build_rule(struct function_context *ctx, const void *raw, struct error *err) {
    const struct iptables_args *args = raw;
    const char *rule = iptables_build_rule(ctx->arena, args->keywords, err);
    return rule ? value_text(ctx->arena, rule) : NULL;
}

static struct value *check(struct function_context *ctx, const void *raw, struct error *err) {
    const struct iptables_args *args = raw;
    int has = iptables_has_rule(ctx, &args->target, args->rule, err);
    return has < 0 ? NULL : value_bool(ctx->arena, has);
}

static struct value *check_chain(struct function_context *ctx, const void *raw, struct error *err) {
    struct iptables_listing chain;
    if (iptables_list(ctx, &((const struct iptables_args *)raw)->target, &chain, err) < 0)
        return NULL;
    return value_bool(ctx->arena, chain.exists);
}

static struct value *get_policy(struct function_context *ctx, const void *raw, struct error *err) {
    struct iptables_listing chain;
    if (iptables_list(ctx, &((const struct iptables_args *)raw)->target, &chain, err) < 0)
        return NULL;
    return texts_value_or_null(ctx->arena, chain.policy);
}

static struct value *save(struct function_context *ctx, const void *raw, struct error *err) {
    const struct iptables_args *args = raw;
    const char *file = iptables_file(ctx, args->target.family, args->filename);
    struct work *work = work_new(ctx);
    iptables_save(work, args->target.family, file);
    return work_finish(work, value_printf(ctx->arena, "Saved the rules in %s", file), err);
}

static struct value *act(struct function_context *ctx, const struct iptables_args *args,
                         const char *action, bool says_true, struct error *err) {
    struct program *tool = iptables_tool(ctx, &args->target, action, args->first, args->rule, err);
    if (!tool || program_run(tool, err) < 0)
        return NULL;
    return says_true ? value_bool(ctx->arena, true) : tool->result.out;
}

#define ACTION(name, action, says_true)                                                            \
    static struct value *name(struct function_context *ctx, const void *args, struct error *err) { \
        return act(ctx, args, action, says_true, err);                                             \
    }
ACTION(append, "-A", true)
ACTION(insert, "-I", false)
ACTION(delete_rule, "-D", false)
ACTION(new_chain, "-N", true)
ACTION(delete_chain, "-X", true)
ACTION(set_policy, "-P", false)
ACTION(flush, "-F", false)

const struct function_def iptables_functions[] = {
    {"iptables.build_rule", build_rule, build_spec, .doc = "Return a rule made of keywords."},
    {"iptables.check", check, rule_spec, .doc = "Return whether a chain has a rule."},
    {"iptables.check_chain", check_chain, chain_spec, .doc = "Return whether a chain exists."},
    {"iptables.get_policy", get_policy, chain_spec, .doc = "Return a chain's policy, or None."},
    {"iptables.append", append, rule_spec, .doc = "Add a rule at the end of a chain."},
    {"iptables.insert", insert, insert_spec, .doc = "Add a rule at a place in a chain."},
    {"iptables.delete", delete_rule, delete_spec, .doc = "Delete a rule, by its text or place."},
    {"iptables.new_chain", new_chain, chain_spec, .doc = "Add a chain."},
    {"iptables.delete_chain", delete_chain, chain_spec, .doc = "Delete an empty chain."},
    {"iptables.set_policy", set_policy, policy_spec, .doc = "Set a built-in chain's policy."},
    {"iptables.flush", flush, flush_spec, .doc = "Delete the rules of a chain, or of a table."},
    {"iptables.save", save, save_spec, .doc = "Save the rules for the next boot."},
    {0},
};
