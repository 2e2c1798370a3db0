/* Holds what a tree uses against Mangrove's tables and the tree's own modules, and reports what is
 * not there. A name or a value may hold JINJA_HOLE where a template computes it. */
#pragma once
#include "agent/args.h"
#include "cli/check/report.h"

enum callable {
    CALLABLE_FUNCTION,
    CALLABLE_STATE,
    CALLABLE_COUNT,
};

struct judge {
    struct report *report;
    /* Sets of names. The tree's own functions are in the first, and every module of its own, then
     * of Mangrove's, in the others. */
    struct value *custom[CALLABLE_COUNT], *custom_modules[CALLABLE_COUNT], *modules[CALLABLE_COUNT];
};

RETURNS_NONNULL struct judge *judge_new(struct report *report);
/* Makes a module of the tree known, with one function unless that is NULL. */
void judge_add_custom(struct judge *judge, enum callable callable, struct str module,
                      const char *function);

bool judge_is_computed(const char *text);
/* Reports the finding, with each hole in its name shown as "{{ }}". */
void judge_report(struct judge *judge, struct place place, struct finding finding);

/* Whether the "module.function" is of a module that is built in, custom or another system's. */
bool judge_knows_module(const struct judge *judge, enum callable callable, const char *name);
/* Returns whether it is built in and not replaced, so that its table of arguments holds. */
bool judge_name(struct judge *judge, struct place place, enum callable callable, const char *name);
/* One keyword of `owner`. `if_unknown` is the verdict for one that `spec` has no place for. */
void judge_argument(struct judge *judge, struct place place, const char *owner,
                    const struct arg_spec *spec, struct value_entry argument,
                    enum verdict if_unknown);
/* A function with `positional` arguments and the map `keywords`, which may be NULL. */
void judge_call(struct judge *judge, struct place place, const char *name, size_t positional,
                const struct value *keywords);
