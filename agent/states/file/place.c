#include "agent/states/file/place.h"

#include "agent/command.h"
#include "agent/fs/diff.h"
#include "agent/fs/tree.h"
#include "agent/fs/writer.h"
#include "agent/states/file/accumulated.h"
#include "agent/system/texts.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define OPTION(...) ARG(struct place_options, __VA_ARGS__)

const struct arg_spec place_options_spec[] = {
    OPTION(makedirs, ARG_BOOL, "Make missing parent folders, with the same owner."),
    OPTION(show_changes, ARG_BOOL, "Report a diff.", .fallback = "True", .alias = "show_diff"),
    OPTION(backup, ARG_TEXT, "`minion` keeps the old content under file_backup in the cache."),
    OPTION(check_cmd, ARG_TEXTS,
           "A command that must accept the new content. It gets a file's name."),
    OPTION(tmp_dir, ARG_TEXT, "The folder of the file that check_cmd gets."),
    OPTION(tmp_ext, ARG_TEXT, "The ending of that file's name."),
    {0},
};

int place_examine(struct placement *place, struct error *err) {
    int found = file_state_examine(place->path, place->follow, &place->status, err);
    if (found > 0 && S_ISDIR(place->status.st_mode))
        return error_set(err, "%s is a directory", place->path);
    place->exists = found > 0;
    return found < 0 ? -1 : 0;
}

struct value *place_variables(struct state *state, const struct placement *place,
                              const struct templating *templating) {
    struct arena *arena = state->arena;
    struct value *variables = value_map(arena);
    int mode = place->wanted.attrs.mode;
    value_set_text(variables, "name", place->path);
    value_set(variables, "source",
              texts_value_or_null(arena, place->source ? place->source->url : NULL));
    value_set(variables, "user", texts_value_or_null(arena, place->wanted.user));
    value_set(variables, "group", texts_value_or_null(arena, place->wanted.group));
    value_set(variables, "mode",
              mode < 0 ? value_null(arena) : attrs_mode_text(arena, (mode_t)mode));
    struct value *accumulators = accumulated_for(state, place->path, false);
    if (accumulators)
        value_set(variables, "accumulator", accumulators);
    return templating_variables(templating, variables);
}

int place_take_source(struct state *state, struct placement *place, struct source *source,
                      const struct value *template, const struct templating *templating,
                      bool keep_mode, struct error *err) {
    place->source = source;
    if (keep_mode && (place->wanted.attrs.mode = source_mode(state->ctx, source, err)) < 0)
        return -1;
    const char *engine = templating_engine(state->arena, template);
    if (!engine || !place_needs_content(place))
        return 0;
    return source_text(state->ctx, source, engine, place_variables(state, place, templating),
                       &place->text, err);
}

static bool is_streamed(const struct placement *place) {
    return place->source && !place->text.data;
}

/* The next two return 1 and report a diff if `fd` does not hold the content, else 0, or -1. */
static int compare_text(const struct placement *place, int fd, struct value *expected,
                        struct error *err) {
    CLEANUP(buf_free) struct buf old = {0};
    size_t enough = place->text.len > DIFF_MAX_BYTES ? place->text.len : DIFF_MAX_BYTES;
    if (file_read_fd(fd, enough, &old, err) < 0 && err->code != EFBIG)
        return error_wrap(err, "reading %s", place->path);
    if (str_equal(buf_str(&old), place->text))
        return 0;
    value_set(expected, "diff",
              place->diff ? place->diff
                          : diff_value(expected->map.arena, buf_str(&old), place->text,
                                       place->options.show_changes));
    return 1;
}

static int compare_source(struct state *state, const struct placement *place, int fd,
                          struct value *expected, struct error *err) {
    int same = source_matches(state->ctx, place->source, fd, (uint64_t)place->status.st_size, err);
    if (same != 0)
        return same < 0 ? -1 : 0;
    CLEANUP(closep) int source = source_open(state->ctx, place->source, NULL, err);
    if (source < 0)
        return -1;
    CLEANUP(buf_free) struct buf before = {0};
    CLEANUP(buf_free) struct buf after = {0};
    bool show = place->options.show_changes;
    if (show && (diff_read(fd, &before, err) < 0 || diff_read(source, &after, err) < 0))
        return error_wrap(err, "comparing %s with %s", place->path, place->source->url);
    value_set(expected, "diff", diff_value(state->arena, buf_str(&before), buf_str(&after), show));
    return 1;
}

static int compare(struct state *state, const struct placement *place, struct value *expected,
                   struct error *err) {
    if (S_ISLNK(place->status.st_mode)) {
        value_set_text(expected, "diff", "Replace symbolic link with regular file");
        return 1;
    }
    if (!S_ISREG(place->status.st_mode))
        return error_set(err, "%s is not a regular file", place->path);
    CLEANUP(closep) int fd = open(place->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return error_errno(err, "reading %s", place->path);
    return is_streamed(place) ? compare_source(state, place, fd, expected, err)
                              : compare_text(place, fd, expected, err);
}

/* As far as that can be told without a transfer. */
static int check_source_exists(struct state *state, struct source *source, struct error *err) {
    if (source->kind == SOURCE_REMOTE)
        return source_learn_hash(state->ctx, source, err);
    return source_mode(state->ctx, source, err) < 0 ? -1 : 0;
}

int place_inspect(struct state *state, struct placement *place, struct value *expected,
                  struct error *err) {
    if (!place->exists) {
        if (is_streamed(place) && check_source_exists(state, place->source, err) < 0)
            return STATE_FAILED;
        place->rewrite = true;
        value_set_text(expected, "newfile", place->path);
        return STATE_PENDING;
    }
    if (place->replace && (place->source || place->text.data)) {
        int differs = compare(state, place, expected, err);
        if (differs < 0)
            return STATE_FAILED;
        place->rewrite = differs;
    }
    wanted_describe(&place->wanted, &place->status, expected);
    return expected->map.len ? STATE_PENDING : STATE_GOOD;
}

/* Writes the content to `to`. `source` is open if the content is streamed. */
static int pour(const struct placement *place, int source, int to, struct error *err) {
    if (source >= 0 && lseek(source, 0, SEEK_SET) < 0)
        return error_errno(err, "reading %s", place->source->url);
    if ((source >= 0 ? file_copy_fd(source, to, err) : file_write_all(to, place->text, err)) < 0)
        return error_wrap(err, "writing %s", place->path);
    return 0;
}

static int run_check(struct state *state, const char *line, const char *path, struct error *err) {
    struct value *words = command_split(state->arena, str_of(line), err);
    if (!words)
        return error_wrap(err, "check_cmd");
    if (!words->list.len) /* Or else the file itself would be run. */
        return 0;
    value_append(words, value_text(state->arena, path));
    struct command_options options = {.redirect_stderr = true, .rstrip = true};
    struct command_result result;
    if (command_run(state->ctx, words, &options, &result, err) < 0)
        return error_wrap(err, "check_cmd");
    if (result.retcode != 0)
        return error_set(err, "check_cmd execution failed with code %d%s%s", result.retcode,
                         result.out->str.len ? "\n" : "", result.out->str.data);
    return 0;
}

/* The check gets a file away from the real one, which a daemon might otherwise pick up. */
static int check_content(struct state *state, const struct placement *place, int source,
                         struct error *err) {
    const struct place_options *options = &place->options;
    const char *ending = options->tmp_ext ? options->tmp_ext : "";
    const char *folder = options->tmp_dir && *options->tmp_dir ? options->tmp_dir : P_tmpdir;
    char *path = arena_printf(state->arena, "%s/check.XXXXXX%s", folder, ending);
    int fd = mkostemps(path, (int)strlen(ending), O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "making a file for check_cmd in %s", folder);
    int result = pour(place, source, fd, err);
    close(fd);
    /* It stays private, but a check may go by its owner or run it. */
    struct attrs attrs = place->wanted.attrs;
    if (attrs.mode != ATTRS_ANY_MODE)
        attrs.mode &= S_IRWXU;
    if (result == 0)
        result = attrs_apply(path, attrs, false, err);
    for (size_t i = 0; result == 0 && i < options->check_cmd.len; i++)
        result = run_check(state, options->check_cmd.items[i], path, err);
    unlink(path);
    return result;
}

static int back_up(struct state *state, const struct placement *place, struct error *err) {
    const struct conf *conf = state->ctx->conf;
    const char *kind = place->options.backup;
    if (!kind || !*kind)
        kind = value_get_text(conf->settings, "backup_mode", "");
    if (!place->exists || !S_ISREG(place->status.st_mode) ||
        (strcmp(kind, "minion") != 0 && strcmp(kind, "both") != 0))
        return 0;
    int64_t now_us = clock_wall_us();
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%a_%b_%d_%H:%M:%S",
             localtime_r(&(time_t){now_us / 1000000}, &parts));
    const char *copy = arena_printf(state->arena, "%s/file_backup%s_%s_%06d_%d", conf->cachedir,
                                    tree_normalize(state->arena, place->path), stamp,
                                    (int)(now_us % 1000000), parts.tm_year + 1900);
    CLEANUP(closep) int fd = open(place->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(err, "backing up %s", place->path);
    if (tree_make_folders(tree_dirname(state->arena, copy), ATTRS_PRIVATE_FOLDER, err) < 0)
        return -1;
    return writer_put_file(copy, fd, attrs_of(&place->status), err);
}

/* Whatever can be refused comes before the first change to the machine. */
static int write_content(struct state *state, const struct placement *place, struct error *err) {
    CLEANUP(closep) int source = -1;
    if (is_streamed(place) && (source = source_open(state->ctx, place->source, NULL, err)) < 0)
        return -1;
    if (place->options.check_cmd.len && check_content(state, place, source, err) < 0)
        return -1;
    struct attrs attrs = place->wanted.attrs;
    struct attrs folder = {attrs.uid, attrs.gid,
                           file_state_folder_mode(place->dir_mode, attrs.mode)};
    if (!place->exists &&
        file_state_parent(state->arena, place->path, place->options.makedirs, folder, err) < 0)
        return -1;
    CLEANUP(writer_close) struct writer writer = {0};
    if (writer_open(&writer, place->path, place->follow, err) < 0 ||
        pour(place, source, writer.fd, err) < 0 || back_up(state, place, err) < 0)
        return -1;
    return writer_commit(&writer, attrs, err);
}

/* Salt reports how a new file differs from the private temporary one that it starts as. */
static struct value *describe_new(struct state *state, const struct placement *place) {
    struct value *changes = value_map(state->arena);
    if (place->source || place->text.data)
        value_set_text(changes, "diff", "New file");
    else
        value_set(changes, "new", value_printf(state->arena, "file %s created", place->path));
    struct wanted wanted = place->wanted;
    if (place->source && wanted.attrs.mode == ATTRS_ANY_MODE)
        wanted.attrs.mode = (int)attrs_masked(DEFFILEMODE);
    struct stat start = {.st_uid = geteuid(), .st_gid = getegid(), .st_mode = S_IFREG | 0600};
    wanted_describe(&wanted, &start, changes);
    return changes;
}

struct value *place_apply(struct state *state, struct placement *place, struct value *expected,
                          struct error *err) {
    if (wanted_insist(&place->wanted, err) < 0)
        return NULL;
    int result = place->rewrite ? write_content(state, place, err)
                                : attrs_apply(place->path, place->wanted.attrs, place->follow, err);
    if (result < 0)
        return NULL;
    return place->exists ? expected : describe_new(state, place);
}

int place_state_inspect(struct state *state, struct placement *place, struct error *err) {
    state->plan = place;
    int verdict = place_inspect(state, place, state->expected, err);
    if (verdict == STATE_PENDING)
        return state_pending(state, "The file %s is set to be changed", place->path);
    return verdict < 0 ? -1 : state_good(state, "File %s is in the correct state", place->path);
}

int place_state_apply(struct state *state, UNUSED const void *args, struct error *err) {
    struct placement *place = state->plan;
    struct value *changes = place_apply(state, place, state->expected, err);
    if (!changes)
        return STATE_FAILED;
    state->changes = changes;
    return state_good(state, "File %s updated", place->path);
}
