/* Walks a template's tree. Everything here works in the render's current frame. */
#pragma once
#include "render/jinja/builtin.h"

enum flow {
    FLOW_NEXT,
    FLOW_BREAK,
    FLOW_CONTINUE,
};

/* Fills the slot of a variable that has no value. */
extern struct value jinja_unset;

static inline struct value **jinja_slot(struct frame *frame, struct slot_ref ref) {
    for (; ref.hops; ref.hops--)
        frame = frame->outer;
    return &frame->slots[ref.slot];
}

/* evaluate.c */
RETURNS_NONNULL struct value *jinja_evaluate(struct render *r, const struct node *node);
/* A list of expressions as one string. */
RETURNS_NONNULL struct value *jinja_join(struct render *r, const struct node *parts);

/* accumulate.c */
/* Runs a NODE_SET with FLAG_ACCUMULATES. False, with nothing done, if the values do not suit. */
bool jinja_accumulate(struct render *r, const struct node *set);

/* execute.c */
enum flow jinja_execute(struct render *r, const struct node *statements);
void jinja_assign(struct render *r, const struct node *target, struct value *value);
/* Gives the scope's variables, other than its parameters, their starting values. */
void jinja_open_scope(struct frame *frame, const struct scope *scope);
/* A frame with `scope` open, in the context and template of `outer` unless that is NULL. */
RETURNS_NONNULL struct frame *jinja_frame(struct render *r, const struct scope *scope,
                                          struct frame *outer);

/* loop.c */
enum flow jinja_run_for(struct render *r, const struct node *node);

/* macro.c */
RETURNS_NONNULL struct value *jinja_macro(struct render *r, const struct node *node);

/* context.c */
/* A name that is no local variable, or `jinja_unset`. */
RETURNS_NONNULL struct value *jinja_look_up(struct render *r, struct value *name);
/* A copy of what the context holds, and of the locals in `scope` if that is not NULL. */
RETURNS_NONNULL struct value *jinja_visible_names(struct render *r, const struct scope *scope);
RETURNS_NONNULL struct context *jinja_context(struct render *r, struct value *inherited);

/* module.c */
/* Gives the cached or newly parsed template. `source` may be NULL to have the host load it. */
const struct template *jinja_template(struct jinja *env, const char *name, const struct str *source,
                                      struct error *err);
void jinja_run_template(struct render *r, const struct template *template, struct context *context,
                        const char *verb);
RETURNS_NONNULL struct value *jinja_import(struct render *r, const struct node *node);
/* The template that an imported value came from. NULL for any other value. */
const char *jinja_module_name(const struct value *value);
/* Its output, likewise. */
struct value *jinja_module_text(const struct value *value);
void jinja_run_from(struct render *r, const struct node *node);
void jinja_run_include(struct render *r, const struct node *node);
void jinja_run_extends(struct render *r, const struct node *node);

/* shield.c. The first two are only for a render that has a shield. */
void jinja_print_shielded(struct render *r, struct value *value);
RETURNS_NONNULL struct value *jinja_filter_shielded(struct render *r, const struct builtin *filter,
                                                    struct value *subject,
                                                    const struct arguments *args);
/* As jinja_take, for what statements have output. */
RETURNS_NONNULL struct value *jinja_take_output(struct render *r, size_t start);

static inline void jinja_output(struct render *r, struct value *value) {
    if (r->env->options.dialect)
        r->env->options.dialect->output(r, value);
    else
        (r->env->host.shield ? jinja_print_shielded : jinja_print)(r, value);
}

/* block.c */
/* Adds the template's blocks to the context, behind those that override them. */
void jinja_add_blocks(struct render *r, struct context *context, const struct template *template);
void jinja_run_block(struct render *r, const struct node *node);
/* `self`, or inside a block `super`. NULL for any other name. */
struct value *jinja_block_name(struct render *r, const struct value *name);

/* globals.c */
extern const struct object_kind jinja_namespace_kind; /* Its data is a map. */

/* salt.c */
RETURNS_NONNULL struct value *jinja_salt(struct render *r);
/* Calls "module.function" through the host. */
RETURNS_NONNULL struct value *jinja_call_host(struct render *r, const char *name,
                                              const struct arguments *args);
