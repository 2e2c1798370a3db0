/* The state of one render, and the services that every part of the engine needs.
 *
 * A failure jumps straight back to jinja_render, as in most interpreters. So nothing below it
 * returns an error, and nothing below it may hold heap memory or use CLEANUP across a call that
 * can fail. Values live in the render's arena, and text is built at the end of `out`. */
#pragma once
#include "base/buf.h"
#include "render/jinja/tree.h"

#include <setjmp.h>

/* Work is counted in units of about one comparison, or 16 bytes of text. */
enum {
    WORK_PER_STEP = 16,
    BYTES_PER_WORK = 16,
};

/* The `mark` of a value. */
enum mark {
    MARK_SAFE = 1, /* A string that needs no HTML escaping. */
    MARK_GROUP,    /* A pair from `groupby`. */
    MARK_UNSHARED, /* Held by one namespace and nothing else. */
    MARK_GROWING,  /* The same, while an addition to it is evaluated. */
};

struct jinja {
    struct arena *arena;
    struct jinja_options options;
    struct jinja_host host;
    struct value *templates; /* Objects, by name, or by name, a NUL and the source. */
    struct value *patterns;  /* Compiled regular expressions. */
    const struct render *active;
    size_t failures;    /* Renders that have failed so far. */
    bool met_undefined; /* Set when a render fails on an undefined value, and never cleared here. */
};

/* The variables that a template shares with its blocks and with the templates it extends. */
struct context {
    struct value *inherited; /* From the includer or importer, or NULL. */
    struct value *assigned;
    struct value *exported; /* NULL unless the template is being imported. */
    struct value *blocks;   /* By name, a list of the definitions from the child's on. */
};

struct frame {
    struct frame *outer;
    struct context *context;
    const struct template *template;
    const struct template *extended;
    uint32_t extended_at;
    const struct block_ref *block; /* The block that this frame renders, if any. */
    bool muted;                    /* After `extends`, text outside blocks is dropped. */
    struct value *slots[];         /* NULL until the context has been asked. */
};

/* A place that another frame was entered from. */
struct site {
    const struct site *outer;
    struct frame *frame;
    uint32_t line;
    const char *verb;
};

struct render {
    struct jinja *env;
    struct arena *arena;
    struct buf out;
    struct frame *frame;
    uint32_t line;
    const char *running; /* The filter, test or method at work, for messages. */
    const struct site *site;
    int depth;
    uintptr_t stack_top;
    int64_t fuel; /* Work until the limits are next checked. */
    int64_t work_left;
    size_t max_output, max_memory, memory_before;
    const struct value *variables;
    struct value *supplied; /* What the host's `global` gave. */
    struct value *modules;  /* Those imported without context, by name. */
    struct value *captured;
    struct error *err;
    jmp_buf escape;
};

struct arguments {
    struct value **items;
    size_t len;
    struct value *keywords; /* A map, or NULL if there are none. */
};

/* The behaviour of a VALUE_OBJECT. Any function may be NULL. */
struct object_kind {
    const char *name; /* "a macro" */
    /* NULL if there is no such attribute. */
    struct value *(*attribute)(struct render *r, struct value *self, struct value *name);
    struct value *(*call)(struct render *r, struct value *self, const struct arguments *args);
    void (*print)(struct render *r, struct value *self);
    bool (*contains)(struct render *r, struct value *item);
    /* For a mapping whose values are worked out as they are read: all of it, as a real one. */
    struct value *(*solid)(struct render *r, struct value *self);
};

/* Shared by every template, and never changed. */
extern struct value jinja_true, jinja_false, jinja_none;
extern const struct object_kind jinja_undefined_kind;

_Noreturn void jinja_fail(struct render *r, const char *format, ...) PRINTF_LIKE(2, 3);
/* Fails with the cause that is already in `r->err`. */
_Noreturn void jinja_rethrow(struct render *r);
/* The same for an error that already names its place, which was reached from here by `verb`
 * unless that is NULL. */
_Noreturn void jinja_unwind(struct render *r, const char *verb);
/* Fails because `value` is not `wanted`, such as "a string", or because it is undefined. */
_Noreturn void jinja_wrong_type(struct render *r, const struct value *value, const char *wanted);
_Noreturn void jinja_fail_undefined(struct render *r, const struct value *undefined);
const char *jinja_type_name(const struct value *value);

void jinja_refuel(struct render *r);
static inline void jinja_spend(struct render *r, size_t work) {
    if ((r->fuel -= (int64_t)work) < 0)
        jinja_refuel(r);
}
/* Fails unless `count` things of `size` bytes fit in the memory that is left. */
void jinja_afford(struct render *r, size_t count, size_t size);
/* Fails past VALUE_MAX_DEPTH, and counts one visit. For whatever walks through a value. */
void jinja_visit(struct render *r, int depth);

/* Makes `frame` current, until jinja_leave. Errors tell how by `verb`, such as "included", unless
 * it is NULL. */
void jinja_enter(struct render *r, struct site *site, struct frame *frame, const char *verb);
void jinja_leave(struct render *r, const struct site *site);

/* Fails unless `len` more bytes may be output. */
void jinja_check_output(struct render *r, size_t len);
static inline void jinja_emit(struct render *r, struct str s) {
    if (r->out.len + s.len > r->max_output)
        jinja_check_output(r, s.len);
    buf_add(&r->out, s);
}
void jinja_emit_repeated(struct render *r, struct str s, int64_t count);
/* Moves what was output since `out.len` was `start` into a string. */
RETURNS_NONNULL struct value *jinja_take(struct render *r, size_t start);

static inline struct value *jinja_bool(bool truth) {
    return truth ? &jinja_true : &jinja_false;
}
RETURNS_NONNULL struct value *jinja_string(struct render *r, struct str s);
RETURNS_NONNULL struct value *jinja_int(struct render *r, int64_t integer);
/* An empty list with room for `count` items. */
RETURNS_NONNULL struct value *jinja_list(struct render *r, size_t count);
RETURNS_NONNULL struct value *jinja_list_of(struct render *r, struct value *const *items,
                                            size_t count);
RETURNS_NONNULL struct value *jinja_pair(struct render *r, struct value *a, struct value *b);
static inline struct value *jinja_as_tuple(struct value *list) {
    list->is_tuple = true;
    return list;
}
/* An object with `size` zeroed bytes of data. */
RETURNS_NONNULL struct value *jinja_object(struct render *r, const struct object_kind *kind,
                                           size_t size);

/* Stands for the missing `key` of `owner`, or for the variable `key` if `owner` is NULL. */
RETURNS_NONNULL struct value *jinja_undefined(struct render *r, const struct value *owner,
                                              struct value *key);
/* Is missing for this reason, a literal. A `lenient` one is empty even under strict rules. */
RETURNS_NONNULL struct value *jinja_undefined_because(struct render *r, const char *reason,
                                                      bool lenient);

static inline bool jinja_is_kind(const struct value *value, const struct object_kind *kind) {
    return value->type == VALUE_OBJECT && value->object.kind == kind;
}

/* `value`, unless it is an object that stands for a mapping. */
static inline struct value *jinja_solid(struct render *r, struct value *value) {
    const struct object_kind *kind = value->type == VALUE_OBJECT ? value->object.kind : NULL;
    return kind && kind->solid ? kind->solid(r, value) : value;
}

static inline bool jinja_is_undefined(const struct value *value) {
    return jinja_is_kind(value, &jinja_undefined_kind);
}

/* True if `value` is undefined and may count as empty. Fails if it is undefined and may not. */
bool jinja_is_blank(struct render *r, const struct value *value);
