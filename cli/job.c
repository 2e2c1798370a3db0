#include "cli/job.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    RECONNECT_PAUSE_MS = 50
};

static volatile sig_atomic_t interruptions;

/* The alarm counts as a further interruption. It ends a read that began just after the signal, and
 * the wait for a master that is stuck. */
static void on_signal(int number UNUSED) {
    interruptions++;
    alarm(1);
}

static void handle_signals(void (*handler)(int)) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM};
    alarm(0);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        /* What nohup or a shell has told us to ignore stays ignored. */
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

void job_free(struct job *job) {
    handle_signals(SIG_DFL);
    outcomes_free(&job->reader);
}

struct value *job_request(struct cli *cli, const char *tgt_type, struct value *tgt,
                          const char *fun) {
    struct value *request = master_request(cli, "publish");
    value_set(request, "tgt", tgt);
    value_set_text(request, "tgt_type", tgt_type);
    value_set_text(request, "fun", fun);
    value_set(request, "arg", value_list(cli->arena));
    value_set(request, "kwarg", value_map(cli->arena));
    value_set_int(request, "timeout_ms", cli->conf->timeout_ms);
    value_set_bool(request, "watch", true);
    return request;
}

struct value *job_request_to(struct cli *cli, const char *address, const char *fun) {
    struct value *addresses = value_list(cli->arena);
    value_append(addresses, value_text(cli->arena, address));
    return job_request(cli, "address", addresses, fun);
}

/* Fails with EINTR once more than `tolerated` interruptions have come. */
static int next_event(struct cli *cli, struct client_event *event, int tolerated) {
    while (interruptions <= tolerated) {
        if (!client_has_event(cli->client))
            output_flush(&cli->out);
        if (client_next(cli->client, cli->arena, event, &cli->err) == 0)
            return 0;
        if (cli->err.code != EINTR)
            return -1;
    }
    return error_set_code(&cli->err, EINTR, "interrupted");
}

int job_publish(struct job *job, const struct value *request) {
    struct cli *cli = job->cli;
    struct client_event event;
    if (client_send(cli->client, request, &cli->err) < 0)
        return -1;
    handle_signals(on_signal);
    /* One interruption still waits a second for the job's id, which the operator will need. */
    if (next_event(cli, &event, 1) < 0) {
        if (cli->err.code == EINTR || cli->err.code == ECONNRESET)
            return error_wrap(&cli->err, "the job may have started (see salt-run jobs.list_jobs)");
        return -1;
    }
    if (event.kind != CLIENT_ITEM)
        return error_set(&cli->err, "the master's reply to 'publish' cannot be read");
    if (!job->hides_warnings)
        master_warnings(cli, event.value);
    job->targets = value_get_int(event.value, "targets", 0);
    job->jid = job->targets ? value_get_text(event.value, "jid", NULL) : NULL;
    job->pure = flag_of(event.value, "pure");
    job->timeout_ms = value_get_int(request, "timeout_ms", 0);
    job->batched = flag_of(request, "batch") || flag_of(request, "batch_percent");
    return 0;
}

static int read_reply(struct job *job, struct value **item) {
    for (struct client_event event; next_event(job->cli, &event, 0) == 0;) {
        if (event.kind == CLIENT_END)
            return 0;
        if (event.kind == CLIENT_ITEM)
            *item = event.value;
        else if (outcomes_read(&job->reader, event.row, &job->cli->err) < 0)
            break;
    }
    return -1;
}

static struct value *request_about(struct cli *cli, const char *op, const char *jid) {
    struct value *request = master_request(cli, op);
    value_set_text(request, "jid", jid);
    return request;
}

static int resume(struct job *job) {
    struct cli *cli = job->cli;
    struct value *request = request_about(cli, "watch", job->jid);
    value_set_int(request, "from_row", job->reader.rows);
    cli_warn(cli, "the master went away; waiting up to %g s for it", job->timeout_ms / 1000.0);
    int64_t deadline_ms = clock_monotonic_ms() + job->timeout_ms;
    do {
        poll(NULL, 0, RECONNECT_PAUSE_MS);
        if (interruptions)
            return error_set_code(&cli->err, EINTR, "interrupted");
        if (master_connect(cli, CLIENT_RUNNING_MASTER) == 0 &&
            client_send(cli->client, request, &cli->err) == 0)
            return 0;
    } while (clock_monotonic_ms() < deadline_ms);
    return error_set(&cli->err, "the master did not come back");
}

/* The first connection is busy with the watch, so this takes another. */
static const char *cancel_rest(struct job *job) {
    struct cli *cli = job->cli;
    if (master_connect(cli, CLIENT_RUNNING_MASTER) == 0 &&
        master_call(cli, request_about(cli, "cancel", job->jid)))
        return "No further agent will start the job. Those that have started go on.";
    return arena_printf(cli->arena,
                        "The rest of the batch was not cancelled, and may still run: %s",
                        cli->err.text);
}

static int give_up(struct job *job) {
    struct cli *cli = job->cli;
    struct error cause = cli->err;
    handle_signals(SIG_DFL);
    const char *fate = job->pure ? "" : "\nThe job goes on, and its results are stored.";
    if (cause.code == EINTR && job->batched)
        fate = arena_printf(cli->arena, "\n%s", cancel_rest(job));
    if (cause.code != EINTR)
        outcomes_close(&job->reader);
    return error_set(&cli->err, "%s%s\nTo see the results: salt-run jobs.lookup_jid %s", cause.text,
                     fate, job->jid);
}

int job_follow(struct job *job) {
    struct value *unused;
    while (read_reply(job, &unused) < 0) {
        if (!job->jid)
            return -1;
        if (job->cli->err.code != ECONNRESET || job->pure || resume(job) < 0)
            return give_up(job);
    }
    handle_signals(SIG_DFL);
    outcomes_close(&job->reader);
    return 0;
}

int job_run(struct job *job, const struct value *request) {
    return job_publish(job, request) < 0 ? -1 : job_follow(job);
}

int job_read(struct job *job, const char *jid, struct value **summary) {
    struct cli *cli = job->cli;
    *summary = NULL;
    job->jid = jid;
    if (client_send(cli->client, request_about(cli, "job", jid), &cli->err) < 0 ||
        read_reply(job, summary) < 0)
        return -1;
    outcomes_close(&job->reader);
    return 0;
}
