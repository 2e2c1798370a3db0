/* The master's store lists each job that has news, until the copier says that the database has
 * committed it. So the copier keeps nothing that must survive, and after any failure starts anew.
 */
#include "ops/history/copier.h"

#include "ops/history/job_copy.h"
#include "router/history/copier_host.h"
#include "router/local_wire.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    RETRY_MS = 1000,
    /* A short page means that we have caught up, and a pause lets more gather for one commit. */
    SHORT_PAGE_JOBS = 100,
    GATHER_MS = 200,
};

struct copier {
    struct session session; /* Its arena lasts for one page. */
    struct postgres *pg;
    struct table by_jid; /* The jobs that may have more news. */
    LIST_HEAD(, job_copy) copies;
    struct error logged; /* Empty while all is well. */
};

static struct str jid_of(const void *copy) {
    return str_of(((const struct job_copy *)copy)->jid);
}

static void forget(struct copier *copier, struct job_copy *copy) {
    table_remove(&copier->by_jid, copy);
    LIST_REMOVE(copy, in_copier);
    job_copy_free(copy);
}

static int copy_job(struct copier *copier, const char *jid) {
    struct job_copy *copy = table_find(&copier->by_jid, str_of(jid));
    if (!copy) {
        copy = job_copy_new(jid);
        table_add(&copier->by_jid, copy);
        LIST_INSERT_HEAD(&copier->copies, copy, in_copier);
    }
    int status = job_copy_advance(copy, &copier->session, copier->pg);
    if (job_copy_is_complete(copy))
        forget(copier, copy);
    return status;
}

static int begin(struct copier *copier) {
    struct session *session = &copier->session;
    /* The server may have dropped a connection that was idle, which is no outage. */
    if (copier->pg && postgres_run(copier->pg, session->arena, session->err, "BEGIN"))
        return 0;
    postgres_free(copier->pg);
    return (copier->pg = postgres_new(session->conf, session->err)) &&
                   job_copy_prepare(copier->pg, session->err) == 0 &&
                   postgres_run(copier->pg, session->arena, session->err, "BEGIN")
               ? 0
               : -1;
}

static int copy_page(struct copier *copier, const struct value *page) {
    if (begin(copier) < 0)
        return -1;
    for (size_t i = 0; i < page->list.len; i++)
        if (copy_job(copier, value_get_text(page->list.items[i], "jid", "")) < 0)
            return -1;
    if (!postgres_run(copier->pg, copier->session.arena, copier->session.err, "COMMIT"))
        return -1;
    if (copier->logged.text[0])
        log_warning("copying to the shared history works again");
    copier->logged.text[0] = '\0';
    return 0;
}

/* Waits for news. `done` is the page before, or NULL, and goes with the arena that it is in. */
static struct value *next_page(struct session *session, struct value *done) {
    struct arena *earlier = session->arena;
    struct value *request = master_request(session, "uncopied");
    if (done)
        value_set(request, "done", done);
    session->arena = arena_new();
    struct value *page = master_call(session, request);
    arena_free(earlier);
    return page;
}

static void copy_until_failure(struct copier *copier) {
    struct session *session = &copier->session;
    if (!(session->client = client_new(session->conf, CLIENT_RUNNING_MASTER, session->err)))
        return;
    for (struct value *page = NULL;
         (page = next_page(session, page)) && copy_page(copier, page) == 0;)
        poll(NULL, 0, page->list.len < SHORT_PAGE_JOBS ? GATHER_MS : 0);
}

static void drop_everything(struct copier *copier) {
    for (struct job_copy *copy = LIST_FIRST(&copier->copies), *next; copy; copy = next) {
        next = LIST_NEXT(copy, in_copier);
        forget(copier, copy);
    }
    postgres_free(copier->pg);
    copier->pg = NULL;
    master_disconnect(&copier->session);
}

static _Noreturn void serve(const struct conf *conf) {
    struct error err;
    struct copier copier = {session_of(arena_new(), conf, &err), .by_jid.key_of = jid_of};
    for (;;) {
        copy_until_failure(&copier);
        drop_everything(&copier);
        /* A master that is stopping ends this process during the pause, with nothing to report. */
        poll(NULL, 0, RETRY_MS);
        if (strcmp(err.text, copier.logged.text) != 0)
            log_error("copying to the shared history: %s; trying again every second", err.text);
        copier.logged = err;
    }
}

int copier_main(void) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct value **order = local_receive_order(COPIER_FD, arena, 2);
    CLEANUP(conf_freep)
    struct conf *conf =
        order ? conf_from_settings(CONF_MASTER, order[0]->str.data, order[1], &err) : NULL;
    if (!conf || !local_end_with_master(COPIER_FD)) {
        log_error("'mangrove history-copier' is for a master to start");
        return 2;
    }
    prctl(PR_SET_NAME, "mangrove-copier");
    dup2(COPIER_CONSOLE_FD, STDERR_FILENO);
    log_to_console(conf->log_level);
    log_to_file(conf->log_file, conf->log_level_logfile, &err); /* It works on without a log. */
    serve(conf);
}
