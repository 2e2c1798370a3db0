/* The jobs.* runners, which work on the master's history. They ask no agent anything. */
#include "ops/history/lookup.h"
#include "ops/job_summary.h"
#include "ops/runner.h"

static int load_job(struct session *session, const char *jid, struct job_results *stored) {
    int64_t time_us;
    if (!history_parse_jid(jid, &time_us))
        return error_set(session->err, "'%s' is no job id: those are a time, in 20 digits", jid);
    if (history_load_job(session, jid, stored) < 0)
        return -1;
    if (!stored->summary)
        session_warn(session, "this master's history holds no job %s", jid);
    return 0;
}

struct jid_args {
    const char *jid;
    bool returned, missing;
};

#define JID_ARGS                                                                                   \
    ARG(struct jid_args, jid, ARG_TEXT, "The job's id.", .required = true), ARG_REFUSE("ext_"      \
                                                                                       "source")
static const struct arg_spec jid_spec[] = {JID_ARGS, ARG_IGNORE("display_progress"), {0}};
static const struct arg_spec lookup_spec[] = {
    JID_ARGS,
    ARG(struct jid_args, returned, ARG_BOOL, "False leaves out the results.", .fallback = "True"),
    ARG(struct jid_args, missing, ARG_BOOL, "True adds each agent with no result, and why."),
    ARG_IGNORE("display_progress"),
    {0},
};

static struct value *jobs_lookup_jid(struct runner_call *call) {
    const struct jid_args *args = call->args;
    struct job_results job;
    if (load_job(call->session, args->jid, &job) < 0)
        return NULL;
    struct value *results = value_map(job.arena);
    for (size_t i = 0; i < job.len; i++) {
        const struct outcome *outcome = &job.outcomes[i];
        if (outcome->value ? args->returned : args->missing)
            value_put(results, value_str(job.arena, outcome->name),
                      outcome->value ?: job_results_explain(&job, outcome));
    }
    value_sort_keys(results);
    call->outputter = runner_outputter_of(value_get(job.summary, "fun"));
    return results;
}

static struct value *jobs_exit_success(struct runner_call *call) {
    struct job_results job;
    if (load_job(call->session, ((const struct jid_args *)call->args)->jid, &job) < 0)
        return NULL;
    struct value *verdicts = value_map(job.arena);
    for (size_t i = 0; i < job.len; i++)
        value_set_bool(verdicts, job.outcomes[i].name.data,
                       job.outcomes[i].value && !job.outcomes[i].retcode);
    value_sort_keys(verdicts);
    return verdicts;
}

static struct value *describe_result(struct arena *arena, const struct outcome *outcome) {
    struct value *result = value_map(arena);
    value_set(result, "return", outcome->value);
    value_set_int(result, "retcode", outcome->retcode);
    value_set_bool(result, "success", !outcome->retcode);
    return result;
}

static struct value *describe_job(struct session *session, const char *jid) {
    struct job_results job;
    if (load_job(session, jid, &job) < 0)
        return NULL;
    struct value *all = job_summary_describe(job.arena, jid, job.summary);
    struct value *names = value_list(job.arena), *results = value_map(job.arena);
    struct value *silent = value_map(job.arena);
    for (size_t i = 0; i < job.len; i++) {
        const struct outcome *outcome = &job.outcomes[i];
        struct value *name = value_str(job.arena, outcome->name);
        value_append(names, name);
        if (outcome->value)
            value_put(results, name, describe_result(job.arena, outcome));
        else
            value_put(silent, name, job_results_explain(&job, outcome));
    }
    sort_names(names);
    value_sort_keys(results);
    if (job.summary)
        value_set(all, "Minions", names);
    else
        value_set_text(all, "Error", "There is no such job in the history");
    value_set(all, "Result", results);
    if (silent->map.len)
        value_set(all, "Unreturned", silent);
    return all;
}

static struct value *jobs_list_job(struct runner_call *call) {
    const struct jid_args *args = call->args;
    struct value *job = describe_job(call->session, args->jid);
    if (job)
        value_set_text(job, "jid", args->jid);
    return job;
}

static struct value *jobs_print_job(struct runner_call *call) {
    const struct jid_args *args = call->args;
    struct value *job = describe_job(call->session, args->jid);
    if (!job)
        return NULL;
    struct value *by_jid = value_map(call->session->arena);
    value_set(by_jid, args->jid, job);
    return by_jid;
}

struct list_args {
    const char *outputter, *start_time, *end_time;
    struct arg_texts search_function, search_target;
};

static const struct arg_spec list_spec[] = {
    ARG_REFUSE("ext_source"),
    ARG(struct list_args, outputter, ARG_TEXT, "The form to print in, as with --out."),
    ARG_REFUSE("search_metadata"),
    ARG(struct list_args, search_function, ARG_TEXTS, "Globs, one of which the function matches."),
    ARG(struct list_args, search_target, ARG_TEXTS, "Globs, one of which the target matches."),
    ARG(struct list_args, start_time, ARG_TEXT, "The earliest start, in UTC: 2030-01-31 12:00."),
    ARG(struct list_args, end_time, ARG_TEXT, "The latest start."),
    ARG_IGNORE("display_progress"),
    {0},
};

static struct value *jobs_list_jobs(struct runner_call *call) {
    const struct list_args *args = call->args;
    struct session *session = call->session;
    struct job_search search = {
        job_search_globs(session->arena, args->search_function.items, args->search_function.len),
        job_search_globs(session->arena, args->search_target.items, args->search_target.len), 0,
        INT64_MAX};
    struct value *summaries;
    if ((args->start_time &&
         job_search_time(args->start_time, &search.from_us, session->err) < 0) ||
        (args->end_time && job_search_time(args->end_time, &search.until_us, session->err) < 0) ||
        !(summaries = history_list_jobs(session, search.from_us)))
        return NULL;
    struct value *jobs = value_map(session->arena);
    for (size_t i = 0; i < summaries->list.len; i++) {
        const struct value *summary = summaries->list.items[i];
        const char *jid = value_get_text(summary, "jid", "");
        if (job_search_matches(&search, summary))
            value_set(jobs, jid, job_summary_describe(session->arena, jid, summary));
    }
    call->outputter = args->outputter;
    return jobs;
}

static bool is_running(const struct outcome *outcome) {
    return outcome->kind != JOURNAL_TARGET && !outcome->queued && !journal_is_final(outcome->kind);
}

static const struct arg_spec last_spec[] = {
    ARG_REFUSE("ext_source"),
    ARG_IGNORE("outputter"),
    ARG_REFUSE("metadata"),
    ARG_AS("function", struct list_args, search_function, ARG_TEXTS,
           "Globs, one of which the function matches."),
    ARG_AS("target", struct list_args, search_target, ARG_TEXTS,
           "Globs, one of which the target matches."),
    ARG_IGNORE("display_progress"),
    {0},
};

static struct value *jobs_last_run(struct runner_call *call) {
    const struct value *jobs = jobs_list_jobs(call);
    if (!jobs || !jobs->map.len)
        return jobs ? value_bool(call->session->arena, false) : NULL;
    struct jid_args last = {.jid = jobs->map.entries[jobs->map.len - 1].key->str.data};
    return jobs_print_job(&(struct runner_call){.session = call->session, .args = &last});
}

/* NULL if no agent is running the job, and none waits for its turn in a rollout. */
static struct value *describe_progress(const struct job_results *job) {
    struct arena *arena = job->arena;
    struct value *running = value_list(arena), *returned = value_list(arena);
    struct value *waiting = value_list(arena);
    for (size_t i = 0; i < job->len; i++) {
        const struct outcome *outcome = &job->outcomes[i];
        if (outcome->value) {
            value_append(returned, value_str(arena, outcome->name));
        } else if (is_running(outcome)) {
            struct value *process = value_map(arena);
            value_set(process, outcome->name.data,
                      outcome->pid ? value_int(arena, outcome->pid) : value_null(arena));
            value_append(running, process);
        } else if (!journal_is_final(outcome->kind) && value_get(job->summary, "rollout")) {
            value_append(waiting, value_str(arena, outcome->name));
        }
    }
    if (!running->list.len && !waiting->list.len)
        return NULL;
    struct value *progress = job_summary_describe(arena, job->jid, job->summary);
    value_set(progress, "Running", running);
    value_set(progress, "Returned", returned);
    if (waiting->list.len)
        value_set(progress, "Waiting", waiting);
    return progress;
}

static struct value *jobs_cancel(struct runner_call *call) {
    struct session *session = call->session;
    struct value *request = master_request(session, "cancel");
    const char *jid = ((const struct jid_args *)call->args)->jid;
    value_set_text(request, "jid", jid);
    const struct value *reply = master_call_one(session, request, VALUE_MAP);
    struct job_results job;
    if (!reply || job_load(session, jid, &job) < 0)
        return NULL;
    if (!job.summary) {
        error_set(session->err, "this master's history holds no job %s", jid);
        return NULL;
    }
    struct value *result = value_map(job.arena), *running = value_list(job.arena);
    for (size_t i = 0; i < job.len; i++)
        if (is_running(&job.outcomes[i]))
            value_append(running, value_str(job.arena, job.outcomes[i].name));
    value_set_int(result, "Cancelled", value_get_int(reply, "cancelled", 0));
    value_set(result, "Running", running);
    return result;
}

static const struct arg_spec active_spec[] = {ARG_IGNORE("display_progress"), {0}};

static struct value *jobs_active(struct runner_call *call) {
    struct session *session = call->session;
    struct value *request = master_request(session, "jobs");
    value_set_bool(request, "open", true);
    const struct value *summaries = master_call(session, request);
    if (!summaries)
        return NULL;
    struct value *active = value_map(session->arena);
    for (size_t i = 0; i < summaries->list.len; i++) {
        struct job_results job;
        if (load_job(session, value_get_text(summaries->list.items[i], "jid", ""), &job) < 0)
            return NULL;
        struct value *progress = describe_progress(&job);
        if (progress)
            value_set(active, job.jid, progress);
    }
    return active;
}

const struct runner jobs_runners[] = {
    {"jobs.active", jobs_active, active_spec, CLIENT_STORES,
     "List the jobs that agents have started and not yet finished, or wait to start."},
    {"jobs.cancel", jobs_cancel, jid_spec, CLIENT_RUNNING_MASTER,
     "Keep a job from starting on any further agent. Those that have started go on."},
    {"jobs.exit_success", jobs_exit_success, jid_spec, CLIENT_STORES,
     "Say for each target of a job whether it returned with code 0."},
    {"jobs.last_run", jobs_last_run, last_spec, CLIENT_STORES,
     "Show the latest job that fits, as jobs.print_job does, or return False."},
    {"jobs.list_job", jobs_list_job, jid_spec, CLIENT_STORES,
     "Show a job: what was run, by whom, on which agents, and the results."},
    {"jobs.list_jobs", jobs_list_jobs, list_spec, CLIENT_STORES,
     "List the jobs in the history, oldest first."},
    {"jobs.lookup_jid", jobs_lookup_jid, lookup_spec, CLIENT_STORES,
     "Show the results that a job has so far."},
    {"jobs.print_job", jobs_print_job, jid_spec, CLIENT_STORES,
     "The same as jobs.list_job, under the job's id."},
    {0},
};
