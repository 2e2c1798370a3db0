#include "router/access/acl.h"

#include "agent/args.h"
#include "base/regex.h"

/* What one argument must be. */
struct demand {
    const struct value *keyword; /* NULL for the positional one at `index`. */
    size_t index;
    struct regex *pattern; /* NULL if any value will do. */
};

/* One way to be allowed. An entry of the list gives a rule for each function and set of demands. */
struct rule {
    const char *place;      /* What follows the "@". NULL for a function that agents run. */
    struct value *target;   /* A compound target. NULL for every agent. */
    struct regex *function; /* NULL for any. */
    struct demand *demands;
    size_t demand_count, demand_cap;
    bool exact; /* No argument is allowed beyond the demands. */
};

struct acl {
    struct arena *arena;
    const struct value *nodegroups;
    struct rule *rules;
    size_t len, cap;
};

typedef int rule_reader(struct acl *acl, struct rule rule, const struct value *entry,
                        struct error *err);

static int add_rule(struct acl *acl, struct rule rule) {
    acl->rules = arena_grow(acl->arena, acl->rules, acl->len, &acl->cap, sizeof rule);
    acl->rules[acl->len++] = rule;
    return 0;
}

/* A lone entry stands for a list of one. */
static int read_each(struct acl *acl, struct rule rule, const struct value *entries,
                     rule_reader *read, struct error *err) {
    if (entries->type != VALUE_LIST)
        return read(acl, rule, entries, err);
    for (size_t i = 0; i < entries->list.len; i++)
        if (read(acl, rule, entries->list.items[i], err) < 0)
            return -1;
    return 0;
}

static int add_demand(struct acl *acl, struct rule *rule, struct demand demand,
                      const struct value *pattern, struct error *err) {
    if (pattern->type == VALUE_LIST || pattern->type == VALUE_MAP)
        return error_set(err, "an argument's pattern cannot be %s", value_type_name(pattern));
    if (pattern->type != VALUE_NULL &&
        !(demand.pattern = regex_compile(acl->arena, args_as_str(acl->arena, pattern), 0, err)))
        return -1;
    rule->demands =
        arena_grow(acl->arena, rule->demands, rule->demand_count, &rule->demand_cap, sizeof demand);
    rule->demands[rule->demand_count++] = demand;
    return 0;
}

/* A misspelt key would demand nothing, and so allow everything. */
static int read_demands(struct acl *acl, struct rule rule, const struct value *entry,
                        struct error *err) {
    const struct value *args = value_get(entry, "args"), *kwargs = value_get(entry, "kwargs");
    const struct value *exact = value_get(entry, "exact");
    size_t understood =
        value_is(args, VALUE_LIST) + value_is(kwargs, VALUE_MAP) + value_is(exact, VALUE_BOOL);
    if (entry->type != VALUE_MAP || entry->map.len != understood)
        return error_set(err, "expected a map of args (a list), kwargs (a map) or exact (True)");
    rule.exact = value_truthy(exact);
    for (size_t i = 0; args && i < args->list.len; i++)
        if (add_demand(acl, &rule, (struct demand){.index = i}, args->list.items[i], err) < 0)
            return -1;
    for (size_t i = 0; kwargs && i < kwargs->map.len; i++)
        if (add_demand(acl, &rule, (struct demand){.keyword = kwargs->map.entries[i].key},
                       kwargs->map.entries[i].value, err) < 0)
            return -1;
    return add_rule(acl, rule);
}

/* The string that an entry is, or its only key. `*below` gets that key's value, or NULL. */
static struct value *split_entry(struct acl *acl, const struct value *entry,
                                 const struct value **below, struct error *err) {
    bool is_pair = entry->type == VALUE_MAP && entry->map.len == 1;
    const struct value *head = is_pair ? entry->map.entries[0].key : entry;
    *below = is_pair ? entry->map.entries[0].value : NULL;
    if (head->type == VALUE_STR)
        return value_str(acl->arena, head->str);
    error_format(err, 0, "expected a string, or a map with one key that is a string, not %.200s",
                 args_as_str(acl->arena, entry).data);
    return NULL;
}

static int read_function(struct acl *acl, struct rule rule, const struct value *entry,
                         struct error *err) {
    const struct value *demands, *pattern = split_entry(acl, entry, &demands, err);
    if (!pattern || !(rule.function = regex_compile(acl->arena, pattern->str, 0, err)))
        return -1;
    if (!demands)
        return add_rule(acl, rule);
    return read_each(acl, rule, demands, read_demands, err) < 0
               ? error_wrap(err, "%s", pattern->str.data)
               : 0;
}

/* Either reading of web[1-35] would grant agents that the other does not. */
static struct matcher *matcher_for(const struct acl *acl, const struct rule *rule,
                                   struct arena *arena, struct error *err) {
    struct match_query query = {"compound", rule->target, .nodegroups = acl->nodegroups,
                                .ranges = true, .refuses_ambiguity = true};
    return matcher_new(arena, &query, err);
}

static int check_target(const struct acl *acl, const struct rule *rule, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const struct matcher *matcher = matcher_for(acl, rule, scratch, err);
    if (matcher && matcher_uses_pillar(matcher))
        return error_set(err, "a permission's target cannot use pillar; name the agents instead");
    return matcher ? 0 : -1;
}

static int read_permission(struct acl *acl, struct rule rule, const struct value *entry,
                           struct error *err) {
    const struct value *functions;
    struct value *head = split_entry(acl, entry, &functions, err);
    if (!head)
        return -1;
    if (head->str.data[0] == '@')
        rule.place = head->str.data + 1;
    else if (functions)
        rule.target = head;
    if (!functions)
        return rule.place ? add_rule(acl, rule) : read_function(acl, rule, entry, err);
    if ((rule.target && check_target(acl, &rule, err) < 0) ||
        read_each(acl, rule, functions, read_function, err) < 0)
        return error_wrap(err, "%s", head->str.data);
    return 0;
}

struct acl *acl_new(struct arena *arena, const struct value *permissions,
                    const struct value *nodegroups, struct error *err) {
    struct acl *acl = arena_alloc(arena, sizeof *acl);
    *acl = (struct acl){arena, .nodegroups = nodegroups};
    return read_each(acl, (struct rule){0}, permissions, read_permission, err) < 0 ? NULL : acl;
}

/* A search that is stopped allows nothing. */
static bool matches(struct regex *pattern, struct str subject) {
    return !pattern || regex_find(pattern, subject, REGEX_FULLMATCH, &(struct error){0}) > 0;
}

/* The arguments as an agent will read them: a last positional map that is marked holds keywords. */
struct given {
    struct value *const *positional;
    size_t count;
    const struct value *keywords[2]; /* The first wins. */
};

static struct given given_in(const struct acl_call *call) {
    struct given given = {.keywords = {value_is(call->kwarg, VALUE_MAP) ? call->kwarg : NULL}};
    if (value_is(call->arg, VALUE_LIST)) {
        given.positional = call->arg->list.items;
        given.count = call->arg->list.len;
    }
    if (given.count && value_get(given.positional[given.count - 1], "__kwarg__"))
        given.keywords[1] = given.positional[--given.count];
    return given;
}

static bool is_demanded(const struct rule *rule, const struct value *keyword, size_t index) {
    for (size_t i = 0; i < rule->demand_count; i++) {
        const struct demand *demand = &rule->demands[i];
        if (keyword ? demand->keyword && value_equal(demand->keyword, keyword)
                    : !demand->keyword && demand->index == index)
            return true;
    }
    return false;
}

static bool has_extras(const struct rule *rule, const struct given *given) {
    for (size_t k = 0; k < COUNT_OF(given->keywords); k++) {
        for (size_t i = 0; given->keywords[k] && i < given->keywords[k]->map.len; i++) {
            const struct value *key = given->keywords[k]->map.entries[i].key;
            if (!is_demanded(rule, key, 0) && !value_is_text(key, "__kwarg__"))
                return true;
        }
    }
    return given->count && !is_demanded(rule, NULL, given->count - 1);
}

static bool rule_allows(const struct rule *rule, struct str name, const struct acl_call *call) {
    if (!matches(rule->function, name))
        return false;
    CLEANUP(arena_freep) struct arena *scratch = rule->demand_count ? arena_new() : NULL;
    struct given given = given_in(call);
    for (size_t i = 0; i < rule->demand_count; i++) {
        const struct demand *demand = &rule->demands[i];
        const struct value *value = NULL;
        if (demand->keyword)
            value = value_find(given.keywords[0], demand->keyword)
                        ?: value_find(given.keywords[1], demand->keyword);
        else if (demand->index < given.count)
            value = given.positional[demand->index];
        if (!value || !matches(demand->pattern, args_as_str(scratch, value)))
            return false;
    }
    return !rule->exact || !has_extras(rule, &given);
}

/* Salt takes "@runner" and "@runners" alike. */
static bool names_kind(const char *place, const char *kind) {
    size_t len = strlen(kind);
    return strncmp(place, kind, len) == 0 && (!place[len] || strcmp(place + len, "s") == 0);
}

bool acl_allows_at_master(const struct acl *acl, const char *kind, const struct acl_call *call) {
    struct str function = call->fun, module = {0};
    str_next_field(&function, '.', &module);
    for (size_t i = 0; i < acl->len; i++) {
        const struct rule *rule = &acl->rules[i];
        if (rule->place && (names_kind(rule->place, kind)
                                ? rule_allows(rule, call->fun, call)
                                : str_is(module, rule->place) && rule_allows(rule, function, call)))
            return true;
    }
    return false;
}

static bool bears_on(const struct rule *rule, const struct acl_call *call) {
    return !rule->place && (!call || rule_allows(rule, call->fun, call));
}

bool acl_allows_somewhere(const struct acl *acl, const struct acl_call *call) {
    for (size_t i = 0; i < acl->len; i++)
        if (bears_on(&acl->rules[i], call))
            return true;
    return false;
}

/* A matcher is not kept, since it remembers grains that may have changed by the next call. */
static void permit_covered(const struct acl *acl, const struct rule *rule,
                           struct node *const *nodes, size_t count, bool *permitted) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct matcher *matcher =
        rule->target ? matcher_for(acl, rule, scratch, &(struct error){0}) : NULL;
    for (size_t i = 0; i < count; i++)
        permitted[i] = permitted[i] || !rule->target ||
                       (matcher && !address_is_relay(node_address(nodes[i])) &&
                        select_matches(matcher, nodes[i]));
}

void acl_judge_nodes(const struct acl *acl, const struct acl_call *call, struct node *const *nodes,
                     size_t count, bool *permitted) {
    const struct rule *last = NULL; /* The rules of one entry follow each other. */
    memset(permitted, 0, count * sizeof *permitted);
    for (size_t i = 0; i < acl->len; i++) {
        const struct rule *rule = &acl->rules[i];
        if (!(last && last->target == rule->target) && bears_on(rule, call))
            permit_covered(acl, last = rule, nodes, count, permitted);
    }
}
