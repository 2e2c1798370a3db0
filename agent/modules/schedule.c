/* schedule.*: the jobs that this agent runs by itself.
 *
 * As in Salt, most of these return {result, comment, changes}, also when they fail. */
#include "agent/content.h"
#include "agent/schedule/book.h"
#include "agent/state.h"
#include "conf/yaml.h"

/* One struct serves every function here, and each table names the fields that it has. */
struct schedule_args {
    const char *name, *where;
    struct value *job;
    struct book_options options;
    bool test, force, show_all, show_disabled, return_yaml;
};

#define FIELD(name, kind, ...) ARG(struct schedule_args, name, kind, __VA_ARGS__)
#define NAME FIELD(name, ARG_TEXT, "The job.", .required = true)
#define CHANGE                                                                                     \
    FIELD(test, ARG_BOOL, "Only say what would be done.", .keyword_only = true),                   \
        ARG_INCLUDE(struct schedule_args, options, book_options_spec)

static const struct arg_spec name_spec[] = {NAME, {0}};
static const struct arg_spec optional_name_spec[] = {FIELD(name, ARG_TEXT, "The job."), {0}};
static const struct arg_spec all_spec[] = {CHANGE, {0}};
static const struct arg_spec one_spec[] = {NAME, CHANGE, {0}};
static const struct arg_spec job_spec[] = {
    NAME,
    CHANGE,
    FIELD(job, ARG_KEYWORDS, "The job's keys, with `job_args` and `job_kwargs`."),
    {0}};
static const struct arg_spec run_spec[] = {
    NAME, FIELD(force, ARG_BOOL, "Even if it is disabled."), {0}};
static const struct arg_spec reload_spec[] = {
    FIELD(where, ARG_TEXT, "`pillar` to leave the jobs of the config as they are."), {0}};
static const struct arg_spec list_spec[] = {
    FIELD(show_all, ARG_BOOL, "Include the keys that start with two underscores."),
    FIELD(show_disabled, ARG_BOOL, "Include jobs that are disabled.", .fallback = "True"),
    FIELD(where, ARG_TEXT, "Only those from `opts`, or only those from `pillar`."),
    FIELD(return_yaml, ARG_BOOL, "Return YAML text, and not a map.", .fallback = "True"),
    ARG_INCLUDE(struct schedule_args, options, book_options_spec),
    {0},
};

/* One call of a function that returns a result, a comment and changes. */
struct edit {
    const struct schedule_args *args;
    struct arena *arena;
    struct book book;
    struct value *reply, *changes;
    const char *comment;
};

typedef int edit_body(struct edit *edit, struct error *err);

static struct value *run_edit(struct function_context *ctx, const struct schedule_args *args,
                              edit_body *body, struct error *err) {
    struct edit edit = {args, ctx->arena, .reply = value_map(ctx->arena),
                        .changes = value_map(ctx->arena), .comment = ""};
    if (book_open(&edit.book, ctx, args->options, err) < 0)
        return NULL;
    bool done = body(&edit, err) == 0;
    value_set_bool(edit.reply, "result", done);
    if (!done || *edit.comment)
        value_set_text(edit.reply, "comment", done ? edit.comment : err->text);
    if (!value_get(edit.reply, "next_fire_time"))
        value_set(edit.reply, "changes", edit.changes);
    return edit.reply;
}

/* `verb` is a past participle. A NULL `name` stands for the whole schedule. */
static int change(struct edit *edit, const char *name, struct value *value, const char *verb,
                  struct error *err) {
    bool test = edit->args->test;
    if (!test && book_put(&edit->book, name ?: "enabled", value, err) < 0)
        return -1;
    if (!test)
        value_set_text(edit->changes, name ?: "schedule", verb);
    edit->comment = arena_printf(edit->arena, "%s%s %s %s", name ? "The job " : "The schedule",
                                 name ?: "", test ? "would be" : "was", verb);
    return 0;
}

static struct value *named_job(struct edit *edit, struct error *err) {
    struct value *job = book_find(&edit->book, edit->args->name);
    if (!job)
        error_set(err, "The job %s does not exist", edit->args->name);
    return job;
}

static int add_job(struct edit *edit, struct error *err) {
    const char *name = edit->args->name;
    if (book_find(&edit->book, name))
        return error_set(err, "The job %s already exists; schedule.modify changes it", name);
    struct value *job = book_build_job(edit->arena, name, edit->args->job, err);
    return job ? change(edit, name, job, "added", err) : -1;
}

static int modify_job(struct edit *edit, struct error *err) {
    const char *name = edit->args->name;
    struct value *before = named_job(edit, err), *keys = edit->args->job;
    if (value_get(before, "function") && !value_get(keys, "function"))
        value_set(keys, "function", value_get(before, "function"));
    struct value *job = before ? book_build_job(edit->arena, name, keys, err) : NULL;
    if (!job)
        return -1;
    edit->comment = arena_printf(edit->arena, "The job %s is already so", name);
    if (value_equal(before, job))
        return 0;
    if (change(edit, name, job, "modified", err) < 0)
        return -1;
    state_add_change(edit->changes, name, before, job);
    return 0;
}

static int delete_job(struct edit *edit, struct error *err) {
    return named_job(edit, err) ? change(edit, edit->args->name, NULL, "removed", err) : -1;
}

static int purge_jobs(struct edit *edit, struct error *err) {
    const struct value *all = book_list(&edit->book);
    size_t count = 0;
    for (size_t i = 0; i < all->map.len; i++) {
        const struct value *key = all->map.entries[i].key;
        count += agenda_is_job(key);
        /* Once for each of the two schedules, since one job may hide another. */
        for (int layer = 0; layer < 2 && agenda_is_job(key); layer++)
            if (book_find(&edit->book, key->str.data) &&
                change(edit, key->str.data, NULL, "removed", err) < 0)
                return -1;
    }
    edit->comment = arena_printf(edit->arena, "Jobs %sremoved: %zu",
                                 edit->args->test ? "that would be " : "", count);
    return 0;
}

static int switch_job(struct edit *edit, bool enabled, struct error *err) {
    struct value *job = named_job(edit, err);
    if (!value_is(job, VALUE_MAP))
        return job ? error_set(err, "The job %s is not a map", edit->args->name) : -1;
    value_set_bool(job, "enabled", enabled);
    return change(edit, edit->args->name, job, enabled ? "enabled" : "disabled", err);
}

static int enable_job(struct edit *edit, struct error *err) {
    return switch_job(edit, true, err);
}

static int disable_job(struct edit *edit, struct error *err) {
    return switch_job(edit, false, err);
}

static int enable_all(struct edit *edit, struct error *err) {
    return change(edit, NULL, value_bool(edit->arena, true), "enabled", err);
}

static int disable_all(struct edit *edit, struct error *err) {
    return change(edit, NULL, value_bool(edit->arena, false), "disabled", err);
}

static int save_all(struct edit *edit, struct error *err) {
    edit->comment = edit->args->test ? "The schedule would be saved" : "The schedule was saved";
    return edit->args->test ? 0 : agenda_save(edit->book.ctx->conf, edit->book.opts, err);
}

static int need_agent(const struct edit *edit, struct error *err) {
    return edit->book.status ? 0 : error_set(err, "No agent is running here");
}

static int reload_all(struct edit *edit, struct error *err) {
    struct function_context *ctx = edit->book.ctx;
    const char *where = edit->args->where;
    if (need_agent(edit, err) < 0 || (!(where && strcmp(where, "pillar") == 0) &&
                                      !agenda_ask(ctx, agenda_request(ctx, "reload"), err)))
        return -1;
    const struct value *pillar = content_pillar(ctx, err);
    edit->comment = "The schedule was read again";
    return pillar ? agenda_share_pillar(ctx, pillar, err) : -1;
}

static int run_now(struct edit *edit, struct error *err) {
    const char *name = edit->args->name;
    const struct value *job = named_job(edit, err), *enabled = value_get(job, "enabled");
    if (!job || need_agent(edit, err) < 0)
        return -1;
    if (enabled && !args_as_bool(enabled) && !edit->args->force)
        return error_set(err, "The job %s is disabled; force=True runs it all the same", name);
    struct value *request = agenda_request(edit->book.ctx, "run");
    value_set_text(request, "name", name);
    edit->comment = arena_printf(edit->arena, "The job %s was started", name);
    return agenda_ask(edit->book.ctx, request, err) ? 0 : -1;
}

static int show_next(struct edit *edit, struct error *err) {
    if (!named_job(edit, err) || need_agent(edit, err) < 0)
        return -1;
    const struct value *status = value_get(edit->book.status, edit->args->name);
    if (value_get(status, "problem"))
        return error_set(err, "%s", value_get_text(status, "problem", ""));
    value_set(edit->reply, "next_fire_time",
              value_get(status, "next_fire_time") ?: value_null(edit->arena));
    return 0;
}

#define EDIT(function, body)                                                                       \
    static struct value *function(struct function_context *ctx, const void *args,                  \
                                  struct error *err) {                                             \
        return run_edit(ctx, args, body, err);                                                     \
    }

EDIT(schedule_add, add_job)
EDIT(schedule_modify, modify_job)
EDIT(schedule_delete, delete_job)
EDIT(schedule_purge, purge_jobs)
EDIT(schedule_enable_job, enable_job)
EDIT(schedule_disable_job, disable_job)
EDIT(schedule_enable, enable_all)
EDIT(schedule_disable, disable_all)
EDIT(schedule_save, save_all)
EDIT(schedule_reload, reload_all)
EDIT(schedule_run_job, run_now)
EDIT(schedule_show_next_fire_time, show_next)

static bool is_listed(const struct schedule_args *args, struct value_entry member) {
    const struct value *enabled = value_get(member.value, "enabled");
    if (member.key->type == VALUE_STR && str_starts_with(member.key->str, STR("__")))
        return args->show_all;
    return args->show_disabled || !enabled || args_as_bool(enabled);
}

static struct value *as_yaml(struct function_context *ctx, struct value *jobs, struct error *err) {
    const struct value *saved = agenda_load(ctx->arena, ctx->conf, err);
    if (!saved)
        return NULL;
    for (size_t i = 0; i < jobs->map.len; i++) {
        struct value_entry job = jobs->map.entries[i];
        if (agenda_is_job(job.key) && job.value->type == VALUE_MAP)
            value_set_bool(job.value, "saved", value_find(saved, job.key));
    }
    struct value *document = value_map(ctx->arena);
    value_set(document, "schedule", jobs);
    CLEANUP(buf_free) struct buf text = {0};
    yaml_add(&text, document, &(struct yaml_style){.sort_keys = true});
    return value_str(ctx->arena, buf_str(&text));
}

static struct value *schedule_list(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct schedule_args *args = raw;
    struct book book;
    if (args->where && strcmp(args->where, "opts") != 0 && strcmp(args->where, "pillar") != 0) {
        error_set(err, "where is opts or pillar, not '%.64s'", args->where);
        return NULL;
    }
    if (book_open(&book, ctx, args->options, err) < 0)
        return NULL;
    if (args->where)
        *(strcmp(args->where, "opts") == 0 ? &book.pillar : &book.opts) = value_map(ctx->arena);
    struct value *all = book_list(&book), *jobs = value_map(ctx->arena);
    for (size_t i = 0; i < all->map.len; i++)
        if (is_listed(args, all->map.entries[i]))
            value_put(jobs, all->map.entries[i].key, all->map.entries[i].value);
    return args->return_yaml ? as_yaml(ctx, jobs, err) : jobs;
}

static struct value *schedule_is_enabled(struct function_context *ctx, const void *raw,
                                         struct error *err) {
    const struct schedule_args *args = raw;
    struct book book;
    if (book_open(&book, ctx, args->options, err) < 0)
        return NULL;
    if (args->name)
        return book_find(&book, args->name) ?: value_map(ctx->arena);
    return value_get(book_list(&book), "enabled") ?: value_bool(ctx->arena, true);
}

const struct function_def schedule_functions[] = {
    {"schedule.add", schedule_add, job_spec, .doc = "Add a job to the schedule."},
    {"schedule.delete", schedule_delete, one_spec, .doc = "Remove a job from the schedule."},
    {"schedule.disable", schedule_disable, all_spec, .doc = "Pause the whole schedule."},
    {"schedule.disable_job", schedule_disable_job, one_spec, .doc = "Pause one job."},
    {"schedule.enable", schedule_enable, all_spec, .doc = "Let the schedule run again."},
    {"schedule.enable_job", schedule_enable_job, one_spec, .doc = "Let one job run again."},
    {"schedule.is_enabled", schedule_is_enabled, optional_name_spec,
     .doc = "Tell whether the schedule runs; or return one job, which says so of itself."},
    {"schedule.list", schedule_list, list_spec, .doc = "Return the scheduled jobs."},
    {"schedule.modify", schedule_modify, job_spec,
     .doc = "Replace a job's keys with these. It keeps its function unless given another."},
    {"schedule.purge", schedule_purge, all_spec, .doc = "Remove every job from the schedule."},
    {"schedule.reload", schedule_reload, reload_spec,
     .doc = "Read the schedule from the config files and from pillar again."},
    {"schedule.run_job", schedule_run_job, run_spec, .doc = "Start a scheduled job now."},
    {"schedule.save", schedule_save, all_spec,
     .doc = "Keep the jobs that are not from pillar across restarts."},
    {"schedule.show_next_fire_time", schedule_show_next_fire_time, name_spec,
     .doc = "Return the local time of a job's next run."},
    {0},
};
