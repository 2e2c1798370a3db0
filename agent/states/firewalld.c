/* firewalld: a zone's permanent settings, through firewall-cmd. A change is then put in force. */
#include "agent/ensure.h"
#include "agent/system/texts.h"

enum kind {
    ICMP,
    PORTS,
    FORWARDS,
    SERVICES,
    INTERFACES,
    SOURCES,
    RICH_RULES,
    KINDS
};

struct zone_args {
    struct arg_texts wanted[KINDS];
    bool prune[KINDS], is_default, masquerade;
};

#define KIND(text, kind, doc)                                                                      \
    ARG_AS(text, struct zone_args, wanted[kind], ARG_TEXTS, doc),                                  \
        ARG_AS("prune_" text, struct zone_args, prune[kind], ARG_BOOL, "Remove any others.")

static const struct arg_spec present_spec[] = {
    ARG_AS("default", struct zone_args, is_default, ARG_BOOL, "Make it the default zone."),
    ARG(struct zone_args, masquerade, ARG_BOOL, "Whether the zone masquerades."),
    KIND("block_icmp", ICMP, "Types of ICMP to block."),
    KIND("ports", PORTS, "Open ports, as in 22/tcp."),
    KIND("port_fwd", FORWARDS, "Forwarded ports, as FROM:TO:PROTOCOL or with :ADDRESS after it."),
    KIND("services", SERVICES, "Open services."),
    KIND("interfaces", INTERFACES, "The zone's interfaces."),
    KIND("sources", SOURCES, "The zone's source addresses."),
    KIND("rich_rules", RICH_RULES, "Rich rules."),
    {0},
};

static const char *spell_forward(struct arena *arena, const char *given, struct error *err) {
    struct str rest = str_of(given), from, to, protocol;
    if (str_next_field(&rest, ':', &from) && str_next_field(&rest, ':', &to) &&
        str_next_field(&rest, ':', &protocol))
        return arena_printf(arena, "port=%.*s:proto=%.*s:toport=%.*s:toaddr=%.*s", STR_ARG(from),
                            STR_ARG(protocol), STR_ARG(to), STR_ARG(rest));
    error_format(err, 0, "'%s' is not FROM:TO:PROTOCOL", given);
    return NULL;
}

static const char *spell_rich_rule(struct arena *arena, const char *given, struct error *err) {
    struct value *words = command_split(arena, str_of(given), err);
    for (size_t i = 0; words && i < words->list.len; i++) {
        const char *word = texts_at(words, i), *equals = strchr(word, '=');
        if (equals)
            words->list.items[i] =
                value_printf(arena, "%.*s=\"%s\"", (int)(equals - word), word, equals + 1);
    }
    return words ? texts_join(arena, words, " ") : NULL;
}

static const struct {
    const char *change, *noun, *add;
    /* The entry as firewall-cmd lists it. Such entries come one a line. */
    const char *(*spell)(struct arena *arena, const char *given, struct error *err);
} kinds[KINDS] = {
    [ICMP] = {"icmp_types", "icmp-block", "add", NULL},
    [PORTS] = {"ports", "port", "add", NULL},
    [FORWARDS] = {"port_fwd", "forward-port", "add", spell_forward},
    [SERVICES] = {"services", "service", "add", NULL},
    [INTERFACES] = {"interfaces", "interface", "change", NULL},
    [SOURCES] = {"sources", "source", "add", NULL},
    [RICH_RULES] = {"rich_rules", "rich-rule", "add", spell_rich_rule},
};

struct zone {
    struct state *state;
    struct work *work;
    bool exists;
};

static struct program *tool(const struct zone *zone, const char *option) {
    return program_new(zone->state->ctx, "firewall-cmd", "--permanent",
                       arena_printf(zone->state->arena, "--zone=%s", zone->state->name), option,
                       NULL);
}

static void note(const struct zone *zone, const char *key, struct value *before,
                 struct value *after) {
    struct value *changes = value_map(zone->state->arena);
    state_add_change(changes, key, before, after);
    work_note(zone->work, key, value_get(changes, key));
}

static void edit_each(const struct zone *zone, const char *verb, enum kind kind,
                      const struct value *entries) {
    for (size_t i = 0; i < entries->list.len; i++)
        work_run(zone->work, tool(zone, arena_printf(zone->state->arena, "--%s-%s=%s", verb,
                                                     kinds[kind].noun, texts_at(entries, i))));
}

static int plan_kind(const struct zone *zone, const struct zone_args *args, enum kind kind,
                     struct error *err) {
    struct arena *arena = zone->state->arena;
    const char *list = arena_printf(arena, "--list-%ss", kinds[kind].noun);
    const char *text = zone->exists ? program_output(tool(zone, list), err) : "";
    if (!text)
        return -1;
    struct value *have = texts_split(arena, str_of(text), kinds[kind].spell ? '\n' : ' ');
    struct value *wanted = value_list(arena);
    for (size_t i = 0; i < args->wanted[kind].len; i++) {
        const char *entry = args->wanted[kind].items[i];
        if (kinds[kind].spell && !(entry = kinds[kind].spell(arena, entry, err)))
            return -1;
        value_append(wanted, value_text(arena, entry));
    }
    const struct value *surplus = texts_without(arena, have, args->prune[kind] ? wanted : have);
    const struct value *missing = texts_without(arena, wanted, have);
    /* In this order, a rule that firewalld spells otherwise than we do is still there at the end.
     */
    edit_each(zone, "remove", kind, surplus);
    edit_each(zone, kinds[kind].add, kind, missing);
    if (surplus->list.len || missing->list.len)
        note(zone, kinds[kind].change, have,
             args->prune[kind] ? wanted : texts_union(arena, have, wanted));
    return 0;
}

static int plan_masquerade(const struct zone *zone, bool wanted, struct error *err) {
    struct program *query = tool(zone, "--query-masquerade");
    int code = zone->exists ? program_try(query, err) : 1;
    if (code < 0 || code > 1)
        return code < 0 ? -1 : program_failure(query, err);
    if ((code == 0) != wanted) {
        work_run(zone->work, tool(zone, wanted ? "--add-masquerade" : "--remove-masquerade"));
        note(zone, "masquerade", value_bool(zone->state->arena, !wanted),
             value_bool(zone->state->arena, wanted));
    }
    return 0;
}

/* The zone must be in force before it can be the default. */
static int plan_default(const struct zone *zone, struct error *err) {
    struct state *state = zone->state;
    struct program *query = program_new(state->ctx, "firewall-cmd", "--get-default-zone", NULL);
    if (program_run(query, err) < 0)
        return -1;
    if (!value_is_text(query->result.out, state->name)) {
        work_run(zone->work,
                 program_new(state->ctx, "firewall-cmd",
                             arena_printf(state->arena, "--set-default-zone=%s", state->name),
                             NULL));
        note(zone, "default", query->result.out, value_text(state->arena, state->name));
    }
    return 0;
}

static int plan_zone(struct zone *zone, const struct zone_args *args, struct value *zones,
                     struct error *err) {
    struct state *state = zone->state;
    zone->exists = texts_have(zones, state->name);
    if (!zone->exists) {
        work_run(zone->work,
                 program_new(state->ctx, "firewall-cmd", "--permanent",
                             arena_printf(state->arena, "--new-zone=%s", state->name), NULL));
        note(zone, state->name, zones, value_text(state->arena, state->name));
    }
    for (enum kind kind = 0; kind < KINDS; kind++)
        if ((args->wanted[kind].len || args->prune[kind]) && plan_kind(zone, args, kind, err) < 0)
            return -1;
    if (plan_masquerade(zone, args->masquerade, err) < 0)
        return -1;
    if (work_is_pending(zone->work))
        work_run(zone->work, program_new(state->ctx, "firewall-cmd", "--reload", NULL));
    return args->is_default ? plan_default(zone, err) : 0;
}

static int present_inspect(struct state *state, const void *args, struct error *err) {
    struct zone zone = {state, ensure_begin(state), false};
    const char *zones = program_output(
        program_new(state->ctx, "firewall-cmd", "--permanent", "--get-zones", NULL), err);
    /* An earlier state may yet install and start firewalld. */
    if (!zones)
        work_fail(zone.work, "%s", err->text);
    else if (plan_zone(&zone, args, texts_words(state->arena, str_of(zones)), err) < 0)
        return -1;
    return ensure_verdict(state, "The zone %s", state->name);
}

const struct state_def firewalld_states[] = {
    {"firewalld.present", present_inspect, ensure_apply, present_spec,
     .doc = "Keep a zone of firewalld, with what it lets in."},
    {0},
};
