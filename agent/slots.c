#include "agent/slots.h"

#include "base/buf.h"

#define SLOT_PREFIX "__slot__:salt:"
#define MAX_SLOT_DEPTH 3 /* An argument, a list in it and a map in that, as in Salt. */

struct slot_call {
    struct value *positional, *keywords;
};

/* Takes one argument and the comma or bracket after it, which it returns; 0 if there is none. */
static char take_argument(struct arena *arena, struct str *rest, struct slot_call *call) {
    CLEANUP(buf_free) struct buf word = {0};
    struct value *key = NULL;
    char quote = 0, c = 0;
    bool was_quoted = false;
    for (size_t depth = 0; rest->len; c = 0) {
        c = rest->data[0];
        *rest = str_slice(*rest, 1, rest->len);
        if (quote ? c == quote : c == '"' || c == '\'') {
            quote = quote ? 0 : c;
            was_quoted = true;
        } else if (!quote && !depth && (c == ',' || c == ')')) {
            break;
        } else if (!quote && !depth && c == '=' && !key && !was_quoted) {
            key = value_str(arena, str_trim(buf_str(&word)));
            word.len = 0;
        } else if (quote || c != ' ' || (word.len && !was_quoted)) {
            depth += !quote && (c == '(' || c == '[' || c == '{');
            depth -= !quote && depth && (c == ')' || c == ']' || c == '}');
            buf_add_char(&word, c);
        }
    }
    struct value *value = value_str(arena, was_quoted ? buf_str(&word) : str_trim(buf_str(&word)));
    if (key)
        value_put(call->keywords, key, value);
    else if (was_quoted || value->str.len)
        value_append(call->positional, value);
    return c;
}

static struct value *evaluate(struct function_context *ctx, struct str slot, struct error *err) {
    struct str rest = str_slice(slot, strlen(SLOT_PREFIX), slot.len), name = {0}, path = {0};
    struct slot_call call = {value_list(ctx->arena), value_map(ctx->arena)};
    char end = str_next_field(&rest, '(', &name) ? ',' : 0;
    while (end == ',')
        end = take_argument(ctx->arena, &rest, &call);
    if (end != ')') {
        error_format(err, 0, "the slot '%.*s' is no call of a function", STR_ARG(slot));
        return NULL;
    }
    int retcode = ctx->retcode;
    struct value *result = function_call(ctx, str_trim(name), call.positional, call.keywords, err);
    ctx->retcode = retcode;
    str_next_field(&rest, '~', &path);
    if (result && str_starts_with(path = str_trim(path), STR("."))) {
        result = value_traverse(result, str_slice(path, 1, path.len), STR("."));
        result = result ? result : value_null(ctx->arena);
    }
    if (!result || result->type != VALUE_STR || !rest.len)
        return result;
    return value_printf(ctx->arena, "%s%.*s", result->str.data, STR_ARG(str_trim(rest)));
}

static bool is_slot(const struct value *value) {
    return value->type == VALUE_STR && str_starts_with(value->str, STR(SLOT_PREFIX));
}

struct str slots_function(const struct value *value) {
    const char *call = is_slot(value) ? value->str.data + strlen(SLOT_PREFIX) : "";
    return str_trim(str_bytes(call, strcspn(call, "(")));
}

static size_t member_count(const struct value *value) {
    return value->type == VALUE_MAP    ? value->map.len
           : value->type == VALUE_LIST ? value->list.len
                                       : 0;
}

static struct value **member_at(const struct value *value, size_t i) {
    return value->type == VALUE_MAP ? &value->map.entries[i].value : &value->list.items[i];
}

static struct value *fill(struct function_context *ctx, struct value *value, int depth,
                          struct error *err) {
    if (is_slot(value))
        return evaluate(ctx, value->str, err);
    struct value *filled = value;
    for (size_t i = 0; depth < MAX_SLOT_DEPTH && i < member_count(value); i++) {
        struct value *member = fill(ctx, *member_at(value, i), depth + 1, err);
        if (!member)
            return NULL;
        if (member == *member_at(value, i))
            continue;
        if (filled == value)
            filled = value_copy(ctx->arena, value);
        *member_at(filled, i) = member;
    }
    return filled;
}

struct value *slots_fill(struct function_context *ctx, struct value *value, struct error *err) {
    return fill(ctx, value, 0, err);
}
