/* The mine: values that an agent works out and publishes, for other agents and masters to read. */
#include "agent/at_master.h"
#include "agent/content.h"
#include "agent/mine_file.h"
#include "agent/mine_get.h"
#include "base/merge.h"

/* How one entry is worked out. */
struct recipe {
    const char *function; /* NULL if the entry is named after it. */
    struct value *positional, *keywords;
    struct value *allow_tgt, *allow_tgt_type;
};

static struct value *take(struct value *map, const char *key) {
    return value_remove(map, value_text(map->map.arena, key));
}

/* A map of keywords, or a list in which maps give keywords and all else is positional. */
static struct recipe recipe_of(struct arena *arena, const struct value *written) {
    struct recipe recipe = {.positional = value_list(arena), .keywords = value_map(arena)};
    if (written->type == VALUE_MAP)
        merge_shallow(recipe.keywords, written);
    for (size_t i = 0; written->type == VALUE_LIST && i < written->list.len; i++) {
        if (written->list.items[i]->type == VALUE_MAP)
            merge_shallow(recipe.keywords, written->list.items[i]);
        else
            value_append(recipe.positional, written->list.items[i]);
    }
    const struct value *function = take(recipe.keywords, "mine_function");
    recipe.function = value_truthy(function) ? args_as_str(arena, function).data : NULL;
    recipe.allow_tgt = take(recipe.keywords, "allow_tgt");
    recipe.allow_tgt_type = take(recipe.keywords, "allow_tgt_type");
    return recipe;
}

/* Unlike Salt's, an empty `allow_tgt` allows nobody: a template may have found no names. */
static struct value *work_out(struct function_context *ctx, struct str name,
                              const struct recipe *recipe, struct error *err) {
    int retcode = ctx->retcode;
    struct value *value = function_call(ctx, recipe->function ? str_of(recipe->function) : name,
                                        recipe->positional, recipe->keywords, err);
    ctx->retcode = retcode;
    if (!value)
        return NULL;
    struct value *entry = value_map(ctx->arena);
    value_set(entry, "value", value);
    if (recipe->allow_tgt && recipe->allow_tgt->type != VALUE_NULL)
        value_set(entry, "allow_tgt", recipe->allow_tgt);
    if (value_truthy(recipe->allow_tgt_type))
        value_set(entry, "allow_tgt_type", recipe->allow_tgt_type);
    return entry;
}

static struct value *publish(struct function_context *ctx, const struct value *changes, bool clear,
                             struct error *err) {
    if (ctx->conf->kind == CONF_MASTER) {
        error_set(err, "only an agent has a mine");
        return NULL;
    }
    if (mine_file_change(ctx->conf, changes, clear, err) < 0)
        return NULL;
    struct value *request = value_map(ctx->arena);
    value_set_text(request, "op", "mine_sync");
    return !ctx->source || content_request(ctx, request, err) ? value_bool(ctx->arena, true) : NULL;
}

/* Lays a `mine_functions` over `all`. */
static int add_functions(struct value *all, const struct value *owner, struct error *err) {
    const struct value *functions = value_get(owner, "mine_functions");
    if (value_is(functions, VALUE_MAP))
        merge_shallow(all, value_copy(all->map.arena, functions));
    else if (value_truthy(functions))
        return error_set(err, "mine_functions must be a mapping, not %s",
                         value_type_name(functions));
    return 0;
}

/* As in Salt, the config wins over pillar. Its functions are added also if this fails, since a
 * pillar that reads the mine may be failing for want of them. */
static int add_configured(struct function_context *ctx, struct value *all, struct error *err) {
    const struct value *pillar = content_pillar(ctx, err);
    int status = pillar ? add_functions(all, pillar, err) : -1;
    return add_functions(all, ctx->conf->settings, err) < 0 ? -1 : status;
}

struct update_args {
    bool clear;
    struct value *mine_functions;
};

static const struct arg_spec update_spec[] = {
    ARG(struct update_args, clear, ARG_BOOL, "Remove all other entries."),
    ARG(struct update_args, mine_functions, ARG_ANY,
        "A list of functions, or a mapping, in place of the configured ones."),
    {0},
};

static int add_chosen(struct function_context *ctx, const struct value *given, struct value *all,
                      struct error *err) {
    if (!value_truthy(given))
        return add_configured(ctx, all, err);
    if (given->type == VALUE_MAP) {
        merge_shallow(all, given);
        return 0;
    }
    for (size_t i = 0; i < (given->type == VALUE_LIST ? given->list.len : 1); i++) {
        const struct value *name = given->type == VALUE_LIST ? given->list.items[i] : given;
        value_set(all, args_as_str(ctx->arena, name).data, value_map(ctx->arena));
    }
    return 0;
}

/* A function that fails keeps its last value, and does not hold back the others. */
static struct value *mine_update(struct function_context *ctx, const void *raw, struct error *err) {
    const struct update_args *args = raw;
    struct value *all = value_map(ctx->arena), *changes = value_map(ctx->arena);
    const char *problem = add_chosen(ctx, args->mine_functions, all, err) < 0
                              ? arena_printf(ctx->arena, "%s", err->text)
                              : NULL;
    if (!all->map.len && (problem || !args->clear))
        return problem ? NULL : value_null(ctx->arena);
    for (size_t i = 0; i < all->map.len; i++) {
        struct str name = args_as_str(ctx->arena, all->map.entries[i].key);
        struct recipe recipe = recipe_of(ctx->arena, all->map.entries[i].value);
        struct value *entry = work_out(ctx, name, &recipe, err);
        if (entry)
            value_set(changes, name.data, entry);
        else
            log_error("%s",
                      problem = arena_printf(ctx->arena, "the mine's entry '%s' is not renewed: %s",
                                             name.data, err->text));
    }
    struct value *result = publish(ctx, changes, args->clear && !problem, err);
    if (!result || !problem)
        return result;
    error_set(err, "%s", problem);
    return NULL;
}

struct send_args {
    const char *name;
    struct value *args, *keywords;
};

static const struct arg_spec send_spec[] = {
    ARG(struct send_args, name, ARG_TEXT, "The function, or the entry's name.", .required = true),
    ARG(struct send_args, args, ARG_VARARGS, "The function's arguments."),
    ARG(struct send_args, keywords, ARG_KEYWORDS,
        "Its keywords, and mine_function, allow_tgt and allow_tgt_type."),
    {0},
};

static struct value *mine_send(struct function_context *ctx, const void *raw, struct error *err) {
    const struct send_args *args = raw;
    struct recipe recipe = recipe_of(ctx->arena, args->keywords);
    recipe.positional = args->args;
    struct value *entry = work_out(ctx, str_of(args->name), &recipe, err);
    if (!entry)
        return NULL;
    struct value *changes = value_map(ctx->arena);
    value_set(changes, args->name, entry);
    return publish(ctx, changes, false, err);
}

struct delete_args {
    const char *fun;
};

static const struct arg_spec delete_spec[] = {
    ARG(struct delete_args, fun, ARG_TEXT, "The entry's name.", .required = true),
    {0},
};

static struct value *mine_delete(struct function_context *ctx, const void *raw, struct error *err) {
    struct value *changes = value_map(ctx->arena);
    value_set(changes, ((const struct delete_args *)raw)->fun, value_null(ctx->arena));
    return publish(ctx, changes, false, err);
}

static struct value *mine_flush(struct function_context *ctx, UNUSED const void *args,
                                struct error *err) {
    return publish(ctx, value_map(ctx->arena), true, err);
}

static struct value *describe_alias(struct arena *arena, const struct recipe *recipe) {
    struct value *alias = value_map(arena);
    for (size_t i = 0; i < recipe->keywords->map.len; i++) {
        struct value *keyword = value_map(arena);
        value_put(keyword, recipe->keywords->map.entries[i].key,
                  recipe->keywords->map.entries[i].value);
        value_append(recipe->positional, keyword);
    }
    value_set(alias, recipe->function, recipe->positional);
    return alias;
}

static struct value *mine_valid(struct function_context *ctx, UNUSED const void *args,
                                struct error *err) {
    struct value *all = value_map(ctx->arena);
    if (add_configured(ctx, all, err) < 0)
        return NULL;
    if (!all->map.len)
        return value_null(ctx->arena);
    struct value *valid = value_map(ctx->arena);
    for (size_t i = 0; i < all->map.len; i++) {
        struct value_entry entry = all->map.entries[i];
        struct recipe recipe = recipe_of(ctx->arena, entry.value);
        if (function_find(recipe.function ? str_of(recipe.function)
                                          : args_as_str(ctx->arena, entry.key)))
            value_put(valid, entry.key,
                      recipe.function ? describe_alias(ctx->arena, &recipe) : entry.value);
    }
    return valid;
}

static struct value *page_from_master(void *ctx, struct value *request, struct error *err) {
    return content_request(ctx, request, err);
}

/* With no master, the agent is the whole fleet. */
static struct value *page_from_file(void *data, struct value *request, struct error *err) {
    struct function_context *ctx = data;
    struct value *target = value_list(ctx->arena), *found = value_map(ctx->arena);
    value_append(target, value_get(request, "tgt"));
    const char *test =
        arena_printf(ctx->arena, "match.%s", value_get_text(request, "tgt_type", ""));
    const struct value *matches = function_call(ctx, str_of(test), target, NULL, err);
    const struct value *mine = matches ? mine_file_read(ctx->arena, ctx->conf, err) : NULL;
    struct value *value = value_get(value_find(mine, value_get(request, "fun")), "value");
    if (value && value_truthy(matches))
        value_set(found, ctx->conf->id, value);
    struct value *page = value_map(ctx->arena);
    value_set(page, "found", found);
    return mine ? page : NULL;
}

struct get_args {
    struct mine_get_args query;
    bool exclude_minion;
};

static const struct arg_spec get_spec[] = {
    ARG_INCLUDE(struct get_args, query, mine_get_spec),
    ARG(struct get_args, exclude_minion, ARG_BOOL, "Leave this agent out."),
    {0},
};

static struct value *get_at_master(struct function_context *ctx, const struct mine_get_args *query,
                                   struct error *err) {
    const struct at_master *master = at_master(ctx, err);
    struct value *keywords = value_map(ctx->arena);
    value_set(keywords, "tgt", query->tgt);
    value_set(keywords, "fun", query->fun);
    value_set_text(keywords, "tgt_type", query->tgt_type);
    struct master_call call = {.name = "mine.get", .keywords = keywords};
    return master ? master->call(ctx, &call, &(int){0}, err) : NULL;
}

static struct value *get(struct function_context *ctx, const void *raw, struct error *err) {
    const struct get_args *args = raw;
    struct value *found = ctx->conf->kind == CONF_MASTER
                              ? get_at_master(ctx, &args->query, err)
                              : mine_get(ctx->arena, &args->query,
                                         ctx->source ? page_from_master : page_from_file, ctx, err);
    if (!found || !args->exclude_minion)
        return found;
    bool is_nested = mine_get_is_nested(ctx->arena, args->query.fun);
    for (size_t i = 0; i < (is_nested ? found->map.len : 1); i++)
        take(is_nested ? found->map.entries[i].value : found, content_agent_name(ctx));
    return found;
}

const struct function_def mine_functions[] = {
    {"mine.delete", mine_delete, delete_spec, .doc = "Remove one of this agent's entries."},
    {"mine.flush", mine_flush, .doc = "Remove all of this agent's entries."},
    {"mine.get", get, get_spec,
     .doc = "Return an entry of each agent that matches, in the whole tree."},
    {"mine.send", mine_send, send_spec, .doc = "Run a function, and publish its value."},
    {"mine.update", mine_update, update_spec,
     .doc = "Run mine_functions, and publish their values."},
    {"mine.valid", mine_valid, .doc = "Return the mine_functions that this agent can run."},
    {0},
};
