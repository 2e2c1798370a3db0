/* state.*: compile SLS files, and then run them or show the result.
 *
 * As in Salt, a tree that does not compile is no error of the function: it returns the list of what
 * is wrong, with a retcode. */
#include "agent/state.h"
#include "agent/content.h"
#include "agent/custom/custom.h"
#include "agent/last_run.h"
#include "agent/run_lock.h"
#include "agent/runner.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/merge.h"
#include "render/high.h"
#include "render/sls.h"
#include "render/top.h"

enum {
    RETCODE_NOT_COMPILED = 1,
    RETCODE_STATE_FAILED = 2,
    RETCODE_NO_PILLAR = 5,
};

/* One struct serves every function here, and each table names the fields that it has. */
struct state_args {
    struct arg_texts mods, whitelist, ids;
    const char *id, *topfn, *tem, *fun, *name, *saltenv, *pillarenv;
    struct value *test, *queue, *failhard, *exclude, *pillar, *data, *keywords, *sync_mods;
    bool concurrent, terse;
};

#define MORE(table)                                                                                \
    { .type = ARG_GROUP, .struct_size = sizeof(struct state_args), .group = (table) }
#define MODS(...)                                                                                  \
    ARG(struct state_args, mods, ARG_TEXTS, "SLS names or globs, in a list or with commas.",       \
        __VA_ARGS__)

static const struct arg_spec common_spec[] = {
    ARG(struct state_args, test, ARG_ANY, "True for a dry run, which changes nothing."),
    ARG(struct state_args, queue, ARG_ANY, "Wait for another run to end, rather than fail."),
    ARG(struct state_args, saltenv, ARG_TEXT, "The environment of the states."),
    ARG(struct state_args, pillarenv, ARG_TEXT, "The only environment to take pillar from."),
    ARG(struct state_args, pillar, ARG_ANY, "A map to lay over pillar for this run."),
    ARG(struct state_args, failhard, ARG_ANY, "End the run at the first failure."),
    ARG(struct state_args, concurrent, ARG_BOOL, "Run even beside another run."),
    ARG_IGNORE("state_events"),
    ARG_REFUSE("localconfig"),
    ARG_REFUSE("mock"),
    ARG_REFUSE("pillar_enc"),
    {0},
};

static const struct arg_spec tree_spec[] = {
    MORE(common_spec),
    ARG(struct state_args, exclude, ARG_LIST,
        "SLS names, or maps such as {id: name}, to leave out."),
    ARG(struct state_args, whitelist, ARG_TEXTS, "The only SLS names to take from the top file."),
    ARG(struct state_args, terse, ARG_BOOL, "Report only the states that changed or failed."),
    ARG_IGNORE("cache_name"),
    ARG(struct state_args, sync_mods, ARG_LIST,
        "Kinds of custom module to sync before named SLS files, or all. A highstate syncs all."),
    ARG_REFUSE("cache"),
    ARG_REFUSE("force"),
    {0},
};

static const struct arg_spec apply_spec[] = {MODS(.required = false), MORE(tree_spec), {0}};
static const struct arg_spec sls_spec[] = {MODS(.required = true), MORE(tree_spec), {0}};

static const struct arg_spec sls_id_spec[] = {
    ARG_AS("id_", struct state_args, id, ARG_TEXT, "The ID.", .required = true),
    MORE(sls_spec),
    {0},
};

static const struct arg_spec id_exists_spec[] = {
    ARG(struct state_args, ids, ARG_TEXTS, "IDs, in a list or with commas.", .required = true),
    MORE(sls_spec),
    {0},
};

static const struct arg_spec top_spec[] = {
    ARG(struct state_args, topfn, ARG_TEXT, "The top file to use.", .required = true),
    MORE(tree_spec),
    {0},
};

static const struct arg_spec data_spec[] = {
    ARG(struct state_args, data, ARG_MAP, "The states, as data.", .required = true),
    MORE(common_spec),
    {0},
};

static const struct arg_spec template_spec[] = {
    ARG(struct state_args, tem, ARG_TEXT, "An SLS file on this machine.", .required = true),
    MORE(common_spec),
    {0},
};

static const struct arg_spec template_str_spec[] = {
    ARG(struct state_args, tem, ARG_TEXT, "The text of an SLS file.", .required = true),
    MORE(common_spec),
    {0},
};

static const struct arg_spec single_spec[] = {
    ARG(struct state_args, fun, ARG_TEXT, "The state, such as file.managed.", .required = true),
    ARG(struct state_args, name, ARG_TEXT, "Its name.", .required = true),
    MORE(common_spec),
    ARG(struct state_args, keywords, ARG_KEYWORDS, "Its other arguments."),
    {0},
};

struct session {
    struct function_context *ctx;
    struct arena *arena;
    const struct state_args *args;
    struct renderer *renderer;
    struct value *problems;
    bool applies_tree;
    const struct value *results; /* Of all the states, once they have run. */
};

/* Returns the function's value, or NULL after adding to the problems. */
typedef struct value *session_body(struct session *s);

static struct value *complain(struct session *s, const struct error *err) {
    sls_complain(s->problems, "%s", err->text);
    return NULL;
}

/* The argument if it was given, else the setting. */
static bool is_on(struct session *s, const struct value *given, const char *setting) {
    if (given && given->type != VALUE_NULL)
        return args_as_bool(given);
    return value_truthy(value_get(renderer_host(s->renderer)->settings, setting));
}

static struct value *split_at_commas(struct arena *arena, struct arg_texts texts) {
    struct value *names = value_list(arena);
    for (size_t i = 0; i < texts.len; i++)
        for (struct str rest = str_of(texts.items[i]), name; str_next_field(&rest, ',', &name);)
            if (str_trim(name).len)
                value_append(names, value_str(arena, str_trim(name)));
    return names;
}

static bool list_has(const struct value *list, const struct value *item) {
    for (size_t i = 0; i < list->list.len; i++)
        if (value_equal(list->list.items[i], item))
            return true;
    return false;
}

static struct value *top_matches(struct session *s) {
    struct error err;
    const struct content_scope *scope = content_scope(s->ctx);
    struct top_request request = {{content_agent_name(s->ctx), s->ctx->grains, scope->pillar},
                                  scope->saltenv,
                                  s->args->topfn};
    struct value *matches = top_for_states(s->arena, s->renderer, &request, &err);
    if (!matches)
        return complain(s, &err);
    const struct value *wanted = split_at_commas(s->arena, s->args->whitelist);
    for (size_t i = 0; wanted->list.len && i < matches->map.len; i++) {
        struct value *names = matches->map.entries[i].value, *kept = value_list(s->arena);
        for (size_t k = 0; k < names->list.len; k++)
            if (list_has(wanted, names->list.items[k]))
                value_append(kept, names->list.items[k]);
        *names = *kept;
    }
    return matches;
}

static struct value *verified(struct session *s, struct value *high) {
    if (!s->problems->list.len)
        high_verify(high, s->problems);
    return s->problems->list.len ? NULL : high;
}

/* The named SLS files, or else those of the top file. */
static struct value *gather(struct session *s) {
    struct value *matches = s->args->mods.len ? value_map(s->arena) : top_matches(s);
    if (s->args->mods.len) {
        const char *env = content_scope(s->ctx)->saltenv = content_saltenv(s->ctx, NULL);
        value_set(matches, env, split_at_commas(s->arena, s->args->mods));
    }
    struct error err;
    if (matches && s->applies_tree &&
        custom_sync_for_run(s->ctx, matches, !s->args->mods.len, s->args->sync_mods, &err) < 0)
        return complain(s, &err);
    return matches ? verified(s, high_gather(s->arena, s->renderer, matches, s->problems)) : NULL;
}

static void add_excludes(struct session *s, struct value *high) {
    const struct value *given = s->args->exclude;
    if (!given)
        return;
    struct value *excludes = value_get(high, "__exclude__");
    if (!excludes)
        value_set(high, "__exclude__", excludes = value_list(s->arena));
    for (size_t i = 0; i < given->list.len; i++) {
        struct value *item = given->list.items[i];
        if (item->type != VALUE_STR) {
            value_append(excludes, item);
            continue;
        }
        for (struct str rest = item->str, name; str_next_field(&rest, ',', &name);)
            value_append(excludes, value_str(s->arena, str_trim(name)));
    }
}

static struct value *resolve(struct session *s, struct value *high) {
    if (!high)
        return NULL;
    add_excludes(s, high);
    high_resolve(s->arena, high, s->problems);
    return s->problems->list.len ? NULL : high_to_low(s->arena, high);
}

static struct value *only_notable(struct arena *arena, const struct value *results) {
    struct value *kept = value_map(arena);
    for (size_t i = 0; i < results->map.len; i++) {
        struct value_entry entry = results->map.entries[i];
        if (!value_truthy(value_get(entry.value, "result")) ||
            value_truthy(value_get(entry.value, "changes")))
            value_put(kept, entry.key, entry.value);
    }
    return kept;
}

static struct value *run_low(struct session *s, const struct value *low) {
    struct error err;
    struct plan plan = {.arena = s->arena};
    if (!low)
        return NULL;
    plan_add_low(&plan, low);
    if (plan_order(&plan, s->args->id, &err) < 0)
        return complain(s, &err);
    if (s->args->id && !plan.turn_count) {
        sls_complain(s->problems, "there is no ID '%s' in those SLS files", s->args->id);
        return NULL;
    }
    struct runner_options options = {content_scope(s->ctx)->test,
                                     .failhard = is_on(s, s->args->failhard, "failhard")};
    struct runner_report report = runner_run(s->ctx, &plan, &options);
    s->results = report.results;
    /* As in Salt, a run with nothing in it has not done what was asked. */
    s->ctx->retcode = report.failed || !plan.len ? RETCODE_STATE_FAILED : 0;
    return s->args->terse ? only_notable(s->arena, report.results) : report.results;
}

/* Scripts know this result by its key. */
static struct value *no_states(struct session *s) {
    struct value *result = value_map(s->arena), *results = value_map(s->arena);
    value_set_bool(result, "result", false);
    value_set_text(result, "comment", "No top file gives this agent any states");
    value_set_text(result, "name", "No States");
    value_set(result, "changes", value_map(s->arena));
    value_set_int(result, "__run_num__", 0);
    value_set(results, "no_|-states_|-states_|-None", result);
    s->ctx->retcode = RETCODE_STATE_FAILED;
    s->results = results;
    return results;
}

static struct value *run_tree(struct session *s) {
    struct error err;
    const struct value *names = split_at_commas(s->arena, s->args->mods);
    if (!names->list.len && runner_is_disabled(s->ctx, "highstate", &err))
        return complain(s, &err);
    for (size_t i = 0; i < names->list.len; i++)
        if (runner_is_disabled(s->ctx, names->list.items[i]->str.data, &err))
            return complain(s, &err);
    s->applies_tree = true;
    struct value *high = gather(s);
    if (high && !high->map.len && !s->args->mods.len)
        return no_states(s);
    return run_low(s, resolve(s, high));
}

static struct value *run_high(struct session *s) {
    struct value *high = high_from_data(s->arena, s->renderer, content_saltenv(s->ctx, NULL),
                                        value_copy(s->arena, s->args->data), s->problems);
    return run_low(s, resolve(s, verified(s, high)));
}

static struct value *run_text(struct session *s, const char *name, struct str text) {
    struct render_input input = {content_saltenv(s->ctx, NULL), name, text, .sls = name};
    struct value *high = high_from_text(s->arena, s->renderer, &input, s->problems);
    return run_low(s, resolve(s, verified(s, high)));
}

static struct value *run_template_str(struct session *s) {
    return run_text(s, "<text>", str_of(s->args->tem));
}

static struct value *run_template(struct session *s) {
    struct error err;
    const char *path = s->args->tem;
    if (!str_ends_with(str_of(path), STR(".sls")))
        path = arena_printf(s->arena, "%s.sls", path);
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(path, FILES_MAX_READ_BYTES, &text, &err) < 0)
        return complain(s, &err);
    return run_text(s, path, arena_str(s->arena, buf_str(&text)));
}

static struct value *run_chunk(struct session *s, struct value *chunk) {
    struct error err;
    const char *name = arena_printf(s->arena, "%s.%s", value_get_text(chunk, "state", ""),
                                    value_get_text(chunk, "fun", ""));
    if (!custom_state_find(s->ctx, str_of(name), &err))
        return complain(s, &err);
    struct value *low = value_list(s->arena);
    value_append(low, chunk);
    return run_low(s, low);
}

static struct value *run_single(struct session *s) {
    struct value *chunk = value_map(s->arena);
    struct str function = str_of(s->args->fun), module = {0};
    str_next_field(&function, '.', &module);
    merge_shallow(chunk, s->args->keywords);
    value_set_str(chunk, "state", module);
    value_set_str(chunk, "fun", function);
    value_set_text(chunk, "name", s->args->name);
    return run_chunk(s, chunk);
}

static struct value *run_one_low(struct session *s) {
    if (!value_get_text(s->args->data, "name", NULL)) {
        sls_complain(s->problems, "low data needs a state, a fun and a name");
        return NULL;
    }
    const struct value *results = run_chunk(s, s->args->data);
    return results ? results->map.entries[0].value : NULL;
}

static struct value *show_low(struct session *s) {
    return resolve(s, gather(s));
}

/* As in Salt, each file is shown as it stands, before extend and the _in requisites. */
static struct value *show_low_unresolved(struct session *s) {
    const struct value *high = gather(s);
    return high ? high_to_low(s->arena, high) : NULL;
}

static struct value *show_origins(struct session *s) {
    const struct value *low = show_low(s);
    struct value *seen = value_map(s->arena), *names = value_list(s->arena);
    for (size_t i = 0; low && i < low->list.len; i++) {
        struct value *name = value_get(low->list.items[i], "__sls__");
        if (!value_find(seen, name))
            value_append(names, name);
        value_put(seen, name, name);
    }
    return low ? names : NULL;
}

static struct value *usage_of(struct session *s, const struct value *names,
                              const struct value *matched) {
    struct value *usage = value_map(s->arena);
    struct value *used = value_list(s->arena), *unused = value_list(s->arena);
    for (size_t i = 0; i < names->list.len; i++)
        value_append(matched && list_has(matched, names->list.items[i]) ? used : unused,
                     names->list.items[i]);
    value_set(usage, "used", used);
    value_set(usage, "unused", unused);
    value_set_int(usage, "count_all", (int64_t)names->list.len);
    value_set_int(usage, "count_used", (int64_t)used->list.len);
    value_set_int(usage, "count_unused", (int64_t)unused->list.len);
    return usage;
}

static struct value *show_usage(struct session *s) {
    struct error err;
    const struct files *files = renderer_host(s->renderer)->files;
    const struct value *matches = top_matches(s), *envs = files_environments(files, s->arena, &err);
    if (!matches || !envs)
        return envs ? NULL : complain(s, &err);
    struct value *usage = value_map(s->arena);
    for (size_t i = 0; i < envs->list.len; i++) {
        struct value *env = envs->list.items[i];
        const struct value *names = sls_list(s->arena, files, env->str.data, "*", &err);
        if (!names)
            return complain(s, &err);
        value_put(usage, env, usage_of(s, names, value_find(matches, env)));
    }
    return usage;
}

static struct value *check_sls(struct session *s) {
    bool exists = gather(s);
    s->ctx->retcode = exists ? 0 : RETCODE_NOT_COMPILED;
    return value_bool(s->arena, exists);
}

static struct value *check_ids(struct session *s) {
    const struct value *high = gather(s), *ids = split_at_commas(s->arena, s->args->ids);
    bool exist = true;
    for (size_t i = 0; i < ids->list.len; i++)
        exist = exist && value_find(high, ids->list.items[i]);
    return high ? value_bool(s->arena, exist) : NULL;
}

static int enter_scope(struct session *s, struct error *err) {
    const struct state_args *args = s->args;
    const struct value *settings = s->ctx->conf->settings;
    struct content_scope *scope = content_scope(s->ctx);
    const char *configured = value_get_text(settings, "saltenv", NULL);
    if (args->pillar && args->pillar->type != VALUE_NULL && args->pillar->type != VALUE_MAP)
        return error_set(err, "pillar must be a map, not %s", value_type_name(args->pillar));
    if (args->saltenv && value_truthy(value_get(settings, "lock_saltenv")) &&
        (!configured || strcmp(args->saltenv, configured) != 0))
        return error_set(err, "lock_saltenv is set, so saltenv cannot be changed");
    scope->saltenv = args->saltenv ? args->saltenv : configured;
    scope->runas = NULL;
    if (args->pillarenv)
        scope->pillarenv = args->pillarenv;
    else if (args->saltenv && value_truthy(value_get(settings, "pillarenv_from_saltenv")))
        scope->pillarenv = args->saltenv;
    if (value_truthy(args->pillar))
        scope->pillar_override = args->pillar;
    if (args->saltenv || args->pillarenv || value_truthy(args->pillar))
        scope->pillar = NULL;
    return 0;
}

static bool asks_for_dry_runs(const struct value *data) {
    const struct value *test = value_get(data, "test");
    return value_is(test, VALUE_BOOL) && test->boolean;
}

static struct value *run_with_pillar(struct session *s, session_body *body) {
    struct error err;
    const struct value *pillar = content_pillar(s->ctx, &err);
    if (!pillar) {
        sls_complain(s->problems, "Pillar could not be had, so nothing was run: %s", err.text);
        s->ctx->retcode = RETCODE_NO_PILLAR;
        return s->problems;
    }
    struct content_scope *scope = content_scope(s->ctx);
    if (s->args->test && s->args->test->type != VALUE_NULL)
        scope->test = args_as_bool(s->args->test);
    else
        scope->test |= asks_for_dry_runs(s->ctx->grains) || asks_for_dry_runs(pillar);
    struct value *value = body(s);
    if (!value)
        s->ctx->retcode = RETCODE_NOT_COMPILED;
    return value ? value : s->problems;
}

static struct value *run_locked(struct session *s, const char *locker, session_body *body,
                                struct error *err) {
    struct function_context *ctx = s->ctx;
    const struct state_args *args = s->args;
    content_expect_run(ctx, !args->mods.len && !args->fun && !args->data && !args->tem);
    if (!(s->renderer = content_renderer(ctx, err)))
        return NULL;
    bool locks = locker && !args->concurrent;
    int locked = locks ? run_lock_take(ctx, locker, is_on(s, args->queue, "state_queue"), err) : 1;
    if (locked == 0) {
        sls_complain(s->problems, "%s; give queue=True to wait for it", err->text);
        ctx->retcode = RETCODE_NOT_COMPILED;
    }
    if (locked <= 0)
        return locked ? NULL : s->problems;
    int64_t started_ms = clock_monotonic_ms();
    struct value *value = run_with_pillar(s, body);
    if (locker)
        last_run_record(ctx, &(struct last_run){locker, args->mods, content_scope(ctx)->test,
                                                clock_monotonic_ms() - started_ms, s->results,
                                                s->problems});
    if (locks)
        run_lock_release(ctx);
    return value;
}

/* `locker` is the function's name if it changes the machine, and so must run alone. */
static struct value *in_session(struct function_context *ctx, const struct state_args *args,
                                const char *locker, session_body *body, struct error *err) {
    struct session s = {ctx, ctx->arena, args, .problems = value_list(ctx->arena)};
    struct content_scope outer = *content_scope(ctx);
    struct value *value = enter_scope(&s, err) < 0 ? NULL : run_locked(&s, locker, body, err);
    *content_scope(ctx) = outer;
    return value;
}

#define SESSION(function, locker, body)                                                            \
    static struct value *function(struct function_context *ctx, const void *args,                  \
                                  struct error *err) {                                             \
        return in_session(ctx, args, locker, body, err);                                           \
    }

SESSION(state_apply, "state.apply", run_tree)
SESSION(state_highstate, "state.highstate", run_tree)
SESSION(state_sls, "state.sls", run_tree)
SESSION(state_sls_id, "state.sls_id", run_tree)
SESSION(state_top, "state.top", run_tree)
SESSION(state_high, "state.high", run_high)
SESSION(state_low, "state.low", run_one_low)
SESSION(state_single, "state.single", run_single)
SESSION(state_template, "state.template", run_template)
SESSION(state_template_str, "state.template_str", run_template_str)
SESSION(state_show_high, NULL, gather)
SESSION(state_show_lowstate, NULL, show_low)
SESSION(state_show_low_sls, NULL, show_low_unresolved)
SESSION(state_show_states, NULL, show_origins)
SESSION(state_show_state_usage, NULL, show_usage)
SESSION(state_show_top, NULL, top_matches)
SESSION(state_sls_exists, NULL, check_sls)
SESSION(state_id_exists, NULL, check_ids)

static struct value *state_test(struct function_context *ctx, const void *raw, struct error *err) {
    struct state_args args = *(const struct state_args *)raw;
    args.test = value_bool(ctx->arena, true);
    return in_session(ctx, &args, "state.test", run_tree, err);
}

static struct value *state_running(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct state_args *args = raw;
    struct value *runs = value_list(ctx->arena);
    int taken = args->concurrent ? 0 : run_lock_is_taken(ctx, err);
    if (taken > 0)
        value_append(runs, value_text(ctx->arena, err->text));
    return taken < 0 ? NULL : runs;
}

static const struct arg_spec running_spec[] = {
    ARG(struct state_args, concurrent, ARG_BOOL, "Report none."),
    {0},
};

#define RUNS(spec) .args = (spec), .outputter = "highstate"
const struct function_def state_functions[] = {
    {"state.apply", state_apply, RUNS(apply_spec),
     .doc = "Apply the named SLS files, or else all that the top file gives this agent."},
    {"state.high", state_high, .args = data_spec,
     .doc = "Apply states given as the data of an SLS."},
    {"state.highstate", state_highstate, RUNS(tree_spec),
     .doc = "Apply all that the top file gives this agent."},
    {"state.id_exists", state_id_exists, .args = id_exists_spec,
     .doc = "Tell whether the SLS files declare all of these IDs."},
    {"state.low", state_low, .args = data_spec,
     .doc = "Apply one state given as a map of state, fun, name and arguments."},
    {"state.running", state_running, .args = running_spec,
     .doc = "List the state run that is under way, if any."},
    {"state.show_highstate", state_show_high, .args = tree_spec,
     .doc = "Show the declarations that the top file gives this agent."},
    {"state.show_low_sls", state_show_low_sls, .args = sls_spec,
     .doc = "Show the states of SLS files as a flat list, by their order."},
    {"state.show_lowstate", state_show_lowstate, .args = tree_spec,
     .doc = "Show the highstate as a flat list, after extend, exclude and the _in requisites."},
    {"state.show_sls", state_show_high, .args = sls_spec,
     .doc = "Show the declarations of SLS files and of all that they include."},
    {"state.show_state_usage", state_show_state_usage, .args = tree_spec,
     .doc = "Show which SLS files of each environment the top file gives this agent."},
    {"state.show_states", state_show_states, .args = tree_spec,
     .doc = "List the SLS files that have states in the highstate."},
    {"state.show_top", state_show_top, .args = tree_spec,
     .doc = "Show what the top file gives this agent, by environment."},
    {"state.single", state_single, RUNS(single_spec), .doc = "Apply one state."},
    {"state.sls", state_sls, RUNS(sls_spec), .doc = "Apply the named SLS files."},
    {"state.sls_exists", state_sls_exists, .args = sls_spec,
     .doc = "Tell whether the SLS files exist and render."},
    {"state.sls_id", state_sls_id, RUNS(sls_id_spec),
     .doc = "Apply one ID of the SLS files, and what it requires."},
    {"state.template", state_template, RUNS(template_spec),
     .doc = "Apply an SLS file that lies on this machine, outside the roots."},
    {"state.template_str", state_template_str, RUNS(template_str_spec),
     .doc = "Apply states given as the text of an SLS."},
    {"state.test", state_test, RUNS(apply_spec), .doc = "state.apply as a dry run."},
    {"state.top", state_top, RUNS(top_spec),
     .doc = "Apply what another top file gives this agent."},
    {0},
};
