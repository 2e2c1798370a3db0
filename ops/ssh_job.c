#include "ops/ssh_job.h"

#include "base/file.h"
#include "base/process.h"
#include "ops/home.h"
#include "router/ssh/kit.h"
#include "router/ssh/roster_file.h"
#include "router/ssh/session.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct run {
    const struct ssh_job *job;
    struct function_context *home;
    struct content_source source;
    struct child {
        pid_t pid;
        int result_fd;
        const char *name;
    } * children;
    size_t running;
};

static struct value *own_pillar(void *data, struct arena *arena,
                                const struct pillar_request *request, enum pillar_age age UNUSED,
                                struct error *err) {
    const struct conf *conf = data;
    struct pillar_request complete = *request;
    complete.pillarenv = request->pillarenv ?: conf->pillarenv;
    return content_compile_pillar(arena, conf, &complete, err);
}

static struct value *own_settings(void *conf, struct arena *arena, struct error *err UNUSED) {
    return content_shared_settings(arena, conf);
}

static struct value *run_raw(struct arena *arena, const struct ssh_target *target, const char *text,
                             bool *failed, struct error *err) {
    if (target->sudo_user)
        text = ssh_command_text(arena, target, NULL, (const char *[]){"/bin/sh", "-c", text, NULL});
    struct ssh_command command;
    CLEANUP(process_result_free) struct process_result result = {0};
    if (ssh_command_build(arena, target, text, &command, err) < 0 ||
        process_run(&(struct process_spec){command.argv, .env = command.env}, &result, err) < 0)
        return NULL;
    struct value *value = value_map(arena);
    value_set_int(value, "retcode", result.status);
    value_set_str(value, "stderr", buf_str(&result.err));
    value_set_str(value, "stdout", buf_str(&result.out));
    *failed = result.status != 0;
    return value;
}

static struct value *run_call(const struct run *run, struct arena *arena,
                              const struct ssh_target *target, bool *failed, struct error *err) {
    CLEANUP(ssh_session_freep) struct ssh_session *session = ssh_session_new(target, NULL, err);
    struct function_result result;
    if (!session)
        return NULL;
    if (ssh_session_run(session, arena, run->job->call, &run->source, NULL, &result, err) < 0)
        return value_printf(arena, "Interrupted: the job may have run in part or in full: %s",
                            err->text);
    *failed = result.retcode != 0;
    if (run->job->wipes && ssh_session_wipe(session, err) < 0)
        log_warning("the worker was not removed from %s: %s", target->name, err->text);
    return result.value;
}

/* The exit status says whether the host failed. */
static _Noreturn void be_child(const struct run *run, struct value_entry host, int result_fd) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    struct arena *arena = run->home->arena;
    struct ssh_target target;
    struct error err;
    struct value *value = NULL;
    bool failed = true;
    if (roster_file_target(arena, host.key->str.data, host.value, &target, &err) == 0) {
        target.renews_worker = run->job->renews_worker;
        value = run->job->raw_command
                    ? run_raw(arena, &target, run->job->raw_command, &failed, &err)
                    : run_call(run, arena, &target, &failed, &err);
    }
    struct buf packed = {0};
    pack_value(&packed, value ?: value_printf(arena, "Not delivered: %s", err.text));
    _exit(file_write_all(result_fd, buf_str(&packed), &err) < 0 || failed);
}

static int start_child(struct run *run, struct value_entry host, struct error *err) {
    int fd = memfd_create("result", MFD_CLOEXEC);
    pid_t pid = fd < 0 ? -1 : fork();
    if (pid == 0)
        be_child(run, host, fd);
    if (pid < 0) {
        error_errno(err, "starting a process");
        closep(&fd);
        return -1;
    }
    run->children[run->running++] = (struct child){pid, fd, host.key->str.data};
    return 0;
}

static void report(const struct ssh_job *job, const struct child *child, int status) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf packed = {0};
    CLEANUP(closep) int fd = child->result_fd;
    struct error err;
    lseek(fd, 0, SEEK_SET);
    struct value *value = file_read_fd(fd, SSIZE_MAX, &packed, &err) < 0
                              ? NULL
                              : unpack_value(arena, buf_str(&packed), &err);
    job->visit(job->visitor, child->name,
               value ?: value_text(arena, "Interrupted: the process that served it here has died"),
               !value || status != 0);
}

static int finish_child(struct run *run, struct error *err) {
    int status;
    pid_t pid = TEMP_FAILURE_RETRY(wait(&status));
    if (pid < 0)
        return error_errno(err, "waiting for the hosts");
    for (struct child *child = run->children; child < run->children + run->running; child++) {
        if (child->pid == pid) {
            report(run->job, child, status);
            *child = run->children[--run->running];
            break;
        }
    }
    return 0;
}

/* Whatever every host needs is made once, before the processes part. */
static int prepare(struct run *run, struct session *session) {
    run->source = (struct content_source){(void *)session->conf, .pillar = own_pillar,
                                          .settings = own_settings};
    if (!(run->home = home_context_given(session, value_map(session->arena))))
        return -1;
    if (run->job->raw_command)
        return 0;
    run->source.files = content_files(run->home, session->err);
    return run->source.files && kit_of_worker(session->err) ? 0 : -1;
}

int ssh_job_run(struct session *session, const struct ssh_job *job) {
    size_t count = job->hosts->map.len, width = MIN(job->width, count);
    struct run run = {job, .children = arena_array(session->arena, width, sizeof *run.children)};
    if (prepare(&run, session) < 0)
        return -1;
    for (size_t next = 0; next < count || run.running;) {
        if (next < count && run.running < width &&
            start_child(&run, job->hosts->map.entries[next], session->err) == 0)
            next++;
        else if (!run.running || finish_child(&run, session->err) < 0) /* It may have left room. */
            return -1;
    }
    return 0;
}
