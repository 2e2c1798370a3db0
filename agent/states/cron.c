/* cron: the jobs and variables in a user's crontab. */
#include "agent/ensure.h"
#include "agent/fs/diff.h"
#include "agent/fs/lines.h"
#include "agent/states/templated.h"
#include "agent/system/crontab.h"
#include "base/utf8.h"

struct tab_args {
    const char *user, *value;
    struct templated source;
    bool replace;
};

#define USER(owner) ARG(owner, user, ARG_TEXT, "Whose crontab it is.", .fallback = "root")
#define JOB                                                                                        \
    USER(struct cron_job),                                                                         \
        ARG(struct cron_job, identifier, ARG_ANY,                                                  \
            "What the job is known by, so that its command can change. By default the command."),  \
        ARG(struct cron_job, special, ARG_TEXT, "A time such as @daily, in place of the fields.")

static const struct arg_spec present_spec[] = {
    JOB, CRON_FIELDS(.fallback = "*"), CRON_REMARKS, {0}};

static const struct arg_spec absent_spec[] = {
    JOB,
    ARG_IGNORE("minute"),
    ARG_IGNORE("hour"),
    ARG_IGNORE("daymonth"),
    ARG_IGNORE("month"),
    ARG_IGNORE("dayweek"),
    ARG_IGNORE("comment"),
    {0},
};

static const struct arg_spec env_present_spec[] = {
    USER(struct tab_args),
    ARG(struct tab_args, value, ARG_TEXT, "The variable's value.", .fallback = ""),
    {0},
};

static const struct arg_spec env_absent_spec[] = {USER(struct tab_args), {0}};

static const struct arg_spec file_spec[] = {
    USER(struct tab_args),
    ARG(struct tab_args, replace, ARG_BOOL, "False leaves a crontab that exists.",
        .fallback = "True"),
    ARG_INCLUDE(struct tab_args, source, templated_spec),
    ARG_REFUSE("backup"),
    {0},
};

static struct cron_job job_of(struct state *state, const struct cron_job *args) {
    struct cron_job job = *args;
    state->shown_name = value_str(state->arena, str_trim(str_of(state->name)));
    job.cmd = state->shown_name->str.data;
    if (!job.identifier || (job.identifier->type == VALUE_BOOL && !job.identifier->boolean))
        job.identifier = state->shown_name;
    return job;
}

static int conclude(struct state *state, struct work *work, const char *user, const char *entry) {
    work_note_text(work, user, entry);
    return ensure_verdict(state, "The crontab of %s", user);
}

static int present_inspect(struct state *state, const void *args, struct error *err) {
    struct cron_job job = job_of(state, args);
    struct work *work = ensure_begin(state);
    return crontab_set_job(work, &job, err) < 0 ? -1 : conclude(state, work, job.user, job.cmd);
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    struct cron_job job = job_of(state, args);
    struct work *work = ensure_begin(state);
    if (crontab_remove_job(work, &job, job.special != NULL, err) < 0)
        return -1;
    return conclude(state, work, job.user, job.cmd);
}

static int env_inspect(struct state *state, const void *raw, struct error *err) {
    const struct tab_args *args = raw;
    struct work *work = ensure_begin(state);
    if (crontab_set_env(work, args->user, state->name, args->value, err) < 0)
        return -1;
    return conclude(state, work, args->user, state->name);
}

static int file_inspect(struct state *state, const void *raw, struct error *err) {
    const struct tab_args *args = raw;
    struct work *work = ensure_begin(state);
    const char *have = crontab_read(state->ctx, args->user, err);
    if (have && *have && !args->replace)
        return state_good(state, "%s has a crontab already", args->user);
    struct str text;
    if (!have || templated_read(state->ctx, value_text(state->arena, state->name), &args->source,
                                &text, err) < 0)
        return -1;
    /* cron would take a carriage return as part of a command, and refuses an unended line. */
    CLEANUP(buf_free) struct buf wanted = {0};
    lines_add(&wanted, utf8_without_bom(text));
    text = arena_str(state->arena, buf_str(&wanted));
    if (!str_is(text, have))
        crontab_write(work, args->user, text.data);
    work_note(work, "diff", diff_value(state->arena, str_of(*have ? have : "\n"), text, true));
    return ensure_verdict(state, "The crontab of %s", args->user);
}

const struct state_def cron_states[] = {
    {"cron.present", present_inspect, ensure_apply, present_spec,
     .doc = "Keep a job, whose command is the state's name, in a crontab."},
    {"cron.absent", absent_inspect, ensure_apply, absent_spec,
     .doc = "Keep a job out of a crontab."},
    {"cron.env_present", env_inspect, ensure_apply, env_present_spec,
     .doc = "Keep a variable in a crontab."},
    {"cron.env_absent", env_inspect, ensure_apply, env_absent_spec,
     .doc = "Keep a variable out of a crontab."},
    {"cron.file", file_inspect, ensure_apply, file_spec,
     .doc = "Keep a whole crontab as the source that the state names."},
    {0},
};
