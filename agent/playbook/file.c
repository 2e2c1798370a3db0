/* file and tempfile: what is at a path, but not what it holds. */
#include "agent/fs/tree.h"
#include "agent/playbook/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct file_args {
    const char *path, *state, *src, *times[2], *time_formats[2];
    bool recurse, force, follow;
    struct files_attrs attrs;
};

#define ROW(...) ARG(struct file_args, __VA_ARGS__)
#define TIME(name, index)                                                                          \
    ARG_AS(name, struct file_args, times[index], ARG_TEXT, "A time, `now` or `preserve`."),        \
        ARG_AS(name "_format", struct file_args, time_formats[index], ARG_TEXT, "Its layout.",     \
               .fallback = "%Y%m%d%H%M.%S")
static const struct arg_spec file_spec[] = {
    ROW(path, ARG_TEXT, "The path.", .required = true, .alias = "dest name"),
    ROW(state, ARG_TEXT, "`absent`, `directory`, `file`, `hard`, `link` or `touch`."),
    ROW(src, ARG_TEXT, "What a link leads to."),
    ROW(recurse, ARG_BOOL, "Give the owner and mode to all that is in a folder."),
    ROW(force, ARG_BOOL, "Make a link in place of a file, or to what is missing."),
    ROW(follow, ARG_BOOL, "Act on what a link leads to.", .fallback = "True"),
    TIME("access_time", 0),
    TIME("modification_time", 1),
    ARG_INCLUDE(struct file_args, attrs, files_attrs_spec),
    {0},
};
#undef ROW

struct job {
    const struct task_context *task;
    const struct file_args *args;
    const char *path, *found; /* The latter as files_kind has it. */
    struct value *result;
};

static void note_change(const struct job *job, const char *state) {
    task_changed(job->result);
    task_diff(job->task, job->result, NULL,
              task_keywords(job->task, "path", job->path, "state", job->found, NULL),
              task_keywords(job->task, "path", job->path, "state", state, NULL));
}

static int set_times(const struct job *job, const char *fallback, struct error *err) {
    struct timespec times[] = {{0, UTIME_OMIT}, {0, UTIME_OMIT}};
    struct stat status = {0};
    stat(job->path, &status);
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        const char *given = job->args->times[i] ?: fallback, *format = job->args->time_formats[i];
        struct tm parts = {.tm_isdst = -1};
        if (task_is(given, "preserve"))
            continue;
        if (task_is(given, "now"))
            times[i].tv_nsec = UTIME_NOW;
        else if (!task_is(strptime(given, format, &parts), ""))
            return error_set(err, "the time '%s' is not like %s", given, format);
        else if (mktime(&parts) != (i ? status.st_mtime : status.st_atime))
            times[i] = (struct timespec){.tv_sec = mktime(&parts)};
    }
    if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
        return 0;
    task_changed(job->result);
    if (!job->task->check && utimensat(AT_FDCWD, job->path, times, 0) < 0)
        return error_errno(err, "setting the times of %s", job->path);
    return 0;
}

static int settle(const struct job *job, const char *time, struct error *err) {
    /* A link that leads nowhere has only an owner of its own. */
    bool follow = job->args->follow && access(job->path, F_OK) == 0;
    if (files_settle(job->task, job->path, &job->args->attrs, follow, job->result, err) < 0)
        return -1;
    return set_times(job, time, err);
}

static int ensure_absent(const struct job *job, struct error *err) {
    value_set_text(job->result, "state", "absent");
    if (task_is(job->found, "absent"))
        return 0;
    note_change(job, "absent");
    return job->task->check ? 0 : tree_remove(job->path, err);
}

/* A link below the top is never followed: whoever owns the folder could aim it anywhere. */
static int settle_member(void *data, const struct tree_entry *entry, struct error *err) {
    const struct job *job = data;
    struct task_context quiet = {job->task->ctx, .check = job->task->check};
    const char *path =
        arena_printf(quiet.ctx->arena, "/proc/self/fd/%d/%s", entry->folder, entry->name);
    if (files_settle(&quiet, path, &job->args->attrs, false, job->result, err) < 0)
        return error_wrap(err, "%s", entry->path);
    return TREE_ENTER;
}

static int ensure_directory(const struct job *job, struct error *err) {
    if (task_is(job->found, "absent"))
        note_change(job, "directory");
    else if (!tree_is_folder(job->path))
        return error_set(err, "%s already exists as a %s", job->path, job->found);
    if (files_make_folders(job->task, job->path, &job->args->attrs, job->result, err) < 0 ||
        settle(job, "preserve", err) < 0)
        return -1;
    if (!job->args->recurse || task_is(job->found, "absent"))
        return 0;
    return tree_walk(job->path, settle_member, (void *)job, err);
}

static int ensure_file(const struct job *job, struct error *err) {
    if (task_is(job->found, "absent") || tree_is_folder(job->path))
        return error_set(err, "the file %s is %s, so it cannot be changed", job->path,
                         task_is(job->found, "absent") ? "absent" : "a directory");
    return settle(job, "preserve", err);
}

static int check_replaceable(const struct job *job, struct error *err) {
    if (task_is(job->found, "absent") || task_is(job->found, "link") || job->args->force)
        return 0;
    return error_set(err, "%s is a %s, which only force turns into a link", job->path, job->found);
}

static int ensure_hard(const struct job *job, struct error *err) {
    const char *source = task_path(job->task, job->args->src);
    struct stat from, to;
    if (!source)
        return ensure_file(job, err);
    if (stat(source, &from) < 0)
        return error_errno(err, "examining src, %s", source);
    if (lstat(job->path, &to) == 0 && to.st_ino == from.st_ino && to.st_dev == from.st_dev)
        return settle(job, "preserve", err);
    if (!task_is(job->found, "hard") && check_replaceable(job, err) < 0)
        return -1;
    note_change(job, "hard");
    struct arena *arena = job->task->ctx->arena;
    const char *here = tree_resolve(arena, ".");
    struct value *keywords =
        task_keywords(job->task, "target", tree_join(arena, here, source), "force", "True", NULL);
    if (task_state(job->task, "file.hardlink", tree_join(arena, here, job->path), keywords,
                   job->result, err) < 0)
        return -1;
    return settle(job, "preserve", err);
}

static int ensure_link(const struct job *job, struct error *err) {
    struct arena *arena = job->task->ctx->arena;
    const char *now = tree_read_link(arena, job->path, err);
    const char *target = task_path(job->task, job->args->src) ?: now;
    if (!target)
        return error_set(err, "a new link needs src");
    value_set_text(job->result, "src", target);
    const char *reached = tree_join(arena, tree_dirname(arena, job->path), target);
    if (job->args->src && !job->args->force && !job->task->check && access(reached, F_OK) < 0)
        return error_set(err, "src, %s, does not exist; force makes the link anyway", reached);
    if (task_is(now, target))
        return settle(job, "preserve", err);
    if (check_replaceable(job, err) < 0)
        return -1;
    note_change(job, "link");
    if (job->task->check)
        return 0;
    if (task_is(job->found, "directory") && rmdir(job->path) < 0)
        return error_errno(err, "replacing the directory %s", job->path);
    return tree_link(target, job->path, err) < 0 ? -1 : settle(job, "preserve", err);
}

static int ensure_touched(const struct job *job, struct error *err) {
    if (task_is(job->found, "absent")) {
        note_change(job, "touch");
        if (files_replace(job->task, job->path, (struct files_content){.bytes = STR("")},
                          &(struct files_options){.attrs = job->args->attrs}, job->result, err) < 0)
            return -1;
    }
    return settle(job, "now", err);
}

static struct value *run_file(const struct task_context *task, const void *raw, struct error *err) {
    static int (*const steps[])(const struct job *, struct error *) = {
        ensure_absent, ensure_directory, ensure_file, ensure_hard, ensure_link, ensure_touched};
    const struct file_args *args = raw;
    const char *path = tree_trim_slashes(task->ctx->arena, task_path(task, args->path));
    struct job job = {task, args, path, files_kind(path), task_result(task)};
    const char *state = args->state
                            ?: !task_is(job.found, "absent") ? job.found
                           : args->recurse                   ? "directory"
                                                             : "file";
    int step = task_choice("state", state, "absent directory file hard link touch", err);
    if (step < 0)
        return NULL;
    if (args->recurse && !task_is(state, "directory"))
        return task_refuse(err, "recurse needs the state to be directory");
    bool is_made = task_is(state, "hard") || task_is(state, "link") || task_is(state, "touch");
    value_set_text(job.result, is_made ? "dest" : "path", path);
    return steps[step](&job, err) < 0 ? NULL : files_describe(task, path, job.result);
}

struct tempfile_args {
    const char *state, *path, *prefix, *suffix;
};

#define ROW(...) ARG(struct tempfile_args, __VA_ARGS__)
static const struct arg_spec tempfile_spec[] = {
    ROW(state, ARG_TEXT, "`file` or `directory`.", .fallback = "file"),
    ROW(path, ARG_TEXT, "The folder to make it in."),
    ROW(prefix, ARG_TEXT, "The start of its name.", .fallback = "ansible."),
    ROW(suffix, ARG_TEXT, "The end of its name.", .fallback = ""),
    {0},
};

static struct value *run_tempfile(const struct task_context *task, const void *raw,
                                  struct error *err) {
    const struct tempfile_args *args = raw;
    int is_folder = task_choice("state", args->state, "file directory", err);
    if (is_folder < 0)
        return NULL;
    const char *folder = task_path(task, args->path) ?: getenv("TMPDIR") ?: P_tmpdir;
    char *path =
        arena_printf(task->ctx->arena, "%s/%sXXXXXX%s", folder, args->prefix, args->suffix);
    /* mkdtemp takes no suffix, so a file finds the name for a folder too. */
    CLEANUP(closep) int fd = mkostemps(path, (int)strlen(args->suffix), O_CLOEXEC);
    if (fd < 0 || (is_folder && (unlink(path) < 0 || mkdir(path, 0700) < 0))) {
        error_format_errno(err, "making a temporary %s in %s", args->state, folder);
        return NULL;
    }
    struct value *result = task_keywords(task, "path", path, NULL);
    task_changed(result);
    return files_describe(task, path, result);
}

const struct task_module file_tasks[] = {
    {"file", run_file, .args = file_spec},
    {"tempfile", run_tempfile, tempfile_spec, .cannot_check = true},
    {0},
};
