/* stat and find: what the file system says of paths. */
#include "agent/fs/tree.h"
#include "agent/playbook/files.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/regex.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MAX_SEARCHED_BYTES ((size_t)1 << 30)

static void add_flags(struct value *about, mode_t mode) {
    static const struct {
        const char *name;
        mode_t bits;
    } flags[] = {{"isdir", S_IFDIR},   {"ischr", S_IFCHR}, {"isblk", S_IFBLK}, {"isreg", S_IFREG},
                 {"isfifo", S_IFIFO},  {"islnk", S_IFLNK}, {"isuid", S_ISUID}, {"isgid", S_ISGID},
                 {"issock", S_IFSOCK}, {"rusr", S_IRUSR},  {"wusr", S_IWUSR},  {"xusr", S_IXUSR},
                 {"rgrp", S_IRGRP},    {"wgrp", S_IWGRP},  {"xgrp", S_IXGRP},  {"roth", S_IROTH},
                 {"woth", S_IWOTH},    {"xoth", S_IXOTH}};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        mode_t bits = flags[i].bits;
        value_set_bool(about, flags[i].name, (mode & (bits & S_IFMT ? S_IFMT : bits)) == bits);
    }
}

static void add_time(struct value *about, const char *name, struct timespec time) {
    value_set(about, name,
              value_float(about->map.arena, (double)time.tv_sec + 1e-9 * (double)time.tv_nsec));
}

static struct value *describe(const struct task_context *task, const char *path,
                              const struct stat *status) {
    struct value *about = task_keywords(task, "path", path, NULL);
    value_set(about, "mode", attrs_mode_text(task->ctx->arena, status->st_mode));
    add_flags(about, status->st_mode);
    value_set_int(about, "uid", status->st_uid);
    value_set_int(about, "gid", status->st_gid);
    value_set_int(about, "size", status->st_size);
    value_set_int(about, "inode", (int64_t)status->st_ino);
    value_set_int(about, "dev", (int64_t)status->st_dev);
    value_set_int(about, "nlink", (int64_t)status->st_nlink);
    add_time(about, "atime", status->st_atim);
    add_time(about, "mtime", status->st_mtim);
    add_time(about, "ctime", status->st_ctim);
    struct value *user = attrs_user_name(task->ctx, status->st_uid);
    struct value *group = attrs_group_name(task->ctx, status->st_gid);
    if (user->type == VALUE_STR)
        value_set(about, "pw_name", user);
    if (group->type == VALUE_STR)
        value_set(about, "gr_name", group);
    return about;
}

static int add_checksum(struct value *about, const char *path, const char *type,
                        struct error *err) {
    if (!value_truthy(value_get(about, "isreg")) || access(path, R_OK) < 0)
        return 0;
    struct value *sum = files_digest(about->map.arena, path, type, err);
    if (sum)
        value_set(about, "checksum", sum);
    return sum ? 0 : -1;
}

struct stat_args {
    const char *path, *checksum_algorithm;
    bool follow, get_checksum;
};

#define ROW(...) ARG(struct stat_args, __VA_ARGS__)
static const struct arg_spec stat_spec[] = {
    ROW(path, ARG_TEXT, "The path.", .required = true, .alias = "dest name"),
    ROW(follow, ARG_BOOL, "Describe what a link leads to."),
    ROW(get_checksum, ARG_BOOL, "Also give a file's checksum.", .fallback = "True"),
    ROW(checksum_algorithm, ARG_TEXT, "Its kind.", .fallback = "sha1",
        .alias = "checksum checksum_algo"),
    {.name = "get_mime", .type = ARG_IGNORED, .alias = "mime mime_type mime-type"},
    {.name = "get_attributes", .type = ARG_IGNORED, .alias = "attr attributes"},
    ARG_REFUSE("get_md5"),
    {0},
};
#undef ROW

static struct value *run_stat(const struct task_context *task, const void *raw, struct error *err) {
    const struct stat_args *args = raw;
    struct arena *arena = task->ctx->arena;
    const char *path = task_path(task, args->path);
    struct stat status;
    bool exists = (args->follow ? stat : lstat)(path, &status) == 0;
    if (!exists && errno != ENOENT && errno != ENOTDIR)
        return task_refuse(err, "examining %s: %s", path, strerror(errno));
    struct value *about = exists ? describe(task, path, &status) : value_map(arena);
    struct value *result = task_result(task);
    value_set_bool(about, "exists", exists);
    value_set(result, "stat", about);
    if (!exists)
        return result;
    value_set_int(about, "blocks", status.st_blocks);
    value_set_int(about, "block_size", status.st_blksize);
    value_set_int(about, "device_type", (int64_t)status.st_rdev);
    value_set_bool(about, "readable", access(path, R_OK) == 0);
    value_set_bool(about, "writeable", access(path, W_OK) == 0);
    value_set_bool(about, "executable", access(path, X_OK) == 0);
    const char *target = S_ISLNK(status.st_mode) ? tree_read_link(arena, path, err) : NULL;
    if (target) {
        value_set_text(about, "lnk_target", target);
        value_set_text(about, "lnk_source",
                       tree_resolve(arena, tree_join(arena, tree_dirname(arena, path), target)));
    }
    return args->get_checksum && add_checksum(about, path, args->checksum_algorithm, err) < 0
               ? NULL
               : result;
}

struct find_args {
    struct arg_texts paths;
    struct value *patterns, *excludes;
    const char *contains, *file_type, *age, *age_stamp, *size;
    int64_t depth;
    bool recurse, hidden, use_regex, get_checksum, read_whole_file;
};

#define ROW(...) ARG(struct find_args, __VA_ARGS__)
static const struct arg_spec find_spec[] = {
    ROW(paths, ARG_TEXTS, "The folders to search.", .required = true, .alias = "name path"),
    ROW(patterns, ARG_ANY, "Globs, of which a name must match one.", .alias = "pattern"),
    ROW(excludes, ARG_ANY, "Globs, of which it must match none.", .alias = "exclude"),
    ROW(use_regex, ARG_BOOL, "Those are regular expressions."),
    ROW(contains, ARG_TEXT, "A pattern that the start of a line must match."),
    ROW(read_whole_file, ARG_BOOL, "That pattern may match anywhere in the file."),
    ROW(file_type, ARG_TEXT, "`any`, `directory`, `file` or `link`.", .fallback = "file"),
    ROW(age, ARG_TEXT, "The least age, as in `2d`; or the greatest, if negative."),
    ROW(age_stamp, ARG_TEXT, "`atime`, `ctime` or `mtime`.", .fallback = "mtime"),
    ROW(size, ARG_TEXT, "The least size, as in `1m`; or the greatest, if negative."),
    ROW(recurse, ARG_BOOL, "Also search the folders within."),
    ROW(depth, ARG_INT, "How many levels of them."),
    ROW(hidden, ARG_BOOL, "Also list names that start with a dot."),
    ROW(get_checksum, ARG_BOOL, "Also give each file's SHA-1."),
    ARG_REFUSE("follow"),
    {0},
};

/* One search. The patterns are lists of strings, or of objects that are regular expressions. */
struct search {
    const struct task_context *task;
    const struct find_args *args;
    struct value *patterns, *excludes, *files;
    struct regex *contains;
    int64_t age, size, examined;
    int type, stamp;
};

static int read_amount(const char *text, const char *units, const int64_t *factors, int64_t *amount,
                       struct error *err) {
    char *end;
    *amount = strtoll(text ?: "0", &end, 10);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : units;
    if (end == text || !unit || (*end && end[1]) ||
        __builtin_mul_overflow(*amount, factors[unit - units], amount))
        return error_set(err, "'%s' is not a number with one of the units %s", text, units);
    return 0;
}

static struct value *read_patterns(const struct search *search, struct value *given,
                                   struct error *err) {
    struct arena *arena = search->task->ctx->arena;
    struct value *patterns = value_list(arena);
    if (task_given(given) && given->type != VALUE_LIST)
        given = texts_split(arena, args_as_str(arena, given), ',');
    for (size_t i = 0; task_given(given) && i < given->list.len; i++) {
        struct str text = args_as_str(arena, given->list.items[i]);
        struct regex *regex = NULL;
        if (search->args->use_regex && !(regex = regex_compile(arena, text, 0, err)))
            return NULL;
        value_append(patterns, regex ? value_object(arena, NULL, regex) : value_str(arena, text));
    }
    return patterns;
}

static bool matches_any(const struct value *patterns, const char *name) {
    struct error gave_up;
    for (size_t i = 0; i < patterns->list.len; i++) {
        const struct value *pattern = patterns->list.items[i];
        if (pattern->type == VALUE_STR
                ? glob_matches(pattern->str.data, name)
                : regex_find(pattern->object.data, str_of(name), REGEX_MATCH, &gave_up) > 0)
            return true;
    }
    return false;
}

static bool has_content(const struct search *search, const char *path) {
    CLEANUP(buf_free) struct buf text = {0};
    struct error unreadable;
    if (file_read(path, MAX_SEARCHED_BYTES, &text, &unreadable) < 0)
        return false;
    if (search->args->read_whole_file)
        return regex_find(search->contains, buf_str(&text), REGEX_SEARCH, &unreadable) > 0;
    for (struct str rest = buf_str(&text), line; str_next_field(&rest, '\n', &line);)
        if (regex_find(search->contains, line, REGEX_MATCH, &unreadable) > 0)
            return true;
    return false;
}

static bool reaches(int64_t amount, int64_t bound) {
    return !bound || (bound > 0 ? amount >= bound : amount + bound <= 0);
}

static bool qualifies(const struct search *search, const struct tree_entry *entry) {
    static const mode_t types[] = {0, S_IFDIR, S_IFREG, S_IFLNK};
    const struct stat *status = &entry->status;
    const time_t stamps[] = {status->st_atime, status->st_ctime, status->st_mtime};
    if ((*entry->name == '.' && !search->args->hidden) ||
        (search->type && (status->st_mode & S_IFMT) != types[search->type]) ||
        (search->patterns->list.len && !matches_any(search->patterns, entry->name)) ||
        matches_any(search->excludes, entry->name) ||
        !reaches(time(NULL) - stamps[search->stamp], search->age))
        return false;
    return !S_ISREG(status->st_mode) || (reaches(status->st_size, search->size) &&
                                         (!search->contains || has_content(search, entry->path)));
}

static int examine(void *data, const struct tree_entry *entry, struct error *err) {
    struct search *search = data;
    const struct find_args *args = search->args;
    search->examined++;
    if (qualifies(search, entry)) {
        struct value *about = describe(search->task, entry->path, &entry->status);
        value_append(search->files, about);
        if (args->get_checksum && add_checksum(about, entry->path, "sha1", err) < 0)
            return TREE_FAILED;
    }
    return args->recurse && entry->depth != args->depth && access(entry->path, R_OK | X_OK) == 0
               ? TREE_ENTER
               : TREE_SKIP;
}

static int prepare(struct search *search, struct error *err) {
    static const int64_t seconds[] = {1, 60, 3600, 86400, 604800};
    static const int64_t bytes[] = {1, 1 << 10, 1 << 20, 1 << 30, 1LL << 40};
    const struct find_args *args = search->args;
    if ((search->type = task_choice("file_type", args->file_type, "any directory file link", err)) <
            0 ||
        (search->stamp = task_choice("age_stamp", args->age_stamp, "atime ctime mtime", err)) < 0 ||
        read_amount(args->age, "smhdw", seconds, &search->age, err) < 0 ||
        read_amount(args->size, "bkmgt", bytes, &search->size, err) < 0 ||
        !(search->patterns = read_patterns(search, args->patterns, err)) ||
        !(search->excludes = read_patterns(search, args->excludes, err)))
        return -1;
    if (args->contains)
        search->contains = regex_compile(search->task->ctx->arena, str_of(args->contains), 0, err);
    return args->contains && !search->contains ? -1 : 0;
}

static struct value *run_find(const struct task_context *task, const void *raw, struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct search search = {task, raw, .files = value_list(arena)};
    if (prepare(&search, err) < 0)
        return NULL;
    struct value *paths = texts_of_args(arena, search.args->paths), *skipped = value_map(arena);
    for (size_t i = 0; i < paths->list.len; i++) {
        const char *path = task_path(task, texts_at(paths, i));
        if (!tree_is_folder(path))
            value_set(skipped, path, value_printf(arena, "'%s' is not a directory", path));
        else if (tree_walk(tree_trim_slashes(arena, path), examine, &search, err) < 0)
            return NULL;
    }
    struct value *result = task_result(task);
    value_set(result, "files", search.files);
    value_set_int(result, "matched", (int64_t)search.files->list.len);
    value_set_int(result, "examined", search.examined);
    value_set(result, "skipped_paths", skipped);
    return result;
}

const struct task_module stat_tasks[] = {
    {"find", run_find, .args = find_spec},
    {"stat", run_stat, .args = stat_spec},
    {0},
};
