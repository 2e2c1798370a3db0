/* Ruby's methods and operators, as functions whose names start with a dot. */
#include "render/puppet/compiler.h"
#include "render/puppet/erb.h"

#include "base/json.h"

#include <stdlib.h>

const char *erb_function_for(struct arena *arena, const char *method) {
    static const char *const shared[][2] = {
        {"capitalize", "capitalize"},
        {"chomp", "chomp"},
        {"collect", ".map"},
        {"compact", "delete_undef_values"},
        {"count", "length"},
        {"downcase", "downcase"},
        {"each_pair", ".each"},
        {"empty?", "empty"},
        {"end_with?", "end_with"},
        {"flatten", "flatten"},
        {"has_key?", "has_key"},
        {"join", "join"},
        {"key?", "has_key"},
        {"keys", "keys"},
        {"kind_of?", ".is_a?"},
        {"length", "length"},
        {"lstrip", "lstrip"},
        {"match", "match"},
        {"max", "max"},
        {"merge", "merge"},
        {"min", "min"},
        {"reverse", "reverse"},
        {"rstrip", "rstrip"},
        {"size", "length"},
        {"start_with?", "start_with"},
        {"strip", "strip"},
        {"uniq", "unique"},
        {"unwrap", "unwrap"},
        {"upcase", "upcase"},
        {"values", "values"},
    };
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (strcmp(shared[i][0], method) == 0)
            return shared[i][1];
    const char *own = arena_printf(arena, ".%s", method);
    return pp_find_function(own) ? own : NULL;
}

static bool is_named(const struct pp_call *call, const char *name) {
    return strcmp(call->name + 1, name) == 0;
}

static struct value *variable(struct pp_compiler *c, const struct pp_call *call) {
    return pp_variable(c, call->args[0]->str);
}

static struct value *has_variable(struct pp_compiler *c, const struct pp_call *call) {
    return value_bool(c->arena, variable(c, call));
}

/* With a second argument it assigns: to the local that is in sight, else to a new one. */
static struct value *local(struct pp_compiler *c, const struct pp_call *call) {
    struct pp_scope *scope = c->scope;
    while (scope->parent && !value_find(scope->variables, call->args[0]))
        scope = scope->parent;
    struct value *known = value_find(scope->variables, call->args[0]);
    if (call->len > 1)
        value_put((known ? scope : c->scope)->variables, call->args[0], call->args[1]);
    else if (!known)
        pp_abort(c, "this ERB has no local '%s'; a variable of Puppet's needs an @",
                 call->args[0]->str.data + 1);
    return call->len > 1 ? call->args[1] : known;
}

/* As Ruby's `inspect`. */
static void add_inspected(struct pp_compiler *c, const struct value *value, int depth) {
    bool is_hash = value->type == VALUE_MAP;
    if (value->type == VALUE_STR) {
        json_add_str(&c->text, value->str, NULL);
    } else if (pp_is_undef(value) || depth > VALUE_MAX_DEPTH) {
        buf_add_text(&c->text, "nil");
    } else if (!is_hash && value->type != VALUE_LIST) {
        pp_add_text(c, value, false);
    } else {
        buf_add_char(&c->text, is_hash ? '{' : '[');
        for (size_t i = 0; i < (is_hash ? value->map.len : value->list.len); i++) {
            pp_spend(c, 1);
            buf_add_text(&c->text, i ? ", " : "");
            if (is_hash)
                add_inspected(c, value->map.entries[i].key, depth + 1);
            buf_add_text(&c->text, is_hash ? "=>" : "");
            add_inspected(c, is_hash ? value->map.entries[i].value : value->list.items[i],
                          depth + 1);
        }
        buf_add_char(&c->text, is_hash ? '}' : ']');
    }
}

static struct value *to_s(struct pp_compiler *c, const struct pp_call *call) {
    size_t mark = c->text.len;
    if (is_named(call, "inspect") || call->args[0]->type == VALUE_LIST ||
        call->args[0]->type == VALUE_MAP)
        add_inspected(c, call->args[0], 0);
    else
        pp_add_text(c, call->args[0], false);
    return pp_take_text(c, mark);
}

static struct value *to_i(struct pp_compiler *c, const struct pp_call *call) {
    return value_int(c->arena, strtoll(pp_text(c, call->args[0]).data, NULL, 10));
}

static struct value *to_a(struct pp_compiler *c, const struct pp_call *call) {
    struct value *none = value_list(c->arena);
    return pp_is_undef(call->args[0]) ? none : pp_operate(c, PP_OP_PLUS, none, call->args[0]);
}

static struct value *is_nil(struct pp_compiler *c, const struct pp_call *call) {
    return value_bool(c->arena, pp_is_undef(call->args[0]));
}

static struct value *is_a(struct pp_compiler *c, const struct pp_call *call) {
    return value_bool(c->arena, pp_is_instance(c, call->args[1], call->args[0]));
}

/* Ruby minds the case of letters, and true is not 1. */
static bool same(struct pp_compiler *c, const struct value *a, const struct value *b) {
    return pp_equal(c, a, b) && (a->type == VALUE_OBJECT || value_equal(a, b));
}

static struct value *equals(struct pp_compiler *c, const struct pp_call *call) {
    return value_bool(c->arena, same(c, call->args[0], call->args[1]) == is_named(call, "=="));
}

static struct value *when(struct pp_compiler *c, const struct pp_call *call) {
    bool any = false;
    for (size_t i = 1; i < call->len; i++)
        any |= call->args[i]->type == VALUE_OBJECT
                   ? pp_case_matches(c, call->args[0], call->args[i])
                   : same(c, call->args[0], call->args[i]);
    return value_bool(c->arena, any);
}

static struct value *matches(struct pp_compiler *c, const struct pp_call *call) {
    return value_bool(c->arena, when(c, call)->boolean == is_named(call, "=~"));
}

static struct value *includes(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *place = call->args[0], *sought = call->args[1];
    bool found = place->type == VALUE_STR ? str_find(place->str, pp_text(c, sought)) >= 0
                                          : value_find(place, sought) != NULL;
    for (size_t i = 0; place->type == VALUE_LIST && i < place->list.len; i++)
        found |= same(c, place->list.items[i], sought);
    return value_bool(c->arena, found);
}

static struct value *operate(struct pp_compiler *c, const struct pp_call *call) {
    struct value *a = call->args[0], *b = call->args[1];
    enum pp_op op = PP_OP_TIMES;
    while (!is_named(call, puppet_op_text(op)))
        op++;
    if (a->type == VALUE_STR && b->type == VALUE_STR && op == PP_OP_PLUS)
        return value_printf(c->arena, "%s%s", a->str.data, b->str.data);
    if (a->type == VALUE_STR && b->type == VALUE_STR && op >= PP_OP_LESS)
        return pp_operate(c, op, value_int(c->arena, str_compare(a->str, b->str)),
                          value_int(c->arena, 0));
    if (a->type == VALUE_STR || b->type == VALUE_STR)
        pp_abort(c, "in ERB, %s on a String is not supported", call->name + 1);
    return pp_operate(c, op, a, b);
}

static struct value *either(struct pp_compiler *c, const struct pp_call *call) {
    return pp_is_true(call->args[0]) == is_named(call, "||") ? call->args[0]
                                                             : pp_yield(c, call, NULL, 0);
}

static struct value *at(struct pp_compiler *c, const struct pp_call *call) {
    struct value *end = value_int(c->arena, is_named(call, "last") ? -1 : 0);
    struct value keys = {VALUE_LIST, .list = {.items = call->len > 1 ? call->args + 1 : &end,
                                              .len = call->len > 1 ? call->len - 1 : 1}};
    return pp_access(c, call->args[0], &keys);
}

static struct value *fetch(struct pp_compiler *c UNUSED, const struct pp_call *call) {
    return value_find(call->args[0], call->args[1]) ?: call->args[2];
}

/* A block with several parameters takes an item apart. */
static struct value *visit(struct pp_compiler *c, const struct pp_call *call, struct value *item,
                           size_t index) {
    size_t count = call->lambda->parts[0]->len;
    struct value **args = arena_array(c->arena, count + 2, sizeof(void *));
    bool spreads = count > 1 && item->type == VALUE_LIST;
    for (size_t i = 0; i < count; i++)
        args[i] = spreads ? (i < item->list.len ? item->list.items[i] : c->undef)
                  : i     ? c->undef
                          : item;
    if (is_named(call, "each_with_index")) {
        args[0] = item;
        args[1] = value_int(c->arena, (int64_t)index);
    }
    return pp_yield(c, call, args, count);
}

static struct value *items_of(struct pp_compiler *c, const struct pp_call *call) {
    if (call->args[0]->type != VALUE_LIST && call->args[0]->type != VALUE_MAP)
        pp_abort(c, "%s cannot go through %s", call->name + 1, pp_describe(call->args[0]));
    return to_a(c, call);
}

static struct value *map(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *items = items_of(c, call);
    struct value *results = value_list(c->arena), *result;
    for (size_t i = 0; i < items->list.len && (result = visit(c, call, items->list.items[i], i));
         i++)
        value_append(results, result);
    return is_named(call, "each") || is_named(call, "each_with_index") ? call->args[0] : results;
}

/* Also `reject`. */
static struct value *choose(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *items = items_of(c, call), *verdicts = map(c, call);
    struct value *kept =
        call->args[0]->type == VALUE_MAP ? value_map(c->arena) : value_list(c->arena);
    for (size_t i = 0; i < verdicts->list.len; i++) {
        struct value *item = items->list.items[i];
        if (pp_is_true(verdicts->list.items[i]) != is_named(call, "select"))
            continue;
        if (kept->type == VALUE_MAP)
            value_put(kept, item->list.items[0], item->list.items[1]);
        else
            value_append(kept, item);
    }
    return kept;
}

static struct value *any(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *verdicts = call->lambda ? map(c, call) : items_of(c, call);
    bool found = false;
    for (size_t i = 0; i < verdicts->list.len; i++)
        found |= pp_is_true(verdicts->list.items[i]);
    return value_bool(c->arena, found);
}

static struct value *sort(struct pp_compiler *c, const struct pp_call *call) {
    struct value *items = items_of(c, call), *pairs = call->lambda ? map(c, call) : NULL;
    for (size_t i = 0; pairs && i < pairs->list.len; i++) {
        struct value *pair = value_list(c->arena);
        value_append(pair, pairs->list.items[i]);
        value_append(pair, items->list.items[i]);
        pairs->list.items[i] = pair;
    }
    struct value *sorted = pp_sorted(c, pairs ?: items);
    for (size_t i = 0; pairs && i < sorted->list.len; i++)
        sorted->list.items[i] = sorted->list.items[i]->list.items[1];
    return sorted;
}

/* split, sub and gsub, to which a string is plain text. */
static struct value *with_pattern(struct pp_compiler *c, const struct pp_call *call) {
    struct value *args[] = {call->args[0], call->args[1], call->args[call->len - 1],
                            value_text(c->arena, is_named(call, "gsub") ? "G" : "")};
    if (args[1]->type == VALUE_STR) {
        size_t mark = c->text.len;
        regex_add_escaped(&c->text, args[1]->str);
        args[1] = pp_take_text(c, mark);
    }
    const char *name = is_named(call, "split") ? "split" : "regsubst";
    if (is_named(call, "split") && value_is_text(call->args[1], " ")) {
        args[0] = value_str(c->arena, str_trim(args[0]->str));
        args[1] = value_text(c->arena, "\\s+");
    }
    return pp_find_function(name)->run(c, &(struct pp_call){name, args, .len = COUNT_OF(args)});
}

const struct pp_function pp_erb_functions[] = {
    {".@", variable, "s"},
    {".has_variable?", has_variable, "s"},
    {".local", local, "s"},
    {".=", local, "s."},
    {".to_s", to_s, "."},
    {".inspect", to_s, "."},
    {".to_i", to_i, "."},
    {".to_a", to_a, "."},
    {".nil?", is_nil, "."},
    {".is_a?", is_a, ".t"},
    {".==", equals, ".."},
    {".!=", equals, ".."},
    {".when", when, ".*"},
    {".=~", matches, ".."},
    {".!~", matches, ".."},
    {".include?", includes, ".."},
    {".+", operate, ".."},
    {".-", operate, ".."},
    {".*", operate, ".."},
    {"./", operate, ".."},
    {".%", operate, ".."},
    {".<", operate, ".."},
    {".<=", operate, ".."},
    {".>", operate, ".."},
    {".>=", operate, ".."},
    {".&&", either, ".{"},
    {".||", either, ".{"},
    {".[]", at, "..?."},
    {".first", at, "a"},
    {".last", at, "a"},
    {".fetch", fetch, "h.."},
    {".each", map, ".{"},
    {".map", map, ".{"},
    {".each_with_index", map, ".{"},
    {".select", choose, ".{"},
    {".reject", choose, ".{"},
    {".any?", any, ".}"},
    {".sort", sort, "."},
    {".sort_by", sort, ".{"},
    {".split", with_pattern, "s."},
    {".sub", with_pattern, "s.s"},
    {".gsub", with_pattern, "s.s"},
    {0},
};
