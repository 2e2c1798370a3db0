#include "cli/exec_rollout.h"

#include "base/merge.h"
#include "ops/job.h"

#include <inttypes.h>

enum {
    WEEK_MS = 7 * 24 * 3600 * 1000
};

struct setter {
    struct cli *cli;
    struct value *request;
};

static void unset(struct setter to, const char *field) {
    value_remove(to.request, value_text(to.cli->arena, field));
}

/* Sets `field`, or `field_percent`. */
static int set_share(struct setter to, const char *option, const char *field, int64_t least,
                     const char *text) {
    if (!text)
        return 0;
    struct str digits = str_of(text);
    bool percent = str_ends_with(digits, STR("%"));
    digits.len -= percent;
    int64_t size;
    if (!str_to_int(digits, &size) || size < least || size > (percent ? 100 : INT32_MAX))
        return cli_misuse(to.cli, "--%s takes a count such as 10, or %d%% to 100%%, not '%s'",
                          option, (int)least, text);
    const char *percent_field = arena_printf(to.cli->arena, "%s_percent", field);
    unset(to, percent ? field : percent_field);
    value_set_int(to.request, percent ? percent_field : field, size);
    return 0;
}

static int set_count(struct setter to, const char *option, const char *field,
                     struct option_number count) {
    if (count.given && count.value < 1)
        return cli_misuse(to.cli, "--%s must be at least 1, not %" PRId64, option, count.value);
    if (count.given)
        value_set_int(to.request, field, count.value);
    return 0;
}

static int set_time(struct setter to, const char *option, const char *field,
                    struct option_number time_ms) {
    if (time_ms.value > WEEK_MS)
        return cli_misuse(to.cli, "--%s can be at most 7 days", option);
    if (time_ms.given)
        value_set_int(to.request, field, time_ms.value);
    return 0;
}

/* The master counts the targets, so their number cannot change between the check and the job. */
static int set_batch(struct setter to, const struct rollout_options *options) {
    if (options->batch) {
        unset(to, "batch_min_targets");
        return set_share(to, "batch", "batch", 1, options->batch);
    }
    if (!options->safe_limit.value)
        return 0;
    if (set_count(to, "batch-safe-limit", "batch_min_targets", options->safe_limit) < 0)
        return -1;
    return set_share(to, "batch-safe-size", "batch", 1, options->safe_size ?: "8");
}

int rollout_options_apply(struct cli *cli, const struct rollout_options *options,
                          struct value *request) {
    struct setter to = {cli, request};
    if (options->failhard && options->max_fail)
        return cli_misuse(cli, "--failhard and --max-fail cannot be used together");
    if (options->max_fail)
        unset(to, "failhard");
    if (options->failhard)
        value_set_bool(request, "failhard", true);
    if (set_batch(to, options) < 0 || set_share(to, "canary", "canary", 1, options->canary) < 0 ||
        set_share(to, "max-fail", "max_fail", 0, options->max_fail) < 0 ||
        set_count(to, "subset", "subset", options->subset) < 0 ||
        set_count(to, "per-relay", "per_relay", options->per_relay) < 0 ||
        set_count(to, "relay-tier", "relay_tier", options->relay_tier) < 0 ||
        set_time(to, "batch-wait", "batch_wait_ms", options->wait_ms) < 0 ||
        set_time(to, "max-stall", "max_stall_ms", options->stall_ms) < 0)
        return -1;
    return set_time(to, "queue", "queue_ms", options->queue_ms);
}

static bool is_wanted(const struct outcome *outcome, const char *only) {
    bool missed = outcome->kind == JOURNAL_NOT_DELIVERED;
    bool failed = outcome->kind == JOURNAL_INTERRUPTED || outcome->retcode;
    return only ? (strcmp(only, "missed") == 0 ? missed : failed) : missed || failed;
}

/* Two rollouts at once would each have a window of their own. */
static struct value *choose_agents(struct cli *cli, const struct job_results *job,
                                   const char *only) {
    struct value *names = value_list(cli->arena);
    size_t pending = 0;
    for (const struct outcome *outcome = job->outcomes; outcome < job->outcomes + job->len;
         outcome++) {
        if (outcome->kind < JOURNAL_PENDING) {
            error_set(&cli->err,
                      "job %s is still going on; wait for it with --watch, or end it "
                      "with salt-run jobs.cancel",
                      job->jid);
            return NULL;
        }
        pending += outcome->kind == JOURNAL_PENDING;
        if (is_wanted(outcome, only))
            value_append(names, value_str(cli->arena, outcome->name));
    }
    if (pending)
        cli_warn(cli, "leaving out %zu pending, where job %s may be running or may yet start",
                 pending, job->jid);
    return names;
}

struct value *rerun_request(struct cli *cli, const char *jid, const char *only) {
    static const char *const call_fields[] = {"fun", "arg", "kwarg"};
    struct job_results job;
    if (job_load(&cli->session, jid, &job) < 0)
        return NULL;
    if (!job.summary) {
        error_set(&cli->err, "this master's history holds no job %s", jid);
        return NULL;
    }
    struct value *names = choose_agents(cli, &job, only);
    if (!names)
        return NULL;
    struct value *request = job_request(&cli->session, "list", names, "");
    for (size_t i = 0; i < COUNT_OF(call_fields); i++)
        if (value_get(job.summary, call_fields[i]))
            value_set(request, call_fields[i], value_get(job.summary, call_fields[i]));
    if (value_is(value_get(job.summary, "rollout"), VALUE_MAP))
        merge_shallow(request, value_get(job.summary, "rollout"));
    unset((struct setter){cli, request}, "subset"); /* These are the subset. */
    return request;
}
