/* The states that edit a file. Inspecting is a dry run of the edit, and applying runs it afresh,
 * so that no file stays in memory from one state to the next. */
#include "agent/edit/transforms.h"
#include "agent/fs/source.h"
#include "agent/fs/tree.h"
#include "agent/states/file/accumulated.h"
#include "agent/states/file/common.h"
#include "base/utf8.h"

#include <errno.h>

struct editing {
    struct edit edit;
    struct wanted wanted; /* Only file.line asks for anything. */
    bool may_be_missing, may_create, makedirs;
    bool is_new;
};

static struct editing *begin(struct state *state, struct edit edit) {
    struct editing *editing = state->plan = arena_alloc(state->arena, sizeof *editing);
    *editing = (struct editing){edit, .wanted.attrs = ATTRS_ANY};
    return editing;
}

static int inspect(struct state *state, struct editing *editing, struct error *err) {
    struct edit *edit = &editing->edit;
    struct stat status;
    int found = (edit->path = file_state_path(state, err))
                    ? file_state_examine(edit->path, true, &status, err)
                    : -1;
    if (found < 0)
        return STATE_FAILED;
    if (!found && editing->may_be_missing)
        return state_good(state, "File %s is not present, which is allowed", edit->path);
    editing->is_new = !found;
    edit->create = editing->may_create ? &editing->wanted.attrs : NULL;
    edit->dry_run = true;
    struct value *diff = edit_run(state->arena, edit, err);
    if (!diff)
        return STATE_FAILED;
    if (!found)
        value_set_text(state->expected, "new", edit->path);
    else if (value_truthy(diff))
        value_set(state->expected, "diff", diff);
    if (found)
        wanted_describe(&editing->wanted, &status, state->expected);
    if (!state->expected->map.len)
        return state_good(state, "No changes needed to be made");
    return state_pending(state, "Changes would be made to %s", edit->path);
}

static int apply(struct state *state, UNUSED const void *args, struct error *err) {
    struct editing *editing = state->plan;
    const char *path = editing->edit.path;
    if (wanted_insist(&editing->wanted, err) < 0 ||
        (editing->is_new &&
         file_state_parent(state->arena, path, editing->makedirs, ATTRS_ANY, err) < 0))
        return STATE_FAILED;
    struct stat status;
    if (stat(path, &status) == 0) {
        if (attrs_apply(path, editing->wanted.attrs, true, err) < 0)
            return STATE_FAILED;
        wanted_describe(&editing->wanted, &status, state->changes);
    }
    editing->edit.dry_run = false;
    struct value *diff = edit_run(state->arena, &editing->edit, err);
    if (!diff)
        return STATE_FAILED;
    if (value_truthy(diff))
        value_set(state->changes, "diff", diff);
    else if (editing->is_new)
        value_set_text(state->changes, "new", path);
    return state_good(state, "Changes were made");
}

static int replace_inspect(struct state *state, const void *raw, struct error *err) {
    const struct replace_args *args = raw;
    struct editing *editing = begin(state, replace_edit(state->arena, NULL, args));
    editing->may_be_missing = args->ignore_if_missing;
    return inspect(state, editing, err);
}

static int keyvalue_inspect(struct state *state, const void *raw, struct error *err) {
    const struct keyvalue_args *args = raw;
    struct editing *editing = begin(state, keyvalue_edit(NULL, args));
    editing->may_be_missing = args->ignore_if_missing;
    return inspect(state, editing, err);
}

struct line_state_args {
    struct line_args line;
    bool create;
    struct ownership ownership;
    int file_mode;
};

static const struct arg_spec line_state_spec[] = {
    ARG_INCLUDE(struct line_state_args, line, line_spec),
    ARG(struct line_state_args, create, ARG_BOOL, "Make the file if it is missing."),
    ARG_INCLUDE(struct line_state_args, ownership, ownership_spec),
    ARG(struct line_state_args, file_mode, ARG_MODE, "The file's mode."),
    {0},
};

static int line_inspect(struct state *state, const void *raw, struct error *err) {
    const struct line_state_args *args = raw;
    struct editing *editing = begin(state, line_edit(state->arena, NULL, &args->line));
    editing->wanted = wanted_resolve(state, args->ownership, args->file_mode);
    editing->may_create = args->create;
    return inspect(state, editing, err);
}

struct comment_state_args {
    struct comment_args comment;
    bool ignore_missing;
};

static const struct arg_spec comment_state_spec[] = {
    ARG_INCLUDE(struct comment_state_args, comment, comment_spec),
    ARG(struct comment_state_args, ignore_missing, ARG_BOOL, "A pattern on no line is no failure."),
    {0},
};

static int inspect_comments(struct state *state, const struct comment_state_args *args,
                            bool uncomment, struct error *err) {
    struct comment_args *comment = arena_alloc(state->arena, sizeof *comment);
    *comment = args->comment;
    comment->uncomment = uncomment;
    comment->insist = !args->ignore_missing;
    struct editing *editing = begin(state, comment_edit(state->arena, NULL, comment));
    int verdict = inspect(state, editing, err);
    if (verdict == STATE_PENDING) { /* Salt's shape, for these two states alone. */
        state->expected = value_map(state->arena);
        value_set_text(state->expected, editing->edit.path, "updated");
    }
    return verdict;
}

static int comment_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_comments(state, args, false, err);
}

static int uncomment_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_comments(state, args, true, err);
}

/* Text that comes from files. */
struct borrowing {
    struct value *source, *sources, *source_hashes, *template;
    struct source_options fetching;
    struct templating templating;
};

static const struct arg_spec borrowing_spec[] = {
    ARG(struct borrowing, source, ARG_ANY, "A URL or a path that holds the text."),
    ARG_INCLUDE(struct borrowing, fetching, source_options_spec),
    ARG(struct borrowing, sources, ARG_LIST, "Several, which are all used."),
    ARG(struct borrowing, source_hashes, ARG_LIST, "A source_hash for each of them."),
    ARG(struct borrowing, template, ARG_ANY, "What renders them. False for nothing.",
        .fallback = "jinja"),
    ARG_INCLUDE(struct borrowing, templating, templating_spec),
    {0},
};

static int borrow_one(struct state *state, const struct borrowing *args, const struct value *url,
                      struct value *hash, struct value *texts, struct error *err) {
    struct source_options options = args->fetching;
    options.source_hash = hash;
    options.skip_verify |= !value_truthy(hash); /* Salt asks for no hash in these states. */
    const char *engine = templating_engine(state->arena, args->template);
    struct value *variables = templating_variables(&args->templating, value_map(state->arena));
    struct source source;
    struct str text;
    if (source_find(state->ctx, url, &options, &source, err) < 0 ||
        source_text(state->ctx, &source, engine, variables, &text, err) < 0)
        return -1;
    value_append(texts, value_str(state->arena, utf8_without_bom(text)));
    return 0;
}

/* A list with the text of each source, or NULL. */
static struct value *borrow(struct state *state, const struct borrowing *args, struct error *err) {
    struct value *texts = value_list(state->arena);
    if (value_truthy(args->source) && value_truthy(args->sources)) {
        error_format(err, EINVAL, "give only one of source and sources");
        return NULL;
    }
    if (value_truthy(args->source) &&
        borrow_one(state, args, args->source, args->fetching.source_hash, texts, err) < 0)
        return NULL;
    for (size_t i = 0; args->sources && i < args->sources->list.len; i++) {
        const struct value *hashes = args->source_hashes;
        struct value *hash = hashes && i < hashes->list.len ? hashes->list.items[i] : NULL;
        if (borrow_one(state, args, args->sources->list.items[i], hash, texts, err) < 0)
            return NULL;
    }
    return texts;
}

struct addition_state_args {
    struct value *text;
    bool makedirs, ignore_whitespace, header, show_changes;
    struct borrowing borrowing;
};

#define ADDITION_ROWS                                                                              \
    ARG(struct addition_state_args, text, ARG_LIST,                                                \
        "The text, or a list of texts that are each looked for."),                                 \
        ARG_INCLUDE(struct addition_state_args, borrowing, borrowing_spec),                        \
        ARG(struct addition_state_args, makedirs, ARG_BOOL, "Make missing parent folders."),       \
        ARG(struct addition_state_args, show_changes, ARG_BOOL, "Report a diff.",                  \
            .fallback = "True")

static const struct arg_spec append_spec[] = {
    ADDITION_ROWS,
    ARG(struct addition_state_args, ignore_whitespace, ARG_BOOL,
        "Text that differs only in white space counts as present.", .fallback = "True"),
    {0},
};

static const struct arg_spec prepend_spec[] = {
    ADDITION_ROWS,
    ARG(struct addition_state_args, header, ARG_BOOL,
        "The text counts as present only at the start."),
    {0},
};

static int inspect_addition(struct state *state, const struct addition_state_args *args,
                            struct addition_args how, struct error *err) {
    struct addition_args *addition = arena_alloc(state->arena, sizeof *addition);
    *addition = how;
    if (!(addition->chunks = borrow(state, &args->borrowing, err)))
        return STATE_FAILED;
    if (!addition->chunks->list.len && !(addition->chunks = args->text))
        return error_set(err, "give text, source or sources");
    struct editing *editing = begin(state, (struct edit){NULL, addition_transform, addition,
                                                         .hide_changes = !args->show_changes});
    editing->may_create = true;
    editing->makedirs = args->makedirs;
    return inspect(state, editing, err);
}

static int append_inspect(struct state *state, const void *raw, struct error *err) {
    const struct addition_state_args *args = raw;
    struct addition_args how = {.rule = args->ignore_whitespace ? ADD_UNLESS_SIMILAR
                                                                : ADD_UNLESS_PRESENT};
    return inspect_addition(state, args, how, err);
}

static int prepend_inspect(struct state *state, const void *raw, struct error *err) {
    const struct addition_state_args *args = raw;
    struct addition_args how = {.at_start = true,
                                .rule = args->header ? ADD_UNLESS_HEADER : ADD_UNLESS_SIMILAR};
    return inspect_addition(state, args, how, err);
}

struct block_state_args {
    struct block_args block;
    struct borrowing borrowing;
};

static const struct arg_spec block_state_spec[] = {
    ARG_INCLUDE(struct block_state_args, block, block_spec),
    ARG_INCLUDE(struct block_state_args, borrowing, borrowing_spec),
    {0},
};

static void add_accumulated(struct state *state, struct buf *content) {
    const struct value *all =
        accumulated_for(state, tree_expand_home(state->arena, state->name), true);
    for (size_t i = 0; all && i < all->map.len; i++) {
        const struct value *texts = all->map.entries[i].value;
        for (size_t k = 0; k < texts->list.len; k++) {
            if (content->len)
                buf_add_char(content, '\n');
            buf_add(content, args_as_str(state->arena, texts->list.items[k]));
        }
    }
}

static int block_inspect(struct state *state, const void *raw, struct error *err) {
    const struct block_state_args *args = raw;
    const struct value *texts = borrow(state, &args->borrowing, err);
    if (!texts)
        return STATE_FAILED;
    CLEANUP(buf_free) struct buf content = {0};
    buf_add(&content, args->block.content);
    add_accumulated(state, &content);
    for (size_t i = 0; i < texts->list.len; i++)
        buf_add(&content, texts->list.items[i]->str);
    struct block_args *block = arena_alloc(state->arena, sizeof *block);
    *block = args->block;
    block->content = arena_str(state->arena, buf_str(&content));
    return inspect(state, begin(state, block_edit(state->arena, NULL, block)), err);
}

const struct state_def file_editing_states[] = {
    {"file.append", append_inspect, apply, .args = append_spec,
     .doc = "Add text at the end of a file, unless the file has it."},
    {"file.blockreplace", block_inspect, apply, .args = block_state_spec,
     .doc = "Keep the lines between two markers."},
    {"file.comment", comment_inspect, apply, .args = comment_state_spec,
     .doc = "Comment out the lines that match."},
    {"file.keyvalue", keyvalue_inspect, apply, .args = keyvalue_spec,
     .doc = "Keep the values of keys in a file of KEY=VALUE lines."},
    {"file.line", line_inspect, apply, .args = line_state_spec,
     .doc = "Insert, replace or delete a line."},
    {"file.prepend", prepend_inspect, apply, .args = prepend_spec,
     .doc = "Add text at the start of a file, unless the file has it."},
    {"file.replace", replace_inspect, apply, .args = replace_spec,
     .doc = "Replace the matches of a regular expression."},
    {"file.uncomment", uncomment_inspect, apply, .args = comment_state_spec,
     .doc = "Take the comment mark from the lines that match."},
    {0},
};
