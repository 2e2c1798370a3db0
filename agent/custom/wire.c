#include "agent/custom/wire.h"

#include "base/json.h"
#include "base/utf8.h"
#include "base/walk.h"

#include <sodium.h>

#define BYTES_TAG "__bytes__"
#define PAIRS_TAG "__pairs__"

static void add_value(struct buf *out, const struct value *value, struct walk *walk);

static bool is_text(const struct value *value) {
    return value->type == VALUE_STR && utf8_valid(value->str);
}

static void add_bytes(struct buf *out, struct str bytes) {
    size_t digits = 2 * bytes.len;
    buf_add_text(out, "{\"" BYTES_TAG "\":\"");
    sodium_bin2hex(buf_reserve(out, digits + 1), digits + 1, (const unsigned char *)bytes.data,
                   bytes.len);
    out->len += digits;
    buf_add_text(out, "\"}");
}

static void add_list(struct buf *out, const struct value *list, struct walk *walk) {
    buf_add_char(out, '[');
    for (size_t i = 0; i < list->list.len; i++) {
        buf_add_text(out, i ? "," : "");
        add_value(out, list->list.items[i], walk);
    }
    buf_add_char(out, ']');
}

static void add_map(struct buf *out, const struct value *map, struct walk *walk) {
    bool plain = !value_get(map, BYTES_TAG) && !value_get(map, PAIRS_TAG);
    for (size_t i = 0; plain && i < map->map.len; i++)
        plain = is_text(map->map.entries[i].key);
    buf_add_text(out, plain ? "{" : "{\"" PAIRS_TAG "\":[");
    for (size_t i = 0; i < map->map.len; i++) {
        buf_add_text(out, i ? "," : "");
        buf_add_text(out, plain ? "" : "[");
        add_value(out, map->map.entries[i].key, walk);
        buf_add_char(out, plain ? ':' : ',');
        add_value(out, map->map.entries[i].value, walk);
        buf_add_text(out, plain ? "" : "]");
    }
    buf_add_text(out, plain ? "}" : "]}");
}

static void add_value(struct buf *out, const struct value *value, struct walk *walk) {
    if (value->type == VALUE_STR && !is_text(value)) {
        add_bytes(out, value->str);
    } else if (value->type != VALUE_LIST && value->type != VALUE_MAP) {
        json_add(out, value, NULL);
    } else if (!walk_enter(walk, value)) {
        buf_add_text(out, "null");
    } else {
        (value->type == VALUE_LIST ? add_list : add_map)(out, value, walk);
        walk_leave(walk);
    }
}

void wire_add(struct buf *out, const struct value *value) {
    add_value(out, value, &(struct walk){0});
    buf_add_char(out, '\n');
}

static struct value *bytes_of(struct arena *arena, const struct value *hex) {
    if (hex->type != VALUE_STR)
        return NULL;
    size_t len = hex->str.len / 2;
    CLEANUP(freep) unsigned char *bytes = xmalloc(len + 1);
    if (sodium_hex2bin(bytes, len, hex->str.data, hex->str.len, NULL, NULL, NULL) < 0)
        return NULL;
    return value_str(arena, str_bytes(bytes, len));
}

static struct value *map_of(struct arena *arena, const struct value *pairs) {
    struct value *map = pairs->type == VALUE_LIST ? value_map(arena) : NULL;
    for (size_t i = 0; map && i < pairs->list.len; i++) {
        const struct value *pair = pairs->list.items[i];
        if (pair->type != VALUE_LIST || pair->list.len != 2)
            return NULL;
        value_put(map, pair->list.items[0], pair->list.items[1]);
    }
    return map;
}

/* A tag with the wrong thing in it stays the map that it is. The parser has bounded the depth. */
static struct value *untag(struct arena *arena, struct value *value) {
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        value->list.items[i] = untag(arena, value->list.items[i]);
    if (value->type != VALUE_MAP)
        return value;
    for (size_t i = 0; i < value->map.len; i++)
        value->map.entries[i].value = untag(arena, value->map.entries[i].value);
    const struct value *hex = value_get(value, BYTES_TAG), *pairs = value_get(value, PAIRS_TAG);
    if (value->map.len != 1 || (!hex && !pairs))
        return value;
    return (hex ? bytes_of(arena, hex) : map_of(arena, pairs)) ?: value;
}

struct value *wire_parse(struct arena *arena, struct str line, struct error *err) {
    struct value *value = json_parse(arena, line, err);
    return value ? untag(arena, value) : NULL;
}
