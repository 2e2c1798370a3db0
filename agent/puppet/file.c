/* file, concat and concat::fragment. */
#include "agent/puppet/resource.h"

#include "agent/fs/mode.h"
#include "agent/fs/source.h"
#include "agent/fs/tree.h"
#include "agent/system/texts.h"
#include "base/glob.h"
#include "render/puppet/environment.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

static bool is(const char *text, const char *word) {
    return text && strcmp(text, word) == 0;
}

static mode_t mode_at(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mode : 0;
}

/* The first that exists, as a path or a web address. NULL with an error if none does. */
static const char *find_source(const struct puppet_turn *turn) {
    const struct value *sources = puppet_items(turn, "source");
    for (size_t i = 0; i < sources->list.len; i++) {
        const char *source = texts_at(sources, i);
        if (strncmp(source, "puppet:", 7) == 0)
            source = puppet_source_path(turn->arena, turn->run->module_path, source);
        else if (strncmp(source, "file://", 7) == 0)
            source += 7;
        if (source && (source[0] != '/' || tree_exists(source)))
            return source;
    }
    error_format(turn->err, 0, "there is no source %s", texts_join(turn->arena, sources, " or "));
    return NULL;
}

/* Whoever may read a folder may also enter it, if its mode is a number. */
static struct value *attributes(const struct puppet_turn *turn, const char *path, mode_t kind) {
    struct value *arguments = puppet_arguments(turn, "owner:user group");
    const char *text = puppet_text(turn, "mode", NULL);
    mode_t present = mode_at(path);
    if ((present & S_IFMT) != kind)
        present = kind | attrs_masked(kind == S_IFDIR ? 0777 : 0666);
    int mode = text && kind != S_IFLNK ? mode_from_text(text, present, turn->err) : -1;
    if (mode >= 0 && kind == S_IFDIR && isdigit((unsigned char)text[0]))
        mode |= (mode & 0444) >> 2;
    if (mode >= 0)
        value_set(arguments, "mode", attrs_mode_text(turn->arena, (mode_t)mode));
    return arguments;
}

/* The command gets the new content's file in place of a %. */
static void add_validation(const struct puppet_turn *turn, struct value *arguments) {
    CLEANUP(buf_free) struct buf line = {0};
    const char *command = puppet_text(turn, "validate_cmd", NULL);
    buf_add_text(&line, "/bin/sh -c '");
    for (const char *at = command; at && *at; at++)
        buf_add(&line, *at == '%' ? STR("$0") : *at == '\'' ? STR("'\\''") : str_bytes(at, 1));
    if (command)
        value_set(arguments, "check_cmd", value_printf(turn->arena, "%s'", buf_text(&line)));
}

/* With `replace => false`, whatever else is there stays. */
static bool is_spared(const struct puppet_turn *turn, const char *path, mode_t kind) {
    mode_t mode = mode_at(path);
    return mode && (mode & S_IFMT) != kind && !puppet_flag(turn, "replace", true);
}

static int clear_folder(struct puppet_turn *turn, const char *path) {
    return S_ISDIR(mode_at(path)) && puppet_flag(turn, "force", false)
               ? puppet_call(turn, "file.absent", path, NULL)
               : 0;
}

/* No diff is reported, as in Puppet: the content may be a secret. */
static int keep_file(struct puppet_turn *turn, const char *path, const char *source,
                     const struct value *content) {
    struct value *arguments = attributes(turn, path, S_IFREG);
    if (is_spared(turn, path, S_IFREG))
        return 0;
    if (source)
        value_set_text(arguments, "source", source);
    if (content) {
        value_set_str(arguments, "contents", args_as_str(turn->arena, content));
        value_set_bool(arguments, "verbatim", true);
    }
    if (puppet_given(turn, "checksum_value"))
        value_set(arguments, "source_hash", puppet_given(turn, "checksum_value"));
    else if (source)
        value_set_bool(arguments, "skip_verify", true);
    value_set_bool(arguments, "replace", (source || content) && puppet_flag(turn, "replace", true));
    value_set_bool(arguments, "follow_symlinks", false);
    value_set_bool(arguments, "show_changes", false);
    add_validation(turn, arguments);
    return clear_folder(turn, path) < 0 ? -1 : puppet_call(turn, "file.managed", path, arguments);
}

static int keep_link(struct puppet_turn *turn, const char *path, const char *target) {
    struct value *arguments = attributes(turn, path, S_IFLNK);
    if (mode_at(path) && !puppet_flag(turn, "replace", true))
        return 0;
    value_set_text(arguments, "target", target);
    value_set_bool(arguments, "force",
                   !S_ISDIR(mode_at(path)) || puppet_flag(turn, "force", false));
    return puppet_call(turn, "file.symlink", path, arguments);
}

static int keep_away(struct puppet_turn *turn, const char *path) {
    if (!S_ISDIR(mode_at(path)) || puppet_flag(turn, "force", false))
        return puppet_call(turn, "file.absent", path, NULL);
    state_warn(turn->state, "The folder %s is not removed without force => true", path);
    return 0;
}

static bool is_ignored(const struct puppet_turn *turn, const char *name) {
    const struct value *patterns = puppet_items(turn, "ignore");
    for (size_t i = 0; i < patterns->list.len; i++)
        if (glob_matches(texts_at(patterns, i), name))
            return true;
    return false;
}

static int keep_folder(struct puppet_turn *turn, const char *path, const char *source,
                       int64_t depth);

/* `source` is NULL for what is only here. A link that is found here is never followed. */
static int keep_member(struct puppet_turn *turn, const char *path, const char *source,
                       int64_t depth) {
    const struct value *managed = value_get(turn->run->managed, path);
    mode_t mode = mode_at(source ?: path);
    if (value_truthy(managed) || is_ignored(turn, tree_basename(path)))
        return 0;
    if (!source && !managed && puppet_flag(turn, "purge", false) &&
        (!S_ISDIR(mode) || puppet_flag(turn, "force", false)))
        return puppet_call(turn, "file.absent", path, NULL);
    if (S_ISDIR(mode))
        return keep_folder(turn, path, source, depth);
    if (S_ISLNK(mode) && source) {
        const char *target = tree_read_link(turn->arena, source, turn->err);
        return target ? keep_link(turn, path, target) : -1;
    }
    return S_ISREG(mode) ? keep_file(turn, path, source, NULL) : 0;
}

static int keep_folder(struct puppet_turn *turn, const char *path, const char *source,
                       int64_t depth) {
    struct value *arguments = attributes(turn, path, S_IFDIR), *theirs = value_list(turn->arena),
                 *ours = theirs;
    const char *recurse = puppet_text(turn, "recurse", "false");
    int64_t limit = PATH_MAX / 2;
    str_to_int(str_of(puppet_text(turn, "recurselimit", "")), &limit);
    value_set_bool(arguments, "force", true);
    if (is_spared(turn, path, S_IFDIR))
        return 0;
    if (puppet_call(turn, "file.directory", path, arguments) < 0)
        return -1;
    if (is(recurse, "false") || depth >= limit)
        return 0;
    if ((source && !(theirs = tree_names(turn->arena, source, turn->err))) ||
        (!is(recurse, "remote") && S_ISDIR(mode_at(path)) &&
         !(ours = tree_names(turn->arena, path, turn->err))))
        return -1;
    const struct value *names = texts_union(turn->arena, theirs, ours);
    for (size_t i = 0; i < names->list.len; i++) {
        const char *from = source ? tree_join(turn->arena, source, texts_at(names, i)) : NULL;
        if (keep_member(turn, tree_join(turn->arena, path, texts_at(names, i)),
                        from && tree_exists(from) ? from : NULL, depth + 1) < 0)
            return -1;
    }
    return 0;
}

/* What `present`, or no `ensure` at all, comes to. NULL for nothing to do. */
static const char *implied_kind(const struct puppet_turn *turn, const char *path,
                                const char *source) {
    mode_t mode = mode_at(path);
    if (puppet_says(turn, "ensure", "present") && mode && !S_ISREG(mode) &&
        !puppet_given(turn, "target"))
        return S_ISDIR(mode) ? "directory" : NULL;
    if (source || puppet_given(turn, "content"))
        return source && tree_is_folder(source) ? "directory" : "file";
    if (puppet_given(turn, "target"))
        return "link";
    if (S_ISDIR(mode) || S_ISREG(mode))
        return S_ISDIR(mode) ? "directory" : "file";
    return !mode && puppet_given(turn, "ensure") ? "file" : NULL;
}

/* What the catalog manages under the link is spared under the other name too. */
static const char *behind_link(const struct puppet_turn *turn, const char *link) {
    const char *real = tree_resolve(turn->arena, link),
               *inside = arena_printf(turn->arena, "%s/", link);
    struct value *managed = turn->run->managed;
    for (size_t i = 0, count = managed->map.len; tree_is_folder(real) && i < count; i++) {
        struct value_entry entry = managed->map.entries[i];
        if (str_starts_with(entry.key->str, str_of(inside)))
            value_set(managed, tree_join(turn->arena, real, entry.key->str.data + strlen(inside)),
                      entry.value);
    }
    return real;
}

static int apply_file(struct puppet_turn *turn) {
    const char *path = puppet_path_of(turn->arena, turn->step), *source = NULL;
    const char *ensure = puppet_text(turn, "ensure", "present");
    if (is(ensure, "absent") || is(ensure, "false"))
        return keep_away(turn, path);
    if (puppet_given(turn, "source") && !(source = find_source(turn)))
        return -1;
    if (puppet_says(turn, "links", "follow") && S_ISLNK(mode_at(path)) &&
        !puppet_given(turn, "target") && !strchr(ensure, '/'))
        path = behind_link(turn, path);
    if (is(ensure, "present") && !(ensure = implied_kind(turn, path, source)))
        return 0;
    if (is(ensure, "directory") || (source && tree_is_folder(source)))
        return keep_folder(turn, path, source && tree_is_folder(source) ? source : NULL, 0);
    if (is(ensure, "file"))
        return keep_file(turn, path, source, puppet_given(turn, "content"));
    return keep_link(turn, path, is(ensure, "link") ? puppet_text(turn, "target", "") : ensure);
}

static int check_file(struct puppet_turn *turn) {
    const struct value *mode = puppet_given(turn, "mode"), *content = puppet_given(turn, "content");
    const char *ensure = puppet_text(turn, "ensure", "file");
    if (puppet_path_of(turn->arena, turn->step)[0] != '/')
        return error_set(turn->err, "its path must be absolute");
    if (!!content + !!puppet_given(turn, "source") + !!puppet_given(turn, "target") > 1)
        return error_set(turn->err, "it takes only one of content, source and target");
    if ((mode && mode->type != VALUE_STR) || (content && content->type != VALUE_STR))
        return error_set(turn->err, "its mode and its content must be Strings");
    if (is(ensure, "link") && !puppet_given(turn, "target"))
        return error_set(turn->err, "a link needs a target");
    if (!strchr(ensure, '/') &&
        puppet_check_choice(turn, "ensure", "present absent false file directory link") < 0)
        return -1;
    return mode && mode_from_text(mode->str.data, 0, turn->err) < 0
               ? -1
               : puppet_check_choice(turn, "recurse", "true false remote");
}

struct fragment {
    const struct puppet_step *step;
    const char *order;
    int64_t number;
};

static int compare_fragments(const void *left, const void *right) {
    const struct fragment *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number) ?: strcmp(a->order, b->order) ?: strcmp(a->step->title, b->step->title);
}

static int add_fragment(struct puppet_turn turn, struct buf *whole) {
    struct source source;
    struct str text = str_of("");
    const char *url = puppet_given(&turn, "source") ? find_source(&turn) : "";
    if (puppet_given(&turn, "content"))
        text = args_as_str(turn.arena, puppet_given(&turn, "content"));
    else if (!url || source_named(turn.state->ctx, url, NULL, &source, turn.err) < 0 ||
             source_text(turn.state->ctx, &source, NULL, NULL, &text, turn.err) < 0)
        return error_wrap(turn.err, "the fragment %s", turn.step->title);
    buf_add(whole, text);
    return 0;
}

static struct fragment *sorted_fragments(const struct puppet_turn *turn) {
    const struct value *steps = turn->step->fragments;
    struct fragment *all = arena_array(turn->arena, steps->list.len, sizeof *all);
    for (size_t i = 0; i < steps->list.len; i++) {
        struct puppet_turn own = {.arena = turn->arena, .step = steps->list.items[i]->object.data};
        all[i] = (struct fragment){own.step, .order = puppet_text(&own, "order", "10")};
        if (is(puppet_text(turn, "order", NULL), "numeric") &&
            !str_to_int(str_of(all[i].order), &all[i].number))
            all[i].number = INT64_MAX;
    }
    qsort(all, steps->list.len, sizeof *all, compare_fragments);
    return all;
}

static int apply_concat(struct puppet_turn *turn) {
    CLEANUP(buf_free) struct buf whole = {0};
    const char *path = puppet_path_of(turn->arena, turn->step),
               *warning = puppet_text(turn, "warn", "false");
    const struct fragment *fragments = sorted_fragments(turn);
    if (is(puppet_text(turn, "ensure", NULL), "absent"))
        return keep_away(turn, path);
    if (!is(warning, "false"))
        buf_add_text(&whole, is(warning, "true")
                                 ? "# This file is managed by Puppet. DO NOT EDIT.\n"
                                 : warning);
    for (size_t i = 0; i < turn->step->fragments->list.len; i++) {
        struct puppet_turn own = *turn;
        own.step = fragments[i].step;
        if (add_fragment(own, &whole) < 0)
            return -1;
        if (puppet_flag(turn, "ensure_newline", false) &&
            !str_ends_with(buf_str(&whole), STR("\n")))
            buf_add_char(&whole, '\n');
    }
    return keep_file(turn, path, NULL, value_str(turn->arena, buf_str(&whole)));
}

static int check_concat(struct puppet_turn *turn) {
    return puppet_check_choice(turn, "format", "plain") < 0 ? -1 : check_file(turn);
}

static int apply_fragment(struct puppet_turn *turn UNUSED) {
    return 0;
}

static int check_fragment(struct puppet_turn *turn) {
    if (!puppet_given(turn, "target") ||
        !puppet_given(turn, "content") == !puppet_given(turn, "source"))
        return error_set(turn->err, "it needs a target, and either content or a source");
    return 0;
}

#define WITHOUT_EFFECT " backup checksum show_diff selinux_ignore_defaults"

const struct puppet_type puppet_file = {
    {"file", "path",
     "path ensure content source target owner group mode replace force recurse recurselimit purge "
     "ignore links validate_cmd checksum_value" WITHOUT_EFFECT},
    apply_file,
    check_file};
const struct puppet_type puppet_concat = {{"concat", "path",
                                           "path ensure owner group mode warn order ensure_newline "
                                           "replace validate_cmd force format" WITHOUT_EFFECT},
                                          apply_concat,
                                          check_concat};
const struct puppet_type puppet_fragment = {
    {"concat::fragment", NULL, "target content source order"}, apply_fragment, check_fragment};
