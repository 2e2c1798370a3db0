#include "agent/sources/layout.h"

#include "agent/fs/tree.h"
#include "agent/system/texts.h"
#include "base/glob.h"
#include "base/merge.h"
#include "base/regex.h"
#include "conf/sources.h"

static const char *option(const struct value *remote, const char *name) {
    return texts_unless_empty(value_get_text(remote, name, NULL));
}

const char *layout_pillar_env(const struct value *remote) {
    const char *branch = value_get_text(remote, "branch", "");
    if (strcmp(branch, SOURCES_ANY_ENV) == 0)
        return branch;
    return option(remote, "env")
               ?: value_is_text(value_get(remote, "base"), branch) ? "base"
                                                                   : branch;
}

static void set_ref(struct value *envs, const char *env, const char *ref) {
    struct value *place = value_map(envs->map.arena);
    value_set_text(place, "ref", ref);
    value_set(envs, env, place);
}

static void add_refs(struct value *envs, const struct value *remote, struct str refs,
                     const char *type, struct str prefix) {
    struct arena *arena = envs->map.arena;
    const struct value *types = value_get(remote, "ref_types");
    if (value_truthy(types) && !texts_have(types, type))
        return;
    for (struct str line; str_next_field(&refs, '\n', &line);) {
        if (!str_starts_with(line, prefix))
            continue;
        const char *ref = arena_str(arena, line).data, *name = ref + prefix.len;
        if (value_is_text(value_get(remote, "base"), name))
            set_ref(envs, "base", ref);
        else if (strcmp(name, "base") != 0 && strcmp(name, SOURCES_ANY_ENV) != 0 &&
                 !value_truthy(value_get(remote, "disable_saltenv_mapping")))
            set_ref(envs, name, ref);
    }
}

static void add_all(struct value *envs, const struct value *remote, struct str refs) {
    const char *only = option(remote, "all_saltenvs"), *other = only ?: option(remote, "fallback");
    const struct value *chosen = value_get(remote, "saltenv");
    if (other)
        set_ref(envs, SOURCES_ANY_ENV, other);
    if (only || option(remote, "base")) /* It may be a commit. */
        set_ref(envs, "base", only ?: option(remote, "base"));
    if (only)
        return;
    add_refs(envs, remote, refs, "tag", STR("refs/tags/"));
    add_refs(envs, remote, refs, "branch", STR("refs/heads/"));
    for (size_t i = 0; chosen && i < chosen->map.len; i++) {
        struct value_entry env = chosen->map.entries[i];
        if (!value_find(envs, env.key))
            set_ref(envs, env.key->str.data, env.key->str.data);
        merge_shallow(value_find(envs, env.key), env.value);
    }
}

/* Each pattern is a name, a glob or a regular expression. */
static bool is_listed(struct arena *arena, const struct value *patterns, struct str env) {
    struct error ignored;
    for (size_t i = 0; patterns && i < patterns->list.len; i++) {
        const char *pattern = patterns->list.items[i]->str.data;
        struct regex *regex =
            regex_compile(arena, str_of(arena_printf(arena, "\\A(?:%s)\\Z", pattern)), 0, &ignored);
        if (glob_matches(pattern, env.data) ||
            (regex && regex_find(regex, env, REGEX_SEARCH, &ignored) > 0))
            return true;
    }
    return false;
}

static bool is_exposed(struct arena *arena, const struct value *remote, struct str env) {
    const struct value *only = value_get(remote, "saltenv_whitelist");
    return str_is(env, SOURCES_ANY_ENV) ||
           ((!value_truthy(only) || is_listed(arena, only, env)) &&
            !is_listed(arena, value_get(remote, "saltenv_blacklist"), env));
}

/* Leaves it with no slash at either end, and nothing that climbs. */
static void settle_path(struct value *place, const struct value *remote, const char *key) {
    struct arena *arena = place->map.arena;
    const char *path = value_get_text(place, key, value_get_text(remote, key, ""));
    path += str_starts_with(str_of(path), STR("salt://")) ? strlen("salt://") : 0;
    path = tree_normalize(arena, arena_printf(arena, "/%s", path));
    value_set_text(place, key, path + strspn(path, "/"));
}

struct value *layout_of(struct arena *arena, const struct value *remote, struct str refs) {
    struct value *envs = value_map(arena), *exposed = value_map(arena);
    const char *branch = option(remote, "branch");
    if (branch && strcmp(branch, SOURCES_ANY_ENV) != 0)
        set_ref(envs, layout_pillar_env(remote), branch);
    else
        add_all(envs, remote, refs);
    for (size_t i = 0; i < envs->map.len; i++) {
        struct value_entry env = envs->map.entries[i];
        settle_path(env.value, remote, "root");
        settle_path(env.value, remote, "mountpoint");
        if (is_exposed(arena, remote, env.key->str))
            value_put(exposed, env.key, env.value);
    }
    return exposed;
}
