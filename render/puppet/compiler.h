/* What the parts of the compiler share.
 *
 * A failure jumps straight out of puppet_compile, so all memory is the arena's, and no function
 * here returns an error. Values are never changed once made, so they are shared freely. */
#pragma once
#include "base/buf.h"
#include "base/regex.h"
#include "render/puppet/compile.h"
#include "render/puppet/syntax.h"

#include <setjmp.h>

struct pp_resource {
    const char *type, *title;
    const struct pp_node *declared_at;
    struct value *parameters; /* A map. An undef in it was given as such. */
    struct value *defaulted;  /* A map of those that came from resource defaults, or NULL. */
    struct value *tags;       /* A map whose keys they are. */
    struct value *containers; /* A list of indexes into the compiler's resources. */
    struct pp_scope *declarer;
    const struct pp_definition *definition; /* NULL for a native type. */
    struct pp_scope *scope;                 /* Its body's, once that has begun. */
    bool is_virtual;
    size_t index;
};

/* A class, defined type, function or alias. */
struct pp_definition {
    const struct pp_node *node;
    const char *name, *module;
    struct value *type; /* What an alias stands for, once that is known. */
};

struct pp_scope {
    struct value *variables;
    struct pp_scope *parent;      /* Where other variables are looked for. */
    struct pp_scope *declarer;    /* Where other resource defaults are. */
    struct pp_scope *owner;       /* Itself, unless it is only a lambda's or a template's. */
    struct pp_scope *node;        /* The node's scope if it lies under one, else the top. */
    struct pp_resource *resource; /* What contains the resources declared here. */
    struct value *defaults;       /* By type, a map of attributes. */
    struct value *captures;       /* $0, $1 and so on: a list, or NULL. */
    const char *module;           /* Empty outside any. */
};

enum pp_leaving {
    PP_STAYING,
    PP_NEXT,
    PP_BREAK,
    PP_RETURN,
};

struct pp_compiler {
    struct arena *arena;
    const struct puppet_request *request;
    const struct pp_node *at; /* What is being evaluated, for errors. */
    struct pp_scope *top, *scope;
    struct value *undef, *messages;
    struct buf text;      /* A stack: see pp_take_text. */
    bool rendered_secret; /* The template in hand has printed a Sensitive. */
    enum pp_leaving leaving;
    struct value *left_with;
    int64_t steps;
    int depth;

    struct value *definitions; /* By kind and name: see loader.c. */
    struct value *loaded;      /* The files that have been read, and the modules' folders. */
    struct value *node_blocks; /* A list of objects. */
    struct value *regexes;     /* By pattern. */
    struct value *types;       /* By name, those with no parameters. */
    struct value *ruby_facts;  /* Their files by their names, once a fact has been missed. */

    struct pp_resource **resources;
    size_t resource_count, resource_cap;
    struct value *by_reference;
    struct value *collectors, *pending, *arrows; /* Lists of what waits for the end. */

    jmp_buf escape;
    struct error *err;
};

/* compile.c */

_Noreturn void pp_abort(struct pp_compiler *c, const char *format, ...) PRINTF_LIKE(2, 3);
/* With the error that a call into base/ has just put in `c->err`. */
_Noreturn void pp_abort_with_error(struct pp_compiler *c);
void pp_log(struct pp_compiler *c, const char *level, const char *text);

/* values.c. Beyond plain values there are these objects. A reference is a type. */

extern const char pp_default_kind, pp_regex_kind, pp_type_kind, pp_sensitive_kind,
    pp_collector_kind;

struct pp_regex {
    struct str pattern;
    struct regex *compiled;
};

/* The object's data if it is of that kind, else NULL. A Sensitive's is the value that it hides. */
void *pp_object(const struct value *value, const char *kind);
static inline bool pp_is_undef(const struct value *value) {
    return !value || value->type == VALUE_NULL;
}
static inline bool pp_is_true(const struct value *value) {
    return !pp_is_undef(value) && (value->type != VALUE_BOOL || value->boolean);
}
static inline bool pp_is_default(const struct value *value) {
    return value_is(value, VALUE_OBJECT) && value->object.kind == &pp_default_kind;
}

/* Appends to `c->text` as interpolation does. With `quoted`, strings get quotes and undef a name.
 */
void pp_add_text(struct pp_compiler *c, const struct value *value, bool quoted);
/* Makes a string of what `c->text` gained since it was `mark` long, and drops that. */
struct value *pp_take_text(struct pp_compiler *c, size_t mark);
struct str pp_text(struct pp_compiler *c, const struct value *value);
/* Such as "an Integer", for errors. It never shows the value, which may be a secret. */
const char *pp_describe(const struct value *value);
/* As ==, to which the case of letters is nothing. */
bool pp_equal(struct pp_compiler *c, const struct value *a, const struct value *b);
/* For two numbers or two strings, less than, equal to or more than 0. */
int pp_compare(struct pp_compiler *c, const struct value *a, const struct value *b);
/* A list of the value, or of the items of nested arrays. */
struct value *pp_flatten(struct pp_compiler *c, struct value *value);
/* A number, or a string that spells one. NULL for anything else. */
struct value *pp_as_number(struct pp_compiler *c, struct value *value);
/* In lower case, and without a leading "::". */
const char *pp_plain_name(struct pp_compiler *c, struct str name);
struct value *pp_regex_new(struct pp_compiler *c, struct str pattern);
/* The whole match and its groups, or NULL if there is none. */
struct value *pp_regex_match(struct pp_compiler *c, const struct pp_regex *regex,
                             struct str subject);

/* types.c */

struct pp_type {
    const char *name;
    const struct pp_type_def *def; /* NULL for an alias. */
    struct value *parameters;      /* A list. */
    struct pp_definition *alias;
    const char *resource_type, *title; /* For a resource's type, and for a reference. Or NULL. */
};

struct value *pp_type_named(struct pp_compiler *c, struct str name);
/* What `type[keys]` gives: a type, a reference, a list of references, or a resource's parameter. */
struct value *pp_type_access(struct pp_compiler *c, const struct pp_type *type, struct value *keys);
struct value *pp_reference(struct pp_compiler *c, const char *type, const char *title);
bool pp_is_instance(struct pp_compiler *c, const struct value *type, const struct value *value);
/* Fails unless it is. `what` names the value. */
void pp_check_type(struct pp_compiler *c, const struct value *type, const struct value *value,
                   const char *what);

/* operators.c */

/* Any but `and`, `or`, an arrow or an assignment. */
struct value *pp_operate(struct pp_compiler *c, enum pp_op op, struct value *a, struct value *b);
struct value *pp_access(struct pp_compiler *c, struct value *subject, struct value *keys);
/* As an option of a case or a selector. A regular expression sets the captures. */
bool pp_case_matches(struct pp_compiler *c, struct value *subject, const struct value *option);

/* eval.c */

RETURNS_NONNULL struct value *pp_eval(struct pp_compiler *c, const struct pp_node *node);
/* Counts work, and fails past the limits of steps and memory. */
void pp_spend(struct pp_compiler *c, size_t steps);
/* A list of the values of `node`'s parts from `first` on, with splats spread out. */
struct value *pp_eval_items(struct pp_compiler *c, const struct pp_node *node, size_t first);
struct value *pp_eval_in(struct pp_compiler *c, struct pp_scope *scope, const struct pp_node *node);
/* A scope for a lambda or a template, which shares all but its variables with `c->scope`. */
struct pp_scope *pp_scope_inside(struct pp_compiler *c, struct pp_scope *parent);
/* NULL if it is not set. */
struct value *pp_variable(struct pp_compiler *c, struct str name);

/* calls.c */

struct pp_call {
    const char *name;
    struct value **args;
    size_t len;
    const struct pp_node *lambda; /* Or NULL. */
};

struct pp_function {
    const char *name;
    /* May return NULL for undef. */
    struct value *(*run)(struct pp_compiler *c, const struct pp_call *call);
    /* A letter for each argument: s string, i integer, n number, a array, h hash, t type, or a dot
     * for any. Those after a ? may be left out, and a * repeats the last. A final { demands a
     * lambda, and a final } allows one. */
    const char *signature;
};

/* For code that several functions share. */
static inline bool pp_calls(const struct pp_call *call, const char *name) {
    return strcmp(call->name, name) == 0;
}

/* Each ends with a zeroed row, and has a line in calls.c. */
extern const struct pp_function pp_catalog_functions[], pp_check_functions[], pp_data_functions[],
    pp_erb_functions[], pp_flow_functions[], pp_hiera_functions[], pp_template_functions[],
    pp_text_functions[], pp_type_functions[];

/* NULL if no function of ours has that name. */
const struct pp_function *pp_find_function(const char *name);
struct value *pp_eval_call(struct pp_compiler *c, const struct pp_node *node);
/* A list of the arguments from `first` on, and of the items of nested arrays. */
struct value *pp_flat_arguments(struct pp_compiler *c, const struct pp_call *call, size_t first);
/* Calls the lambda. NULL if it broke off the loop, or returned from around it. */
struct value *pp_yield(struct pp_compiler *c, const struct pp_call *call, struct value **args,
                       size_t count);
/* Sets the variables of `scope` from the map `given`, else from defaults. `what` names the owner.
 */
void pp_bind_named(struct pp_compiler *c, struct pp_scope *scope, const struct pp_node *parameters,
                   const struct value *given, const char *what);
/* Evaluates a body that `return` may leave. */
struct value *pp_eval_body(struct pp_compiler *c, struct pp_scope *scope,
                           const struct pp_node *body);

/* What the files of functions lend to others. */

/* Aliases, as a manifest, for a site that has no `stdlib` module. */
extern const char pp_standard_types[];
/* Rounded toward zero. */
int64_t pp_whole(struct pp_compiler *c, const struct value *number);
/* A new list. Arrays among the items are ordered by their own first. */
struct value *pp_sorted(struct pp_compiler *c, struct value *items);

/* hiera.c. Each gives NULL if there is nothing there. A path is such as a.0."b.c". */

struct value *pp_follow(struct pp_compiler *c, struct value *value, struct str path);
struct value *pp_dotted_variable(struct pp_compiler *c, struct str path);
/* With no `merge`, the data's own `lookup_options` decide. */
struct value *pp_lookup(struct pp_compiler *c, struct str path, const struct value *merge);

/* loader.c */

/* A sorted list of paths. */
const struct value *pp_glob(struct pp_compiler *c, const char *pattern);
/* Reads a whole file into the arena. False if it is not there. */
bool pp_read_file(struct pp_compiler *c, const char *path, struct str *text);
/* The path of `rest` in a folder of a module, such as "templates". NULL if there is no such module.
 * `reference` is "module/rest", or absolute. It may hold a fact, so ".." in it is refused. */
const char *pp_module_file(struct pp_compiler *c, const char *reference, const char *folder);
/* Parses a manifest, and notes what it defines. */
struct pp_node *pp_load(struct pp_compiler *c, struct str text, const char *file,
                        const char *module);
/* Loads it from the module path if need be. PP_CLASS finds defined types too. NULL if none. */
struct pp_definition *pp_find_definition(struct pp_compiler *c, enum pp_kind kind,
                                         const char *name);
/* Whether a module has Ruby of that name in a folder of its lib/puppet, such as "type". */
bool pp_has_ruby(struct pp_compiler *c, const char *folder, const char *name);

/* ruby_facts.c */

/* NULL if the node has none of that name. Fails if a module would have computed it. */
struct value *pp_fact(struct pp_compiler *c, struct str name);

/* resources.c */

/* `words` are parted by spaces. */
bool pp_has_word(const char *words, struct str word);

const struct puppet_native *pp_find_native(const struct pp_compiler *c, const char *type);
/* By its title or its namevar. NULL if it has not been declared. */
struct pp_resource *pp_find_resource(struct pp_compiler *c, const char *type, const char *title);
/* "Type[title]". */
const char *pp_label(struct pp_compiler *c, const char *type, const char *title);
/* Evaluates attributes to a map. Those given with +> go to `additions`, which may be NULL. */
struct value *pp_eval_attributes(struct pp_compiler *c, const struct pp_node *list,
                                 struct value *additions);
struct value *pp_eval_resource(struct pp_compiler *c, const struct pp_node *node);
struct value *pp_eval_defaults(struct pp_compiler *c, const struct pp_node *node);
/* A class is evaluated at once, and a defined type when pp_expand_defined is called. */
struct pp_resource *pp_declare(struct pp_compiler *c, const char *type, const char *title,
                               const struct value *attributes, bool is_virtual);
/* Declares the class, unless it has been. */
struct pp_resource *pp_include(struct pp_compiler *c, const char *name);
void pp_set_parameter(struct pp_compiler *c, struct pp_resource *resource, struct value *name,
                      struct value *value);
void pp_add_tags(struct pp_compiler *c, struct pp_resource *resource, struct value *tags);
/* A scope for the body of a class, a defined type or a node. */
struct pp_scope *pp_scope_of(struct pp_compiler *c, struct pp_resource *resource,
                             struct pp_scope *parent, const char *module);
/* Evaluates the bodies that are waiting. Returns whether there were any. */
bool pp_expand_defined(struct pp_compiler *c);
/* The top scope's own class. */
struct pp_resource *pp_declare_main(struct pp_compiler *c);

/* collectors.c: what takes effect only once the resources are known. */

struct value *pp_eval_collector(struct pp_compiler *c, const struct pp_node *node);
struct value *pp_eval_override(struct pp_compiler *c, const struct pp_node *node);
void pp_realize(struct pp_compiler *c, struct value *references);
/* Applies what can be applied by now. Returns whether anything was. */
bool pp_collect(struct pp_compiler *c);
/* Fails if an override or a `realize` still lacks its resource. */
void pp_check_collected(struct pp_compiler *c);
/* A list of the indexes of the resources that a collector has found. */
const struct value *pp_collected(const struct value *collector);

/* catalog.c */

/* Either end is a reference, a collector, or a list of those. */
void pp_relate(struct pp_compiler *c, struct value *first, struct value *then, bool refreshes);
struct value *pp_catalog(struct pp_compiler *c);
