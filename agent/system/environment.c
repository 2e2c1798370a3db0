#include "agent/system/environment.h"

#include "agent/system/texts.h"

#include <stdlib.h>
#include <unistd.h>

const struct arg_spec environment_spec[] = {
    ARG(struct environment_request, false_unsets, ARG_BOOL,
        "A variable that is False is unset, not made empty."),
    ARG(struct environment_request, clear_all, ARG_BOOL, "Treat every other variable as False."),
    ARG(struct environment_request, update_minion, ARG_BOOL,
        "Has no effect: variables last until the job ends."),
    ARG_IGNORE("permanent"),
    {0},
};

struct variable {
    const char *name, *value;
};

static int assign(UNUSED struct function_context *ctx, const void *data, struct error *err) {
    const struct variable *variable = data;
    int status =
        variable->value ? setenv(variable->name, variable->value, 1) : unsetenv(variable->name);
    return status < 0 ? error_errno(err, "setting the variable '%s'", variable->name) : 0;
}

static void set_one(struct work *work, const char *name, const char *value) {
    const char *have = getenv(name);
    if (have && value ? strcmp(have, value) == 0 : have == value)
        return;
    struct variable *variable = arena_alloc(work->ctx->arena, sizeof *variable);
    *variable = (struct variable){name, value};
    work_call(work, assign, variable);
    work_note(work, name, texts_value_or_null(work->ctx->arena, value));
}

int environment_set(struct work *work, const struct environment_request *request,
                    struct error *err) {
    struct arena *arena = work->ctx->arena;
    const char *cleared = request->false_unsets ? NULL : "";
    for (char **entry = environ; request->clear_all && *entry; entry++) {
        struct str name = arena_str(arena, str_bytes(*entry, strcspn(*entry, "=")));
        if (!value_find_str(request->variables, name))
            set_one(work, name.data, cleared);
    }
    for (size_t i = 0; i < request->variables->map.len; i++) {
        const char *name = args_as_str(arena, request->variables->map.entries[i].key).data;
        const struct value *value = request->variables->map.entries[i].value;
        bool is_false = value->type == VALUE_BOOL && !value->boolean;
        if (!is_false && value->type != VALUE_STR && value->type != VALUE_INT)
            return error_set(err, "%s must be text or False, not %s", name, value_type_name(value));
        set_one(work, name, is_false ? cleared : args_as_str(arena, value).data);
    }
    return 0;
}

struct value *environment_read(struct arena *arena) {
    struct value *variables = value_map(arena);
    for (char **entry = environ; *entry; entry++) {
        struct str rest = str_of(*entry), name;
        if (str_next_field(&rest, '=', &name))
            value_put(variables, value_str(arena, name), value_str(arena, rest));
    }
    return variables;
}
