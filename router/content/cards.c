#include "router/content/cards.h"

#include "base/merge.h"

#define TRUST "__trust"
#define PILLARENV "__pillarenv"

const char *card_take_settings(struct value *card) {
    value_remove(card, value_text(card->map.arena, TRUST));
    const struct value *pillarenv = value_remove(card, value_text(card->map.arena, PILLARENV));
    return value_is(pillarenv, VALUE_STR) ? pillarenv->str.data : NULL;
}

struct value *card_of_agent(struct arena *arena, const struct conf *conf,
                            const struct value *grains) {
    struct value *card = value_map(arena);
    merge_shallow(card, grains);
    card_take_settings(card);
    CLEANUP(buf_free) struct buf trust = {0};
    trust_pack(&trust, conf->trusted_masters.items, conf->trusted_masters.len);
    if (trust.len)
        value_set_str(card, TRUST, buf_str(&trust));
    if (conf->pillarenv)
        value_set_text(card, PILLARENV, conf->pillarenv);
    return card;
}

static struct str packed_field(const struct node *node, const char *key) {
    return grainset_get(node->grains, str_of(key), &(struct grainset_hint){0});
}

struct str card_trust(const struct node *agent) {
    struct str trust = unpack_str(&(struct unpacker){.rest = packed_field(agent, TRUST)});
    return str_slice(trust, 0, trust.len < TRUST_MAX_BYTES ? trust.len : TRUST_MAX_BYTES);
}

bool card_is_ssh(const struct node *agent) {
    return str_is(unpack_str(&(struct unpacker){.rest = packed_field(agent, "transport")}), "ssh");
}

struct value *card_of_relay(struct arena *arena, struct value *serves, struct str lineage) {
    struct value *card = value_map(arena);
    value_set(card, "serves", serves);
    value_set_str(card, "lineage", lineage);
    return card;
}

struct value *card_serves(struct arena *arena, const struct node *relay) {
    struct error ignored;
    struct value *serves = unpack_value(arena, packed_field(relay, "serves"), &ignored);
    return value_is(serves, VALUE_MAP) ? serves : NULL;
}

struct str card_lineage(const struct node *relay) {
    struct str lineage = unpack_str(&(struct unpacker){.rest = packed_field(relay, "lineage")});
    if (!lineage_valid(lineage))
        return key_str(&relay->key);
    struct key current = lineage_current(lineage);
    return key_equal(&current, &relay->key) ? lineage : key_str(&relay->key);
}
