#include "ops/reaction.h"

#include "agent/at_master.h"
#include "agent/content.h"
#include "base/file.h"
#include "base/merge.h"
#include "ops/argument.h"
#include "render/jinja/shield.h"

/* One file, once it has been rendered. What is in it is still shielded. */
struct reading {
    struct arena *arena;
    struct function_context *ctx;
    struct shield *shield;
    const char *sender; /* The agent that the event came from, or NULL. */
};

struct call_args {
    struct value *args, *arg, *kwarg;
};

static const struct arg_spec call_spec[] = {
    ARG(struct call_args, args, ARG_MAP, "The function's arguments, by name."),
    ARG(struct call_args, arg, ARG_LIST, "Its positional arguments, in the older style."),
    ARG(struct call_args, kwarg, ARG_MAP, "Its keywords, in the older style."),
    ARG_IGNORE("order"),
    {0},
};

struct local_args {
    struct call_args call;
    struct value *tgt;
    const char *tgt_type;
    double timeout;
};

static const struct arg_spec local_spec[] = {
    ARG_INCLUDE(struct local_args, call, call_spec),
    ARG(struct local_args, tgt, ARG_ANY, "The target.", .required = true),
    ARG(struct local_args, tgt_type, ARG_TEXT, "Its kind.", .fallback = "glob",
        .alias = "expr_form"),
    ARG(struct local_args, timeout, ARG_FLOAT, "Seconds that each agent has to take the job up."),
    ARG_REFUSE("ret"),
    {0},
};

struct runner_args {
    struct call_args call;
    struct value *keywords;
};

static const struct arg_spec runner_spec[] = {
    ARG_INCLUDE(struct runner_args, call, call_spec),
    ARG(struct runner_args, keywords, ARG_KEYWORDS, "The function's keywords, in the older style."),
    {0},
};

static const char *lifted_text(const struct reading *reading, struct value *value) {
    return args_as_str(reading->arena, shield_lift(reading->shield, value)).data;
}

/* Whether it is "name=text", with a name that the file itself spells out. */
static bool is_keyword(const struct reading *reading, const struct value *item, struct str *name,
                       struct str *text) {
    return item->type == VALUE_STR && argument_split_keyword(item->str.data, name, text) &&
           str_is(*name, lifted_text(reading, value_str(reading->arena, *name)));
}

/* Salt would also take "FOO=1 make" from the place of a command. */
static bool takes_keyword(struct arena *arena, const char *fun, struct str name, bool is_first) {
    const struct function_def *def = function_find(str_of(fun));
    struct arg_rows rows = args_rows(arena, def ? def->args : NULL);
    bool takes_any = !def;
    for (size_t i = 0; i < rows.len; i++) {
        if (str_is(name, rows.items[i].name))
            return true;
        takes_any |= rows.items[i].type == ARG_KEYWORDS && !(is_first && rows.items[0].required);
    }
    return takes_any;
}

/* Takes each "NAME=value" out of the list `arg`, and returns them as a map. */
static struct value *split_keywords(const struct reading *reading, const char *fun,
                                    struct value *arg) {
    struct value *keywords = value_map(reading->arena);
    size_t kept = 0;
    for (size_t i = 0; value_is(arg, VALUE_LIST) && i < arg->list.len; i++) {
        struct value *item = arg->list.items[i];
        struct str name, text;
        if (is_keyword(reading, item, &name, &text) &&
            takes_keyword(reading->arena, fun, name, kept == 0))
            value_put(keywords, value_str(reading->arena, name),
                      argument_type(reading->arena, arena_str(reading->arena, text).data));
        else
            arg->list.items[kept++] = item;
    }
    if (value_is(arg, VALUE_LIST))
        arg->list.len = kept;
    return shield_lift(reading->shield, keywords);
}

static void add_arguments(struct reaction *reaction, const struct call_args *call) {
    struct arena *arena = reaction->keywords->map.arena;
    reaction->positional = call->arg ?: value_list(arena);
    /* An agent would read a map with this mark as keywords, and it may be an event's data. */
    for (size_t i = 0; i < reaction->positional->list.len; i++)
        if (reaction->positional->list.items[i]->type == VALUE_MAP)
            value_remove(reaction->positional->list.items[i], value_text(arena, "__kwarg__"));
    if (call->kwarg)
        merge_shallow(reaction->keywords, call->kwarg);
    if (call->args)
        merge_shallow(reaction->keywords, call->args);
}

/* An agent chooses its name, and "*", "a,b", "x or db1" and "G@os:Debian" are valid ones. */
static bool is_senders_pattern(const struct reading *reading, const struct value *value) {
    return reading->sender && value_is_text(value, reading->sender) &&
           strpbrk(reading->sender, "*?[]{}()|+^$\\@, ");
}

static bool holds_senders_pattern(const struct reading *reading, const struct value *value) {
    for (size_t i = 0; value_is(value, VALUE_LIST) && i < value->list.len; i++)
        if (is_senders_pattern(reading, value->list.items[i]))
            return true;
    return is_senders_pattern(reading, value);
}

static int bind_local(const struct reading *reading, struct value *parameters,
                      struct reaction *reaction, struct error *err) {
    reaction->keywords = split_keywords(reading, reaction->fun, value_get(parameters, "arg"));
    struct value *warnings = value_list(reading->arena);
    const struct local_args *args = args_bind(
        reading->arena, local_spec, NULL, shield_lift(reading->shield, parameters), warnings, err);
    if (!args)
        return -1;
    for (size_t i = 0; i < warnings->list.len; i++)
        log_warning("reactor %s: %s: %s", reaction->file, reaction->id,
                    warnings->list.items[i]->str.data);
    add_arguments(reaction, &args->call);
    reaction->tgt = args->tgt;
    reaction->tgt_type = args->tgt_type;
    reaction->timeout_ms =
        args->timeout > 0 ? window_ms_of(args->timeout) : reading->ctx->conf->timeout_ms;
    if (is_senders_pattern(reading, args->tgt)) {
        value_append(reaction->tgt = value_list(reading->arena), args->tgt);
        reaction->tgt_type = "list";
    }
    return 0;
}

static int bind_runner(const struct reading *reading, struct value *parameters,
                       struct reaction *reaction, struct error *err) {
    const struct runner_args *args = args_bind(reading->arena, runner_spec, NULL,
                                               shield_lift(reading->shield, parameters), NULL, err);
    if (!args)
        return -1;
    reaction->keywords = args->keywords;
    add_arguments(reaction, &args->call);
    const struct value *match = value_get(reaction->keywords, "match");
    if (!match && reaction->positional->list.len)
        match = reaction->positional->list.items[0];
    if (reaction->kind == REACTION_WHEEL && holds_senders_pattern(reading, match))
        return error_set(err, "the name '%s' could match other keys than its own", reading->sender);
    return 0;
}

static int read_kind(struct str word, struct reaction *reaction, struct error *err) {
    if (str_is(word, "runner") || str_is(word, "wheel"))
        reaction->kind = str_is(word, "wheel") ? REACTION_WHEEL : REACTION_RUNNER;
    else if (!str_is(word, "local") && !str_is(word, "cmd"))
        return error_set(err, "a reaction is local, runner or wheel, not '%.*s'", STR_ARG(word));
    return 0;
}

/* "local.test.ping: [parameters]", or "local: [test.ping, parameters]". */
static int read_call(const struct reading *reading, struct value *head, const struct value *list,
                     struct reaction *reaction, struct error *err) {
    struct str fun = str_of(lifted_text(reading, head)), kind = {0};
    str_next_field(&fun, '.', &kind);
    if (read_kind(kind, reaction, err) < 0)
        return -1;
    if (value_truthy(list) && list->type != VALUE_LIST)
        return error_set(err, "the parameters must be a list that the file spells out");
    reaction->fun = fun.len ? fun.data : NULL;
    struct value *parameters = value_map(reading->arena);
    for (size_t i = 0; value_truthy(list) && i < list->list.len; i++) {
        struct value *item = list->list.items[i];
        if (item->type == VALUE_MAP)
            merge_shallow(parameters, item);
        else if (!reaction->fun)
            reaction->fun = lifted_text(reading, item);
        else
            return error_set(err, "parameter %zu must be 'name: value', spelt out in the file",
                             i + 1);
    }
    if (!reaction->fun)
        return error_set(err, "it names no function");
    return (reaction->kind == REACTION_LOCAL ? bind_local : bind_runner)(reading, parameters,
                                                                         reaction, err);
}

static int read_calls(const struct reading *reading, struct reaction named, struct value *body,
                      struct reactions *all, struct error *err) {
    if (body->type != VALUE_MAP && body->type != VALUE_STR)
        return error_set(err, "expected a call such as local.test.ping, not %s",
                         value_type_name(body));
    for (size_t i = 0; i < (body->type == VALUE_MAP ? body->map.len : 1); i++) {
        struct value_entry call =
            body->type == VALUE_MAP ? body->map.entries[i] : (struct value_entry){body, NULL};
        all->items = arena_grow(reading->arena, all->items, all->len, &all->cap, sizeof named);
        all->items[all->len] = named;
        if (read_call(reading, call.key, call.value, &all->items[all->len++], err) < 0)
            return -1;
    }
    return 0;
}

static struct renderer *shielded_renderer(const struct reading *reading, struct error *err) {
    const struct renderer *usual = content_renderer(reading->ctx, err);
    if (!usual)
        return NULL;
    struct render_host host = *renderer_host(usual);
    host.templates.shield = reading->shield;
    return renderer_new(reading->arena, &host);
}

static struct value *render(const struct reading *reading, const char *file,
                            const struct value *event, struct error *err) {
    struct arena *arena = reading->arena;
    struct value *variables = value_map(arena), *data = NULL;
    value_set(variables, "tag", value_get(event, "tag"));
    value_set(variables, "data", value_copy(arena, value_get(event, "data")));
    struct render_input input = {"base", file, .sls = "", .variables = variables,
                                 .pipeline = "jinja|yaml"};
    CLEANUP(buf_free) struct buf text = {0};
    struct str path;
    if (files_parse_url(arena, str_of(file), &path, &input.env))
        input.path = arena_str(arena, path).data;
    else if (file_read(file, FILES_MAX_READ_BYTES, &text, err) < 0)
        return NULL;
    else
        input.text = buf_str(&text);
    struct renderer *renderer = shielded_renderer(reading, err);
    if (renderer && renderer_data(renderer, &input, &data, err) == 0)
        error_set(err, "there is no such file");
    return data;
}

int reactions_render(struct function_context *ctx, const char *file, const struct value *event,
                     struct reactions *reactions, struct error *err) {
    struct reading reading = {ctx->arena, ctx, shield_new(ctx->arena),
                              value_get_text(value_get(event, "data"), "id", NULL)};
    const struct value *high = render(&reading, file, event, err);
    if (!high)
        return -1;
    if (value_truthy(high) && high->type != VALUE_MAP)
        return error_set(err, "expected a mapping of reactions, not %s", value_type_name(high));
    for (size_t i = 0; value_truthy(high) && i < high->map.len; i++) {
        struct reaction named = {file, .id = lifted_text(&reading, high->map.entries[i].key)};
        if (read_calls(&reading, named, high->map.entries[i].value, reactions, err) < 0)
            return error_wrap(err, "%s", named.id);
    }
    return 0;
}
