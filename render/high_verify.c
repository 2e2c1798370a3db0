/* The shape that high data must have, with messages that say how to mend it. */
#include "render/high.h"

#include "render/requisite.h"
#include "render/sls.h"

struct checker {
    struct arena *arena;
    struct value *problems;
    const char *id, *sls;
};

PRINTF_LIKE(3, 4)
static void object(const struct checker *c, const struct value *at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(c->arena, format, args);
    va_end(args);
    sls_complain(c->problems, "ID '%s' in SLS '%s'%s: %s", c->id, c->sls,
                 at->line ? arena_printf(c->arena, ", line %u", at->line) : "", text);
}

static void check_requisite(const struct checker *c, struct value_entry argument,
                            const struct requisite *requisite) {
    /* These four are the ones that Salt refuses to see blank. */
    enum plan_relation relation = requisite->relation;
    bool needs_list = relation == PLAN_REQUIRE || relation == PLAN_WATCH ||
                      relation == PLAN_PREREQ || relation == PLAN_ONCHANGES;
    struct references references = references_read(c->arena, argument.value);
    if (references.malformed || (needs_list && argument.value->type != VALUE_LIST))
        object(c, argument.key, "%s must be a list of IDs or of 'module: ID'", requisite->name);
    for (size_t i = 0; i < references.len; i++) {
        const char *kind = references.items[i].kind;
        if (strchr(kind, '.'))
            object(c, argument.key, "in %s, write '%.*s' and not '%s'", requisite->name,
                   (int)strcspn(kind, "."), kind, kind);
    }
}

static bool is_name_entry(struct arena *arena, const struct value *entry) {
    if (entry->type != VALUE_MAP)
        return sls_scalar_text(arena, entry);
    if (entry->map.len != 1 || !sls_scalar_text(arena, entry->map.entries[0].key))
        return false;
    const struct value *arguments = entry->map.entries[0].value;
    for (size_t i = 0; arguments->type == VALUE_LIST && i < arguments->list.len; i++)
        if (arguments->list.items[i]->type != VALUE_MAP)
            return false;
    return arguments->type == VALUE_LIST || arguments->type == VALUE_NULL;
}

static void check_argument(const struct checker *c, struct value_entry argument) {
    const struct requisite *requisite = requisite_named(argument.key);
    if (requisite)
        check_requisite(c, argument, requisite);
    if (!value_is_text(argument.key, "names"))
        return;
    bool is_sound = argument.value->type == VALUE_LIST;
    for (size_t i = 0; is_sound && i < argument.value->list.len; i++)
        is_sound = is_name_entry(c->arena, argument.value->list.items[i]);
    if (!is_sound)
        object(c, argument.key,
               "names must be a list of names, each with at most a list of arguments");
}

static void check_arguments(const struct checker *c, struct value_entry state, bool is_extension) {
    size_t functions = 0;
    for (size_t i = 0; i < state.value->list.len; i++) {
        const struct value *item = state.value->list.items[i];
        if (item->type == VALUE_STR && str_find(str_trim(item->str), STR(" ")) >= 0)
            object(c, item, "'%s' is no function; does an argument lack its colon?",
                   item->str.data);
        else if (item->type == VALUE_STR && ++functions == 2)
            object(c, item,
                   "%s names more than one function; does an argument lack its colon, or "
                   "the space after it?",
                   state.key->str.data);
        for (size_t k = 0; item->type == VALUE_MAP && k < item->map.len; k++)
            check_argument(c, item->map.entries[k]);
    }
    if (!functions && !is_extension)
        object(c, state.key, "'%s' names no function", state.key->str.data);
}

static void check_body(struct checker *c, struct value_entry declaration, bool is_extension) {
    const struct value *body = declaration.value;
    const char *id = sls_scalar_text(c->arena, declaration.key);
    c->id = id ? id : "";
    c->sls = value_get_text(body, "__sls__", "");
    if (declaration.key->type != VALUE_STR)
        object(c, declaration.key, "an ID must be text, so put this one in quotes");
    if (body->type != VALUE_MAP)
        object(c, declaration.key, "it holds no states");
    for (size_t i = 0; body->type == VALUE_MAP && i < body->map.len; i++) {
        struct value_entry state = body->map.entries[i];
        if (high_is_private(state.key))
            continue;
        if (state.key->type != VALUE_STR)
            object(c, state.key, "%s cannot name a state", value_type_name(state.key));
        else if (state.value->type == VALUE_NULL)
            object(c, state.key, "%s has no arguments, so drop the colon after it",
                   state.key->str.data);
        else if (state.value->type != VALUE_LIST)
            object(c, state.key, "the arguments of %s must be a list, each after a dash",
                   state.key->str.data);
        else
            check_arguments(c, state, is_extension);
    }
}

void high_verify(const struct value *high, struct value *problems) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct checker checker = {.arena = scratch, .problems = problems};
    for (size_t i = 0; i < high->map.len; i++)
        if (!high_is_private(high->map.entries[i].key))
            check_body(&checker, high->map.entries[i], false);
    const struct value *extensions = value_get(high, "__extend__");
    for (size_t i = 0; extensions && i < extensions->list.len; i++) {
        const struct value *extension = extensions->list.items[i];
        if (extension->type != VALUE_MAP)
            sls_complain(problems, "__extend__ must be a list of maps");
        for (size_t k = 0; extension->type == VALUE_MAP && k < extension->map.len; k++)
            check_body(&checker, extension->map.entries[k], true);
    }
}
