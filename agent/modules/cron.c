/* cron: users' crontabs. */
#include "agent/system/crontab.h"

struct env_args {
    const char *user, *name, *value;
};

#define USER(owner) ARG(owner, user, ARG_TEXT, "Whose crontab it is.", .required = true)
#define CMD ARG(struct cron_job, cmd, ARG_TEXT, "The command.", .required = true)
#define IDENTIFIER ARG(struct cron_job, identifier, ARG_ANY, "What the job is known by.")
#define SPECIAL(needed)                                                                            \
    ARG(struct cron_job, special, ARG_TEXT, "A time such as @daily.", .required = (needed))
#define NAME ARG(struct env_args, name, ARG_TEXT, "The variable.", .required = true)

static const struct arg_spec user_spec[] = {USER(struct env_args), {0}};
static const struct arg_spec set_job_spec[] = {
    USER(struct cron_job), CRON_FIELDS(.required = true), CMD, CRON_REMARKS, IDENTIFIER, {0}};
static const struct arg_spec set_special_spec[] = {USER(struct cron_job), SPECIAL(true), CMD,
                                                   CRON_REMARKS,          IDENTIFIER,    {0}};
static const struct arg_spec rm_job_spec[] = {
    USER(struct cron_job), CMD, CRON_FIELDS(.required = false), IDENTIFIER, {0}};
static const struct arg_spec rm_special_spec[] = {
    USER(struct cron_job), CMD, SPECIAL(false), IDENTIFIER, {0}};
static const struct arg_spec rm_env_spec[] = {USER(struct env_args), NAME, {0}};
static const struct arg_spec set_env_spec[] = {
    USER(struct env_args),
    NAME,
    ARG(struct env_args, value, ARG_TEXT, "Its value.", .fallback = ""),
    {0},
};

static struct value *raw_cron(struct function_context *ctx, const void *raw, struct error *err) {
    const char *text = crontab_read(ctx, ((const struct env_args *)raw)->user, err);
    return text ? value_text(ctx->arena, text) : NULL;
}

static struct value *list_tab(struct function_context *ctx, const void *args, struct error *err) {
    const struct value *text = raw_cron(ctx, args, err);
    return text ? crontab_parse(ctx->arena, text->str.data) : NULL;
}

static struct value *finish(struct work *work, int change, const char *same, struct error *err) {
    const char *const answers[] = {same, "new", "updated", "removed"};
    return change < 0 ? NULL
                      : work_finish(work, value_text(work->ctx->arena, answers[change]), err);
}

static struct value *set_job(struct function_context *ctx, const void *job, struct error *err) {
    struct work *work = work_new(ctx);
    return finish(work, crontab_set_job(work, job, err), "present", err);
}

static struct value *rm_job(struct function_context *ctx, const void *job, struct error *err) {
    struct work *work = work_new(ctx);
    return finish(work, crontab_remove_job(work, job, false, err), "absent", err);
}

static struct value *rm_special(struct function_context *ctx, const void *job, struct error *err) {
    struct work *work = work_new(ctx);
    return finish(work, crontab_remove_job(work, job, true, err), "absent", err);
}

static struct value *edit_env(struct function_context *ctx, const void *raw, struct error *err) {
    const struct env_args *args = raw;
    struct work *work = work_new(ctx);
    return finish(work, crontab_set_env(work, args->user, args->name, args->value, err),
                  args->value ? "present" : "absent", err);
}

const struct function_def cron_functions[] = {
    {"cron.raw_cron", raw_cron, user_spec, .doc = "Return a crontab as text."},
    {"cron.list_tab", list_tab, user_spec, .doc = "Return a crontab's jobs and variables."},
    {"cron.ls", list_tab, user_spec, .doc = "The same as cron.list_tab."},
    {"cron.set_job", set_job, set_job_spec, .doc = "Set a job: new, updated or present."},
    {"cron.set_special", set_job, set_special_spec, .doc = "Set a job with a time like @daily."},
    {"cron.rm_job", rm_job, rm_job_spec, .doc = "Remove a job: removed or absent."},
    {"cron.rm", rm_job, rm_job_spec, .doc = "The same as cron.rm_job."},
    {"cron.rm_special", rm_special, rm_special_spec,
     .doc = "Remove a job with a time like @daily."},
    {"cron.set_env", edit_env, set_env_spec, .doc = "Set a variable: new, updated or present."},
    {"cron.rm_env", edit_env, rm_env_spec, .doc = "Remove a variable: removed or absent."},
    {0},
};
