/* Packages, whichever manager the machine has. The list of installed ones is read once a job, and
 * again only when the manager's database has changed. Everything lives in the job's arena.
 *
 * Whatever changes the machine adds {name: {old, new}} to the map `changes`, also if it fails. */
#pragma once
#include "agent/system/pkg_backend.h"

/* Which packages a call means, and how to treat them. */
struct pkg_request {
    const char *name, *version;
    struct value *pkgs, *sources;
    struct pkg_options options;
};

/* For ARG_INCLUDE. The second holds the first. */
extern const struct arg_spec pkg_options_spec[], pkg_request_spec[];

/* What every function below works on. */
struct pkg {
    struct function_context *ctx;
    const struct pkg_backend *backend;
    struct pkg_options options;
    struct pkg_inventory now; /* Kept up to date through each change. */
};

/* NULL if the machine has no known manager. */
const struct pkg_backend *pkg_find_backend(const struct function_context *ctx, struct error *err);
int pkg_open(struct pkg *pkg, struct function_context *ctx, const struct pkg_options *options,
             struct error *err);
/* The targets that `request` names, checked, and without a native architecture. There are none if
 * `pkgs` is an empty list. */
int pkg_targets_of(struct function_context *ctx, const struct pkg_request *request,
                   struct pkg_targets *targets, struct error *err);
void pkg_targets_add(struct arena *arena, struct pkg_targets *targets, struct pkg_target target);
/* "a, b=1.0". */
RETURNS_NONNULL const char *pkg_targets_text(struct arena *arena, struct pkg_targets targets);
bool pkg_wants_latest(const struct pkg_target *target);

/* The versions of `name` in a part of the inventory, joined by commas. Empty if it has none. */
RETURNS_NONNULL struct value *pkg_versions(struct arena *arena, const struct value *part,
                                           const char *name);
/* Whether a version is installed that is the chosen one, or else meets the conditions. */
bool pkg_is_installed(const struct pkg *pkg, const struct pkg_target *target);
/* Those of `targets` that are not. */
struct pkg_targets pkg_lacking(const struct pkg *pkg, struct pkg_targets targets);
/* A map whose keys are the held packages. */
const struct value *pkg_holds(struct pkg *pkg, struct error *err);

/* Refreshes the lists of what is on offer if the `refresh` option says so. If it is not given,
 * that is once a job where `by_default` is true. */
int pkg_refresh(struct pkg *pkg, bool by_default, struct error *err);
/* A map from each target's name to the preferred version, if that is newer than what is installed.
 * Else to "". */
struct value *pkg_newer(struct pkg *pkg, struct pkg_targets targets, struct error *err);
/* Fetches the target's source, and sets its `file` and `version`. */
int pkg_fetch(struct pkg *pkg, struct pkg_target *target, struct error *err);

/* Chooses a version for each of `targets` that has conditions or a source, and installs it. */
int pkg_install(struct pkg *pkg, struct pkg_targets targets, struct value *changes,
                struct error *err);
/* Those of `targets` that a removal, or a purge, would act on. */
struct pkg_targets pkg_removable(struct pkg *pkg, struct pkg_targets targets, bool purge);
/* Where purging differs from removing, its changes come under "installed" and "removed". */
int pkg_remove(struct pkg *pkg, struct pkg_targets targets, bool purge, struct value *changes,
               struct error *err);
/* Of everything, if there are no targets. */
int pkg_upgrade(struct pkg *pkg, struct pkg_targets targets, struct value *changes,
                struct error *err);

/* Those of `targets` that are not yet held, or not yet free. */
int pkg_needing_hold(struct pkg *pkg, struct pkg_targets targets, bool hold,
                     struct pkg_targets *needing, struct error *err);
int pkg_set_hold(struct pkg *pkg, struct pkg_targets targets, bool hold, struct value *changes,
                 struct error *err);
/* What pkg.hold and pkg.unhold return for one package. `change` is its entry in `changes`. */
RETURNS_NONNULL struct value *pkg_hold_report(struct arena *arena, const char *name, bool hold,
                                              struct value *change);
