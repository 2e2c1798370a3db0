#include "agent/playbook/files.h"

#include "agent/edit/edit.h"
#include "agent/fs/diff.h"
#include "agent/fs/tree.h"
#include "agent/fs/writer.h"
#include "agent/playbook/mode.h"
#include "base/digest.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

/* A diff travels as both whole texts. */
#define MAX_DIFF_BYTES ((size_t)1 << 20)

#define LABEL(name, index)                                                                         \
    ARG_AS(name, struct files_attrs, label[index], ARG_TEXT, "Refused where SELinux is enabled.")

const struct arg_spec files_attrs_spec[] = {
    ARG(struct files_attrs, owner, ARG_TEXT, "A name or a number."),
    ARG(struct files_attrs, group, ARG_TEXT, "A name or a number."),
    ARG(struct files_attrs, mode, ARG_ANY, "As in `0644` or `u=rw,go=r`."),
    LABEL("seuser", 0),
    LABEL("serole", 1),
    LABEL("setype", 2),
    LABEL("selevel", 3),
    ARG_IGNORE("unsafe_writes"),
    {.name = "attributes", .type = ARG_REFUSED, .alias = "attr"},
    {0},
};

const struct arg_spec files_options_spec[] = {
    ARG(struct files_options, backup, ARG_BOOL, "Keep the old file under a name with the time."),
    ARG(struct files_options, validate, ARG_TEXT, "A command that must accept the new file, `%s`."),
    ARG_INCLUDE(struct files_options, attrs, files_attrs_spec),
    {0},
};

static int resolve(const struct task_context *task, const struct files_attrs *given, mode_t current,
                   struct attrs *attrs, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(given->label); i++)
        if (given->label[i] &&
            value_truthy(value_get(value_get(task->ctx->grains, "selinux"), "enabled")))
            return error_set(err, "setting a file's SELinux label is not supported");
    int mode = ATTRS_ANY_MODE;
    if (task_given(given->mode) && !value_is_text(given->mode, "") &&
        (mode = mode_resolve(given->mode, current, err)) < 0)
        return -1;
    return attrs_resolve(task->ctx, given->owner, given->group, mode, attrs, err);
}

static struct value *attrs_for_diff(const struct task_context *task, const char *path,
                                    struct attrs changing, struct attrs shown) {
    struct value *map = task_keywords(task, "path", path, NULL);
    if (changing.uid != ATTRS_ANY_USER)
        value_set_int(map, "owner", shown.uid);
    if (changing.gid != ATTRS_ANY_GROUP)
        value_set_int(map, "group", shown.gid);
    if (changing.mode != ATTRS_ANY_MODE)
        value_set(map, "mode", attrs_mode_text(task->ctx->arena, (mode_t)shown.mode));
    return map;
}

int files_settle(const struct task_context *task, const char *path, const struct files_attrs *attrs,
                 bool follow, struct value *result, struct error *err) {
    struct stat status;
    struct attrs wanted;
    if ((follow ? stat : lstat)(path, &status) < 0)
        return task->check && errno == ENOENT ? 0 : error_errno(err, "examining %s", path);
    if (resolve(task, attrs, status.st_mode, &wanted, err) < 0) {
        if (!task->check || err->code != ENOENT)
            return error_wrap(err, "%s", path);
        task_changed(result); /* An earlier task may yet add the account. */
        return 0;
    }
    struct attrs lacking = attrs_lacking(wanted, &status);
    if (attrs_are_any(lacking))
        return 0;
    task_changed(result);
    task_diff(task, result, path, attrs_for_diff(task, path, lacking, attrs_of(&status)),
              attrs_for_diff(task, path, lacking, lacking));
    lacking.mode = wanted.mode; /* A new owner would end the set-id bits. */
    return task->check ? 0 : attrs_apply(path, lacking, follow, err);
}

int files_make_folders(const struct task_context *task, const char *path,
                       const struct files_attrs *attrs, struct value *result, struct error *err) {
    if (!*path || tree_is_folder(path))
        return 0;
    task_changed(result);
    if (task->check)
        return 0;
    struct attrs wanted = ATTRS_ANY;
    if (attrs && resolve(task, attrs, S_IFDIR | attrs_masked(ACCESSPERMS), &wanted, err) < 0)
        return error_wrap(err, "%s", path);
    return tree_make_folders(path, wanted, err);
}

const char *files_kind(const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return "absent";
    return S_ISLNK(status.st_mode)   ? "link"
           : S_ISDIR(status.st_mode) ? "directory"
           : status.st_nlink > 1     ? "hard"
                                     : "file";
}

struct value *files_describe(const struct task_context *task, const char *path,
                             struct value *result) {
    struct arena *arena = task->ctx->arena;
    struct stat status;
    if (!result || lstat(path, &status) < 0)
        return result;
    value_set_int(result, "uid", status.st_uid);
    value_set_int(result, "gid", status.st_gid);
    value_set_str(result, "owner", args_as_str(arena, attrs_user_name(task->ctx, status.st_uid)));
    value_set_str(result, "group", args_as_str(arena, attrs_group_name(task->ctx, status.st_gid)));
    value_set(result, "mode", attrs_mode_text(arena, status.st_mode));
    value_set_text(result, "state", files_kind(path));
    value_set_int(result, "size", status.st_size);
    return result;
}

static int open_to_read(const char *path, struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? error_errno(err, "reading %s", path) : fd;
}

struct value *files_content_digest(struct arena *arena, struct files_content content,
                                   const char *type, struct error *err) {
    enum digest_type kind;
    char hex[DIGEST_HEX_SIZE];
    if (digest_type_named(str_of(type), &kind, err) < 0)
        return NULL;
    if (!content.path)
        return digest_str(kind, content.bytes, hex, err) < 0 ? NULL : value_text(arena, hex);
    CLEANUP(closep) int fd = open_to_read(content.path, err);
    return fd < 0 || digest_fd(kind, fd, hex, err) < 0 ? NULL : value_text(arena, hex);
}

struct value *files_digest(struct arena *arena, const char *path, const char *type,
                           struct error *err) {
    return files_content_digest(arena, (struct files_content){.path = path}, type, err);
}

static struct value *text_for_diff(struct arena *arena, struct files_content content) {
    CLEANUP(buf_free) struct buf text = {0};
    struct error err;
    if (content.path && file_read(content.path, MAX_DIFF_BYTES, &text, &err) < 0)
        return value_text(arena, err.code == EFBIG ? "[too large to show]\n" : "");
    struct str bytes = content.path ? buf_str(&text) : content.bytes;
    if (bytes.len > MAX_DIFF_BYTES || !diff_is_text(bytes))
        return value_printf(arena, "[%zu bytes that are not shown]\n", bytes.len);
    return value_str(arena, bytes);
}

static int back_up(const char *path, struct value *result, struct error *err) {
    char stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%Y-%m-%d@%H:%M:%S", localtime_r(&now, &(struct tm){0}));
    struct arena *arena = result->map.arena;
    const char *copy = arena_printf(arena, "%s.%d.%s~", path, getpid(), stamp);
    /* One process serves many tasks, of which several may fall in one second. */
    for (int i = 1; tree_exists(copy); i++)
        copy = arena_printf(arena, "%s.%d.%s~", path, getpid() + i, stamp);
    value_set_text(result, "backup_file", copy);
    return tree_copy(path, copy, true, err);
}

static int validate(const struct task_context *task, const char *command, const char *path,
                    struct error *err) {
    struct arena *arena = task->ctx->arena;
    if (!strstr(command, "%s"))
        return error_set(err, "validate must hold %%s, for the file: %s", command);
    struct program *program = program_new(task->ctx, "", NULL);
    if (!(program->words = command_split(arena, str_of(command), err)))
        return -1;
    path = tree_resolve(arena, path);
    for (size_t i = 0; i < program->words->list.len; i++) {
        const char *word = texts_at(program->words, i), *mark = strstr(word, "%s");
        if (mark)
            program->words->list.items[i] =
                value_printf(arena, "%.*s%s%s", (int)(mark - word), word, path, mark + 2);
    }
    return program_run(program, err) < 0 ? error_wrap(err, "failed to validate") : 0;
}

static int fill(struct writer *writer, struct files_content content, struct error *err) {
    if (!content.path)
        return writer_add(writer, content.bytes, err);
    CLEANUP(closep) int fd = open_to_read(content.path, err);
    return fd < 0 ? -1 : writer_add_file(writer, fd, err);
}

int files_replace(const struct task_context *task, const char *path, struct files_content content,
                  const struct files_options *options, struct value *result, struct error *err) {
    struct arena *arena = task->ctx->arena;
    task_changed(result);
    if (task->diff)
        task_diff(task, result, path, text_for_diff(arena, (struct files_content){.path = path}),
                  text_for_diff(arena, content));
    if (task->check)
        return 0;
    struct stat old;
    struct attrs attrs;
    bool exists = stat(path, &old) == 0;
    CLEANUP(writer_close) struct writer writer = {0};
    if (resolve(task, &options->attrs, exists ? old.st_mode : attrs_masked(DEFFILEMODE), &attrs,
                err) < 0)
        return error_wrap(err, "%s", path);
    if (writer_open(&writer, path, false, err) < 0 || fill(&writer, content, err) < 0)
        return -1;
    /* A checker such as visudo minds the owner and the mode. */
    if (texts_unless_empty(options->validate) &&
        (attrs_apply(writer.temporary, attrs, false, err) < 0 ||
         validate(task, options->validate, writer.temporary, err) < 0))
        return -1;
    if (exists && options->backup && back_up(path, result, err) < 0)
        return -1;
    return writer_commit(&writer, attrs, err);
}

int files_load(const struct task_context *task, const char *path, struct files_text *text,
               struct error *err) {
    struct arena *arena = task->ctx->arena;
    CLEANUP(buf_free) struct buf bytes = {0};
    text->path = tree_resolve(arena, task_path(task, path));
    text->exists = file_read(text->path, EDIT_MAX_BYTES, &bytes, err) == 0;
    text->before = arena_str(arena, buf_str(&bytes));
    return text->exists || err->code == ENOENT ? 0 : -1;
}

struct value *files_store(const struct task_context *task, const struct files_text *text,
                          struct str after, const struct files_options *options,
                          struct value *result, struct error *err) {
    const char *path = text->path;
    if (str_equal(text->before, after))
        return text->exists && files_settle(task, path, &options->attrs, true, result, err) < 0
                   ? NULL
                   : result;
    if (files_make_folders(task, tree_dirname(task->ctx->arena, path), NULL, result, err) < 0 ||
        files_replace(task, path, (struct files_content){.bytes = after}, options, result, err) < 0)
        return NULL;
    return result;
}
