/* Tries a tree of terms on agents. A fleet has few distinct values of most grains, so a verdict on
 * a value is remembered, and the usual agent costs one lookup for each term. */
#include "topology/match.h"

#include "base/glob.h"
#include "base/hostrange.h"
#include "base/pack.h"
#include "topology/target.h"

#include <sys/param.h>
#include <sys/socket.h>

#define VERDICT_BITS 10

struct verdict {
    const struct term *term;
    const char *packed;
    bool matched;
};

struct matcher {
    struct arena *arena;
    struct term *root;
    struct value *exact_names;
    /* Made on first use. A verdict replaces whichever had its slot. */
    struct verdict *verdicts;
    struct arena *scratch;
};

struct matcher *matcher_new(struct arena *arena, const struct match_query *query,
                            struct error *err) {
    struct term *root = target_parse(arena, query, err);
    if (!root)
        return NULL;
    struct matcher *matcher = arena_alloc(arena, sizeof *matcher);
    *matcher = (struct matcher){.arena = arena, .root = root};
    if (root->kind == TERM_NAMES) {
        matcher->exact_names = value_list(arena);
        for (size_t i = 0; i < root->names->map.len; i++)
            value_append(matcher->exact_names, root->names->map.entries[i].key);
    }
    return matcher;
}

const struct value *matcher_exact_names(const struct matcher *matcher) {
    return matcher->exact_names;
}

static bool has_operands(const struct term *term) {
    return term->kind == TERM_AND || term->kind == TERM_OR || term->kind == TERM_NOT;
}

static struct term *operands_of(const struct term *term) {
    return has_operands(term) ? term->operands : NULL;
}

static bool is_about_pillar(const struct term *term) {
    return term->kind == TERM_DATA && term->source == MATCH_PILLAR;
}

static bool uses_pillar(const struct term *term) {
    for (const struct term *operand = operands_of(term); operand; operand = operand->next)
        if (uses_pillar(operand))
            return true;
    return is_about_pillar(term);
}

bool matcher_uses_pillar(const struct matcher *matcher) {
    return uses_pillar(matcher->root);
}

static bool in_subnet(const struct subnet *subnet, const struct value *addresses) {
    for (size_t i = 0; addresses->type == VALUE_LIST && i < addresses->list.len; i++)
        if (in_subnet(subnet, addresses->list.items[i]))
            return true;
    return addresses->type == VALUE_STR && subnet_contains(subnet, addresses->str);
}

static bool judge(struct matcher *matcher, const struct term *term, struct str packed) {
    struct error ignored;
    arena_reset(matcher->scratch);
    const struct value *value = unpack_value(matcher->scratch, packed, &ignored);
    if (!value)
        return false;
    return term->kind == TERM_SUBNET ? in_subnet(&term->subnet, value)
                                     : data_pattern_test(term->data, value);
}

static void release_scratch(void *scratch) {
    arena_free(scratch);
}

static struct verdict *slot_for(struct matcher *matcher, const struct term *term,
                                const char *packed) {
    if (!matcher->verdicts) {
        matcher->verdicts = arena_array(matcher->arena, 1 << VERDICT_BITS, sizeof(struct verdict));
        matcher->scratch = arena_new();
        arena_defer(matcher->arena, release_scratch, matcher->scratch);
    }
    uint64_t mixed = ((uintptr_t)packed + 31 * (uintptr_t)term) * 0x9e3779b97f4a7c15;
    return &matcher->verdicts[mixed >> (64 - VERDICT_BITS)];
}

static bool test_key(struct matcher *matcher, const struct term *term,
                     const struct match_subject *subject, struct str key) {
    struct str packed = subject->lookup(subject->data, term->source, key);
    if (packed.len == 0)
        return false;
    struct verdict *slot = slot_for(matcher, term, packed.data);
    if (slot->term != term || slot->packed != packed.data || str_is(key, "*"))
        *slot = (struct verdict){term, packed.data, judge(matcher, term, packed)};
    return slot->matched;
}

static bool relay_matches(void *term, struct str relay) {
    return glob_matches(((const struct term *)term)->glob, relay.data);
}

static bool test(struct matcher *matcher, struct term *term, const struct match_subject *subject);

static bool any_operand_is(bool wanted, struct matcher *matcher, const struct term *term,
                           const struct match_subject *subject) {
    for (struct term *operand = term->operands; operand; operand = operand->next)
        if (test(matcher, operand, subject) == wanted)
            return true;
    return false;
}

static bool test(struct matcher *matcher, struct term *term, const struct match_subject *subject) {
    struct error ignored;
    switch (term->kind) {
    case TERM_AND:
        return !any_operand_is(false, matcher, term, subject);
    case TERM_OR:
        return any_operand_is(true, matcher, term, subject);
    case TERM_NOT:
        return !test(matcher, term->operands, subject);
    case TERM_NAMES:
        return value_find_str(term->names, subject->name) != NULL;
    case TERM_GLOB:
        return glob_matches(term->glob, subject->name.data);
    case TERM_RANGES:
        return hostrange_matches(str_of(term->glob), subject->name);
    case TERM_REGEX:
        return regex_find(term->regex, subject->name, REGEX_MATCH, &ignored) > 0;
    case TERM_RELAY:
        return subject->any_relay && subject->any_relay(subject->data, relay_matches, term);
    case TERM_DATA:
        return test_key(matcher, term, subject, data_pattern_key(term->data));
    case TERM_SUBNET:
        return test_key(matcher, term, subject,
                        term->subnet.family == AF_INET ? STR("ipv4") : STR("ipv6"));
    }
    return false;
}

bool matcher_test(struct matcher *matcher, const struct match_subject *subject) {
    return test(matcher, matcher->root, subject);
}

static void add_verdicts(const struct term *term, const struct value *pillar, struct buf *out) {
    for (const struct term *operand = operands_of(term); operand; operand = operand->next)
        add_verdicts(operand, pillar, out);
    if (!is_about_pillar(term))
        return;
    struct str key = data_pattern_key(term->data);
    const struct value *value = str_is(key, "*") ? pillar : value_find_str(pillar, key);
    buf_add_char(out, value && data_pattern_test(term->data, value) ? '1' : '0');
}

int matcher_judge_pillar(const struct matcher *matcher, const struct value *pillar,
                         struct buf *verdicts, struct error *err) {
    size_t before = verdicts->len;
    add_verdicts(matcher->root, pillar, verdicts);
    if (verdicts->len - before > MATCH_MAX_PILLAR_TERMS)
        return error_set(err, "the target has over %d terms about pillar", MATCH_MAX_PILLAR_TERMS);
    return 0;
}

/* Kleene's logic. Every term is visited, since each about pillar takes the next verdict. */
static enum match_truth test_given(struct matcher *matcher, struct term *term,
                                   const struct match_subject *subject, struct str *verdicts) {
    if (is_about_pillar(term)) {
        if (!verdicts->len)
            return MATCH_OPEN;
        bool matched = verdicts->data[0] == '1';
        *verdicts = str_slice(*verdicts, 1, verdicts->len);
        return matched ? MATCH_TRUE : MATCH_FALSE;
    }
    if (!has_operands(term))
        return test(matcher, term, subject) ? MATCH_TRUE : MATCH_FALSE;
    enum match_truth truth = term->kind == TERM_AND ? MATCH_TRUE : MATCH_FALSE;
    for (struct term *operand = term->operands; operand; operand = operand->next) {
        enum match_truth own = test_given(matcher, operand, subject, verdicts);
        truth = term->kind == TERM_AND ? MIN(truth, own) : MAX(truth, own);
    }
    return term->kind == TERM_NOT ? MATCH_TRUE - truth : truth;
}

enum match_truth matcher_test_given(struct matcher *matcher, const struct match_subject *subject,
                                    struct str verdicts) {
    return test_given(matcher, matcher->root, subject, &verdicts);
}
