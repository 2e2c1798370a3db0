/* The functions that take a lambda, and those that leave one. */
#include "render/puppet/compiler.h"

#include "base/utf8.h"

/* A hash gives its pairs, a string its characters, and a number or an Integer[a, b] its range. */
static const struct value *items_of(struct pp_compiler *c, const struct pp_call *call) {
    struct value *subject = call->args[0], *items = value_list(c->arena);
    const struct pp_type *range = pp_object(subject, &pp_type_kind);
    struct value *const *ends =
        range && range->parameters->list.len == 2 ? range->parameters->list.items : NULL;
    if (subject->type == VALUE_LIST || subject->type == VALUE_MAP)
        return pp_operate(c, PP_OP_PLUS, items, subject);
    if (subject->type == VALUE_STR) {
        for (struct str rest = subject->str, before = rest; rest.len; before = rest) {
            utf8_next(&rest);
            value_append(items, value_str(c->arena, str_slice(before, 0, before.len - rest.len)));
        }
        return items;
    }
    if (ends ? ends[0]->type != VALUE_INT || ends[1]->type != VALUE_INT
             : subject->type != VALUE_INT)
        pp_abort(c, "%s cannot go through %s", call->name, pp_describe(subject));
    for (int64_t n = ends ? ends[0]->integer : 0;
         n < INT64_MAX && (ends ? n <= ends[1]->integer : n < subject->integer); n++) {
        pp_spend(c, 1);
        value_append(items, value_int(c->arena, n));
    }
    return items;
}

/* A lambda with two parameters gets a key or an index, and the value. */
static struct value *visit(struct pp_compiler *c, const struct pp_call *call, struct value *item,
                           size_t index) {
    if (call->lambda->parts[0]->len != 2)
        return pp_yield(c, call, &item, 1);
    struct value *indexed[] = {value_int(c->arena, (int64_t)index), item};
    return pp_yield(c, call, call->args[0]->type == VALUE_MAP ? item->list.items : indexed, 2);
}

static struct value *map(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *items = items_of(c, call);
    struct value *results = value_list(c->arena), *result;
    for (size_t i = 0; i < items->list.len && (result = visit(c, call, items->list.items[i], i));
         i++)
        value_append(results, result);
    return results;
}

static struct value *each(struct pp_compiler *c, const struct pp_call *call) {
    map(c, call);
    return call->args[0];
}

static struct value *filter(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *items = items_of(c, call), *verdict;
    struct value *kept =
        call->args[0]->type == VALUE_MAP ? value_map(c->arena) : value_list(c->arena);
    for (size_t i = 0; i < items->list.len && (verdict = visit(c, call, items->list.items[i], i));
         i++) {
        struct value *item = items->list.items[i];
        if (pp_is_true(verdict) && kept->type == VALUE_MAP)
            value_put(kept, item->list.items[0], item->list.items[1]);
        else if (pp_is_true(verdict))
            value_append(kept, item);
    }
    return kept;
}

/* Also `all`. */
static struct value *any(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *items = items_of(c, call), *verdict;
    bool sought = strcmp(call->name, "any") == 0;
    for (size_t i = 0; i < items->list.len && (verdict = visit(c, call, items->list.items[i], i));
         i++)
        if (pp_is_true(verdict) == sought)
            return value_bool(c->arena, sought);
    return value_bool(c->arena, !sought);
}

static struct value *reduce(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *items = items_of(c, call);
    struct value *memo = call->len > 1 ? call->args[1] : NULL;
    for (size_t i = 0; i < items->list.len; i++) {
        struct value *args[] = {memo, items->list.items[i]};
        struct value *next = memo ? pp_yield(c, call, args, 2) : args[1];
        if (!next)
            break;
        memo = next;
    }
    return memo;
}

static struct value *with(struct pp_compiler *c, const struct pp_call *call) {
    return pp_yield(c, call, call->args, call->len);
}

static struct value *then(struct pp_compiler *c, const struct pp_call *call) {
    return pp_is_undef(call->args[0]) ? NULL : with(c, call);
}

static struct value *lest(struct pp_compiler *c, const struct pp_call *call) {
    return pp_is_undef(call->args[0]) ? pp_yield(c, call, NULL, 0) : call->args[0];
}

static struct value *leave(struct pp_compiler *c, const struct pp_call *call) {
    c->leaving = pp_calls(call, "next") ? PP_NEXT : pp_calls(call, "break") ? PP_BREAK : PP_RETURN;
    return c->left_with = call->len ? call->args[0] : c->undef;
}

const struct pp_function pp_flow_functions[] = {
    {"all", any, ".{"},
    {"any", any, ".{"},
    {"break", leave, ""},
    {"each", each, ".{"},
    {"filter", filter, ".{"},
    {"lest", lest, ".{"},
    {"map", map, ".{"},
    {"next", leave, "?."},
    {"reduce", reduce, ".?.{"},
    {"return", leave, "?."},
    {"then", then, ".{"},
    {"with", with, "?.*{"},
    {0},
};
