#include "agent/step.h"

#include "agent/content.h"
#include "agent/custom/custom.h"
#include "agent/grains.h"
#include "agent/guard.h"
#include "agent/slots.h"
#include "base/buf.h"

#include <errno.h>
#include <math.h>
#include <sodium.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The arguments that every state takes. */
struct common_args {
    const char *saltenv, *runas;
    int umask;
    struct value *check_cmd, *retry;
    bool reload_grains, reload_pillar, reload_modules, force_reload_modules;
};

static const struct arg_spec common_spec[] = {
    ARG(struct common_args, saltenv, ARG_TEXT, "The environment that salt:// refers to."),
    ARG(struct common_args, runas, ARG_TEXT, "The user for the commands that it starts."),
    ARG(struct common_args, umask, ARG_MODE, "The umask while it runs."),
    ARG(struct common_args, check_cmd, ARG_ANY,
        "Commands that decide afterwards whether it worked."),
    ARG(struct common_args, retry, ARG_ANY,
        "True, or a map of attempts, until, interval and splay."),
    ARG(struct common_args, reload_grains, ARG_BOOL, "Collect grains again afterwards."),
    ARG(struct common_args, reload_modules, ARG_BOOL, "Load custom modules again after a change."),
    ARG(struct common_args, force_reload_modules, ARG_BOOL, "The same, change or not."),
    ARG(struct common_args, reload_pillar, ARG_BOOL, "Fetch pillar again afterwards."),
    /* Read by the guards or the runner. */
    ARG_IGNORE("onlyif"),
    ARG_IGNORE("unless"),
    ARG_IGNORE("creates"),
    ARG_IGNORE("cmd_opts_exclude"),
    ARG_IGNORE("failhard"),
    ARG_IGNORE("fire_event"),
    ARG_IGNORE("onfail_stop"),
    /* States take turns. */
    ARG_IGNORE("parallel"),
    ARG_IGNORE("aggregate"),
    ARG_IGNORE("runas_password"),
    {0},
};

struct retry_args {
    int64_t attempts;
    bool until;
    double interval, splay;
};

static const struct arg_spec retry_spec[] = {
    ARG(struct retry_args, attempts, ARG_INT, "How many in all.", .fallback = "2"),
    ARG(struct retry_args, until, ARG_BOOL, "The result that ends them.", .fallback = "True"),
    ARG(struct retry_args, interval, ARG_FLOAT, "Seconds between them.", .fallback = "30"),
    ARG(struct retry_args, splay, ARG_FLOAT, "Up to this many seconds more, at random."),
    {0},
};

struct attempt {
    struct function_context *ctx;
    const struct plan_step *step;
    struct state_call call;
    const struct value *arguments;
    struct value *keywords; /* Those of the arguments that the module gets. */
    const struct common_args *common;
    const struct retry_args *retry; /* NULL for a single attempt. */
    struct value *warnings;
};

struct state_result step_verdict(struct arena *arena, const struct plan_step *step,
                                 enum state_verdict verdict, const char *comment) {
    return (struct state_result){verdict, value_text(arena, step->name), value_map(arena),
                                 value_list(arena),
                                 .comment = arena_str(arena, str_of(comment)).data};
}

static bool is_common(const char *name) {
    for (const struct arg_spec *spec = common_spec; spec->name; spec++)
        if (spec->name[0] == name[0] && strcmp(spec->name, name) == 0)
            return true;
    return false;
}

bool step_takes(const char *argument, bool is_guarded) {
    return is_common(argument) || (is_guarded && guard_takes(argument));
}

/* Deals the arguments out to the module, to us, or to both. */
static int bind_common(struct attempt *a, struct error *err) {
    struct arena *arena = a->ctx->arena;
    struct value *ours = value_map(arena), *theirs = value_map(arena);
    bool is_guarded = guard_is_present(a->arguments);
    for (size_t i = 0; i < a->arguments->map.len; i++) {
        struct value_entry entry = a->arguments->map.entries[i];
        const char *name = entry.key->type == VALUE_STR ? entry.key->str.data : "";
        bool common = is_common(name), claimed = step_takes(name, is_guarded);
        if (common)
            value_put(ours, entry.key, entry.value);
        if (!claimed || state_takes(a->call.def, name) || (!common && state_takes_any(a->call.def)))
            value_put(theirs, entry.key, entry.value);
    }
    a->keywords = theirs;
    static const struct common_args none = {.umask = -1};
    if (!(a->common = ours->map.len ? args_bind(arena, common_spec, NULL, ours, NULL, err) : &none))
        return -1;
    const struct value *retry = a->common->retry;
    if (!value_truthy(retry))
        return 0;
    a->retry = args_bind(arena, retry_spec, NULL, value_is(retry, VALUE_MAP) ? retry : NULL,
                         a->warnings, err);
    return a->retry ? 0 : error_wrap(err, "retry");
}

/* Slots are filled only now, as a guard may be there to see that they can be. */
static int run_module(struct attempt *a, struct state_result *result, struct error *err) {
    struct state_call call = a->call;
    struct value *name = slots_fill(a->ctx, value_text(a->ctx->arena, a->step->name), err);
    if (!name || !(call.keywords = slots_fill(a->ctx, a->keywords, err)))
        return -1;
    if (name->type != VALUE_STR)
        return error_set(err, "the name's slot gave %s, not a string", value_type_name(name));
    call.name = name->str.data;
    mode_t before = a->common->umask < 0 ? 0 : umask((mode_t)a->common->umask);
    content_scope(a->ctx)->runas = a->common->runas;
    *result = state_run(a->ctx, &call);
    content_scope(a->ctx)->runas = NULL;
    if (a->common->umask >= 0)
        umask(before);
    return 0;
}

static struct step_result attempt_once(struct attempt *a) {
    struct error err;
    struct step_result result = {.attempts = 1};
    const char *reason = NULL;
    int allowed = guard_allows(a->ctx, a->arguments, &reason, a->warnings, &err);
    result.was_guarded = allowed == 0;
    if (allowed == 0)
        result.state = step_verdict(a->ctx->arena, a->step, STATE_GOOD, reason);
    else if (allowed < 0 || run_module(a, &result.state, &err) < 0)
        result.state = step_verdict(a->ctx->arena, a->step, STATE_FAILED, err.text);
    if (allowed >= 0 && result.state.verdict != STATE_PENDING &&
        !state_takes(a->call.def, "check_cmd"))
        guard_check_after(a->ctx, a->common->check_cmd, &result.state);
    return result;
}

static void pause_between(const struct retry_args *retry) {
    double seconds = retry->interval + retry->splay * randombytes_uniform(1001) / 1000;
    seconds = fmin(fmax(seconds, 0), INT32_MAX);
    struct timespec rest = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    TEMP_FAILURE_RETRY(nanosleep(&rest, &rest));
}

static struct step_result attempt_all(struct attempt *a) {
    CLEANUP(buf_free) struct buf history = {0};
    for (unsigned attempts = 1;; attempts++) {
        struct step_result result = attempt_once(a);
        bool succeeded = result.state.verdict == STATE_GOOD;
        if (!a->retry || a->call.dry_run || succeeded == a->retry->until ||
            attempts >= a->retry->attempts) {
            if (history.len)
                result.state.comment =
                    arena_printf(a->ctx->arena, "%s%s", buf_text(&history), result.state.comment);
            result.attempts = attempts;
            return result;
        }
        buf_printf(&history, "Attempt %u %s: %s\n", attempts, succeeded ? "succeeded" : "failed",
                   result.state.comment);
        pause_between(a->retry);
    }
}

static int reload(struct attempt *a, bool changed, struct error *err) {
    struct function_context *ctx = a->ctx;
    if (a->common->reload_grains &&
        (custom_grains_renew(ctx, err) < 0 || grains_reload(ctx, err) < 0))
        return error_wrap(err, "reload_grains");
    if (((a->common->reload_modules && changed) || a->common->force_reload_modules) &&
        custom_refresh(ctx, err) < 0)
        return error_wrap(err, "reload_modules");
    if (!a->common->reload_pillar)
        return 0;
    content_scope(ctx)->pillar = NULL;
    return content_pillar(ctx, err) ? 0 : error_wrap(err, "reload_pillar");
}

static struct step_result run_in_scope(struct attempt *a) {
    struct content_scope *scope = content_scope(a->ctx), outer = *scope;
    bool is_locked = value_truthy(value_get(a->ctx->conf->settings, "lock_saltenv"));
    const char *chosen = a->common->saltenv && !is_locked ? a->common->saltenv : a->step->env;
    scope->saltenv = content_saltenv(a->ctx, chosen);
    scope->sls = a->step->origin;
    struct step_result result = attempt_all(a);
    outer.pillar = scope->pillar;
    *scope = outer;
    return result;
}

struct step_result step_run(struct function_context *ctx, const struct plan_step *step,
                            struct state_call call) {
    struct error err;
    struct attempt a = {ctx, step, call, step->arguments, .warnings = value_list(ctx->arena)};
    a.call.id = step->id;
    if (bind_common(&a, &err) < 0)
        return (struct step_result){step_verdict(ctx->arena, step, STATE_FAILED, err.text),
                                    .attempts = 1};
    struct step_result result = run_in_scope(&a);
    if (reload(&a, result.state.changes->map.len, &err) < 0) {
        result.state.verdict = STATE_FAILED;
        result.state.comment = arena_printf(ctx->arena, "%s\n%s", result.state.comment, err.text);
    }
    for (size_t i = 0; i < a.warnings->list.len; i++)
        value_append(result.state.warnings, a.warnings->list.items[i]);
    return result;
}
