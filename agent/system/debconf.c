#include "agent/system/debconf.h"

#include "agent/system/texts.h"

struct selection {
    struct str package;
    struct value *answer; /* [question, type, value]. */
};

static bool next_selection(struct arena *arena, struct str *rest, struct selection *selection) {
    for (struct str line, question, type; str_next_field(rest, '\n', &line);) {
        if (!texts_next_word(&line, &selection->package) || *selection->package.data == '#' ||
            !texts_next_word(&line, &question) || !texts_next_word(&line, &type))
            continue;
        selection->answer = value_list(arena);
        value_append(selection->answer, value_str(arena, question));
        value_append(selection->answer, value_str(arena, type));
        value_append(selection->answer, value_str(arena, str_trim(line)));
        return true;
    }
    return false;
}

struct value *debconf_selections(struct function_context *ctx, struct error *err) {
    const char *text = program_output(program_new(ctx, "debconf-get-selections", NULL), err);
    if (!text)
        return NULL;
    struct value *all = value_map(ctx->arena);
    struct selection selection;
    for (struct str rest = str_of(text); next_selection(ctx->arena, &rest, &selection);) {
        if (!value_find_str(all, selection.package))
            value_put(all, value_str(ctx->arena, selection.package), value_list(ctx->arena));
        value_append(value_find_str(all, selection.package), selection.answer);
    }
    return all;
}

const char *debconf_line(struct arena *arena, const char *package, const char *question,
                         const char *type, const char *value, struct error *err) {
    if (program_check_name(package, "a package", "#", err) < 0 ||
        program_check_name(question, "a question", "", err) < 0 ||
        program_check_name(type, "a type of question", "", err) < 0)
        return NULL;
    struct str answer = str_trim(str_of(value));
    if (str_find(answer, STR("\n")) < 0 && !str_ends_with(answer, STR("\\")))
        return arena_printf(arena, "%s %s %s %.*s\n", package, question, type, STR_ARG(answer));
    error_format(err, 0, "the answer to %s must be one line, with no backslash last", question);
    return NULL;
}

void debconf_feed(struct work *work, struct str lines) {
    work_run(work, program_new(work->ctx, "debconf-set-selections", NULL))->options.input = lines;
}

static bool has_answer(const struct value *answers, const struct value *answer) {
    for (size_t i = 0; answers && i < answers->list.len; i++)
        if (value_equal(answers->list.items[i], answer))
            return true;
    return false;
}

int debconf_ensure(struct work *work, struct str lines, struct error *err) {
    const struct value *have = NULL;
    if (!work_lacks(work, "debconf-get-selections") && !(have = debconf_selections(work->ctx, err)))
        return -1;
    struct selection wanted;
    for (struct str rest = lines; next_selection(work->ctx->arena, &rest, &wanted);) {
        if (has_answer(value_find_str(have, wanted.package), wanted.answer))
            continue;
        if (!work_is_pending(work))
            debconf_feed(work, lines);
        bool secret = strcmp(texts_at(wanted.answer, 1), "password") == 0;
        work_note_text(work, texts_at(wanted.answer, 0),
                       secret ? "(password hidden)" : texts_at(wanted.answer, 2));
    }
    return 0;
}
