#include "render/pillar.h"

#include "base/log.h"
#include "base/merge.h"
#include "render/sls.h"
#include "render/top.h"

struct compilation {
    struct arena *arena;
    struct renderer *renderer;
    const struct pillar_request *request;
    const struct value *settings;
    const char *env;
    struct value *optional;  /* Its keys are "env:name". */
    struct value *ancestors; /* By name, whether the file is being included at this moment. */
    struct value *rendered;  /* By name, what a file gave without defaults. */
    int depth;
    struct error *err;
};

void pillar_merge(struct value *pillar, const struct value *addition,
                  const struct value *settings) {
    const char *strategy = value_get_text(settings, "pillar_source_merging_strategy", "smart");
    struct value *copy = value_copy(pillar->map.arena, addition);
    if (strcmp(strategy, "overwrite") == 0)
        merge_shallow(pillar, copy);
    else
        merge_deep(pillar, copy,
                   strcmp(strategy, "none") != 0 &&
                       value_truthy(value_get(settings, "pillar_merge_lists")));
}

/* An error reads "place: cause". A cause can quote a value, as when a password that starts with "*"
 * is taken for an alias. Only one is sure not to: that of an undefined variable. */
static struct str without_values(const char *error) {
    struct str line = str_bytes(error, strcspn(error, "\n"));
    ptrdiff_t end = str_find(line, STR(": "));
    if (end < 0)
        return line;
    struct str cause = str_slice(line, (size_t)end + strlen(": "), line.len);
    bool names_a_variable =
        str_starts_with(cause, STR("'")) && str_ends_with(cause, STR("' is undefined"));
    return names_a_variable ? line : str_slice(line, 0, (size_t)end);
}

/* The error travels to the agent and into the job history, and more people read logs than pillar.
 */
int pillar_fail_discreetly(const struct value *settings, const char *name, const char *what,
                           struct error *err) {
    const struct value *safe = value_get(settings, "pillar_safe_render_error");
    if (safe && !value_truthy(safe))
        return error_wrap(err, "rendering the pillar %s", what);
    struct str place = without_values(err->text);
    log_error("for %s, rendering the pillar %s failed at %.*s; pillar_safe_render_error: False "
              "shows the whole error",
              name, what, STR_ARG(place));
    return error_set(
        err, "rendering the pillar %s failed; the log where it is compiled names the line", what);
}

static int fail_discreetly(struct compilation *c, const char *what) {
    return pillar_fail_discreetly(c->settings, c->request->name, what, c->err);
}

static int add_matching(struct compilation *c, struct value *into, const char *pattern,
                        const struct value *options);

static struct value *nested_under(struct arena *arena, const char *key, struct value *data) {
    for (size_t end = strlen(key) + 1; end > 0;) {
        const char *colon = memrchr(key, ':', end - 1);
        size_t start = colon ? (size_t)(colon - key) + 1 : 0;
        struct value *outer = value_map(arena);
        value_put(outer, value_str(arena, str_bytes(key + start, end - 1 - start)), data);
        data = outer;
        end = start;
    }
    return data;
}

static int add_includes(struct compilation *c, struct value *into, const struct sls_file *file,
                        const struct value *includes, struct value *defaults) {
    if (includes->type != VALUE_LIST)
        return error_set(c->err, "pillar %s:%u: include must be a list", file->path,
                         includes->line);
    struct value *inherited = value_map(c->arena);
    if (defaults)
        value_set(inherited, "defaults", defaults);
    for (size_t i = 0; i < includes->list.len; i++) {
        const struct value *item = includes->list.items[i], *options = inherited;
        if (item->type == VALUE_MAP && item->map.len == 1) {
            options = item->map.entries[0].value;
            item = item->map.entries[0].key;
        }
        const char *name = sls_scalar_text(c->arena, item);
        if (!name)
            return error_set(c->err,
                             "pillar %s:%u: an include needs one name, with its options "
                             "indented beneath it",
                             file->path, item->line);
        if (!(name = sls_resolve(c->arena, file, name, c->err)))
            return error_wrap(c->err, "pillar %s", file->path);
        if (add_matching(c, into, name, options) < 0)
            return -1;
    }
    return 0;
}

static struct value *with_includes(struct compilation *c, const struct sls_file *file,
                                   struct value *defaults) {
    const struct value *includes = value_remove(file->data, value_text(c->arena, "include"));
    if (!includes || includes->type == VALUE_NULL)
        return file->data;
    if (c->depth == SLS_MAX_INCLUDE_DEPTH) {
        error_format(c->err, 0, "pillar %s: includes nest over %d deep", file->path, c->depth);
        return NULL;
    }
    bool includes_win = value_truthy(value_get(c->settings, "pillar_includes_override_sls"));
    struct value *whole = includes_win ? file->data : value_map(c->arena);
    value_set_bool(c->ancestors, file->name, true);
    c->depth++;
    int status = add_includes(c, whole, file, includes, defaults);
    c->depth--;
    value_set_bool(c->ancestors, file->name, false);
    if (!includes_win)
        pillar_merge(whole, file->data, c->settings);
    return status < 0 ? NULL : whole;
}

/* Sets `*data` to the file's map, unless it is missing and may be. */
static int load(struct compilation *c, const char *name, struct value *defaults,
                struct value **data) {
    if (!defaults && (*data = value_get(c->rendered, name)))
        return 0;
    struct sls_file file = {.env = c->env, .name = name};
    int found = sls_render(c->arena, c->renderer, &file, defaults, c->err);
    if (found < 0)
        return fail_discreetly(c, arena_printf(c->arena, "SLS '%s'", name));
    if (!found)
        return value_get(c->optional, arena_printf(c->arena, "%s:%s", c->env, name))
                   ? 0
                   : error_set(c->err, "there is no pillar SLS '%s' in the environment '%s'", name,
                               c->env);
    if (!(*data = with_includes(c, &file, defaults)))
        return -1;
    if (!defaults)
        value_set(c->rendered, name, *data);
    return 0;
}

static int add_matching(struct compilation *c, struct value *into, const char *pattern,
                        const struct value *options) {
    const struct value *names =
        sls_expand(c->arena, renderer_host(c->renderer)->files, c->env, pattern, c->err);
    if (!names)
        return -1;
    struct value *defaults = value_get(options, "defaults");
    const char *key = sls_scalar_text(c->arena, value_get(options, "key"));
    for (size_t i = 0; i < names->list.len; i++) {
        const char *name = names->list.items[i]->str.data;
        struct value *data = NULL;
        if (value_truthy(value_get(c->ancestors, name)))
            continue;
        if (load(c, name, value_truthy(defaults) ? defaults : NULL, &data) < 0)
            return -1;
        if (value_truthy(data))
            pillar_merge(into, key && *key ? nested_under(c->arena, key, data) : data, c->settings);
    }
    return 0;
}

static const char *only_environment(const struct compilation *c) {
    const char *strategy = value_get_text(c->settings, "pillar_source_merging_strategy", "");
    const char *saltenv = c->request->saltenv;
    if (c->request->pillarenv)
        return c->request->pillarenv;
    if (strcmp(strategy, "none") == 0)
        return saltenv ? saltenv : "base";
    return value_truthy(value_get(c->settings, "pillarenv_from_saltenv")) ? saltenv : NULL;
}

struct value *pillar_compile(struct arena *arena, struct renderer *renderer,
                             const struct pillar_request *request, struct error *err) {
    struct compilation c = {arena,
                            renderer,
                            request,
                            renderer_host(renderer)->settings,
                            .optional = value_map(arena),
                            .ancestors = value_map(arena),
                            .err = err};
    struct top_request top = {{request->name, request->grains, NULL}, .env = only_environment(&c)};
    const struct value *matches = top_for_pillar(arena, renderer, &top, c.optional, err);
    if (!matches) {
        fail_discreetly(&c, "top file");
        return NULL;
    }
    struct value *pillar = value_map(arena);
    for (size_t i = 0; i < matches->map.len; i++) {
        const struct value *names = matches->map.entries[i].value;
        c.env = matches->map.entries[i].key->str.data;
        c.rendered = value_map(arena);
        for (size_t k = 0; k < names->list.len; k++)
            if (add_matching(&c, pillar, names->list.items[k]->str.data, NULL) < 0)
                return NULL;
    }
    return pillar;
}
