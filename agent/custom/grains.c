/* Custom grains. Jobs run the modules and store what they say, so a daemon never waits for one. */
#include "agent/grains.h"

#include "agent/custom/host.h"
#include "agent/custom/store.h"
#include "base/log.h"
#include "base/merge.h"

#define GRAINS_FILE "grain-values"

struct value *custom_grains_stored(struct arena *arena, const struct conf *conf) {
    return store_read(arena, conf, GRAINS_FILE);
}

bool custom_has_grains(const struct conf *conf) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    return store_records(&(struct function_context){.conf = conf, .arena = arena}, CUSTOM_GRAINS)
        ->map.len;
}

/* As in Salt, one that fails costs only its own grains. */
static void add_grains(struct function_context *ctx, const char *path, struct value *grains) {
    struct error err;
    struct value *request =
        host_request(ctx, "grains", CUSTOM_GRAINS, store_path(ctx, CUSTOM_GRAINS, path));
    const struct value *found = value_get(host_ask(ctx, request, &err), "return");
    if (value_is(found, VALUE_MAP))
        merge_shallow(grains, found);
    else
        log_error("_grains/%s gives no grains: %s", path, found ? "it returns no map" : err.text);
}

int custom_grains_renew(struct function_context *ctx, struct error *err) {
    const struct value *records = store_records(ctx, CUSTOM_GRAINS);
    struct value *grains = value_map(ctx->arena);
    for (size_t i = 0; i < records->map.len; i++)
        if (value_get(records->map.entries[i].value, "name"))
            add_grains(ctx, records->map.entries[i].key->str.data, grains);
    if (value_equal(grains, custom_grains_stored(ctx->arena, ctx->conf)))
        return 0;
    if (store_write(ctx, GRAINS_FILE, grains, err) < 0)
        return -1;
    /* A master that compiles pillar works with an agent's grains. */
    return ctx->conf->kind == CONF_MASTER ? 0 : grains_reload(ctx, err);
}
