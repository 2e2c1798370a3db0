#include "cli/exec_report.h"

#include "cli/exec_follow.h"
#include "cli/exec_progress.h"

#include <inttypes.h>
#include <unistd.h>

struct tally {
    int64_t count;
    struct buf names; /* Only for a verbose summary. */
};

struct report {
    struct cli *cli;
    struct job *job;
    const struct report_options *options;
    const struct outputter *form;
    struct arena *scratch;
    struct value *gathered; /* With --static, results by name. For sys.doc, manuals by function. */
    struct progress *progress; /* Either may be NULL. */
    struct follower *follower;
    bool merges_docs;
    int64_t returned, queued;
    struct tally failed, silent;
    int worst_code;
};

static void count(const struct report *report, struct tally *tally, struct str name) {
    tally->count++;
    if (report->options->summary && report->options->verbose)
        buf_printf(&tally->names, " %.*s", STR_ARG(name));
}

/* Every agent sends much the same manuals, so each is kept once. */
static void merge_docs(struct report *report, const struct value *docs) {
    struct arena *arena = report->cli->arena;
    for (size_t i = 0; i < docs->map.len; i++) {
        struct value_entry doc = docs->map.entries[i];
        if (!value_find(report->gathered, doc.key))
            value_put(report->gathered, value_copy(arena, doc.key), value_copy(arena, doc.value));
    }
}

static void show(struct report *report, const struct outcome *outcome) {
    struct job *job = report->job;
    bool streams = !report->gathered;
    struct arena *arena = streams ? report->scratch : report->cli->arena;
    struct value *data = streams ? value_map(arena) : report->gathered;
    struct value *value = outcome->value ?: outcome_describe(arena, outcome, job->jid, job->pure);
    if (!report->merges_docs)
        value_put(data, value_str(arena, outcome->name), value);
    else if (value->type == VALUE_MAP)
        merge_docs(report, value);
    else if (value->type == VALUE_STR)
        cli_warn(report->cli, "%.*s: %s", STR_ARG(outcome->name), value->str.data);
    if (streams) {
        output_print(&report->cli->out, outcome->value ? report->form : NULL, data,
                     !outcome->value || outcome->retcode);
        arena_reset(arena);
    }
}

static void on_outcome(void *visitor, const struct outcome *outcome) {
    struct report *report = visitor;
    int code = outcome->value ? exit_code_of(outcome->retcode) : EXIT_FAILED;
    report->returned += outcome->value != NULL;
    report->queued += outcome->queued;
    if (report->follower && outcome->value)
        follower_conclude(report->follower, outcome->name);
    if (code)
        count(report, outcome->value ? &report->failed : &report->silent, outcome->name);
    if (code > report->worst_code)
        report->worst_code = code;
    if (outcome->value || !report->options->hide_silent)
        show(report, outcome);
}

/* Such an agent may hold a rollout up for minutes, which should not pass without a word. */
static void on_pending(void *visitor, const struct outcome *outcome) {
    if (!outcome->queued)
        cli_warn(((struct report *)visitor)->cli, "%.*s is pending, and keeps its place: %.*s",
                 STR_ARG(outcome->name), STR_ARG(outcome->reason));
}

static void on_lines(void *visitor, struct str name, struct str lines) {
    follower_show(((struct report *)visitor)->follower, name, lines);
}

static int on_idle(void *visitor) {
    const struct report *report = visitor;
    return progress_update(report->progress, &report->job->reader);
}

/* Sets up what is shown on standard error while the job runs. */
static void prepare_asides(struct report *report) {
    struct cli *cli = report->cli;
    struct job *job = report->job;
    if (!report->options->no_progress)
        report->progress = progress_new(cli->arena, &cli->out);
    if (report->options->follow && !job->pure)
        report->follower = follower_new(cli->arena, &cli->out, job->attached);
    job->hooks =
        (struct job_hooks){report->progress ? on_idle : NULL, report->follower ? on_lines : NULL};
    job->reader.on_pending = job->batched ? on_pending : NULL;
    if (job->batched && !job->attached && isatty(STDERR_FILENO))
        cli_warn(cli, "to watch this rollout from elsewhere: salt --watch %s", job->jid);
}

static void print_summary(struct report *report) {
    static const char rule[] = "-------------------------------------------";
    struct output *out = &report->cli->out;
    output_say(out, "\n\n%s\nSummary\n%s\n", rule, rule);
    output_say(out, "# of minions targeted: %" PRId64 "\n", report->job->targets);
    output_say(out, "# of minions returned: %" PRId64 "\n", report->returned);
    output_say(out, "# of minions that did not return: %" PRId64 "\n", report->silent.count);
    output_say(out, "# of minions with errors: %" PRId64 "\n", report->failed.count);
    if (report->silent.names.len)
        output_say(out, "Minions not responding:%s\n", buf_text(&report->silent.names));
    if (report->failed.names.len)
        output_say(out, "Minions with failures:%s\n", buf_text(&report->failed.names));
    output_say(out, "%s\n", rule);
}

static void print_heading(struct output *out, const struct job *job,
                          const struct report_options *options) {
    if (options->verbose)
        output_say(out, "Executing job with jid %s\n%s\n\n", job->jid,
                   "-------------------------------------------");
    else if (options->show_jid)
        output_say(out, "jid: %s\n", job->jid);
}

static int conclude(struct report *report) {
    struct job *job = report->job;
    /* As in Salt, a summary never spoils a form that was asked for by name. */
    if (report->options->summary && !report->cli->out.options.format)
        print_summary(report);
    if (!report->worst_code)
        return 0;
    cli_warn(report->cli,
             "of %" PRId64 " targeted, %" PRId64 " failed and %" PRId64 " did not return",
             job->targets, report->failed.count, report->silent.count);
    if (report->queued)
        cli_warn(report->cli, "to withdraw the queued job: salt-run jobs.cancel %s", job->jid);
    else if (job->batched)
        cli_warn(report->cli, "to try those again: salt --rerun %s", job->jid);
    return job->batched ? report->worst_code : EXIT_FAILED; /* Salt's rule. */
}

int report_job(struct cli *cli, struct job *job, const struct value *fun,
               const struct report_options *options) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct report report = {.cli = cli, .job = job, .options = options, .scratch = scratch};
    report.merges_docs = value_is_text(fun, "sys.doc");
    report.form = report.merges_docs ? outputter_find("doc") : outputter_for_function(fun);
    if (report.merges_docs || options->gather)
        report.gathered = value_map(cli->arena);
    job->reader = (struct outcome_reader){.visit = on_outcome, .visitor = &report};
    job->reader.keep = options->gather && !report.merges_docs ? cli->arena : NULL;

    print_heading(&cli->out, job, options);
    prepare_asides(&report);
    int result = job_follow(job);
    output_clear_status(&cli->out);
    if (report.gathered) {
        value_sort_keys(report.gathered);
        output_print(&cli->out, report.form, report.gathered, false);
    }
    output_finish(&cli->out);
    if (result == 0)
        result = conclude(&report);
    buf_free(&report.failed.names);
    buf_free(&report.silent.names);
    return result;
}
