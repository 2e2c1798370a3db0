/* rsync: a folder that follows another. */
#include "agent/fs/tree.h"
#include "agent/state.h"
#include "agent/system/program.h"
#include "agent/system/texts.h"

struct rsync_args {
    const char *name, *source, *passwordfile, *excludefrom;
    struct arg_texts exclude, additional_opts;
    bool delete, force, update, prepare;
};

static const struct arg_spec synchronized_spec[] = {
    ARG(struct rsync_args, name, ARG_TEXT, "The destination."),
    ARG(struct rsync_args, source, ARG_TEXT, "The source, as rsync takes it.", .required = true),
    ARG(struct rsync_args, delete, ARG_BOOL, "Delete what the source does not have."),
    ARG(struct rsync_args, force, ARG_BOOL, "Pass --force, and need no destination."),
    ARG(struct rsync_args, update, ARG_BOOL, "Leave files that are newer at the destination."),
    ARG(struct rsync_args, passwordfile, ARG_TEXT, "A file with the password of an rsync server."),
    ARG(struct rsync_args, exclude, ARG_TEXTS, "Patterns to leave out."),
    ARG(struct rsync_args, excludefrom, ARG_TEXT, "A file of such patterns."),
    ARG(struct rsync_args, prepare, ARG_BOOL, "Make the destination."),
    ARG(struct rsync_args, additional_opts, ARG_TEXTS, "More options for rsync."),
    ARG_REFUSE("dryrun"),
    {0},
};

static struct program *rsync(struct state *state, const struct rsync_args *args, bool dry) {
    struct program *tool = program_new(state->ctx, "rsync", "-az", NULL);
    program_add_if(tool, args->delete, "--delete");
    program_add_if(tool, args->force, "--force");
    program_add_if(tool, args->update, "--update");
    program_add_option(tool, "--password-file", args->passwordfile);
    program_add_option(tool, "--exclude-from", args->excludefrom);
    for (size_t i = 0; i < args->exclude.len; i++)
        program_add_option(tool, "--exclude", args->exclude.items[i]);
    for (size_t i = 0; i < args->additional_opts.len; i++)
        program_add(tool, args->additional_opts.items[i], NULL);
    program_add_if(tool, dry, "--dry-run");
    program_add(tool, "--out-format=item %i %n", "--", args->source, args->name, NULL);
    return tool;
}

/* Fills `changes` from rsync's list, unless that is empty. */
static bool summarize(struct arena *arena, struct str rest, struct value *changes) {
    struct value *copied = value_list(arena), *deleted = value_list(arena);
    for (struct str line, word; str_next_field(&rest, '\n', &line);)
        if (texts_next_word(&line, &word) && str_is(word, "item") && texts_next_word(&line, &word))
            value_append(str_is(word, "*deleting") ? deleted : copied,
                         value_str(arena, str_trim(line)));
    const struct value *lists[] = {copied, deleted};
    for (size_t i = 0; i < COUNT_OF(lists) && copied->list.len + deleted->list.len; i++) {
        const char *names = texts_join(arena, texts_union(arena, lists[i], NULL), "\n");
        value_set_text(changes, i ? "deleted" : "copied", *names ? names : "N/A");
    }
    return changes->map.len;
}

/* Only rsync can tell whether there is work, so a real run does not ask it twice. */
static int synchronized_rehearse(struct state *state, const void *args, struct error *err) {
    struct program *tool = rsync(state, args, true);
    if (program_run(tool, err) < 0)
        return state_pending(state, "%s would be synchronized, unless %s", state->name, err->text);
    if (summarize(state->arena, tool->result.out->str, state->expected))
        return state_pending(state, "%s would be synchronized", state->name);
    return state_good(state, "%s is in step", state->name);
}

static int synchronized_inspect(UNUSED struct state *state, const void *raw, struct error *err) {
    if (str_starts_with(str_of(((const struct rsync_args *)raw)->source), STR("salt://")))
        return error_set(err, "rsync cannot read salt://; file.recurse can");
    return STATE_PENDING;
}

static int synchronized_apply(struct state *state, const void *raw, struct error *err) {
    const struct rsync_args *args = raw;
    if (!tree_exists(args->name) && !args->force && !args->prepare)
        return error_set(err, "there is no folder %s; prepare would make it", args->name);
    if (args->prepare && tree_make_folders(args->name, ATTRS_ANY, err) < 0)
        return -1;
    struct program *tool = rsync(state, args, false);
    int status = program_run(tool, err);
    bool changed =
        tool->result.out && summarize(state->arena, tool->result.out->str, state->changes);
    if (status < 0)
        return -1;
    return state_good(state, changed ? "%s was synchronized" : "%s is in step", args->name);
}

const struct state_def rsync_states[] = {
    {"rsync.synchronized", synchronized_inspect, synchronized_apply, synchronized_spec,
     .rehearse = synchronized_rehearse, .doc = "Keep a folder in step with another, by rsync."},
    {0},
};
