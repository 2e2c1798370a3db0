/* sys: what functions and states, built in and custom, say about themselves. */
#include "agent/custom/custom.h"
#include "agent/reference.h"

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

/* A function or a state. A custom one has `about`, and a built-in one `doc` and `args`. */
struct subject {
    const char *name, *doc;
    const struct arg_spec *args;
    const struct value *about;
};

typedef void add_function(struct arena *arena, struct value *result, const struct subject *subject);

static void enlist(struct value *subjects, struct arg_texts patterns, struct subject subject) {
    struct arena *arena = subjects->map.arena;
    if (!reference_selects(patterns, subject.name))
        return;
    struct subject *kept = arena_alloc(arena, sizeof *kept);
    *kept = subject;
    value_set(subjects, subject.name, value_object(arena, NULL, kept));
}

/* Adds each selected function or state to `result`, in order of name. */
static struct value *gather(struct function_context *ctx, enum custom_kind kind,
                            const struct select_args *a, add_function *add, struct value *result,
                            struct error *err) {
    struct arg_texts patterns;
    if (reference_patterns(ctx->arena, a->names, &patterns, err) < 0)
        return NULL;
    struct value *subjects = value_map(ctx->arena);
    size_t count;
    const struct function_def *const *all = function_list(&count);
    for (size_t i = 0; kind == CUSTOM_MODULES && i < count; i++)
        enlist(subjects, patterns,
               (struct subject){all[i]->name, all[i]->doc, .args = all[i]->args});
    for (const struct state_def **def = state_list(ctx->arena); kind == CUSTOM_STATES && *def;
         def++)
        enlist(subjects, patterns,
               (struct subject){(*def)->name, (*def)->doc, .args = (*def)->args});
    const struct value *custom = custom_list(ctx, kind);
    for (size_t i = 0; i < custom->map.len; i++)
        enlist(subjects, patterns,
               (struct subject){custom->map.entries[i].key->str.data,
                                .about = custom->map.entries[i].value});
    value_sort_keys(subjects);
    for (size_t i = 0; i < subjects->map.len; i++)
        add(ctx->arena, result, subjects->map.entries[i].value->object.data);
    return result;
}

static void add_doc(struct arena *arena, struct value *map, const struct subject *subject) {
    value_set(map, subject->name,
              subject->about ? value_get(subject->about, "doc") ?: value_null(arena)
                             : reference_text(arena, subject->doc, subject->args));
}

static void add_argspec(struct arena *arena, struct value *map, const struct subject *subject) {
    struct value *argspec = reference_argspec(arena, subject->args);
    for (size_t i = 0; i < argspec->map.len; i++) {
        struct value_entry *field = &argspec->map.entries[i];
        field->value = value_find(subject->about, field->key) ?: field->value;
    }
    value_set(map, subject->name, argspec);
}

static void add_name(struct arena *arena, struct value *list, const struct subject *subject) {
    value_append(list, value_text(arena, subject->name));
}

static void add_module(struct arena *arena, struct value *list, const struct subject *subject) {
    struct str module = str_bytes(subject->name, strcspn(subject->name, "."));
    if (!list->list.len || !str_equal(list->list.items[list->list.len - 1]->str, module))
        value_append(list, value_str(arena, module));
}

static struct value *sys_doc(struct function_context *ctx, const void *args, struct error *err) {
    return gather(ctx, CUSTOM_MODULES, args, add_doc, value_map(ctx->arena), err);
}

static struct value *sys_argspec(struct function_context *ctx, const void *args,
                                 struct error *err) {
    return gather(ctx, CUSTOM_MODULES, args, add_argspec, value_map(ctx->arena), err);
}

static struct value *sys_list_functions(struct function_context *ctx, const void *args,
                                        struct error *err) {
    return gather(ctx, CUSTOM_MODULES, args, add_name, value_list(ctx->arena), err);
}

static struct value *sys_list_modules(struct function_context *ctx, const void *args,
                                      struct error *err) {
    return gather(ctx, CUSTOM_MODULES, args, add_module, value_list(ctx->arena), err);
}

static struct value *sys_state_doc(struct function_context *ctx, const void *args,
                                   struct error *err) {
    return gather(ctx, CUSTOM_STATES, args, add_doc, value_map(ctx->arena), err);
}

static struct value *sys_state_argspec(struct function_context *ctx, const void *args,
                                       struct error *err) {
    return gather(ctx, CUSTOM_STATES, args, add_argspec, value_map(ctx->arena), err);
}

static struct value *sys_list_state_functions(struct function_context *ctx, const void *args,
                                              struct error *err) {
    return gather(ctx, CUSTOM_STATES, args, add_name, value_list(ctx->arena), err);
}

static struct value *sys_list_state_modules(struct function_context *ctx, const void *args,
                                            struct error *err) {
    return gather(ctx, CUSTOM_STATES, args, add_module, value_list(ctx->arena), err);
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
