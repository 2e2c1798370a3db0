/* Each of the three is a text file with a key and a value on every line. */
#include "router/pins.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    FILE_MAX_BYTES = 1 << 20
};

struct notebook {
    const char *path; /* Or NULL. */
    bool saves;
    struct value *entries;
};

struct pins {
    struct arena *arena;
    struct notebook parents, retired, card;
    int64_t serial;
};

static int notebook_load(struct arena *arena, struct notebook *book, const char *pki_dir,
                         const char *name, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    book->entries = value_map(arena);
    book->path = pki_dir ? arena_printf(arena, "%s/%s", pki_dir, name) : NULL;
    book->saves = pki_dir != NULL;
    if (book->path && file_read(book->path, FILE_MAX_BYTES, &text, err) < 0 && err->code != ENOENT)
        return -1;
    struct str rest = buf_str(&text), line, key;
    for (int number = 1; str_next_field(&rest, '\n', &line); number++) {
        line = str_trim(line);
        if (!str_next_field(&line, ' ', &key))
            continue;
        if (line.len == 0)
            return error_set(err, "%s:%d: the line needs two words", book->path, number);
        value_put(book->entries, value_str(arena, key), value_str(arena, str_trim(line)));
    }
    return 0;
}

static int notebook_set(struct notebook *book, const char *key, const char *value,
                        struct error *err) {
    if (value_is_text(value_get(book->entries, key), value))
        return 0;
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < book->entries->map.len; i++) {
        const struct value_entry *entry = &book->entries->map.entries[i];
        if (!value_is_text(entry->key, key))
            buf_printf(&text, "%s %s\n", entry->key->str.data, entry->value->str.data);
    }
    buf_printf(&text, "%s %s\n", key, value);
    if (book->saves && text.len > FILE_MAX_BYTES) /* Or it could not be loaded at the next start. */
        return error_set(err, "%s is full", book->path);
    if (book->saves && file_replace(book->path, buf_str(&text), 0600, err) < 0)
        return -1;
    value_set_text(book->entries, key, value);
    return 0;
}

struct pins *pins_new(const char *pki_dir, struct error *err) {
    struct arena *arena = arena_new();
    struct pins *pins = arena_alloc(arena, sizeof *pins);
    pins->arena = arena;
    if (notebook_load(arena, &pins->parents, pki_dir, "mangrove-parents", err) < 0 ||
        notebook_load(arena, &pins->retired, pki_dir, "mangrove-retired", err) < 0 ||
        notebook_load(arena, &pins->card, pki_dir, "mangrove-card", err) < 0) {
        arena_free(arena);
        return NULL;
    }
    str_to_int(str_of(value_get_text(pins->card.entries, "serial", "0")), &pins->serial);
    return pins;
}

void pins_free(struct pins *pins) {
    if (pins)
        arena_free(pins->arena);
}

void pins_keep_in_memory(struct pins *pins) {
    pins->parents.saves = pins->retired.saves = pins->card.saves = false;
}

const char *pins_place(struct arena *arena, const struct conf_parent *parent) {
    return arena_printf(arena, strchr(parent->host, ':') ? "[%s]:%d" : "%s:%d", parent->host,
                        parent->port);
}

static struct fingerprint fingerprint_at(struct str lineage, size_t index) {
    if (index == lineage_len(lineage))
        return (struct fingerprint){""};
    struct key key = lineage_key(lineage, index);
    return key_fingerprint(&key);
}

/* Anyone can sign a known key as the successor of their own, so only the steps that follow a known
 * key are worth remembering. */
static int follow_rotations(struct pins *pins, struct str lineage, const char *const *known,
                            size_t count, struct error *err) {
    bool anchored = false;
    for (size_t i = 0; i < lineage_len(lineage); i++) {
        struct fingerprint key = fingerprint_at(lineage, i), next = fingerprint_at(lineage, i + 1);
        const char *successor = value_get_text(pins->retired.entries, key.text, NULL);
        if (successor && strcmp(successor, next.text) != 0)
            return error_set(err, "it uses key %s, which its owner has retired", key.text);
        for (size_t j = 0; j < count; j++)
            anchored |= strcasecmp(known[j], key.text) == 0;
        if (anchored && next.text[0] && notebook_set(&pins->retired, key.text, next.text, err) < 0)
            return -1;
    }
    return 0;
}

static bool issued_any(struct str lineage, const struct tokens *tokens) {
    for (size_t i = 0; i < tokens->len; i++)
        if (lineage_has(lineage, &tokens->items[i].issuer))
            return true;
    return false;
}

int pins_check_parent(struct pins *pins, const char *place, struct str lineage,
                      const struct conf_list *fingerprints, const struct tokens *tokens,
                      struct error *err) {
    struct fingerprint current = fingerprint_at(lineage, lineage_len(lineage) - 1);
    bool is_unknown = !fingerprints->len && !value_get(pins->parents.entries, place);
    if (is_unknown && tokens->len && !issued_any(lineage, tokens))
        return error_set(err, "its key, %s, did not issue our join_token", current.text);
    const char *pinned = value_get_text(pins->parents.entries, place, current.text);
    struct conf_list known = fingerprints->len ? *fingerprints : (struct conf_list){&pinned, 1};
    if (lineage_has_fingerprint(lineage, known.items, known.len))
        return follow_rotations(pins, lineage, known.items, known.len, err) < 0
                   ? -1
                   : notebook_set(&pins->parents, place, current.text, err);
    if (fingerprints->len)
        return error_set(err, "its key, %s, does not match master_finger", current.text);
    return error_set(err, "its key changed, to %s; if that is intended, delete its line from %s",
                     current.text, pins->parents.path ? pins->parents.path : "the pins");
}

bool pins_check_trusted(struct pins *pins, struct str lineage, const char *const *fingerprints,
                        size_t count) {
    struct error err;
    if (follow_rotations(pins, lineage, fingerprints, count, &err) == 0)
        return true;
    log_warning("not trusting a master: %s", err.text);
    return false;
}

int64_t pins_next_serial(struct pins *pins) {
    struct error err;
    pins->serial = MAX(pins->serial + 1, clock_wall_us());
    CLEANUP(freep) char *text = xasprintf("%" PRId64, pins->serial);
    if (notebook_set(&pins->card, "serial", text, &err) < 0)
        log_warning("%s", err.text);
    return pins->serial;
}
