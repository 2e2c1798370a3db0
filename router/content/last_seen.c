#include "router/content/last_seen.h"

#include "base/file.h"
#include "router/background.h"

#include <stdlib.h>

enum {
    MAX_TRUST_LISTS = 64,   /* Past this, a new one replaces the newest. */
    MAX_ENVIRONMENTS = 256, /* Past this, one that is asked for by name is not added. */
    FILE_MAX_BYTES = 64 << 20,
};

struct last_seen {
    const struct site *site;
    struct arena *arena;
    struct value *by_trust;
    struct background *saving;
    bool unsaved;
};

struct save {
    char *path;
    struct buf bytes;
};

static char *path_new(const struct site *site) {
    return xasprintf("%s/mangrove-files-seen", site->conf->cachedir);
}

struct last_seen *last_seen_new(const struct site *site) {
    struct last_seen *seen = xmalloc(sizeof *seen);
    *seen = (struct last_seen){site, .arena = arena_new()};
    CLEANUP(freep) char *path = path_new(site);
    CLEANUP(buf_free) struct buf bytes = {0};
    struct error ignored;
    if (file_read(path, FILE_MAX_BYTES, &bytes, &ignored) == 0)
        seen->by_trust = unpack_value(seen->arena, buf_str(&bytes), &ignored);
    if (!value_is(seen->by_trust, VALUE_MAP))
        seen->by_trust = value_map(seen->arena);
    return seen;
}

void last_seen_free(struct last_seen *seen) {
    background_cancel(seen->saving);
    arena_free(seen->arena);
    free(seen);
}

const struct value *last_seen_get(const struct last_seen *seen, struct str trust) {
    const struct value *listing = value_find_str(seen->by_trust, trust);
    return value_is(listing, VALUE_MAP) ? listing : NULL;
}

static void write_save(void *state) {
    const struct save *save = state;
    struct error err;
    if (file_replace(save->path, buf_str(&save->bytes), 0600, &err) < 0)
        log_error("recording the files last seen: %s", err.text);
}

static void free_save(void *state) {
    struct save *save = state;
    free(save->path);
    buf_free(&save->bytes);
    free(save);
}

static void save_if_due(void *data, void *finished) {
    struct last_seen *seen = data;
    if (finished)
        seen->saving = NULL;
    if (seen->saving || !seen->unsaved)
        return;
    struct error ignored; /* The next update tries again. */
    struct save *save = xmalloc(sizeof *save);
    *save = (struct save){.path = path_new(seen->site)};
    pack_value(&save->bytes, seen->by_trust);
    seen->saving = background_start(seen->site->pump->base, write_save, free_save, save,
                                    save_if_due, seen, &ignored);
    seen->unsaved = !seen->saving;
}

/* Children can name any environment, so one that does not exist is not added. */
static const struct value *laid_over(struct arena *arena, const struct value *before,
                                     const struct value *listing) {
    struct value *after = before ? value_copy(arena, before) : value_map(arena);
    for (size_t i = 0; i < listing->map.len; i++) {
        struct value_entry entry = listing->map.entries[i];
        if ((value_truthy(entry.value) && after->map.len < MAX_ENVIRONMENTS) ||
            value_find(after, entry.key))
            value_put(after, entry.key, entry.value);
    }
    return after;
}

void last_seen_update(struct last_seen *seen, struct str trust, const struct value *listing,
                      bool whole) {
    CLEANUP(arena_freep) struct arena *spent = arena_new();
    const struct value *before = last_seen_get(seen, trust);
    const struct value *after = whole ? listing : laid_over(spent, before, listing);
    if (!before || !value_equal(before, after)) {
        struct arena *arena = arena_new();
        struct value *all = seen->by_trust = value_copy(arena, seen->by_trust);
        value_put(all, value_str(arena, trust), value_copy(arena, after));
        if (all->map.len > MAX_TRUST_LISTS)
            value_remove(all, all->map.entries[MAX_TRUST_LISTS - 1].key);
        arena_free(seen->arena);
        seen->arena = arena;
        seen->unsaved = true;
    }
    save_if_due(seen, NULL);
}
