#include "agent/state.h"

PRINTF_LIKE(2, 0) static void add_line(struct state *state, const char *format, va_list args) {
    const char *line = arena_vprintf(state->arena, format, args);
    state->comment =
        *state->comment ? arena_printf(state->arena, "%s\n%s", state->comment, line) : line;
}

int state_good(struct state *state, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_line(state, format, args);
    va_end(args);
    return STATE_GOOD;
}

int state_pending(struct state *state, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_line(state, format, args);
    va_end(args);
    return STATE_PENDING;
}

void state_comment(struct state *state, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_line(state, format, args);
    va_end(args);
}

void state_warn(struct state *state, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(state->arena, format, args);
    va_end(args);
    value_append(state->warnings, value_text(state->arena, text));
}

void state_add_change(struct value *changes, const char *key, struct value *before,
                      struct value *after) {
    struct arena *arena = changes->map.arena;
    struct value *change = value_map(arena);
    value_set(change, "old", before ? before : value_null(arena));
    value_set(change, "new", after ? after : value_null(arena));
    value_set(changes, key, change);
}

static bool spec_names(const struct arg_spec *spec, const char *argument) {
    for (; spec && spec->type != ARG_END; spec++)
        if (spec->group ? spec_names(spec->group, argument) : strcmp(spec->name, argument) == 0)
            return true;
    return false;
}

bool state_takes(const struct state_def *def, const char *argument) {
    return spec_names(def->args, argument);
}

bool state_takes_any(const struct state_def *def) {
    for (const struct arg_spec *spec = def->args; spec && spec->type != ARG_END; spec++)
        if (spec->type == ARG_KEYWORDS)
            return true;
    return false;
}

static const void *bind_arguments(struct state *state, const struct state_call *call,
                                  struct error *err) {
    struct value *keywords = value_map(state->arena);
    if (state_takes(call->def, "name"))
        value_set_text(keywords, "name", call->name);
    for (size_t i = 0; call->keywords && i < call->keywords->map.len; i++)
        value_put(keywords, call->keywords->map.entries[i].key,
                  call->keywords->map.entries[i].value);
    return args_bind(state->arena, call->def->args, NULL, keywords, state->warnings, err);
}

static int take_steps(struct state *state, const struct state_call *call, struct error *err) {
    const struct state_def *steps = call->react ? call->def->reaction : call->def;
    const void *args = bind_arguments(state, call, err);
    if (!args)
        return STATE_FAILED;
    int verdict = steps->inspect ? steps->inspect(state, args, err) : STATE_PENDING;
    state_step *next = call->dry_run ? steps->rehearse : steps->apply;
    if (verdict != STATE_PENDING || !next)
        return verdict;
    const char *foreseen = state->comment;
    state->comment = "";
    verdict = next(state, args, err);
    if (call->dry_run && verdict == STATE_PENDING && !*state->comment)
        state->comment = foreseen;
    return verdict;
}

struct state_result state_run(struct function_context *ctx, const struct state_call *call) {
    struct arena *arena = ctx->arena;
    struct state state = {.ctx = ctx,
                          .arena = arena,
                          .name = call->name,
                          .id = call->id,
                          .triggers = call->triggers ? call->triggers : value_list(arena),
                          .dependents = call->dependents ? call->dependents : value_list(arena),
                          .required = call->required,
                          .call = call,
                          .expected = value_map(arena),
                          .changes = value_map(arena),
                          .comment = "",
                          .warnings = value_list(arena)};
    struct error err;
    err.text[0] = '\0';
    /* A function that a state calls may set the retcode, but only the verdict counts. */
    int retcode = ctx->retcode, verdict = take_steps(&state, call, &err);
    ctx->retcode = retcode;
    if (verdict == STATE_FAILED && *err.text)
        state_comment(&state, "%s", err.text);
    return (struct state_result){verdict,
                                 state.shown_name ? state.shown_name
                                                  : value_text(arena, call->name),
                                 verdict == STATE_PENDING ? state.expected : state.changes,
                                 state.warnings,
                                 state.comment,
                                 state.jid};
}
