/* The one table of execution functions, and the way to call them.
 *
 * A module is a file in agent/modules/ that ends with its rows, and has a line in registry.c:
 *
 *     const struct function_def test_functions[] = {
 *         {"test.echo", test_echo, .args = echo_spec, .pure = true, .doc = "Return the text."},
 *         {0},
 *     }; */
#pragma once
#include "agent/args.h"
#include "conf/conf.h"

/* What the call said about its job. A text that it left out is NULL. */
struct function_job {
    const char *jid, *user, *tgt_type;
    const struct value *tgt;
};

/* Lasts for one job, and is shared by every function that the job calls. */
struct function_context {
    const struct conf *conf;
    /* Never changed in place: a function that sets a grain points this at a changed copy. */
    const struct value *grains;
    struct arena *arena;
    struct function_job job;
    int retcode; /* A body sets this to fail the job while still returning a value. */
    bool grains_changed;
    int depth;      /* Of functions that call functions. */
    bool top_level; /* The running function is the job's own, not one that it called. */
    bool is_inline; /* In the daemon's loop, where no custom module can run. */

    /* Where files and pillar come from. NULL for this machine's own roots. See content.h. */
    const struct content_source *source;
    const struct content_source *daemon; /* For its `ask` and `tell`. May be NULL. */
    struct content *content;             /* Private to content.c. */
    struct job_data *job_data;           /* Private to job_data.c. */
};

struct function_def {
    const char *name; /* "module.function". */
    /* `args` is the struct that the specs describe. Returns NULL on failure. The value may share
     * parts with the arguments, but not with the context's grains or conf. */
    struct value *(*run)(struct function_context *ctx, const void *args, struct error *err);
    const struct arg_spec *args; /* NULL if it takes none. */
    const char *doc;
    const char *outputter; /* How commands show the value by default; NULL for "nested". */
    /* Answered inside the daemon's event loop, and perhaps more than once. So it has no effects,
     * never blocks, spawns or renders, and is quick and small whatever its arguments are. */
    bool pure;
};

/* NULL if there is none. O(log n). */
const struct function_def *function_find(struct str name);
bool function_is_pure(struct str name);
/* Every function, sorted by name. */
const struct function_def *const *function_list(size_t *count);

/* Calls a function from a body, a state or a template. The list `positional` and the map `keywords`
 * may be NULL. Errors name the function. The callee may set ctx->retcode: a caller that does not
 * want to pass that on restores it. */
struct value *function_call(struct function_context *ctx, struct str name,
                            const struct value *positional, const struct value *keywords,
                            struct error *err);

/* The same, passing over a custom module that overrides it. */
struct value *function_call_builtin(struct function_context *ctx, struct str name,
                                    const struct value *positional, const struct value *keywords,
                                    struct error *err);

enum function_outcome {
    FUNCTION_RETURNED,      /* Though perhaps with a non-zero retcode. */
    FUNCTION_UNKNOWN,       /* From here on, the value is the text of the error. */
    FUNCTION_BAD_ARGUMENTS, /* Or a malformed call. */
    FUNCTION_FAILED,
};

struct function_result {
    struct value *value;
    int retcode;
    bool grains_changed;
    enum function_outcome outcome;
};

/* Runs a job. `call` is a map {fun, arg, kwarg, jid, tgt, tgt_type, user} of which only `fun` is
 * needed; any other shape is an error in the result. For several functions, fun, arg and kwarg are
 * parallel lists, the value is a map by name, the retcode is the first that is not 0, and the
 * outcome is FUNCTION_RETURNED. Allocates only in `arena`. */
struct function_result function_run_call(const struct conf *conf, const struct value *grains,
                                         struct arena *arena, const struct value *call);
/* The same, with files and pillar from `source`. */
struct function_result function_run_from(const struct content_source *source,
                                         const struct conf *conf, const struct value *grains,
                                         struct arena *arena, const struct value *call);
/* The same for a packed call that its issuer says is a pure read. If it is none, nothing runs. */
struct function_result function_run_read(const struct conf *conf, const struct value *grains,
                                         struct arena *arena, struct str packed_call);
