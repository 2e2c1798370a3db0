/* Finds built-ins by name, and matches arguments to their parameters. */
#include "render/jinja/builtin.h"

struct bound {
    const struct builtin *builtin;
    struct value *self;
};

const struct builtin *jinja_find_builtin(const struct builtin *table, struct str name) {
    for (; table->name && name.len; table++)
        if (table->name[0] == name.data[0] && str_is(name, table->name))
            return table;
    return NULL;
}

const struct builtin *jinja_find_filter(const struct jinja_dialect *dialect, struct str name) {
    if (dialect)
        return dialect->find_filter(name);
    static const struct builtin *const tables[] = {
        jinja_text_filters,    jinja_sequence_filters,  jinja_serializer_filters,
        jinja_number_filters,  jinja_layout_filters,    jinja_data_filters,
        jinja_set_filters,     jinja_salt_text_filters, jinja_digest_filters,
        jinja_network_filters, jinja_html_filters,
    };
    const struct builtin *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(tables); i++)
        found = jinja_find_builtin(tables[i], name);
    return found;
}

const struct builtin *jinja_find_test(const struct jinja_dialect *dialect, struct str name) {
    return dialect ? dialect->find_test(name) : jinja_find_builtin(jinja_tests, name);
}

bool jinja_find_methods(struct str name, struct methods *methods) {
    methods->of_str = jinja_find_builtin(jinja_str_methods, name);
    methods->of_map = jinja_find_builtin(jinja_map_methods, name);
    methods->of_tuple = jinja_find_builtin(jinja_sequence_methods, name);
    methods->of_list =
        methods->of_tuple ? methods->of_tuple : jinja_find_builtin(jinja_list_methods, name);
    return methods->of_str || methods->of_map || methods->of_list;
}

static bool has_parameter(const struct builtin *builtin, size_t index) {
    return index < BUILTIN_MAX_PARAMETERS && builtin->parameters[index];
}

static void match_keyword(struct render *r, const struct builtin *builtin, struct call *c,
                          const struct value_entry *keyword) {
    size_t i = 0;
    while (has_parameter(builtin, i) && !str_is(keyword->key->str, builtin->parameters[i]))
        i++;
    if (has_parameter(builtin, i)) {
        if (c->arg[i])
            jinja_fail(r, "'%s' is given twice", builtin->parameters[i]);
        c->arg[i] = keyword->value;
        return;
    }
    if (!builtin->variadic)
        jinja_fail(r, "there is no argument named '%s'", keyword->key->str.data);
    if (!c->rest.keywords)
        c->rest.keywords = value_map(r->arena);
    value_put(c->rest.keywords, keyword->key, keyword->value);
}

struct value *jinja_invoke(struct render *r, const struct builtin *builtin, struct value *self,
                           const struct arguments *args) {
    const char *outer = r->running;
    struct call c = {.self = self, .variant = builtin->variant};
    r->running = builtin->name;
    size_t count = 0;
    for (; count < args->len && has_parameter(builtin, count); count++)
        c.arg[count] = args->items[count];
    if (count < args->len) {
        if (!builtin->variadic)
            jinja_fail(r, "%zu arguments are given, but it takes at most %zu", args->len, count);
        c.rest = (struct arguments){args->items + count, args->len - count, NULL};
    }
    for (size_t i = 0; args->keywords && i < args->keywords->map.len; i++)
        match_keyword(r, builtin, &c, &args->keywords->map.entries[i]);
    for (size_t i = count; i < builtin->required; i++)
        if (!c.arg[i])
            jinja_fail(r, "the argument '%s' is missing", builtin->parameters[i]);
    jinja_spend(r, 4 + (self->type == VALUE_STR ? self->str.len / 4 : 0));
    struct value *result = builtin->run(r, &c);
    r->running = outer;
    return result;
}

static struct value *call_bound(struct render *r, struct value *self,
                                const struct arguments *args) {
    const struct bound *bound = self->object.data;
    return jinja_invoke(r, bound->builtin, bound->self, args);
}

/* Printing one is always a slip, most often `d.keys` or `d.items` meant as a key. */
static void print_bound(struct render *r, struct value *self) {
    const char *name = ((const struct bound *)self->object.data)->builtin->name;
    jinja_fail(r, "'%s' is a function: call it with (), or write ['%s'] for a key", name, name);
}

static const struct object_kind bound_kind = {"a function", .call = call_bound,
                                              .print = print_bound};

struct value *jinja_bind(struct render *r, const struct builtin *builtin, struct value *self) {
    struct value *object = jinja_object(r, &bound_kind, sizeof(struct bound));
    *(struct bound *)object->object.data = (struct bound){builtin, self};
    return object;
}

struct value *jinja_call(struct render *r, struct value *callee, const struct arguments *args) {
    const struct object_kind *kind = callee->type == VALUE_OBJECT ? callee->object.kind : NULL;
    if (!kind || !kind->call)
        jinja_wrong_type(r, callee, "a macro or a function to call");
    return kind->call(r, callee, args);
}
