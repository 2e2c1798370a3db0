/* sys: what the tables of functions and states say about themselves. */
#include "agent/function.h"
#include "agent/reference.h"
#include "agent/state.h"

struct select_args {
    struct value *names;
};

static const struct arg_spec select_spec[] = {
    ARG(struct select_args, names, ARG_VARARGS, "Modules, functions or globs. By default all."),
    {0},
};

static const struct arg_spec argspec_spec[] = {
    ARG_AS("module", struct select_args, names, ARG_LIST, "A module, a function or a glob.",
           .fallback = ""),
    {0},
};

typedef void add_function(struct arena *arena, struct value *result,
                          const struct function_def *def);

/* Adds each selected function to `result`, in order of name. */
static struct value *gather(struct arena *arena, const struct select_args *a, add_function *add,
                            struct value *result, struct error *err) {
    struct arg_texts patterns;
    if (reference_patterns(arena, a->names, &patterns, err) < 0)
        return NULL;
    size_t count;
    const struct function_def *const *all = function_list(&count);
    for (size_t i = 0; i < count; i++)
        if (reference_selects(patterns, all[i]->name))
            add(arena, result, all[i]);
    return result;
}

/* The same for states, whose rows have the same three things to show. */
static struct value *gather_states(struct arena *arena, const struct select_args *a,
                                   add_function *add, struct value *result, struct error *err) {
    struct arg_texts patterns;
    if (reference_patterns(arena, a->names, &patterns, err) < 0)
        return NULL;
    for (const struct state_def **def = state_list(arena); *def; def++)
        if (reference_selects(patterns, (*def)->name))
            add(arena, result,
                &(struct function_def){(*def)->name, .args = (*def)->args, .doc = (*def)->doc});
    return result;
}

static void add_doc(struct arena *arena, struct value *map, const struct function_def *def) {
    value_set(map, def->name, reference_text(arena, def->doc, def->args));
}

static void add_argspec(struct arena *arena, struct value *map, const struct function_def *def) {
    value_set(map, def->name, reference_argspec(arena, def->args));
}

static void add_name(struct arena *arena, struct value *list, const struct function_def *def) {
    value_append(list, value_text(arena, def->name));
}

static void add_module(struct arena *arena, struct value *list, const struct function_def *def) {
    struct str module = str_bytes(def->name, strcspn(def->name, "."));
    if (!list->list.len || !str_equal(list->list.items[list->list.len - 1]->str, module))
        value_append(list, value_str(arena, module));
}

static struct value *sys_doc(struct function_context *ctx, const void *args, struct error *err) {
    return gather(ctx->arena, args, add_doc, value_map(ctx->arena), err);
}

static struct value *sys_argspec(struct function_context *ctx, const void *args,
                                 struct error *err) {
    return gather(ctx->arena, args, add_argspec, value_map(ctx->arena), err);
}

static struct value *sys_list_functions(struct function_context *ctx, const void *args,
                                        struct error *err) {
    return gather(ctx->arena, args, add_name, value_list(ctx->arena), err);
}

static struct value *sys_list_modules(struct function_context *ctx, const void *args,
                                      struct error *err) {
    return gather(ctx->arena, args, add_module, value_list(ctx->arena), err);
}

static struct value *sys_state_doc(struct function_context *ctx, const void *args,
                                   struct error *err) {
    return gather_states(ctx->arena, args, add_doc, value_map(ctx->arena), err);
}

static struct value *sys_state_argspec(struct function_context *ctx, const void *args,
                                       struct error *err) {
    return gather_states(ctx->arena, args, add_argspec, value_map(ctx->arena), err);
}

static struct value *sys_list_state_functions(struct function_context *ctx, const void *args,
                                              struct error *err) {
    return gather_states(ctx->arena, args, add_name, value_list(ctx->arena), err);
}

static struct value *sys_list_state_modules(struct function_context *ctx, const void *args,
                                            struct error *err) {
    return gather_states(ctx->arena, args, add_module, value_list(ctx->arena), err);
}

const struct function_def sys_functions[] = {
    {"sys.doc", sys_doc, select_spec, .pure = true,
     .doc = "Return the documentation of functions."},
    {"sys.argspec", sys_argspec, argspec_spec, .pure = true,
     .doc = "Return the arguments of functions, and their defaults."},
    {"sys.list_functions", sys_list_functions, select_spec, .pure = true,
     .doc = "Return the names of functions."},
    {"sys.list_modules", sys_list_modules, select_spec, .pure = true,
     .doc = "Return the names of modules."},
    {"sys.state_doc", sys_state_doc, select_spec, .pure = true,
     .doc = "Return the documentation of states."},
    {"sys.state_argspec", sys_state_argspec, argspec_spec, .pure = true,
     .doc = "Return the arguments of states, and their defaults."},
    {"sys.list_state_functions", sys_list_state_functions, select_spec, .pure = true,
     .doc = "Return the names of states."},
    {"sys.list_state_modules", sys_list_state_modules, select_spec, .pure = true,
     .doc = "Return the names of state modules."},
    {0},
};
