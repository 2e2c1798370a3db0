/* The functions that every template can call by name. */
#include "render/jinja/interpreter.h"
#include "render/jinja/text.h"

#include <sodium.h>
#include <sys/param.h>

static struct value *run_range(struct render *r, const struct call *c) {
    int64_t first = c->arg[1] ? jinja_need_int(r, c->arg[0]) : 0;
    int64_t stop = jinja_need_int(r, c->arg[1] ? c->arg[1] : c->arg[0]);
    int64_t step = c->arg[2] ? jinja_need_int(r, c->arg[2]) : 1;
    if (!step)
        jinja_fail(r, "the step cannot be zero");
    uint64_t low = (uint64_t)MIN(first, stop), high = (uint64_t)MAX(first, stop);
    uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    size_t count = (step > 0 ? first < stop : first > stop) ? (high - low - 1) / stride + 1 : 0;
    jinja_afford(r, count, sizeof(struct value) + sizeof(struct value *));
    struct value *list = jinja_list(r, count);
    struct value *numbers = arena_array(r->arena, count, sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        numbers[i].type = VALUE_INT;
        numbers[i].integer = (int64_t)((uint64_t)first + i * (uint64_t)step);
        list->list.items[i] = &numbers[i];
    }
    list->list.len = count;
    return list;
}

static struct value *run_dict(struct render *r, const struct call *c) {
    struct value *map = value_map(r->arena);
    map->line = c->variant ? r->line : 0; /* The `yaml` filter keeps the order of such a map. */
    jinja_update_from_arguments(r, map, &c->rest);
    return map;
}

static struct value *namespace_attribute(UNUSED struct render *r, struct value *self,
                                         struct value *name) {
    struct value *value = value_find(self->object.data, name);
    if (value && value->mark >= MARK_UNSHARED)
        value->mark = 0;
    return value;
}

static void print_namespace(struct render *r, struct value *self) {
    jinja_emit(r, STR("<Namespace "));
    jinja_print_repr(r, self->object.data);
    jinja_emit(r, STR(">"));
}

const struct object_kind jinja_namespace_kind = {"a namespace", namespace_attribute,
                                                 .print = print_namespace};

static struct value *run_namespace(struct render *r, const struct call *c) {
    return value_object(r->arena, &jinja_namespace_kind, run_dict(r, c));
}

/* A cycler's, or a joiner's with the separator as its one item. */
struct turns {
    struct value *items;
    size_t taken;
};

static struct value *current_of(const struct turns *turns) {
    return turns->items->list.items[turns->taken % turns->items->list.len];
}

static struct value *run_advance(UNUSED struct render *r, const struct call *c) {
    struct turns *turns = c->self->object.data;
    struct value *current = current_of(turns);
    turns->taken = c->variant ? 0 : turns->taken + 1;
    return c->variant ? &jinja_none : current;
}

static struct value *cycler_attribute(struct render *r, struct value *self, struct value *name) {
    static const struct builtin methods[] = {
        {"next", run_advance, .variant = false},
        {"reset", run_advance, .variant = true},
        {0},
    };
    const struct builtin *method = jinja_find_builtin(methods, name->str);
    if (method)
        return jinja_bind(r, method, self);
    return str_is(name->str, "current") ? current_of(self->object.data) : NULL;
}

static struct value *run_cycler(struct render *r, const struct call *c) {
    static const struct object_kind kind = {"a cycler", .attribute = cycler_attribute};
    if (!c->rest.len)
        jinja_fail(r, "there is nothing to cycle through");
    struct value *object = jinja_object(r, &kind, sizeof(struct turns));
    ((struct turns *)object->object.data)->items = jinja_list_of(r, c->rest.items, c->rest.len);
    return object;
}

static struct value *call_joiner(struct render *r, struct value *self,
                                 UNUSED const struct arguments *args) {
    struct turns *turns = self->object.data;
    return turns->taken++ ? current_of(turns) : jinja_string(r, STR(""));
}

static struct value *run_joiner(struct render *r, const struct call *c) {
    static const struct object_kind kind = {"a joiner", .call = call_joiner};
    struct value *separator = c->arg[0] ? c->arg[0] : jinja_string(r, STR(", "));
    struct value *object = jinja_object(r, &kind, sizeof(struct turns));
    ((struct turns *)object->object.data)->items = jinja_list_of(r, &separator, 1);
    return object;
}

static void emit_filler(struct render *r, int64_t count) {
    static const char *const words[] = {"lorem", "ipsum", "dolor", "sit",  "amet", "elit",
                                        "sed",   "magna", "enim",  "nisi", "duis", "aute"};
    for (int64_t i = 0; i < count; i++) {
        jinja_spend(r, 8 * WORK_PER_STEP);
        jinja_add_cased(&r->out, str_of(words[randombytes_uniform(COUNT_OF(words))]),
                        i % 12 ? CASE_LOWER : CASE_CAPITALIZED);
        jinja_emit(r, i + 1 == count ? STR(".") : i % 12 == 11 ? STR(". ") : STR(" "));
    }
}

static struct value *run_lipsum(struct render *r, const struct call *c) {
    bool html = !c->arg[1] || jinja_truth(r, c->arg[1]);
    int64_t fewest = jinja_int_or(r, c->arg[2], 20), most = jinja_int_or(r, c->arg[3], 100);
    if (fewest < 1 || most <= fewest || most > INT32_MAX)
        jinja_fail(r, "'min' must be positive, and less than 'max'");
    size_t start = r->out.len;
    for (int64_t i = 0; i < jinja_int_or(r, c->arg[0], 5); i++) {
        jinja_emit(r, !i ? STR("") : html ? STR("\n") : STR("\n\n"));
        jinja_emit(r, html ? STR("<p>") : STR(""));
        emit_filler(r, fewest + randombytes_uniform((uint32_t)(most - fewest)));
        jinja_emit(r, html ? STR("</p>") : STR(""));
    }
    return html ? jinja_take_safe(r, start) : jinja_take(r, start);
}

static struct value *run_raise(struct render *r, const struct call *c) {
    r->running = NULL;
    jinja_fail(r, "%s", jinja_text(r, c->arg[0]).data);
}

static struct value *run_show_full_context(struct render *r, UNUSED const struct call *c) {
    static const char *const lazy[] = {"grains", "opts", "pillar"};
    struct value *all = value_map(r->arena);
    for (size_t i = 0; i < COUNT_OF(lazy); i++)
        value_set(all, lazy[i], jinja_look_up(r, value_text(r->arena, lazy[i])));
    for (size_t i = 0; r->variables && i < r->variables->map.len; i++)
        value_put(all, r->variables->map.entries[i].key, r->variables->map.entries[i].value);
    jinja_update(r, all, jinja_visible_names(r, NULL));
    struct value *shown = value_map(r->arena);
    for (const struct value_entry *entry = all->map.entries;
         entry < all->map.entries + all->map.len; entry++)
        if (entry->value != &jinja_unset && entry->value->type != VALUE_OBJECT)
            value_put(shown, entry->key, entry->value);
    return shown;
}

/* Pairs of a compound target, or a boolean, and a result; then the result if none matches. */
static struct value *run_ifelse(struct render *r, const struct call *c) {
    if (c->rest.len % 2 == 0)
        jinja_fail(r, "it takes pairs of a target and a result, and then a default");
    size_t i = 0;
    for (; i + 1 < c->rest.len; i += 2) {
        struct value *matched = c->rest.items[i];
        if (matched->type != VALUE_BOOL)
            matched = jinja_call_host(r, "match.compound",
                                      &(struct arguments){&matched, 1, c->rest.keywords});
        if (jinja_truth(r, matched))
            return c->rest.items[i + 1];
    }
    return c->rest.items[i];
}

const struct builtin jinja_globals[] = {
    {"cycler", run_cycler, .variadic = true},
    {"dict", run_dict, .variadic = true},
    {"ifelse", run_ifelse, .variadic = true},
    {"joiner", run_joiner, .parameters = {"sep"}},
    {"lipsum", run_lipsum, .parameters = {"n", "html", "min", "max"}},
    {"namespace", run_namespace, .variadic = true},
    {"odict", run_dict, .variadic = true, .variant = true},
    {"raise", run_raise, {"msg"}, .required = 1},
    {"range", run_range, {"start", "stop", "step"}, .required = 1},
    {"show_full_context", .run = run_show_full_context},
    {0},
};
