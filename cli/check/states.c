#include "cli/check/states.h"

#include "agent/content.h"
#include "agent/guard.h"
#include "agent/slots.h"
#include "agent/step.h"
#include "render/high.h"
#include "render/jinja/survey.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_" JINJA_HOLE

enum {
    MAX_ALTERNATIVES = 16, /* Functions that branches of a template give one list of arguments. */
};

/* One state as it is written. */
struct declared {
    const char *name;
    uint32_t line;
    const struct sketch *arguments; /* The first. */
    const char *id;
};

struct declarations {
    struct arena *arena;
    struct declared *items;
    size_t len, cap;
    bool has_other; /* Something that speaks for data, rather than states. */
};

static struct place at(const struct state_reader *r, uint32_t line) {
    return (struct place){r->place.file, line, r->place.doubt};
}

static const char *text_of(const struct value *value) {
    return value_is(value, VALUE_STR) ? value->str.data : "";
}

static bool is_word(const char *text) {
    return *text && !text[strspn(text, NAME_CHARACTERS)] && !strchr("0123456789", *text);
}

static bool is_dotted(const char *text) {
    size_t len = strspn(text, NAME_CHARACTERS);
    return len && text[len] == '.' && is_word(text + len + 1);
}

static bool is_of(const struct declared *state, const char *module) {
    return str_starts_with(str_of(state->name), str_of(module));
}

static bool is_hole(const struct sketch *entry) {
    return !entry->key && judge_is_computed(text_of(entry->value));
}

static const struct sketch *argument_named(const struct sketch *entry, const char *name) {
    while (entry && !value_is_text(entry->key, name))
        entry = entry->next;
    return entry;
}

static bool has_keyword(const struct sketch *entry) {
    while (entry && !entry->key)
        entry = entry->next;
    return entry;
}

static struct value_entry as_argument(const struct state_reader *r, const struct sketch *entry) {
    return (struct value_entry){entry->key,
                                entry->children ? value_bool(r->arena, true) : entry->value};
}

static void check_slots(const struct state_reader *r, const struct sketch *entry) {
    struct str name = slots_function(entry->value);
    if (name.len)
        judge_name(r->judge, at(r, entry->line), CALLABLE_FUNCTION, arena_str(r->arena, name).data);
    for (const struct sketch *child = entry->children; child; child = child->next)
        check_slots(r, child);
}

static void check_guard(const struct state_reader *r, const struct sketch *guard) {
    for (const struct sketch *entry = guard->children; entry; entry = entry->next)
        if (value_is_text(entry->key, "fun"))
            judge_name(r->judge, at(r, entry->line), CALLABLE_FUNCTION, text_of(entry->value));
}

static void note_sources(const struct state_reader *r, const struct sketch *entry) {
    struct str path;
    const char *env;
    if (entry->value->type == VALUE_STR &&
        files_parse_url(r->arena, entry->value->str, &path, &env))
        value_append(r->templates, value_str(r->templates->list.arena, path));
    for (const struct sketch *child = entry->children; child; child = child->next)
        note_sources(r, child);
}

static void check_template(const struct state_reader *r, const struct declared *state) {
    const struct sketch *engine = argument_named(state->arguments, "template");
    /* To other modules a template is something else, such as a database to copy. */
    if (!engine || !(is_of(state, "file.") || is_of(state, "cmd.")))
        return;
    const char *name = text_of(engine->value);
    if (*name && !judge_is_computed(name) && !content_has_engine(name))
        judge_report(r->judge, at(r, engine->line),
                     (struct finding){VERDICT_MISSING, "renderer", name, NULL});
    else if (value_is_text(engine->value, "jinja"))
        for (const struct sketch *entry = state->arguments; entry; entry = entry->next)
            if (value_is_text(entry->key, "source") || value_is_text(entry->key, "sources"))
                note_sources(r, entry);
}

static void check_dotted_call(const struct state_reader *r, const struct sketch *call) {
    struct value *keywords = value_map(r->arena);
    for (const struct sketch *entry = call->children; entry; entry = entry->next)
        if (entry->key)
            value_put(keywords, entry->key, as_argument(r, entry).value);
    const char *name = call->key->str.data;
    judge_call(r->judge, at(r, call->line),
               arena_str(r->arena, str_bytes(name, strcspn(name, ":"))).data, 0, keywords);
}

/* module.run names its functions in dotted keys, or else in `name`, which the ID may stand for. */
static void check_module_calls(const struct state_reader *r, const struct declared *state) {
    bool has_dotted = false, has_name = false;
    for (const struct sketch *entry = state->arguments; entry; entry = entry->next)
        if (entry->key && strchr(text_of(entry->key), '.')) {
            check_dotted_call(r, entry);
            has_dotted = true;
        }
    for (const struct sketch *entry = state->arguments; entry && !has_dotted; entry = entry->next)
        if (value_is_text(entry->key, "name")) {
            judge_name(r->judge, at(r, entry->line), CALLABLE_FUNCTION, text_of(entry->value));
            has_name = true;
        }
    if (!has_dotted && !has_name && is_dotted(state->id))
        judge_name(r->judge, at(r, state->line), CALLABLE_FUNCTION, state->id);
}

static void check_arguments(const struct state_reader *r, const struct state_def *def,
                            const struct sketch *first, bool is_guarded) {
    for (const struct sketch *entry = first; entry; entry = entry->next) {
        struct value_entry argument = as_argument(r, entry);
        if (is_hole(entry))
            argument.key = value_text(r->arena, JINJA_HOLE);
        if (value_is_text(argument.key, "names")) {
            for (const struct sketch *name = entry->children; name; name = name->next)
                check_arguments(r, def, name->children, is_guarded);
        } else if (argument.key && high_is_argument(argument.key) &&
                   (state_takes(def, text_of(argument.key)) ||
                    !step_takes(text_of(argument.key), is_guarded))) {
            judge_argument(r->judge, at(r, entry->line), def->name, def->args, argument,
                           VERDICT_IGNORED);
        }
    }
}

static void check_state(const struct state_reader *r, const struct declared *state) {
    struct value *names = value_map(r->arena);
    for (const struct sketch *entry = state->arguments; entry; entry = entry->next) {
        check_slots(r, entry);
        if (value_is_text(entry->key, "onlyif") || value_is_text(entry->key, "unless"))
            check_guard(r, entry);
        if (entry->key)
            value_put(names, entry->key, entry->value);
    }
    check_template(r, state);
    if (is_of(state, "module."))
        check_module_calls(r, state);
    struct error ignored;
    if (judge_name(r->judge, at(r, state->line), CALLABLE_STATE, state->name))
        check_arguments(r, state_find(str_of(state->name), &ignored), state->arguments,
                        guard_is_present(names));
}

static void declare(struct declarations *all, struct declared state) {
    all->items = arena_grow(all->arena, all->items, all->len, &all->cap, sizeof state);
    all->items[all->len++] = state;
}

/* Keys with nothing between them come from branches, and share what follows the last. */
static const struct sketch *arguments_of(struct arena *arena, const struct sketch *state) {
    for (int i = 0; i < MAX_ALTERNATIVES && state->is_open && !state->children && state->next; i++)
        state = state->next;
    if (!state->key || !judge_is_computed(text_of(state->value)))
        return state->children;
    struct sketch *hole = arena_alloc(arena, sizeof *hole);
    *hole = (struct sketch){.value = state->value, .line = state->line, .next = state->children};
    return hole;
}

static bool holds_arguments(const struct sketch *state) {
    return (state->value->type == VALUE_NULL || judge_is_computed(text_of(state->value))) &&
           (!state->children || state->children->is_listed || is_hole(state->children));
}

/* "pkg: [installed, ...]". A bare hole more likely stands for arguments, unless it comes first. */
static void declare_long_form(struct declarations *all, const struct sketch *state) {
    size_t before = all->len;
    all->has_other |= !has_keyword(state->children); /* Any list of words looks like that. */
    for (const struct sketch *entry = state->children;
         entry && all->len - before < MAX_ALTERNATIVES; entry = entry->next)
        if (!entry->key && entry->is_listed && is_word(text_of(entry->value)) &&
            (!is_hole(entry) || entry == state->children))
            declare(all, (struct declared){arena_printf(all->arena, "%s.%s", state->key->str.data,
                                                        entry->value->str.data),
                                           entry->line, state->children, NULL});
}

static void declare_states(struct declarations *all, const struct sketch *id) {
    size_t first = all->len;
    const char *alone = text_of(id->value);
    if (is_dotted(alone) || judge_is_computed(alone))
        declare(all, (struct declared){alone, id->line, NULL, NULL});
    else if (id->value->type != VALUE_NULL)
        all->has_other = true;
    for (const struct sketch *state = id->children; state; state = state->next) {
        const char *name = text_of(state->key ? state->key : state->value);
        bool fits = !state->is_listed && (!state->key || holds_arguments(state));
        if (fits && (is_dotted(name) || is_hole(state) || str_is(str_of(name), JINJA_HOLE)))
            declare(all,
                    (struct declared){name, state->line, arguments_of(all->arena, state), NULL});
        else if (fits && state->key && is_word(name))
            declare_long_form(all, state);
        else if (!str_starts_with(str_of(name), STR("__")))
            all->has_other = true;
    }
    for (; first < all->len; first++)
        all->items[first].id = id->key->str.data;
}

static void declare_ids(struct declarations *all, const struct sketch *parent) {
    for (const struct sketch *id = parent->children; id; id = id->next) {
        if (value_is_text(id->key, "extend"))
            declare_ids(all, id);
        else if (is_hole(id))
            declare(all, (struct declared){JINJA_HOLE, id->line, NULL, ""});
        else if (!id->key || id->is_listed)
            all->has_other = true;
        else if (!value_is_text(id->key, "include") && !value_is_text(id->key, "exclude"))
            declare_states(all, id);
    }
}

/* A top file's "salt: [salt]" is no state, so a module alone counts only with arguments. */
static bool is_known(const struct state_reader *r, const struct declared *state) {
    struct error ignored;
    return state->arguments && !has_keyword(state->arguments) && !is_hole(state->arguments)
               ? state_find(str_of(state->name), &ignored) ||
                     value_get(r->judge->custom[CALLABLE_STATE], state->name)
               : judge_knows_module(r->judge, CALLABLE_STATE, state->name);
}

static bool has_known_state(const struct state_reader *r, const struct declarations *all) {
    for (size_t i = 0; i < all->len; i++)
        if (is_known(r, &all->items[i]))
            return true;
    return false;
}

static bool has_named_state(const struct declarations *all) {
    for (size_t i = 0; i < all->len; i++)
        if (!str_starts_with(str_of(all->items[i].name), STR(JINJA_HOLE)))
            return true;
    return false;
}

void check_states(const struct state_reader *reader, const struct sketch *root) {
    struct declarations all = {.arena = reader->arena};
    declare_ids(&all, root);
    bool is_data = all.has_other && !has_known_state(reader, &all);
    if (is_data && !reader->is_fragment)
        judge_report(reader->judge, at(reader, 0),
                     (struct finding){VERDICT_UNDECIDED, "file", "that holds no states",
                                      "it is taken for data"});
    if (is_data || (reader->is_fragment && !has_named_state(&all)))
        return;
    for (size_t i = 0; i < all.len; i++)
        check_state(reader, &all.items[i]);
}
