/* Jinja templates: Jinja2 3.1's language with Salt's tags, filters, tests and globals.
 *
 * An environment lasts for one run and parses each template once. Renders may nest: a function
 * that a template calls may render another. One thread only. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* Limits of one render, with everything that it imports and includes. */
#define JINJA_MAX_NESTING 200          /* Of tags and expressions in a template's text. */
#define JINJA_MAX_CALL_DEPTH 200       /* Of macros, includes, imports and recursive loops. */
#define JINJA_MAX_STEPS 50000000       /* Loop rounds, calls and items that filters visit. */
#define JINJA_MAX_OUTPUT (256 << 20)   /* Bytes of output, or of one string. */
#define JINJA_MAX_MEMORY (1024L << 20) /* Bytes of values. */

/* Zeroed, these are Jinja2's defaults with strict undefined. Strings are borrowed. */
struct jinja_options {
    bool trim_blocks, lstrip_blocks;
    bool keep_trailing_newline;  /* Of every template, included ones too. */
    bool restore_final_newline;  /* As Salt does: output gains "\n" if the outermost source ends so.
                                  */
    bool allow_undefined;        /* An undefined value prints as nothing and is false. */
    bool allow_unknown_builtins; /* A filter or test that is not there fails only once it is run. */
    const char *block_start_string, *block_end_string;
    const char *variable_start_string, *variable_end_string;
    const char *comment_start_string, *comment_end_string;
    const char *line_statement_prefix, *line_comment_prefix;
    const char *newline_sequence;
    const struct jinja_dialect *dialect; /* See builtin.h. NULL for Salt's. */
    size_t max_steps, max_bytes; /* Lower limits than the above, of steps and of any memory. */
};

/* Overlays `settings`, a `jinja_env` or `jinja_sls_env` mapping or NULL, on `options`, which then
 * borrows from it. Fails on an unknown key or a value of the wrong type. */
int jinja_options_read(struct jinja_options *options, const struct value *settings,
                       struct error *err);

/* How templates reach the world. Any callback may be NULL. `arena` is that of the render. */
struct jinja_host {
    void *data;
    /* Gives the text of the template `name`, in which "./" and "../" are already resolved against
     * the template that asked. The text must last as long as `arena`, here the environment's.
     * A missing template fails with the code ENOENT. Called once for each name that exists. */
    int (*load)(void *data, struct arena *arena, const char *name, struct str *source,
                struct error *err);
    /* For `'mod.fun' in salt`, and before each call. */
    bool (*has_function)(void *data, const char *name);
    /* For `salt['mod.fun'](...)` and `salt.mod.fun(...)`. `args` is a list and `kwargs` a map. They
     * hold the template's own lists and maps, so a function may change those in place. The
     * template may in turn change the result. NULL on failure. */
    struct value *(*call)(void *data, struct arena *arena, const char *name, struct value *args,
                          struct value *kwargs, struct error *err);
    /* Supplies a name that is not in the context, such as `pillar`, when a template first reads it.
     * Leaves `*value` NULL if there is no such name. Asked at most once for each name it knows in
     * a render. */
    int (*global)(void *data, struct arena *arena, const char *name, struct value **value,
                  struct error *err);
    struct shield *shield; /* See shield.h. */
};

struct jinja;

/* The environment and its parsed templates live in `arena`. Copies both structs; either may be
 * NULL. Costs one small allocation. */
RETURNS_NONNULL struct jinja *jinja_new(struct arena *arena, const struct jinja_options *options,
                                        const struct jinja_host *host);

/* Renders the template `name` into `*text`, which is terminated and lives in `arena`.
 *
 * `context` is a map of variables, or NULL. As in Salt, imported templates see it too, and get
 * their own `tplfile`, `tpldir` and `tpldot` unless imported "with context". The map itself is
 * never changed, but a template can put its values into the lists and maps inside it, and into
 * those that the host gave it. So `arena`, and the environment's, must last as long as those are
 * used.
 *
 * An error's text is "FILE:LINE: cause", then the source line, then a line for each include, import
 * and macro call that led there. Its code is ENOENT only if `name` itself is missing. */
int jinja_render(struct jinja *env, struct arena *arena, const char *name,
                 const struct value *context, struct str *text, struct error *err);
/* The same for text in hand, which is copied if need be. `name` labels errors and anchors relative
 * imports. The same name and text are parsed only once. */
int jinja_render_string(struct jinja *env, struct arena *arena, const char *name, struct str source,
                        const struct value *context, struct str *text, struct error *err);
