/* selinux: the contexts that the policy gives to files, and those that files have. */
#include "agent/ensure.h"
#include "agent/system/texts.h"

struct fcontext_args {
    const char *sel_type, *filetype, *sel_user, *sel_level;
    bool recursive;
};

#define RULE(needed)                                                                               \
    ARG(struct fcontext_args, sel_type, ARG_TEXT, "The context's type.", .required = (needed)),    \
        ARG(struct fcontext_args, filetype, ARG_TEXT, "One of a, f, d, c, b, s, l and p.",         \
            .fallback = "a"),                                                                      \
        ARG(struct fcontext_args, sel_user, ARG_TEXT, "The context's user."),                      \
        ARG(struct fcontext_args, sel_level, ARG_TEXT, "The context's level.")

static const struct arg_spec present_spec[] = {RULE(true), {0}};
static const struct arg_spec absent_spec[] = {RULE(false), {0}};
static const struct arg_spec applied_spec[] = {
    ARG(struct fcontext_args, recursive, ARG_BOOL, "Also all that lies below it."), {0}};

static const char *const filetypes[][2] = {
    {"a", "all files"},    {"f", "regular file"}, {"d", "directory"},     {"c", "character device"},
    {"b", "block device"}, {"s", "socket"},       {"l", "symbolic link"}, {"p", "named pipe"}};

/* The parts of "user:role:type:level". A level may hold colons. */
static struct value *read_context(struct arena *arena, struct str text) {
    static const char *const parts[] = {"sel_user", "sel_role", "sel_type"};
    struct value *context = value_map(arena);
    struct str part;
    for (size_t i = 0; i < COUNT_OF(parts) && str_next_field(&text, ':', &part); i++)
        value_set_str(context, parts[i], part);
    value_set_str(context, "sel_level", text);
    return context;
}

/* The context of the last rule for the state's pattern. Empty for none. */
static struct value *find_rule(struct state *state, const char *filetype, bool local,
                               struct error *err) {
    const char *text = program_output(
        program_new(state->ctx, "semanage", "fcontext", local ? "-lnC" : "-ln", NULL), err);
    if (!text)
        return NULL;
    struct value *rule = value_map(state->arena);
    struct str pattern = str_of(arena_printf(state->arena, "%s ", state->name));
    for (struct str rest = str_of(text), line; str_next_field(&rest, '\n', &line);) {
        if (!str_starts_with(line, pattern))
            continue;
        line = str_trim(str_slice(line, pattern.len, line.len));
        if (str_starts_with(line, str_of(filetype)))
            rule =
                read_context(state->arena, str_trim(str_slice(line, strlen(filetype), line.len)));
    }
    return rule;
}

static bool has_part(const struct value *rule, const char *part, const char *wanted) {
    return !wanted || value_is_text(value_get(rule, part), wanted);
}

static struct value *by_name(struct state *state, struct value *rule) {
    struct value *map = value_map(state->arena);
    if (rule->map.len)
        value_set(map, state->name, rule);
    return map;
}

static void plan_rule(struct state *state, struct work *work, const struct fcontext_args *args,
                      const char *action) {
    struct program *tool = program_new(state->ctx, "semanage", "fcontext", action, NULL);
    program_add_option(tool, "--ftype", args->filetype);
    if (strcmp(action, "--delete") != 0) {
        program_add_option(tool, "--type", args->sel_type);
        program_add_option(tool, "--seuser", args->sel_user);
        program_add_option(tool, "--range", args->sel_level);
    }
    program_add(work_run(work, tool), "--", state->name, NULL);
}

static int inspect_rule(struct state *state, const struct fcontext_args *args, bool present,
                        struct error *err) {
    struct work *work = ensure_begin(state);
    const char *filetype = NULL;
    for (size_t i = 0; i < COUNT_OF(filetypes); i++)
        filetype = strcmp(args->filetype, filetypes[i][0]) == 0 ? filetypes[i][1] : filetype;
    if (!filetype)
        return error_set(err, "'%s' is not a filetype", args->filetype);
    struct value *have = value_map(state->arena), *wanted = value_map(state->arena);
    if (!work_lacks(work, "semanage") && !(have = find_rule(state, filetype, !present, err)))
        return -1;
    bool matches = have->map.len && has_part(have, "sel_type", args->sel_type) &&
                   has_part(have, "sel_user", args->sel_user) &&
                   has_part(have, "sel_level", args->sel_level);
    if (matches != present)
        plan_rule(state, work, args, !present ? "--delete" : have->map.len ? "--modify" : "--add");
    if (present) {
        value_set_text(wanted, "filetype", filetype);
        value_set_text(wanted, "sel_type", args->sel_type);
    }
    work_note(work, "old", by_name(state, have));
    work_note(work, "new", by_name(state, wanted));
    return ensure_verdict(state, "The policy for %s", state->name);
}

static int present_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_rule(state, args, true, err);
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_rule(state, args, false, err);
}

static struct program *restorecon(struct state *state, const char *flags, bool recursive) {
    struct program *tool = program_new(state->ctx, "restorecon", flags, NULL);
    program_add_if(tool, recursive, "-R");
    program_add(tool, "--", state->name, NULL);
    return tool;
}

/* From "Would relabel PATH from CONTEXT to CONTEXT". Only the parts that differ are noted. */
static void note_relabel(struct state *state, struct work *work, struct str line) {
    const struct value *words = texts_words(state->arena, line);
    size_t count = words->list.len;
    if (count < 7 || strcmp(texts_at(words, count - 4), "from") != 0)
        return;
    struct value *before = read_context(state->arena, words->list.items[count - 3]->str);
    struct value *after = read_context(state->arena, words->list.items[count - 1]->str);
    for (size_t i = before->map.len; i--;) {
        const struct value_entry part = before->map.entries[i];
        if (value_is_text(value_find(after, part.key), part.value->str.data)) {
            value_remove(before, part.key);
            value_remove(after, part.key);
        }
    }
    struct value *names = value_list(state->arena), *changes = value_map(state->arena);
    for (size_t i = 2; i < count - 4; i++)
        value_append(names, words->list.items[i]);
    const char *path = texts_join(state->arena, names, " ");
    state_add_change(changes, path, before, after);
    work_note(work, path, value_get(changes, path));
}

static int applied_inspect(struct state *state, const void *raw, struct error *err) {
    bool recursive = ((const struct fcontext_args *)raw)->recursive;
    struct work *work = ensure_begin(state);
    /* It fails for a path that an earlier state has yet to make. */
    const char *text = program_output(restorecon(state, "-nvF", recursive), err);
    if (!text || strstr(text, "Would relabel"))
        work_run(work, restorecon(state, "-F", recursive));
    for (struct str rest = str_of(text ? text : ""), line; str_next_field(&rest, '\n', &line);)
        note_relabel(state, work, line);
    return ensure_verdict(state, "The context of %s", state->name);
}

const struct state_def selinux_fcontext_states[] = {
    {"selinux.fcontext_policy_present", present_inspect, ensure_apply, present_spec,
     .doc = "Keep a rule that gives a context to the files that a pattern matches."},
    {"selinux.fcontext_policy_absent", absent_inspect, ensure_apply, absent_spec,
     .doc = "Keep such a rule out of the local policy."},
    {"selinux.fcontext_policy_applied", applied_inspect, ensure_apply, applied_spec,
     .doc = "Keep a file in the context that the policy gives it."},
    {0},
};
