/* Puppet's resource types. Each translates a resource into calls of the states that SLS files use.
 */
#pragma once
#include "agent/state.h"
#include "agent/system/work.h"
#include "base/buf.h"
#include "render/puppet/compile.h"
#include "render/puppet/order.h"

/* What all the resources of one run share. */
struct puppet_run {
    const struct value *module_path;
    struct value *managed; /* The paths of the catalog's files, to true; their folders, to false. */
};

/* One resource, at its turn. */
struct puppet_turn {
    struct state *state;
    struct arena *arena;
    const struct puppet_run *run;
    const struct puppet_step *step;
    bool dry_run, is_refreshed;
    struct value *changes; /* A map, to be added to. */
    struct error *err;
};

struct puppet_type {
    struct puppet_native native;
    int (*apply)(struct puppet_turn *turn);
    int (*check)(struct puppet_turn *turn); /* Before anything changes, with no `state`. Or NULL. */
};

extern const struct puppet_type puppet_file, puppet_concat, puppet_fragment, puppet_exec,
    puppet_package, puppet_service, puppet_user, puppet_group, puppet_cron, puppet_host,
    puppet_ssh_key;

/* NULL if it was not given. */
struct value *puppet_given(const struct puppet_turn *turn, const char *parameter);
const char *puppet_text(const struct puppet_turn *turn, const char *parameter,
                        const char *fallback);
/* Whether it was given as that word. */
bool puppet_says(const struct puppet_turn *turn, const char *parameter, const char *word);
bool puppet_flag(const struct puppet_turn *turn, const char *parameter, bool fallback);
/* Its items, or the lone value. Never NULL. */
struct value *puppet_items(const struct puppet_turn *turn, const char *parameter);
/* Fails unless it is absent or one of `choices`, which are parted by spaces. */
int puppet_check_choice(const struct puppet_turn *turn, const char *parameter, const char *choices);
/* The same for an `ensure` of present or absent. */
int puppet_check_presence(struct puppet_turn *turn);

/* A state's arguments, from those parameters that were given. `names` is such as "owner:user
 * group", where a colon comes before the state's own name for one. */
RETURNS_NONNULL struct value *puppet_arguments(const struct puppet_turn *turn, const char *names);
/* Runs a state, and adds what it changed, or would, to the turn's. `arguments` may be NULL. */
int puppet_call(struct puppet_turn *turn, const char *state, const char *name,
                const struct value *arguments);
/* Does the work, if there is any and the run is real. `subject` starts the comment. */
int puppet_do(struct puppet_turn *turn, const struct work *work, const char *subject);
/* For an error that an earlier resource may yet put right: a dry run expects a change instead. */
int puppet_later(struct puppet_turn *turn, const char *subject);
