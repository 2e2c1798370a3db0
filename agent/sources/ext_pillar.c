#include "agent/sources/ext_pillar.h"

#include "agent/sources/gitfs.h"
#include "agent/sources/layout.h"
#include "agent/sources/mirror.h"
#include "base/json.h"
#include "base/process.h"
#include "conf/sources.h"
#include "conf/yaml.h"

#define NAME "${MANGROVE_AGENT}"

enum {
    OUTPUT_MAX_BYTES = 64 << 20
};

/* Each %s becomes a variable, so the shell never reads the name as code. Quotes are followed only
 * to keep it one word. `open` is a stack of the quotes and parentheses around the place. */
static const char *script_of(struct arena *arena, const char *command) {
    CLEANUP(buf_free) struct buf script = {0};
    char *open = arena_alloc(arena, strlen(command) + 1);
    buf_add_text(&script, "MANGROVE_AGENT=$1; shift; ");
    for (const char *at = command; *at; at++) {
        bool in_single = *open == '\'', in_double = *open == '"';
        if (at[0] == '%' && at[1] == 's') {
            buf_add_text(&script, in_double ? NAME : in_single ? "'\"" NAME "\"'" : "\"" NAME "\"");
            at++;
            continue;
        }
        if (*at == '\\' && !in_single && at[1])
            buf_add_char(&script, *at++);
        else if (*at == *open)
            open--;
        else if (*at == '(' && !in_single && (!in_double || at[-1] == '$'))
            *++open = ')';
        else if (!in_single && (*at == '`' || (!in_double && strchr("'\"", *at))))
            *++open = *at;
        buf_add_char(&script, *at);
    }
    return arena_str(arena, buf_str(&script)).data;
}

static struct value *run_command(const struct ext_pillar *ext, const char *command, bool is_json,
                                 struct error *err) {
    const char *argv[] = {"/bin/sh",          "-c", script_of(ext->arena, command), "sh",
                          ext->request->name, NULL};
    struct process_spec spec = {argv, .cwd = "/", .max_bytes = OUTPUT_MAX_BYTES,
                                .timeout_ms = ext->conf->pillar_timeout_ms};
    CLEANUP(process_result_free) struct process_result result = {0};
    if (process_run(&spec, &result, err) < 0)
        return NULL;
    struct str output = buf_str(&result.out);
    if (result.timed_out || result.truncated)
        error_format(err, 0, "the command's limit of %s", result.timed_out ? "time" : "output");
    else if (result.status)
        error_format(err, 0, "the command's exit code %d: %.*s", result.status,
                     STR_ARG(str_trim(buf_str(&result.err))));
    if (result.status || result.truncated)
        return NULL;
    if (!is_json || !str_trim(output).len)
        return yaml_load(ext->arena, output, "the command's output", NULL, err);
    struct value *data = json_parse(ext->arena, output, err);
    if (!data)
        error_prefix(err, "the command's output");
    return data;
}

static int add_command(const struct ext_pillar *ext, struct value_entry entry, struct value *pillar,
                       struct error *err) {
    const struct value *data =
        run_command(ext, entry.value->str.data, value_is_text(entry.key, "cmd_json"), err);
    if (value_is(data, VALUE_MAP))
        pillar_merge(pillar, data, ext->conf->settings);
    if (value_is(data, VALUE_MAP) || value_is(data, VALUE_NULL))
        return 0;
    if (data)
        error_format(err, 0, "the command's output, which is %s and not a map",
                     value_type_name(data));
    return pillar_fail_discreetly(ext->conf->settings, ext->request->name,
                                  arena_printf(ext->arena, "from %s", entry.key->str.data), err);
}

/* One remote's part in this pillar. Its `folder` is NULL if it has none. */
struct checkout {
    const char *env;
    struct value *folder;
    bool is_mounted; /* Then it only holds files for the others to name. */
};

static int find_checkout(const struct ext_pillar *ext, const struct value *remote,
                         struct checkout *checkout, struct error *err) {
    const struct pillar_request *request = ext->request;
    const char *wanted = request->pillarenv
                             ?: ext->conf->pillarenv_from_saltenv ? request->saltenv
                                                                  : NULL;
    const char *env = layout_pillar_env(remote);
    bool follows = strcmp(env, SOURCES_ANY_ENV) == 0;
    *checkout = (struct checkout){follows ? wanted ?: "base" : env,
                                  .is_mounted = value_truthy(value_get(remote, "mountpoint"))};
    if (wanted && strcmp(wanted, checkout->env) != 0)
        return 0;
    const struct value *envs = mirror_read(ext->arena, ext->conf->cachedir, remote, err);
    if (!envs)
        return -1;
    checkout->folder = value_get(envs, checkout->env) ?: value_get(envs, SOURCES_ANY_ENV);
    if (!checkout->folder && !follows)
        return error_set(err, "the git remote %s has no branch '%s', or that lacks its root",
                         mirror_label(ext->arena, remote), value_get_text(remote, "branch", ""));
    return 0;
}

/* Each remote has a top file of its own, which may name files in others of its environment. */
static struct value *roots_of(struct arena *arena, const struct checkout *own,
                              const struct checkout *all, size_t count) {
    struct value *roots = value_map(arena), *folders = value_list(arena);
    value_append(folders, own->folder);
    for (const struct checkout *other = all; other < all + count; other++)
        if (other != own && other->folder && strcmp(other->env, own->env) == 0)
            value_append(folders, other->folder);
    value_set(roots, own->env, folders);
    return roots;
}

static int add_git(const struct ext_pillar *ext, const struct value *entry, struct value *pillar,
                   struct error *err) {
    const struct value *remotes = sources_git_pillar(ext->arena, ext->conf->settings, entry);
    size_t count = remotes->list.len;
    struct checkout *all = arena_array(ext->arena, count + 1, sizeof *all);
    gitfs_prepare(ext->arena, ext->conf, remotes);
    for (size_t i = 0; i < count; i++)
        if (find_checkout(ext, remotes->list.items[i], &all[i], err) < 0)
            return -1;
    for (const struct checkout *own = all; own < all + count; own++) {
        if (!own->folder || own->is_mounted)
            continue;
        const struct value *data =
            ext->compile(ext, roots_of(ext->arena, own, all, count), pillar, err);
        if (!data)
            return error_wrap(err, "git pillar");
        pillar_merge(pillar, data, ext->conf->settings);
    }
    return 0;
}

int ext_pillar_add(const struct ext_pillar *ext, struct value *pillar, struct error *err) {
    const struct value *entries = value_get(ext->conf->settings, "ext_pillar");
    for (size_t i = 0; value_is(entries, VALUE_LIST) && i < entries->list.len; i++) {
        const struct value *entry = entries->list.items[i];
        if (value_get(entry, "git") ? add_git(ext, entry, pillar, err) < 0
                                    : add_command(ext, entry->map.entries[0], pillar, err) < 0)
            return -1;
    }
    return 0;
}
