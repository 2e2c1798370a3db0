#include "ops/job.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    RECONNECT_PAUSE_MS = 50
};

static volatile sig_atomic_t interruptions, hung_up;

/* The alarm counts as a further interruption. It ends a read that began just after the signal, and
 * the wait for a master that is stuck. */
static void on_signal(int number) {
    hung_up |= number == SIGHUP;
    interruptions++;
    alarm(1);
}

static void handle_signals(const struct job *job, void (*handler)(int)) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM};
    if (!job->session->owner.lends_signals)
        return;
    alarm(0);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        /* What nohup or a shell has told us to ignore stays ignored. */
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

void job_free(struct job *job) {
    handle_signals(job, SIG_DFL);
    outcomes_free(&job->reader);
}

struct value *job_request(struct session *session, const char *tgt_type, struct value *tgt,
                          const char *fun) {
    struct value *request = master_request(session, "publish");
    value_set(request, "tgt", tgt);
    value_set_text(request, "tgt_type", tgt_type);
    value_set_text(request, "fun", fun);
    value_set(request, "arg", value_list(session->arena));
    value_set(request, "kwarg", value_map(session->arena));
    value_set_int(request, "timeout_ms", session->timeout_ms);
    value_set_bool(request, "watch", true);
    return request;
}

struct value *job_request_to(struct session *session, const char *address, const char *fun) {
    struct value *addresses = value_list(session->arena);
    value_append(addresses, value_text(session->arena, address));
    return job_request(session, "address", addresses, fun);
}

/* False if it is time to look again at the signals and the hook. */
static bool await_master(const struct job *job) {
    struct session *session = job->session;
    if (session->owner.idle)
        session->owner.idle(session->owner.context);
    int wait_ms = job->hooks.idle ? job->hooks.idle(job->reader.visitor) : -1;
    return wait_ms < 0 || client_wait(session->client, wait_ms);
}

/* Fails with EINTR once more than `tolerated` interruptions have come. */
static int next_event(const struct job *job, struct arena *arena, struct client_event *event,
                      int tolerated) {
    struct session *session = job->session;
    while (interruptions <= tolerated) {
        if (!client_has_event(session->client) && !await_master(job))
            continue;
        if (client_next(session->client, arena, event, session->err) == 0)
            return 0;
        if (session->err->code != EINTR)
            return -1;
    }
    return error_set_code(session->err, EINTR, "interrupted");
}

int job_publish(struct job *job, const struct value *request) {
    struct session *session = job->session;
    struct client_event event;
    /* Before sending: the job may be running by the time that this process runs again. */
    handle_signals(job, on_signal);
    if (client_send(session->client, request, session->err) < 0)
        return -1;
    /* One interruption still waits a second for the job's id, which the operator will need. */
    if (next_event(job, session->arena, &event, 1) < 0) {
        if (session->err->code == EINTR || session->err->code == ECONNRESET)
            return error_wrap(session->err,
                              "the job may have started (see salt-run jobs.list_jobs)");
        return -1;
    }
    if (event.kind != CLIENT_ITEM)
        return error_set(session->err, "the master's reply to 'publish' cannot be read");
    if (!job->hides_warnings)
        master_warnings(session, event.value);
    job->targets = value_get_int(event.value, "targets", 0);
    job->matched = value_get_int(event.value, "matched", 0);
    job->jid = job->targets ? value_get_text(event.value, "jid", NULL) : NULL;
    job->pure = flag_of(event.value, "pure");
    job->timeout_ms = value_get_int(request, "timeout_ms", 0);
    job->batched = flag_of(event.value, "paced");
    return 0;
}

static void take_lines(const struct job *job, const struct value *item) {
    const struct value *name = value_get(item, "name"), *lines = value_get(item, "lines");
    if (job->hooks.lines && value_is(name, VALUE_STR) && value_is(lines, VALUE_STR))
        job->hooks.lines(job->reader.visitor, name->str, lines->str);
}

/* An item is kept in `*summary`. If that is NULL, items are live lines. */
static int read_reply(struct job *job, struct value **summary) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct arena *arena = summary ? job->session->arena : scratch;
    for (struct client_event event; next_event(job, arena, &event, 0) == 0; arena_reset(scratch)) {
        if (event.kind == CLIENT_END)
            return 0;
        if (event.kind == CLIENT_ITEM && summary)
            *summary = event.value;
        else if (event.kind == CLIENT_ITEM)
            take_lines(job, event.value);
        else if (outcomes_read(&job->reader, event.row, job->session->err) < 0)
            break;
    }
    return -1;
}

static struct value *request_about(struct session *session, const char *op, const char *jid) {
    struct value *request = master_request(session, op);
    value_set_text(request, "jid", jid);
    return request;
}

static int ask_to_watch(const struct job *job) {
    struct session *session = job->session;
    struct value *request = request_about(session, "watch", job->jid);
    value_set_int(request, "from_row", job->reader.rows);
    value_set_bool(request, "follow", job->hooks.lines);
    return client_send(session->client, request, session->err);
}

int job_attach(struct job *job, const char *jid, struct value **summary) {
    struct session *session = job->session;
    struct client_event event;
    if (client_send(session->client, request_about(session, "job", jid), session->err) < 0 ||
        next_event(job, session->arena, &event, 0) < 0)
        return -1;
    if (event.kind != CLIENT_ITEM)
        return error_set(session->err, "this master's history holds no job %s", jid);
    *summary = event.value;
    job->jid = jid;
    job->targets = value_get_int(*summary, "targets", 0);
    job->timeout_ms = session->timeout_ms;
    job->batched = flag_of(*summary, "paced");
    job->attached = true;
    handle_signals(job, on_signal);
    return 0;
}

static int resume(struct job *job) {
    struct session *session = job->session;
    session_warn(session, "the master went away; waiting up to %g s for it",
                 job->timeout_ms / 1000.0);
    int64_t deadline_ms = clock_monotonic_ms() + job->timeout_ms;
    do {
        poll(NULL, 0, RECONNECT_PAUSE_MS);
        if (interruptions)
            return error_set_code(session->err, EINTR, "interrupted");
        if (master_connect(session, CLIENT_RUNNING_MASTER) == 0 && ask_to_watch(job) == 0)
            return 0;
    } while (clock_monotonic_ms() < deadline_ms);
    return error_set(session->err, "the master did not come back");
}

/* The first connection is busy with the watch, so this takes another. */
static const char *cancel_rest(struct job *job) {
    struct session *session = job->session;
    if (master_connect(session, CLIENT_RUNNING_MASTER) == 0 &&
        master_call(session, request_about(session, "cancel", job->jid)))
        return "No further agent will start the job. Those that have started go on.";
    return arena_printf(session->arena,
                        "The rest of the batch was not cancelled, and may still run: %s",
                        session->err->text);
}

static int give_up(struct job *job) {
    struct session *session = job->session;
    struct error cause = *session->err;
    handle_signals(job, SIG_DFL);
    const char *fate = job->pure ? "" : "\nThe job goes on, and its results are stored.";
    if (cause.code == EINTR && job->batched && !job->attached && !hung_up)
        fate = arena_printf(session->arena, "\n%s", cancel_rest(job));
    else if (job->batched)
        fate = arena_printf(session->arena,
                            "\nThe rollout goes on.\nTo watch it: salt --watch %s"
                            "\nTo stop it: salt-run jobs.cancel %s",
                            job->jid, job->jid);
    if (cause.code != EINTR)
        outcomes_close(&job->reader);
    return error_set_code(session->err, cause.code,
                          "%s%s\nTo see the results: salt-run jobs.lookup_jid %s", cause.text, fate,
                          job->jid);
}

int job_follow(struct job *job) {
    /* What an attached job has so far is still to be read, and the watch takes up from there. */
    if (job->attached && (read_reply(job, NULL) < 0 || ask_to_watch(job) < 0))
        return give_up(job);
    while (read_reply(job, NULL) < 0) {
        if (!job->jid)
            return -1;
        if (job->session->err->code != ECONNRESET || job->pure || resume(job) < 0)
            return give_up(job);
    }
    handle_signals(job, SIG_DFL);
    outcomes_close(&job->reader);
    return 0;
}

int job_run(struct job *job, const struct value *request) {
    return job_publish(job, request) < 0 ? -1 : job_follow(job);
}

static void keep_outcome(void *visitor, const struct outcome *outcome) {
    struct job_results *results = visitor;
    struct arena *arena = results->arena;
    results->outcomes =
        arena_grow(arena, results->outcomes, results->len, &results->cap, sizeof *outcome);
    struct outcome *kept = &results->outcomes[results->len++];
    *kept = *outcome;
    kept->name = arena_str(arena, outcome->name);
    kept->reason = arena_str(arena, outcome->reason);
}

int job_collect(struct session *session, const struct value *request, struct job_results *results) {
    *results = (struct job_results){.arena = session->arena};
    CLEANUP(job_free) struct job job = job_keeping(session, keep_outcome, results);
    int result = job_run(&job, request);
    results->jid = job.jid;
    results->pure = job.pure;
    return result;
}

struct value *job_results_explain(const struct job_results *results,
                                  const struct outcome *outcome) {
    return outcome_describe(results->arena, outcome, results->jid, results->pure);
}

int job_load(struct session *session, const char *jid, struct job_results *results) {
    *results = (struct job_results){.arena = session->arena, .jid = jid};
    CLEANUP(job_free) struct job job = job_keeping(session, keep_outcome, results);
    job.jid = jid;
    if (client_send(session->client, request_about(session, "job", jid), session->err) < 0 ||
        read_reply(&job, &results->summary) < 0)
        return -1;
    outcomes_close(&job.reader);
    return 0;
}
