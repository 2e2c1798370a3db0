/* saltutil: the jobs that are running on this agent, and refreshing what it knows. */
#include "agent/custom/custom.h"
#include "agent/grains.h"
#include "agent/spool.h"
#include "base/glob.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum {
    MAX_KILL_PASSES = 100,
    GLOB_MAX_BYTES = 256,
};

struct job_args {
    const char *jid, *fun;
    int64_t sig;
};

/* The running jobs, less the one that asks; only `jid` if that is not NULL. */
static struct value *other_jobs(struct function_context *ctx, const char *jid, struct error *err) {
    struct value *jobs = spool_running(ctx->arena, ctx->conf->cachedir, err);
    size_t kept = 0;
    for (size_t i = 0; jobs && i < jobs->list.len; i++) {
        struct value *job = jobs->list.items[i];
        if (value_get_int(job, "pid", 0) != getpid() &&
            (!jid || value_is_text(value_get(job, "jid"), jid)))
            jobs->list.items[kept++] = job;
    }
    if (jobs)
        jobs->list.len = kept;
    return jobs;
}

static struct value *saltutil_running(struct function_context *ctx, UNUSED const void *args,
                                      struct error *err) {
    return other_jobs(ctx, NULL, err);
}

static struct value *saltutil_is_running(struct function_context *ctx, const void *args,
                                         struct error *err) {
    const struct job_args *a = args;
    if (strlen(a->fun) > GLOB_MAX_BYTES) {
        error_set(err, "fun can be at most %d bytes long", GLOB_MAX_BYTES);
        return NULL;
    }
    const struct value *jobs = other_jobs(ctx, NULL, err);
    struct value *matching = jobs ? value_list(ctx->arena) : NULL;
    for (size_t i = 0; jobs && i < jobs->list.len; i++)
        if (glob_matches(a->fun, value_get_text(jobs->list.items[i], "fun", "")))
            value_append(matching, jobs->list.items[i]);
    return matching;
}

static struct value *saltutil_find_job(struct function_context *ctx, const void *args,
                                       struct error *err) {
    const struct value *jobs = other_jobs(ctx, ((const struct job_args *)args)->jid, err);
    if (!jobs)
        return NULL;
    return jobs->list.len ? jobs->list.items[0] : value_map(ctx->arena);
}

/* Signals the members of `session` that are not yet keys of `signalled`, and adds them. */
static int signal_members(pid_t session, int number, struct value *signalled, struct error *err) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return error_errno(err, "listing /proc");
    for (const struct dirent *entry; (entry = readdir(processes));) {
        int64_t pid;
        if (str_to_int(str_of(entry->d_name), &pid) && getsid((pid_t)pid) == session &&
            pid != session && !value_get(signalled, entry->d_name)) {
            kill((pid_t)pid, number);
            value_set_bool(signalled, entry->d_name, true);
        }
    }
    closedir(processes);
    return 0;
}

/* The worker goes first, so that it starts nothing more. A process may fork while we look, so
 * SIGKILL is repeated until no new one turns up; after other signals, new ones may be clean-up. */
static int signal_session(struct arena *arena, pid_t worker, int number, struct error *err) {
    if (kill(worker, number) < 0 && errno != ESRCH)
        return error_errno(err, "signalling process %d", worker);
    struct value *signalled = value_map(arena);
    for (int pass = 0; pass < (number == SIGKILL ? MAX_KILL_PASSES : 1); pass++) {
        size_t before = signalled->map.len;
        if (signal_members(worker, number, signalled, err) < 0)
            return -1;
        if (signalled->map.len == before)
            break;
    }
    return 0;
}

/* Returns a line for each job that was signalled. */
static struct value *signal_jobs(struct function_context *ctx, const char *jid, int number,
                                 struct error *err) {
    const struct value *jobs = other_jobs(ctx, jid, err);
    struct value *lines = jobs ? value_list(ctx->arena) : NULL;
    for (size_t i = 0; jobs && i < jobs->list.len; i++) {
        pid_t pid = (pid_t)value_get_int(jobs->list.items[i], "pid", 0);
        /* A worker leads its session. Its number is not reused while that has members. */
        if (pid <= 1 || getsid(pid) != pid || pid == getsid(0))
            continue;
        if (signal_session(ctx->arena, pid, number, err) < 0)
            return NULL;
        value_append(lines, value_printf(ctx->arena, "Signal %d sent to job %s at pid %d", number,
                                         value_get_text(jobs->list.items[i], "jid", ""), pid));
    }
    return lines;
}

static struct value *signal_one(struct function_context *ctx, const struct job_args *a,
                                int64_t number, struct error *err) {
    if (number < 0 || number >= NSIG) {
        error_set(err, "there is no signal %lld", (long long)number);
        return NULL;
    }
    const struct value *lines = signal_jobs(ctx, a->jid, (int)number, err);
    if (!lines)
        return NULL;
    return lines->list.len ? lines->list.items[0] : value_text(ctx->arena, "");
}

static struct value *saltutil_signal_job(struct function_context *ctx, const void *args,
                                         struct error *err) {
    return signal_one(ctx, args, ((const struct job_args *)args)->sig, err);
}

static struct value *saltutil_term_job(struct function_context *ctx, const void *args,
                                       struct error *err) {
    return signal_one(ctx, args, SIGTERM, err);
}

static struct value *saltutil_kill_job(struct function_context *ctx, const void *args,
                                       struct error *err) {
    return signal_one(ctx, args, SIGKILL, err);
}

static struct value *saltutil_term_all_jobs(struct function_context *ctx, UNUSED const void *args,
                                            struct error *err) {
    return signal_jobs(ctx, NULL, SIGTERM, err);
}

static struct value *saltutil_kill_all_jobs(struct function_context *ctx, UNUSED const void *args,
                                            struct error *err) {
    return signal_jobs(ctx, NULL, SIGKILL, err);
}

static struct value *saltutil_refresh_grains(struct function_context *ctx, UNUSED const void *args,
                                             struct error *err) {
    if (custom_grains_renew(ctx, err) < 0 || grains_reload(ctx, err) < 0)
        return NULL;
    return value_bool(ctx->arena, true);
}

#define JID_ROW ARG(struct job_args, jid, ARG_TEXT, "The job's id.", .required = true)

static const struct arg_spec jid_spec[] = {JID_ROW, {0}};
static const struct arg_spec signal_spec[] = {
    JID_ROW,
    ARG(struct job_args, sig, ARG_INT, "The signal's number.", .required = true),
    {0},
};
static const struct arg_spec is_running_spec[] = {
    ARG(struct job_args, fun, ARG_TEXT, "A function's name, or a glob.", .required = true),
    {0},
};
static const struct arg_spec refresh_spec[] = {ARG_IGNORE("refresh_pillar"), {0}};

const struct function_def saltutil_functions[] = {
    {"saltutil.running", saltutil_running, .pure = true, .doc = "Return the running jobs."},
    {"saltutil.is_running", saltutil_is_running, is_running_spec, .pure = true,
     .doc = "Return the running jobs of a function."},
    {"saltutil.find_job", saltutil_find_job, jid_spec, .pure = true,
     .doc = "Return a job if it is running, or else an empty map."},
    {"saltutil.signal_job", saltutil_signal_job, signal_spec,
     .doc = "Send a signal to every process of a job."},
    {"saltutil.term_job", saltutil_term_job, jid_spec,
     .doc = "Send SIGTERM to every process of a job."},
    {"saltutil.kill_job", saltutil_kill_job, jid_spec,
     .doc = "Send SIGKILL to every process of a job."},
    {"saltutil.term_all_jobs", saltutil_term_all_jobs, .doc = "Send SIGTERM to all other jobs."},
    {"saltutil.kill_all_jobs", saltutil_kill_all_jobs, .doc = "Send SIGKILL to all other jobs."},
    {"saltutil.refresh_grains", saltutil_refresh_grains, refresh_spec,
     .doc = "Detect the grains, run the custom ones, and read the grains file again."},
    {0},
};
