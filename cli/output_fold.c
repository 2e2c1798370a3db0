/* --out=fold: each distinct result once, under the range of names that gave it. */
#include "agent/fs/diff.h"
#include "cli/outputters.h"
#include "ops/fold.h"

struct folding {
    struct arena *arena;
    struct fold *fold;
    const struct outputter *form; /* For each group's value. */
};

static bool is_by_name(const struct value *data) {
    for (size_t i = 0; data->type == VALUE_MAP && i < data->map.len; i++)
        if (data->map.entries[i].key->type != VALUE_STR)
            return false;
    return data->type == VALUE_MAP;
}

void format_fold(struct output *out, struct value *data) {
    if (!is_by_name(data)) {
        format_nested(out, data);
        return;
    }
    if (!out->folding) {
        struct arena *arena = arena_new();
        out->folding = arena_alloc(arena, sizeof *out->folding);
        *out->folding = (struct folding){.arena = arena, .fold = fold_new(arena)};
    }
    out->folding->form = out->suggested ?: out->folding->form;
    for (size_t i = 0; i < data->map.len; i++)
        fold_add(out->folding->fold, data->map.entries[i].key->str, data->map.entries[i].value,
                 out->failed);
}

static struct value *labelled(struct arena *arena, const struct fold_group *group,
                              struct value *label) {
    struct value *data = value_map(arena);
    value_put(data, label, group->value);
    return data;
}

/* The group's lines with no name and no colour, for comparing. */
static void add_bare(struct buf *text, const struct output *out, const struct folding *folding,
                     const struct fold_group *group) {
    struct output bare = {.text = *text, .options = out->options, .settings = out->settings};
    bare.timeless = true;
    (folding->form ? folding->form->render : format_nested)(
        &bare, labelled(folding->arena, group, value_text(folding->arena, "")));
    *text = bare.text;
}

static size_t count_lines(struct str text) {
    size_t count = 0;
    for (struct str line; output_next_line(&text, &line);)
        count++;
    return count;
}

/* False if the result is as easy to read whole. The lengths keep the cost to that of `own`. */
static bool find_changes(struct buf *changes, struct str usual, struct str own) {
    if (usual.len > 2 * own.len || own.len > DIFF_MAX_BYTES)
        return false;
    diff_add(changes, usual, own);
    if (changes->len)
        buf_consume(changes, strlen(DIFF_HEAD));
    return changes->len && count_lines(buf_str(changes)) < count_lines(own);
}

static void add_changes(struct output *out, struct str label, size_t majority, struct str changes) {
    output_color(out, out->failed ? COLOR_RED : COLOR_CYAN);
    output_add_text(out, label);
    buf_printf(&out->text, ", against the first %zu", majority);
    output_color(out, COLOR_NONE);
    buf_add_text(&out->text, ":\n");
    for (struct str line; output_next_line(&changes, &line);) {
        char mark = line.data[0];
        output_color(out, mark == '-' ? COLOR_RED : mark == '+' ? COLOR_GREEN : COLOR_NONE);
        buf_add(&out->text, mark == '@' ? STR("    ...") : line);
        output_color(out, COLOR_NONE);
        buf_add_char(&out->text, '\n');
    }
}

static void add_groups(struct output *out, const struct folding *folding) {
    CLEANUP(buf_free) struct buf usual = {0}, own = {0}, changes = {0};
    size_t count;
    struct fold_group *const *groups = fold_finish(folding->fold, &count);
    if (count > 1 && groups[0]->len > 1)
        add_bare(&usual, out, folding, groups[0]);
    for (size_t i = 0; i < count; i++) {
        const struct fold_group *group = groups[i];
        struct value *label =
            group->len > 1 ? value_printf(folding->arena, "%s (%zu)", group->hosts.data, group->len)
                           : value_str(folding->arena, group->hosts);
        own.len = changes.len = 0;
        if (i > 0 && usual.len)
            add_bare(&own, out, folding, group);
        out->failed = group->failed;
        if (own.len && find_changes(&changes, buf_str(&usual), buf_str(&own)))
            add_changes(out, label->str, groups[0]->len, buf_str(&changes));
        else
            output_print(out, folding->form, labelled(folding->arena, group, label), group->failed);
    }
}

void format_fold_finish(struct output *out) {
    const struct outputter *chosen = out->chosen;
    out->chosen = NULL;
    out->timeless = true;
    add_groups(out, out->folding);
    out->timeless = false;
    out->chosen = chosen;
    arena_free(out->folding->arena);
    out->folding = NULL;
}
