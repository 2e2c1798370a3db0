/* unarchive and git: trees that come from elsewhere. */
#include "agent/fs/download.h"
#include "agent/fs/tree.h"
#include "agent/playbook/files.h"
#include "agent/system/extract.h"
#include "agent/system/git.h"
#include "agent/system/scratch.h"

#include <fcntl.h>

struct archive_args {
    const char *src, *dest, *creates;
    struct str content;
    struct arg_texts extra_opts, exclude;
    bool list_files, validate_certs;
    struct files_attrs attrs;
};

#define ROW(...) ARG(struct archive_args, __VA_ARGS__)
static const struct arg_spec archive_spec[] = {
    ROW(src, ARG_TEXT, "The archive; with `remote_src`, a path on the host or a URL.",
        .required = true),
    ROW(dest, ARG_TEXT, "The folder to unpack in, which must exist.", .required = true),
    ROW(content, ARG_STR, "The archive's bytes, from the controller."),
    ROW(creates, ARG_TEXT, "Do nothing if this path exists."),
    ROW(exclude, ARG_TEXTS, "Patterns of members to leave out."),
    ROW(extra_opts, ARG_TEXTS, "Options of tar, such as `--strip-components=1`."),
    ROW(list_files, ARG_BOOL, "Return the members' names."),
    ROW(validate_certs, ARG_BOOL, "Check the server's certificate.", .fallback = "True"),
    ARG_INCLUDE(struct archive_args, attrs, files_attrs_spec),
    ARG_IGNORE("remote_src"),
    ARG_IGNORE("copy"),
    ARG_IGNORE("decrypt"),
    ARG_REFUSE("include"),
    ARG_REFUSE("keep_newer"),
    {0},
};
#undef ROW

static int open_archive(const struct task_context *task, const struct archive_args *args,
                        struct error *err) {
    bool remote = !args->content.data && strstr(args->src, "://");
    const char *path =
        args->content.data || remote
            ? scratch_from_text(task->ctx, (struct scratch_spec){.mode = 0600}, args->content, err)
            : task_path(task, args->src);
    CLEANUP(closep) int sink = path && remote ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (!path || (remote && download(args->src, args->validate_certs, sink, err) < 0))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "reading %s", path) : fd;
}

static bool is_in_place(const char *path, const struct stat *wanted) {
    struct stat have;
    return lstat(path, &have) == 0 &&
           (have.st_mode & S_IFMT) == (wanted->st_mode & S_IFMT ?: S_IFREG) &&
           (!S_ISREG(wanted->st_mode) || !wanted->st_size ||
            (have.st_size == wanted->st_size && have.st_mtime == wanted->st_mtime));
}

static int read_options(const struct task_context *task, const struct archive_args *args,
                        struct extract_options *options, struct error *err) {
    struct arena *arena = task->ctx->arena;
    const char *words = texts_join(arena, texts_of_args(arena, args->extra_opts), " ");
    *options = (struct extract_options){.owner = ATTRS_ANY};
    if (extract_parse_options(arena, words, options, err) < 0)
        return -1;
    for (size_t i = 0; i < args->exclude.len; i++)
        value_append(options->excludes, value_text(arena, args->exclude.items[i]));
    return 0;
}

static int unpack(const struct task_context *task, const struct archive_args *args,
                  const char *folder, struct value *result, struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct extract_options options;
    struct extract_members members = {0};
    CLEANUP(closep)
    int fd = read_options(task, args, &options, err) < 0 ? -1 : open_archive(task, args, err);
    if (fd < 0 || extract_list(task->ctx, fd, &options, &members, err) < 0)
        return -1;
    struct value *names = value_list(arena);
    bool whole = true;
    for (const struct extract_member *m = members.items; m && m < members.items + members.len;
         m++) {
        whole = whole && is_in_place(tree_join(arena, folder, m->path), &m->status);
        value_append(names, value_text(arena, m->name));
    }
    if (args->list_files)
        value_set(result, "files", names);
    value_set_bool(result, "changed", !whole);
    if (!whole && !task->check && extract_all(task->ctx, fd, &options, folder, err) < 0)
        return -1;
    for (size_t i = 0; members.items && i < members.len; i++)
        if (*members.items[i].path &&
            files_settle(task, tree_join(arena, folder, members.items[i].path), &args->attrs, false,
                         result, err) < 0)
            return -1;
    return 0;
}

static struct value *run_unarchive(const struct task_context *task, const void *raw,
                                   struct error *err) {
    const struct archive_args *args = raw;
    const char *folder = task_path(task, args->dest);
    struct value *result = task_keywords(task, "src", args->src, "dest", folder, NULL);
    if (args->creates && tree_exists(task_path(task, args->creates))) {
        value_set_bool(result, "skipped", true);
        return result;
    }
    if (!task->check && !tree_is_folder(folder))
        return task_refuse(err, "dest, %s, must be an existing directory", folder);
    return unpack(task, args, folder, result, err) < 0 ? NULL
                                                       : files_describe(task, folder, result);
}

struct git_args {
    const char *repo, *dest, *version, *remote, *depth;
    struct git_access access;
    bool force, update, recursive, bare;
};

#define ROW(...) ARG(struct git_args, __VA_ARGS__)
static const struct arg_spec git_spec[] = {
    ROW(repo, ARG_TEXT, "The remote's address.", .required = true, .alias = "name"),
    ROW(dest, ARG_TEXT, "The folder of the clone.", .required = true),
    ROW(version, ARG_TEXT, "A branch, a tag or a commit.", .fallback = "HEAD"),
    ROW(remote, ARG_TEXT, "The clone's name for the remote.", .fallback = "origin"),
    ROW(depth, ARG_TEXT, "Clone only this many commits."),
    ROW(force, ARG_BOOL, "Discard local changes."),
    ROW(update, ARG_BOOL, "Also move a clone that exists.", .fallback = "True"),
    ROW(recursive, ARG_BOOL, "Also its submodules.", .fallback = "True"),
    ROW(bare, ARG_BOOL, "Keep no working tree."),
    ARG_AS("key_file", struct git_args, access.identity, ARG_TEXTS, "The file of an SSH key."),
    ARG_IGNORE("accept_hostkey"),
    ARG_IGNORE("accept_newhostkey"),
    ARG_IGNORE("single_branch"),
    ARG_REFUSE("ssh_opts"),
    ARG_REFUSE("refspec"),
    ARG_REFUSE("verify_commit"),
    ARG_REFUSE("archive"),
    {0},
};

static struct value *git_keywords(const struct task_context *task, const struct git_args *args,
                                  const char *folder, struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct git outside;
    const struct value *refs =
        git_open(&outside, task->ctx, NULL, args->repo, &args->access, err) < 0
            ? NULL
            : git_remote_refs(&outside, args->repo, err);
    if (!refs)
        return NULL;
    bool is_branch =
        !args->bare && value_get(refs, arena_printf(arena, "refs/heads/%s", args->version));
    struct value *keywords = task_keywords(task, "target", folder, "rev", args->version, "branch",
                                           is_branch ? args->version : NULL, "remote", args->remote,
                                           "depth", args->depth, NULL);
    value_set(keywords, "identity", texts_of_args(arena, args->access.identity));
    value_set_bool(keywords, "force_reset", args->force);
    value_set_bool(keywords, "force_checkout", args->force);
    value_set_bool(keywords, "force_fetch", true);
    value_set_bool(keywords, "sync_tags", false);
    value_set_bool(keywords, "submodules", args->recursive && !args->bare);
    value_set_bool(keywords, "bare", args->bare);
    return keywords;
}

static struct value *head_of(const struct git *git, bool bare) {
    struct error none;
    bool exists = git_survey(git->ctx->arena, git->folder, bare, &none) == GIT_REPOSITORY;
    return texts_value_or_null(git->ctx->arena, exists ? git_commit_of(git, "HEAD", &none) : NULL);
}

static struct value *run_git(const struct task_context *task, const void *raw, struct error *err) {
    const struct git_args *args = raw;
    struct arena *arena = task->ctx->arena;
    const char *folder = tree_join(arena, tree_resolve(arena, "."), task_path(task, args->dest));
    struct value *result = task_result(task);
    struct git git;
    if (git_open(&git, task->ctx, folder, args->repo, &args->access, err) < 0)
        return NULL;
    value_set(result, "before", head_of(&git, args->bare));
    if (args->update || !task_given(value_get(result, "before"))) {
        const struct value *keywords = git_keywords(task, args, folder, err);
        if (!keywords || task_state(task, "git.latest", args->repo, keywords, result, err) < 0)
            return NULL;
    }
    value_set(result, "after", head_of(&git, args->bare));
    return result;
}

const struct task_module unpack_tasks[] = {
    {"git", run_git, .args = git_spec},
    {"unarchive", run_unarchive, .args = archive_spec},
    {0},
};
