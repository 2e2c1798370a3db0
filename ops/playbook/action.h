/* The modules that run on the controller, wholly or in part. */
#pragma once
#include "agent/args.h"
#include "ops/playbook/step.h"

#define META_WORDS                                                                                 \
    "noop flush_handlers end_play end_batch end_host clear_facts clear_host_errors "               \
    "reset_connection"

struct action {
    const char *name;
    /* `args` is the struct that the specs describe. Returns the result, or NULL on failure. If it
     * has set the step's `request` or `wake_at_ms`, it is called again afterwards, with any reply;
     * and then what it returned does not count. NULL for what the walk through a play does. */
    struct value *(*run)(struct step *step, const void *args, struct value *reply,
                         struct error *err);
    const struct arg_spec *args; /* NULL if it reads the step's own. */
    const char *module;          /* The host's module that does the rest, or NULL. */
    const char *extra_args;      /* Those that `module` does not have, parted by spaces. */
    const char *expressions;     /* The argument that is not templated beforehand, or NULL. */
    enum fact_kind facts;
    bool takes_words; /* As `_raw_params`. */
    bool runs_once, is_for_show;
};

/* Each ends with a zeroed row. */
extern const struct action controller_actions[], transfer_actions[];

/* NULL if there is none, or past the last. */
const struct action *action_find(const char *name);
const struct action *action_at(size_t index);
/* These two serve a host's modules too. */
bool action_takes_words(const char *name);
struct value *action_run(struct step *step, struct value *reply, struct error *err);
