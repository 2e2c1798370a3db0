#include "render/jinja/runtime.h"

#include "base/repr.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    FUEL_PER_CHECK = 1 << 14,
    /* Nesting within call depth could otherwise use up the usual 8 MiB. */
    MAX_STACK_BYTES = 3 << 20,
    MAX_SITES_SHOWN = 12,
};

struct undefined {
    const struct value *owner, *key;
    const char *reason;
    bool lenient;
};

struct value jinja_true = {.type = VALUE_BOOL, .boolean = true};
struct value jinja_false = {.type = VALUE_BOOL};
struct value jinja_none = {.type = VALUE_NULL};
const struct object_kind jinja_undefined_kind = {.name = "an undefined value"};

void jinja_unwind(struct render *r, const char *verb) {
    const struct site here = {r->site, r->frame, r->line, verb};
    r->out.len = 0;
    buf_add_text(&r->out, r->err->text);
    int shown = 0;
    for (const struct site *site = &here; site && site->frame; site = site->outer) {
        if (!site->verb)
            continue;
        bool outermost = !site->outer || !site->outer->frame;
        if (++shown < MAX_SITES_SHOWN || outermost)
            buf_printf(&r->out, "\n  %s from %s:%u", site->verb, site->frame->template->name,
                       site->line);
        else if (shown == MAX_SITES_SHOWN)
            buf_add_text(&r->out, "\n  ...");
    }
    error_format(r->err, 0, "%s", buf_text(&r->out));
    longjmp(r->escape, 1);
}

void jinja_rethrow(struct render *r) {
    if (r->running)
        error_prefix(r->err, "%s", r->running);
    if (r->frame)
        jinja_locate_error(r->err, r->frame->template, r->line);
    jinja_unwind(r, NULL);
}

void jinja_fail(struct render *r, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(r->err->text, sizeof r->err->text, format, args);
    va_end(args);
    jinja_rethrow(r);
}

const char *jinja_type_name(const struct value *value) {
    if (value->type == VALUE_OBJECT)
        return ((const struct object_kind *)value->object.kind)->name;
    return value->type == VALUE_NULL ? "None"
           : value->is_tuple         ? "a tuple"
                                     : value_type_name(value);
}

void jinja_wrong_type(struct render *r, const struct value *value, const char *wanted) {
    if (jinja_is_undefined(value))
        jinja_fail_undefined(r, value);
    jinja_fail(r, "expected %s, but got %s", wanted, jinja_type_name(value));
}

void jinja_fail_undefined(struct render *r, const struct value *undefined) {
    const struct undefined *missing = undefined->object.data;
    r->running = NULL;
    r->env->met_undefined = true;
    if (missing->reason)
        jinja_fail(r, "%s", missing->reason);
    r->out.len = 0;
    if (missing->key->type < VALUE_LIST)
        repr_add(&r->out, missing->key);
    else
        buf_printf(&r->out, "the item at %s", jinja_type_name(missing->key));
    if (!missing->owner)
        jinja_fail(r, "%s is undefined", buf_text(&r->out));
    jinja_fail(r, "%s is undefined in %s", buf_text(&r->out), jinja_type_name(missing->owner));
}

static struct value *make_undefined(struct render *r, struct undefined missing) {
    struct value *value = jinja_object(r, &jinja_undefined_kind, sizeof missing);
    missing.lenient |= r->env->options.allow_undefined;
    *(struct undefined *)value->object.data = missing;
    return value;
}

struct value *jinja_undefined(struct render *r, const struct value *owner, struct value *key) {
    return make_undefined(r, (struct undefined){.owner = owner, .key = key});
}

struct value *jinja_undefined_because(struct render *r, const char *reason, bool lenient) {
    return make_undefined(r, (struct undefined){.reason = reason, .lenient = lenient});
}

bool jinja_is_blank(struct render *r, const struct value *value) {
    if (!jinja_is_undefined(value))
        return false;
    if (!((const struct undefined *)value->object.data)->lenient)
        jinja_fail_undefined(r, value);
    return true;
}

void jinja_afford(struct render *r, size_t count, size_t size) {
    size_t total, used = arena_used(r->arena) - r->memory_before;
    if (__builtin_mul_overflow(count, size, &total) || total > r->max_memory ||
        used > r->max_memory - total)
        jinja_fail(r, "the template needs more than its limit of %zu bytes of memory",
                   r->max_memory);
}

void jinja_refuel(struct render *r) {
    r->work_left += r->fuel;
    if (r->work_left < 0)
        jinja_fail(r, "the template runs for more than its limit of %zu steps",
                   r->env->options.max_steps);
    r->fuel = MIN(r->work_left, FUEL_PER_CHECK);
    r->work_left -= r->fuel;
    jinja_afford(r, 0, 0);
}

void jinja_visit(struct render *r, int depth) {
    if (depth > VALUE_MAX_DEPTH)
        jinja_fail(r, "a value contains itself, or is nested more than %d levels deep",
                   VALUE_MAX_DEPTH);
    jinja_spend(r, 1);
}

void jinja_enter(struct render *r, struct site *site, struct frame *frame, const char *verb) {
    if (r->depth >= JINJA_MAX_CALL_DEPTH)
        jinja_fail(r, "macros, includes and imports go more than %d levels deep",
                   JINJA_MAX_CALL_DEPTH);
    if (r->stack_top - (uintptr_t)__builtin_frame_address(0) > MAX_STACK_BYTES)
        jinja_fail(r, "macros, includes and imports go too deep for tags this deeply nested");
    jinja_spend(r, WORK_PER_STEP);
    *site = (struct site){r->site, r->frame, r->line, verb};
    r->site = site;
    r->frame = frame;
    r->depth++;
}

void jinja_leave(struct render *r, const struct site *site) {
    r->site = site->outer;
    r->frame = site->frame;
    r->line = site->line;
    r->depth--;
}

void jinja_check_output(struct render *r, size_t len) {
    if (len > r->max_output || r->out.len > r->max_output - len)
        jinja_fail(r, "the template makes more than its limit of %zu bytes of text", r->max_output);
}

void jinja_emit_repeated(struct render *r, struct str s, int64_t count) {
    size_t total;
    if (count <= 0 || !s.len)
        return;
    jinja_check_output(r, __builtin_mul_overflow(s.len, count, &total) ? SIZE_MAX : total);
    if (s.len == 1)
        buf_repeat(&r->out, s.data[0], total);
    else
        while (count--)
            buf_add(&r->out, s);
}

struct value *jinja_take(struct render *r, size_t start) {
    jinja_check_output(r, 0);
    struct value *text = jinja_string(r, str_slice(buf_str(&r->out), start, r->out.len));
    r->out.len = start;
    return text;
}

struct value *jinja_string(struct render *r, struct str s) {
    jinja_spend(r, 4 + s.len / BYTES_PER_WORK);
    return value_str(r->arena, s);
}

struct value *jinja_int(struct render *r, int64_t integer) {
    return value_int(r->arena, integer);
}

struct value *jinja_list(struct render *r, size_t count) {
    if (count > FUEL_PER_CHECK)
        jinja_afford(r, count, sizeof(struct value *));
    jinja_spend(r, 4 + count);
    struct value *list = arena_alloc(r->arena, sizeof *list + count * sizeof(struct value *));
    list->type = VALUE_LIST;
    list->list.items = (struct value **)(list + 1);
    list->list.cap = count;
    list->list.arena = r->arena;
    return list;
}

struct value *jinja_list_of(struct render *r, struct value *const *items, size_t count) {
    struct value *list = jinja_list(r, count);
    if (count)
        memcpy(list->list.items, items, count * sizeof *items);
    list->list.len = count;
    return list;
}

struct value *jinja_pair(struct render *r, struct value *a, struct value *b) {
    return jinja_as_tuple(jinja_list_of(r, (struct value *[]){a, b}, 2));
}

struct value *jinja_object(struct render *r, const struct object_kind *kind, size_t size) {
    struct value *object = arena_alloc(r->arena, sizeof *object + size);
    object->type = VALUE_OBJECT;
    object->object.kind = kind;
    object->object.data = object + 1;
    return object;
}
