/* Custom functions and states, as rows that stand in for those of the built-in tables. */
#include "agent/content.h"
#include "agent/custom/host.h"
#include "agent/custom/store.h"
#include "agent/system/texts.h"
#include "base/merge.h"

/* Each starts with its row, which is how a call finds the rest. */
struct custom_function {
    struct function_def def;
    struct offer offer;
};

struct custom_state {
    struct state_def def;
    struct offer offer;
};

/* The module checks its own arguments. These rows only tell callers which it has by name. */
static const struct arg_spec *spec_of(struct arena *arena, const struct value *about,
                                      enum arg_type type) {
    const struct value *names = value_get(about, "args");
    size_t count = value_is(names, VALUE_LIST) ? names->list.len : 0;
    struct arg_spec *rows = arena_array(arena, count + 3, sizeof *rows), *row = rows;
    for (size_t i = 0; i < count; i++)
        *row++ = (struct arg_spec){args_as_str(arena, names->list.items[i]).data, .type = type};
    if (type == ARG_ANY && value_truthy(value_get(about, "varargs")))
        *row++ = (struct arg_spec){"args", .type = ARG_VARARGS};
    *row = (struct arg_spec){"kwargs", ARG_KEYWORDS, .struct_size = sizeof(struct value *)};
    return rows;
}

static struct value *call_request(struct function_context *ctx, enum custom_kind kind,
                                  const struct offer *offer, const struct value *positional,
                                  const struct value *keywords) {
    struct value *request = host_request(ctx, "call", kind, offer->file);
    value_set_str(request, "function", offer->function);
    value_set(request, "args",
              positional ? value_copy(ctx->arena, positional) : value_list(ctx->arena));
    value_set(request, "kwargs",
              keywords ? value_copy(ctx->arena, keywords) : value_map(ctx->arena));
    return request;
}

const struct function_def *custom_function_find(struct function_context *ctx, struct str name) {
    const struct function_def *builtin = function_find(name);
    struct offer offer;
    if (!(builtin ? store_find : store_wake)(ctx, CUSTOM_MODULES, name, &offer))
        return builtin;
    struct custom_function *custom = arena_alloc(ctx->arena, sizeof *custom);
    offer.function = arena_str(ctx->arena, offer.function);
    *custom = (struct custom_function){
        {arena_str(ctx->arena, name).data, .args = spec_of(ctx->arena, offer.about, ARG_ANY)},
        offer};
    return &custom->def;
}

struct value *custom_function_call(struct function_context *ctx, const struct function_def *def,
                                   const struct value *positional, const struct value *keywords,
                                   struct error *err) {
    const struct offer *offer = &((const struct custom_function *)def)->offer;
    const struct value *reply =
        host_ask(ctx, call_request(ctx, CUSTOM_MODULES, offer, positional, keywords), err);
    ctx->retcode = (int)value_get_int(reply, "retcode", ctx->retcode);
    return value_get(reply, "return");
}

static struct value *state_request(const struct state *state) {
    const struct state_call *call = state->call;
    const struct offer *offer = &((const struct custom_state *)call->def)->offer;
    struct value *request = call_request(state->ctx, CUSTOM_STATES, offer, NULL, call->keywords);
    struct value *keywords = value_get(request, "kwargs"), *low = value_map(state->arena);
    value_set_text(keywords, "name", state->name);
    value_set_str(low, "state", offer->module);
    value_set_str(low, "fun", offer->function);
    value_set_text(low, "__id__", state->id ?: state->name);
    value_set(low, "__sls__", texts_value_or_null(state->arena, content_scope(state->ctx)->sls));
    value_set(low, "__env__", value_get(request, "saltenv"));
    value_set(request, "low", low);
    if (call->react) {
        value_set_text(request, "function", "mod_watch");
        value_set_str(keywords, "sfun", offer->function);
    }
    return request;
}

static const char *comment_of(struct arena *arena, const struct value *comment) {
    if (!value_is(comment, VALUE_LIST))
        return value_truthy(comment) ? args_as_str(arena, comment).data : "";
    struct value *lines = value_list(arena);
    for (size_t i = 0; i < comment->list.len; i++)
        value_append(lines, value_str(arena, args_as_str(arena, comment->list.items[i])));
    return texts_join(arena, lines, "\n");
}

static int take_result(struct state *state, const struct value *outcome, struct error *err) {
    const struct value *result = value_get(outcome, "result");
    const struct value *warnings = value_get(outcome, "warnings");
    struct value *changes = value_get(outcome, "changes");
    if (!result || (changes && changes->type != VALUE_MAP))
        return error_set(err, "%s must return a map that has 'result', and a map as 'changes'",
                         state->call->def->name);
    if (changes)
        state->expected = state->changes = changes;
    state->shown_name = value_get(outcome, "name");
    state->comment = comment_of(state->arena, value_get(outcome, "comment"));
    for (size_t i = 0; value_is(warnings, VALUE_LIST) && i < warnings->list.len; i++)
        state_warn(state, "%s", args_as_str(state->arena, warnings->list.items[i]).data);
    err->text[0] = '\0'; /* The comment says it all. */
    return result->type == VALUE_NULL ? STATE_PENDING
           : value_truthy(result)     ? STATE_GOOD
                                      : STATE_FAILED;
}

/* Unlike a built-in state, this one is told of a dry run, and trusted to heed that. */
static int run_state(struct state *state, UNUSED const void *args, struct error *err) {
    struct content_scope *scope = content_scope(state->ctx);
    bool was_test = scope->test;
    scope->test = state->call->dry_run;
    const struct value *reply = host_ask(state->ctx, state_request(state), err);
    scope->test = was_test;
    return reply ? take_result(state, value_get(reply, "return"), err) : STATE_FAILED;
}

const struct state_def *custom_state_find(struct function_context *ctx, struct str name,
                                          struct error *err) {
    static const struct state_def reaction = {.apply = run_state, .rehearse = run_state};
    struct offer offer;
    if (!store_find(ctx, CUSTOM_STATES, name, &offer)) {
        const struct state_def *builtin = state_find(name, err);
        if (builtin)
            return builtin;
        if (!store_wake(ctx, CUSTOM_STATES, name, &offer)) {
            const char *missing = arena_printf(ctx->arena, "%s", err->text);
            error_format(err, err->code, "%s%s", missing, custom_excuse(ctx, CUSTOM_STATES, name));
            return NULL;
        }
    }
    struct custom_state *custom = arena_alloc(ctx->arena, sizeof *custom);
    offer.module = arena_str(ctx->arena, offer.module);
    offer.function = arena_str(ctx->arena, offer.function);
    *custom = (struct custom_state){
        {arena_str(ctx->arena, name).data, .apply = run_state, .rehearse = run_state,
         .args = spec_of(ctx->arena, offer.about, ARG_IGNORED),
         .reaction = value_get(offer.siblings, "mod_watch") ? &reaction : NULL},
        offer};
    return &custom->def;
}
