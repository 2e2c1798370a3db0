/* From keywords to a rule. iptables needs a protocol or a match ahead of its options, and a target
 * ahead of its own, whatever order the keywords come in. */
#include "agent/system/iptables.h"
#include "agent/system/texts.h"
#include "base/buf.h"

/* The options of targets, from iptables-extensions(8) and xtables-addons(8). */
#define TARGET_OPTIONS                                                                             \
    " add-set addr and-mark and-mask and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents " \
    "ctmask del-set delude dst-pfx ecn-tcp-remove exist expevents gateway hash-init hashmode "     \
    "helper hl-dec hl-inc hl-set honeypot label local-node mask new nfmask nodst notrack on-ip "   \
    "on-port or-mark or-mask or-tos persistent prefix random random-fully rateest-ewmalog "        \
    "rateest-interval rateest-name reject-with reset restore restore-mark reuse save-mark selctx " \
    "shift src-pfx static strip-options tarpit timeout tname to total-nodes tproxy-mark ttl "      \
    "ttl-dec ttl-inc ttl-set type xor-mark xor-tos zone "
static const char *const target_prefixes[] = {"hmark-", "led-", "log-", "nflog-",
                                              "queue-", "set-", "to-",  "ulog-"};

struct builder {
    struct arena *arena;
    struct value *left;  /* The keywords that are not yet used. */
    struct value *parts; /* Of the rule. */
};

static struct value *take(struct builder *rule, const char *key) {
    return value_remove(rule->left, value_text(rule->arena, key));
}

static bool is_target_option(struct arena *arena, const char *key) {
    for (size_t i = 0; i < COUNT_OF(target_prefixes); i++)
        if (str_starts_with(str_of(key), str_of(target_prefixes[i])))
            return true;
    return strstr(TARGET_OPTIONS, arena_printf(arena, " %s ", key));
}

static bool take_negation(const char **text) {
    size_t len = **text == '!' ? 1 : str_starts_with(str_of(*text), STR("not ")) ? 3 : 0;
    *text += len;
    *text += len ? strspn(*text, " ") : 0;
    return len;
}

/* The members of a list are joined by commas, and any one may negate them all. */
static void add(struct builder *rule, const char *option, const struct value *value) {
    if (!value)
        return;
    bool several = value->type == VALUE_LIST, negated = false;
    struct value *items = value_list(rule->arena);
    for (size_t i = 0; i < (several ? value->list.len : value->type != VALUE_NULL); i++) {
        const char *text = args_as_str(rule->arena, several ? value->list.items[i] : value).data;
        negated |= take_negation(&text);
        value_append(items, value_text(rule->arena, text));
    }
    const char *text = texts_join(rule->arena, items, ",");
    value_append(rule->parts, value_printf(rule->arena, "%s%s%s%s%s", negated ? "! " : "",
                                           option[1] ? "--" : "-", option, *text ? " " : "", text));
}

/* For free text, which stays one word. */
static void add_quoted(struct builder *rule, const char *option, const struct value *value,
                       bool always) {
    struct str text = value->type == VALUE_NULL ? STR("") : args_as_str(rule->arena, value);
    const char *quote = always || strpbrk(text.data, " \t\n\"'\\") ? "\"" : "";
    CLEANUP(buf_free) struct buf part = {0};
    buf_printf(&part, "--%s%s%s", option, text.len || always ? " " : "", quote);
    for (size_t i = 0; i < text.len; i++)
        buf_printf(&part, "%s%c", strchr("\"\\", text.data[i]) ? "\\" : "", text.data[i]);
    buf_add_text(&part, quote);
    value_append(rule->parts, value_str(rule->arena, buf_str(&part)));
}

static void need_match(struct builder *rule, const char *name) {
    const char *part = arena_printf(rule->arena, "-m %s", name);
    if (!texts_have(rule->parts, part))
        value_append(rule->parts, value_text(rule->arena, part));
}

static void add_with_match(struct builder *rule, const char *key, const char *match,
                           const char *option) {
    const struct value *value = take(rule, key);
    if (value)
        need_match(rule, match);
    add(rule, option, value);
}

static const struct value *as_list(struct arena *arena, const struct value *value) {
    if (value_is(value, VALUE_LIST))
        return value;
    return texts_split(arena, value ? args_as_str(arena, value) : STR(""), ',');
}

static void add_matches(struct builder *rule) {
    const struct value *names = as_list(rule->arena, take(rule, "match"));
    for (size_t i = 0; i < names->list.len; i++) {
        const char *name = args_as_str(rule->arena, names->list.items[i]).data;
        need_match(rule, name);
        if (!strcmp(name, "recent") || !strcmp(name, "pknock") || !strcmp(name, "quota2"))
            add(rule, "name", take(rule, "name_"));
    }
    const struct value *sets = take(rule, "match-set");
    bool several = value_is(sets, VALUE_LIST);
    for (size_t i = 0; sets && i < (several ? sets->list.len : 1); i++) {
        value_append(rule->parts, value_text(rule->arena, "-m set"));
        add(rule, "match-set", several ? sets->list.items[i] : sets);
    }
}

static void add_leading(struct builder *rule) {
    add(rule, "i", take(rule, "if"));
    add(rule, "o", take(rule, "of"));
    /* The policy match has a --proto of its own. */
    if (!value_is_text(value_get(rule->left, "match"), "policy"))
        add(rule, "p", take(rule, "proto"));
    add(rule, "p", take(rule, "protocol"));
    add_matches(rule);
    add_with_match(rule, "connstate", "state", "state");
    add(rule, "dport", take(rule, "dport"));
    add(rule, "sport", take(rule, "sport"));
    add_with_match(rule, "dports", "multiport", "dports");
    add_with_match(rule, "sports", "multiport", "sports");
    const struct value *comment = take(rule, "comment");
    if (comment) {
        need_match(rule, "comment");
        add_quoted(rule, "comment", comment, true);
    }
    add(rule, "match-set", take(rule, "set"));
}

const char *iptables_build_rule(struct arena *arena, const struct value *keywords,
                                struct error *err) {
    static const char *const jumps[] = {"j", "jump", "target"};
    struct builder rule = {arena, value_copy(arena, keywords), value_list(arena)};
    const struct value *jump = NULL;
    for (size_t i = 0; i < COUNT_OF(jumps); i++)
        jump = value_get(rule.left, jumps[i]) ? take(&rule, jumps[i]) : jump;
    add_leading(&rule);
    const struct value *keys = texts_of_keys(arena, rule.left);
    for (size_t i = 0; i < keys->list.len; i++) {
        if (program_check_name(texts_at(keys, i), "an option of a rule", "", err) < 0)
            return NULL;
        if (!is_target_option(arena, texts_at(keys, i)))
            add(&rule, texts_at(keys, i), take(&rule, texts_at(keys, i)));
    }
    add(&rule, "jump", jump);
    for (size_t i = 0; i < rule.left->map.len; i++)
        add_quoted(&rule, rule.left->map.entries[i].key->str.data, rule.left->map.entries[i].value,
                   false);
    return texts_join(arena, rule.parts, " ");
}
