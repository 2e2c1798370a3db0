/* file.find: a search through folders, by tests that must all pass. */
#include "agent/edit/edit.h"
#include "agent/modules/file/path.h"
#include "agent/modules/file/status.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/regex.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

struct find_args {
    const char *path, *name, *iname, *type, *owner, *group, *size, *mtime, *print, *delete;
    struct str regex, iregex, grep;
    int64_t mindepth, maxdepth;
    struct value *actions;
};

#define ROW(...) ARG(struct find_args, __VA_ARGS__)

static const struct arg_spec find_spec[] = {
    ROW(path, ARG_TEXT, "Where to start: a path, or a shell pattern.", .required = true),
    ROW(actions, ARG_VARARGS, "`delete` for delete=f, or `print`."),
    ROW(name, ARG_TEXT, "A glob for the name."),
    ROW(iname, ARG_TEXT, "The same in either case."),
    ROW(regex, ARG_STR, "A regular expression for the start of the name."),
    ROW(iregex, ARG_STR, "The same in either case."),
    ROW(type, ARG_TEXT, "Letters of types, as find(1) has them."),
    ROW(owner, ARG_TEXT, "Users, parted by commas."),
    ROW(group, ARG_TEXT, "Groups, parted by commas."),
    ROW(size, ARG_TEXT, "As in 10k. With + at least, with - at most."),
    ROW(mtime, ARG_TEXT, "Last changed at least this long ago, as in 1w3d; with - at most."),
    ROW(grep, ARG_STR, "A regular expression for the content."),
    ROW(mindepth, ARG_INT, "Skip what lies less deep. The start is at 0."),
    ROW(maxdepth, ARG_INT, "Go no deeper. -1 for no limit.", .fallback = "-1"),
    ROW(print, ARG_TEXT,
        "Any of path, name, size, type, mode, mtime, user, group and md5, parted by commas.",
        .fallback = "path"),
    ROW(delete, ARG_TEXT,
        "Remove the matches of these types, or of any with `a`, and list only those."),
    ARG_REFUSE("exec"),
    {0},
};

struct range {
    int64_t least, most;
};

struct finder {
    struct function_context *ctx;
    const struct find_args *args;
    const char *delete;
    struct regex *regex, *iregex, *grep;
    struct range size, mtime;
    struct value *found; /* By path. */
};

static char type_letter(mode_t mode) {
    return S_ISDIR(mode)    ? 'd'
           : S_ISLNK(mode)  ? 'l'
           : S_ISCHR(mode)  ? 'c'
           : S_ISBLK(mode)  ? 'b'
           : S_ISFIFO(mode) ? 'p'
           : S_ISSOCK(mode) ? 's'
                            : 'f';
}

/* Reads numbers with a unit each, and adds them up. The first unit is the default. */
static bool read_amount(const char *text, const char *units, const double *factors, int64_t *amount,
                        int64_t *last_unit) {
    double sum = 0;
    text += *text == '+' || *text == '-';
    do {
        size_t digits = strspn(text, "0123456789.");
        CLEANUP(freep) char *number = str_dup(str_bytes(text, digits));
        text += digits + strspn(text + digits, " ");
        const char *unit = *text ? strchr(units, tolower((unsigned char)*text++)) : units;
        if (!digits || !unit)
            return false;
        *last_unit = (int64_t)factors[unit - units];
        sum += strtod(number, NULL) * factors[unit - units];
        text += strspn(text, " ");
    } while (*text);
    *amount = sum < 0x1p62 ? (int64_t)sum : INT64_C(1) << 62;
    return true;
}

static int read_ranges(struct finder *finder, struct error *err) {
    static const double bytes[] = {1, 0x1p10, 0x1p20, 0x1p30, 0x1p40};
    static const double seconds[] = {86400, 7 * 86400, 3600, 60, 1};
    const char *size = finder->args->size, *age = finder->args->mtime;
    int64_t amount, unit;
    finder->size = finder->mtime = (struct range){INT64_MIN, INT64_MAX};
    if (size && !read_amount(size, "bkmgt", bytes, &amount, &unit))
        return error_set(err, "'%s' is not a size such as +10m", size);
    if (size)
        finder->size =
            (struct range){*size == '-' ? 0 : amount, *size == '+'   ? INT64_MAX
                                                      : *size == '-' ? amount
                                                                     : amount + unit - 1};
    if (age && !read_amount(age, "dwhms", seconds, &amount, &unit))
        return error_set(err, "'%s' is not an age such as 1w3d", age);
    if (age)
        *(*age == '-' ? &finder->mtime.least : &finder->mtime.most) = time(NULL) - amount;
    return 0;
}

static int prepare(struct finder *finder, struct error *err) {
    const struct find_args *args = finder->args;
    struct arena *arena = finder->ctx->arena;
    finder->delete = args->delete;
    for (size_t i = 0; i < args->actions->list.len; i++) {
        if (value_is_text(args->actions->list.items[i], "delete"))
            finder->delete = "f";
        else if (!value_is_text(args->actions->list.items[i], "print"))
            return error_set(err, "'%s' is neither print nor delete",
                             args_as_str(arena, args->actions->list.items[i]).data);
    }
    const char *letters[] = {args->type, finder->delete};
    for (size_t i = 0; i < COUNT_OF(letters); i++)
        if (letters[i] && letters[i][strspn(letters[i], "abcdflps, ")])
            return error_set(err, "'%s' is not made of the type letters b, c, d, f, l, p, s and a",
                             letters[i]);
    if ((args->regex.data && !(finder->regex = regex_compile(arena, args->regex, 0, err))) ||
        (args->iregex.data &&
         !(finder->iregex = regex_compile(arena, args->iregex, REGEX_IGNORECASE, err))) ||
        (args->grep.data &&
         !(finder->grep = regex_compile(arena, args->grep, REGEX_MULTILINE, err))))
        return -1;
    return read_ranges(finder, err);
}

static bool has_type(const char *letters, mode_t mode) {
    return strchr(letters, 'a') || strchr(letters, type_letter(mode));
}

static bool lists_account(const char *accounts, const struct value *name, uint32_t id) {
    int64_t number;
    for (struct str rest = str_of(accounts), one; str_next_field(&rest, ',', &one);)
        if (str_to_int(str_trim(one), &number)
                ? number == id
                : value_is(name, VALUE_STR) && str_equal(name->str, str_trim(one)))
            return true;
    return false;
}

static bool is_within(struct range range, int64_t number) {
    return number >= range.least && number <= range.most;
}

static int grep(const struct finder *finder, const char *path, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(path, EDIT_MAX_BYTES, &text, err) < 0)
        return -1;
    return regex_find(finder->grep, buf_str(&text), REGEX_SEARCH, err);
}

/* `status` is that of a link's target. Returns 1, 0 or -1. */
static int passes(const struct finder *finder, const struct tree_entry *entry,
                  const struct stat *status, struct error *err) {
    const struct find_args *args = finder->args;
    if ((args->name && !glob_matches(args->name, entry->name)) ||
        (args->iname && !glob_matches_any_case(args->iname, entry->name)) ||
        (args->type && !has_type(args->type, status->st_mode) &&
         !has_type(args->type, entry->status.st_mode)) ||
        (args->owner && !lists_account(args->owner, attrs_user_name(finder->ctx, status->st_uid),
                                       status->st_uid)) ||
        (args->group && !lists_account(args->group, attrs_group_name(finder->ctx, status->st_gid),
                                       status->st_gid)) ||
        !is_within(finder->size, status->st_size) || !is_within(finder->mtime, status->st_mtime))
        return 0;
    int found =
        finder->regex ? regex_find(finder->regex, str_of(entry->name), REGEX_MATCH, err) : 1;
    if (found > 0 && finder->iregex)
        found = regex_find(finder->iregex, str_of(entry->name), REGEX_MATCH, err);
    if (found > 0 && finder->grep)
        found = S_ISREG(status->st_mode) ? grep(finder, entry->path, err) : 0;
    return found;
}

static struct value *field_of(struct function_context *ctx, struct str field,
                              const struct tree_entry *entry, const struct stat *status,
                              struct error *err) {
    struct arena *arena = ctx->arena;
    if (str_is(field, "path") || str_is(field, "name"))
        return value_text(arena, str_is(field, "path") ? entry->path : entry->name);
    if (str_is(field, "size") || str_is(field, "mtime"))
        return value_int(arena, str_is(field, "size") ? status->st_size : status->st_mtime);
    if (str_is(field, "type"))
        return value_printf(arena, "%c", type_letter(status->st_mode));
    if (str_is(field, "mode"))
        return value_int(arena, status->st_mode & ACCESSPERMS);
    if (str_is(field, "user"))
        return attrs_user_name(ctx, status->st_uid);
    if (str_is(field, "group"))
        return attrs_group_name(ctx, status->st_gid);
    if (str_is(field, "md5"))
        return S_ISREG(status->st_mode) ? status_hash(arena, entry->path, "md5", err)
                                        : value_text(arena, "");
    error_format(err, 0, "there is no field '%.*s' to print", STR_ARG(field));
    return NULL;
}

static int record(struct finder *finder, const struct tree_entry *entry, const struct stat *status,
                  struct error *err) {
    struct value *fields = value_list(finder->ctx->arena);
    for (struct str rest = str_of(finder->args->print), name; str_next_field(&rest, ',', &name);) {
        struct value *field = field_of(finder->ctx, str_trim(name), entry, status, err);
        if (!field)
            return -1;
        value_append(fields, field);
    }
    value_set(finder->found, entry->path, fields->list.len == 1 ? fields->list.items[0] : fields);
    return 0;
}

static int visit(void *data, const struct tree_entry *entry, struct error *err) {
    struct finder *finder = data;
    struct stat status;
    if (!S_ISLNK(entry->status.st_mode) || stat(entry->path, &status) < 0)
        status = entry->status;
    int found = entry->depth < finder->args->mindepth ? 0 : passes(finder, entry, &status, err);
    if (found > 0 && finder->delete)
        found = has_type(finder->delete, entry->status.st_mode);
    if (found < 0 || (found && record(finder, entry, &status, err) < 0))
        return TREE_FAILED;
    if (found && finder->delete)
        return tree_remove(entry->path, err) < 0 ? TREE_FAILED : TREE_SKIP;
    return entry->depth == finder->args->maxdepth ? TREE_SKIP : TREE_ENTER;
}

static int search_from(struct finder *finder, const char *path, struct error *err) {
    struct tree_entry top = {.path = path, .name = tree_basename(path)};
    if (lstat(path, &top.status) < 0)
        return error_errno(err, "examining %s", path);
    int step = visit(finder, &top, err);
    return step == TREE_ENTER && tree_is_folder(path) ? tree_walk(path, visit, finder, err) : step;
}

static struct value *file_find(struct function_context *ctx, const void *raw, struct error *err) {
    const struct find_args *args = raw;
    struct finder finder = {ctx, args, .found = value_map(ctx->arena)};
    if (prepare(&finder, err) < 0)
        return NULL;
    const struct value *starts = path_glob(ctx->arena, PATH_OF(ctx, args));
    for (size_t i = 0; i < starts->list.len; i++)
        if (search_from(&finder, starts->list.items[i]->str.data, err) < 0)
            return NULL;
    value_sort_keys(finder.found);
    struct value *list = value_list(ctx->arena);
    for (size_t i = 0; i < finder.found->map.len; i++)
        value_append(list, finder.found->map.entries[i].value);
    return list;
}

const struct function_def file_find_functions[] = {
    {"file.find", file_find, find_spec,
     .doc = "List what lies under a folder and passes all the tests, in order of path."},
    {0},
};
