/* match: would this target reach this agent? */
#include "agent/content.h"
#include "base/merge.h"
#include "render/top.h"

struct match_args {
    struct value *tgt, *lookup, *merge, *fallback;
    const char *tgt_type, *minion_id, *delimiter;
    bool merge_lists;
};

#define TGT_ROW ARG(struct match_args, tgt, ARG_ANY, "The target.", .required = true)
#define ID_ROW                                                                                     \
    ARG(struct match_args, minion_id, ARG_TEXT, "A name to try in place of the agent's own.")
#define TYPE_ROW                                                                                   \
    ARG(struct match_args, tgt_type, ARG_TEXT, "The kind of the targets.", .fallback = "compound")

static const struct arg_spec name_spec[] = {TGT_ROW, ID_ROW, {0}};

static const struct arg_spec data_spec[] = {
    TGT_ROW,
    ARG(struct match_args, delimiter, ARG_TEXT, "What separates the parts of a path.",
        .fallback = ":"),
    {0},
};

static const struct arg_spec filter_by_spec[] = {
    ARG(struct match_args, lookup, ARG_MAP, "Values by target.", .required = true),
    TYPE_ROW,
    ID_ROW,
    ARG(struct match_args, merge, ARG_MAP, "A map to merge over the chosen one."),
    ARG(struct match_args, merge_lists, ARG_BOOL, "Join lists in that merge."),
    ARG_AS("default", struct match_args, fallback, ARG_ANY, "The key to use if none matches.",
           .fallback = "default"),
    {0},
};

static const struct arg_spec search_by_spec[] = {
    ARG(struct match_args, lookup, ARG_MAP, "Lists of targets by name.", .required = true),
    TYPE_ROW,
    ID_ROW,
    {0},
};

static int matches(struct function_context *ctx, const struct match_args *a, const char *type,
                   const struct value *target, struct error *err) {
    const struct value *options = content_options(ctx, err);
    struct top_subject subject = {a->minion_id ? a->minion_id : content_agent_name(ctx),
                                  ctx->grains, NULL};
    bool may_use_pillar = strncmp(type, "pillar", strlen("pillar")) == 0 ||
                          strcmp(type, "compound") == 0 || strcmp(type, "nodegroup") == 0;
    if (!options || (may_use_pillar && !(subject.pillar = content_pillar(ctx, err))))
        return -1;
    if (target->type != VALUE_LIST)
        target = value_str(ctx->arena, args_as_str(ctx->arena, target));
    struct match_query query = {.type = type,
                                .expression = target,
                                .delimiter = a->delimiter,
                                .nodegroups = value_get(options, "nodegroups")};
    return top_target_matches(&query, &subject, err);
}

#define MATCHER(type)                                                                              \
    static struct value *match_##type(struct function_context *ctx, const void *args,              \
                                      struct error *err) {                                         \
        int verdict = matches(ctx, args, #type, ((const struct match_args *)args)->tgt, err);      \
        return verdict < 0 ? NULL : value_bool(ctx->arena, verdict);                               \
    }

MATCHER(compound)
MATCHER(glob)
MATCHER(grain)
MATCHER(grain_pcre)
MATCHER(ipcidr)
MATCHER(list)
MATCHER(pcre)
MATCHER(pillar)
MATCHER(pillar_pcre)

static struct value *match_filter_by(struct function_context *ctx, const void *args,
                                     struct error *err) {
    const struct match_args *a = args;
    for (size_t i = 0; i < a->lookup->map.len; i++) {
        struct value_entry entry = a->lookup->map.entries[i];
        int verdict = matches(ctx, a, a->tgt_type, entry.key, err);
        if (verdict < 0)
            return NULL;
        if (verdict && value_truthy(a->merge) && entry.value->type == VALUE_NULL)
            return a->merge;
        if (verdict && a->merge && entry.value->type == VALUE_MAP)
            merge_deep(entry.value, value_copy(ctx->arena, a->merge), a->merge_lists);
        if (verdict)
            return entry.value;
    }
    struct value *fallback = value_find(a->lookup, a->fallback);
    return fallback ? fallback : value_null(ctx->arena);
}

static struct value *match_search_by(struct function_context *ctx, const void *args,
                                     struct error *err) {
    const struct match_args *a = args;
    struct value *names = value_list(ctx->arena);
    for (size_t i = 0; i < a->lookup->map.len; i++) {
        const struct value *targets = a->lookup->map.entries[i].value;
        for (size_t k = 0; targets->type == VALUE_LIST && k < targets->list.len; k++) {
            int verdict = matches(ctx, a, a->tgt_type, targets->list.items[k], err);
            if (verdict < 0)
                return NULL;
            if (verdict)
                value_append(names, a->lookup->map.entries[i].key);
        }
    }
    return names->list.len ? names : value_null(ctx->arena);
}

const struct function_def match_functions[] = {
    {"match.compound", match_compound, name_spec, .doc = "Try a compound target on this agent."},
    {"match.filter_by", match_filter_by, filter_by_spec,
     .doc = "Return the value of the first target that matches this agent."},
    {"match.glob", match_glob, name_spec, .doc = "Try a glob on this agent's name."},
    {"match.grain", match_grain, data_spec, .doc = "Try key:glob on the grains."},
    {"match.grain_pcre", match_grain_pcre, data_spec, .doc = "Try key:regex on the grains."},
    {"match.ipcidr", match_ipcidr, name_spec, .doc = "Try an address or a subnet on this agent."},
    {"match.list", match_list, name_spec, .doc = "Look for this agent's name in a list."},
    {"match.pcre", match_pcre, name_spec, .doc = "Try a regular expression on this agent's name."},
    {"match.pillar", match_pillar, data_spec, .doc = "Try key:glob on pillar."},
    {"match.pillar_pcre", match_pillar_pcre, data_spec, .doc = "Try key:regex on pillar."},
    {"match.search_by", match_search_by, search_by_spec,
     .doc = "Return the names whose targets match this agent, or None."},
    {0},
};
