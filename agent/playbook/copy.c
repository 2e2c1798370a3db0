/* copy and slurp: whole files, to a host and from it. */
#include "agent/fs/tree.h"
#include "agent/playbook/files.h"
#include "base/base64.h"
#include "base/file.h"
#include "base/json.h"

#include <unistd.h>

#define MAX_SLURPED_BYTES ((size_t)1 << 30)

struct copy_args {
    const char *dest, *src, *_original_basename, *checksum;
    struct value *content, *directory_mode;
    bool force, follow;
    struct files_options options;
};

#define ROW(...) ARG(struct copy_args, __VA_ARGS__)
static const struct arg_spec copy_spec[] = {
    ROW(dest, ARG_TEXT, "The file, or a folder to put it in.", .required = true),
    ROW(src, ARG_TEXT, "A file or a folder; on the host itself with `remote_src`."),
    ROW(content, ARG_ANY, "The bytes, in place of `src`. A list or a map is written as JSON."),
    ROW(force, ARG_BOOL, "Replace a file that differs.", .fallback = "True", .alias = "thirsty"),
    ROW(follow, ARG_BOOL, "Write to what a link leads to."),
    ROW(directory_mode, ARG_ANY, "The mode of the folders that are made."),
    ROW(checksum, ARG_TEXT, "The SHA-1 that the content must have."),
    ROW(_original_basename, ARG_TEXT, "The file's name, for a `dest` that is a folder."),
    ARG_INCLUDE(struct copy_args, options, files_options_spec),
    ARG_IGNORE("remote_src"),
    ARG_IGNORE("local_follow"),
    ARG_IGNORE("decrypt"),
    {0},
};

struct job {
    const struct task_context *task;
    const struct copy_args *args;
    const char *dest;
    struct value *result;
};

static int make_folders(const struct job *job, const char *path, struct error *err) {
    struct files_attrs attrs = job->args->options.attrs;
    attrs.mode = job->args->directory_mode;
    return files_make_folders(job->task, path, &attrs, job->result, err);
}

/* Returns the checksum of the content. */
static struct value *put(const struct job *job, const char *path, struct files_content content,
                         struct error *err) {
    struct arena *arena = job->task->ctx->arena;
    struct files_options options = job->args->options;
    struct stat status;
    if (content.path && value_is_text(options.attrs.mode, "preserve") &&
        stat(content.path, &status) == 0)
        options.attrs.mode = attrs_mode_text(arena, status.st_mode);
    struct value *sum = files_content_digest(arena, content, "sha1", err);
    if (!sum || (!job->args->force && access(path, F_OK) == 0))
        return sum;
    if (job->args->checksum && !value_is_text(sum, job->args->checksum))
        return task_refuse(err, "the content has the checksum %s, not %s", sum->str.data,
                           job->args->checksum);
    path = job->args->follow ? tree_resolve(arena, path) : path;
    bool is_file = lstat(path, &status) == 0 && S_ISREG(status.st_mode);
    const struct value *have = is_file ? files_digest(arena, path, "sha1", err) : NULL;
    if (have && value_equal(have, sum))
        return files_settle(job->task, path, &options.attrs, true, job->result, err) ? NULL : sum;
    return files_replace(job->task, path, content, &options, job->result, err) < 0 ? NULL : sum;
}

static int copy_link(const struct job *job, const char *from, const char *to, struct error *err) {
    struct arena *arena = job->task->ctx->arena;
    const char *target = tree_read_link(arena, from, err);
    if (!target || task_is(tree_read_link(arena, to, err), target))
        return target ? 0 : -1;
    task_changed(job->result);
    return job->task->check ? 0 : tree_link(target, to, err);
}

/* Within a host, the members of a folder keep their modes. */
static int copy_member(void *data, const struct tree_entry *entry, struct error *err) {
    struct job job = *(const struct job *)data;
    struct arena *arena = job.task->ctx->arena;
    struct copy_args args = *job.args;
    args.options.attrs.mode = args.directory_mode = attrs_mode_text(arena, entry->status.st_mode);
    job.args = &args;
    const char *path = tree_join(arena, job.dest, entry->relative);
    if (S_ISDIR(entry->status.st_mode))
        return make_folders(&job, path, err);
    if (S_ISLNK(entry->status.st_mode))
        return copy_link(&job, entry->path, path, err);
    return put(&job, path, (struct files_content){.path = entry->path}, err) ? TREE_ENTER : -1;
}

static struct value *copy_folder(struct job *job, const char *source, struct error *err) {
    struct arena *arena = job->task->ctx->arena;
    value_set_text(job->result, "dest", job->dest);
    job->dest = tree_join(arena, job->dest, tree_basename(source));
    if (make_folders(job, job->dest, err) < 0)
        return NULL;
    if (str_starts_with(str_of(tree_join(arena, tree_resolve(arena, job->dest), "")),
                        str_of(tree_join(arena, tree_resolve(arena, source), ""))))
        return task_refuse(err, "%s cannot be copied into itself", source);
    return tree_walk(source, copy_member, job, err) < 0 ? NULL : job->result;
}

static struct str bytes_of(struct arena *arena, const struct value *content) {
    if (content->type < VALUE_LIST)
        return args_as_str(arena, content);
    CLEANUP(buf_free) struct buf json = {0};
    json_add(&json, content, &(struct json_style){.ensure_ascii = true});
    return arena_str(arena, buf_str(&json));
}

static struct value *copy_file(struct job *job, struct files_content content, struct error *err) {
    struct arena *arena = job->task->ctx->arena;
    const char *path = job->dest, *name = job->args->_original_basename;
    if (!*tree_basename(path) || tree_is_folder(path)) {
        if (!name && !content.path)
            return task_refuse(err, "dest, %s, is a folder, and content has no name", path);
        path = tree_join(arena, path, name ?: tree_basename(content.path));
    }
    const char *folder = tree_dirname(arena, path);
    if (path != job->dest && make_folders(job, folder, err) < 0)
        return NULL;
    if (*folder && !job->task->check && !tree_is_folder(folder))
        return task_refuse(err, "the destination's directory, %s, does not exist", folder);
    struct value *sum = put(job, path, content, err);
    if (!sum)
        return NULL;
    value_set_text(job->result, "dest", path);
    value_set(job->result, "checksum", sum);
    return files_describe(job->task, path, job->result);
}

static struct value *run_copy(const struct task_context *task, const void *raw, struct error *err) {
    const struct copy_args *args = raw;
    struct job job = {task, args, task_path(task, args->dest), task_result(task)};
    if (task_given(args->content))
        return copy_file(
            &job, (struct files_content){.bytes = bytes_of(task->ctx->arena, args->content)}, err);
    const char *source = task_path(task, args->src);
    if (!source)
        return task_refuse(err, "copy needs src or content");
    value_set_text(job.result, "src", source);
    return tree_is_folder(source) ? copy_folder(&job, source, err)
                                  : copy_file(&job, (struct files_content){.path = source}, err);
}

static const struct arg_spec slurp_spec[] = {
    ROW(src, ARG_TEXT, "The file to read.", .required = true, .alias = "path"),
    {0},
};

static struct value *run_slurp(const struct task_context *task, const void *raw,
                               struct error *err) {
    const char *path = task_path(task, ((const struct copy_args *)raw)->src);
    CLEANUP(buf_free) struct buf bytes = {0};
    CLEANUP(buf_free) struct buf encoded = {0};
    if (access(path, F_OK) < 0)
        return task_refuse(err, "file not found: %s", path);
    if (file_read(path, MAX_SLURPED_BYTES, &bytes, err) < 0)
        return NULL;
    base64_add(&encoded, buf_str(&bytes));
    return task_keywords(task, "content", buf_text(&encoded), "source", path, "encoding", "base64",
                         NULL);
}

const struct task_module copy_tasks[] = {
    {"copy", run_copy, .args = copy_spec},
    {"slurp", run_slurp, .args = slurp_spec},
    {0},
};
