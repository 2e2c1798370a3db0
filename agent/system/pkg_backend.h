/* What a package manager must provide. All else is written once, in pkg.h. */
#pragma once
#include "agent/function.h"
#include "agent/system/pkg_version.h"

/* See pkg_options_spec for each field. */
struct pkg_options {
    const char *fromrepo;
    struct arg_texts enablerepo, disablerepo, disableexcludes, setopt;
    struct value *refresh, *ignore_epoch, *env;
    int64_t cache_valid_time;
    bool skip_verify, install_recommends, only_upgrade, reinstall, allow_updates, update_holds;
    bool dist_upgrade, force_conf_new;
};

struct pkg_target {
    const char *name;
    const char *wanted;  /* The user's conditions on the version, or NULL. */
    const char *source;  /* The URL of a package file, or NULL. */
    const char *version; /* The exact one to act on, if one was chosen. */
    const char *file;    /* `source` on this machine, once it is fetched. */
};

struct pkg_targets {
    struct pkg_target *items;
    size_t len, cap;
};

/* Each is a map from a package's name to a list of versions. A name ends with its architecture
 * only if that is foreign. */
struct pkg_inventory {
    struct value *installed;
    struct value *residual; /* Removed, but with configuration files left. */
    struct value *held;     /* NULL until pkg_holds asks, unless reading the rest gave it. */
    struct value *database; /* A list of the files that change when any of this does. */
};

enum pkg_action {
    PKG_INSTALL,
    PKG_DOWNGRADE, /* Of at least one target. The manager may pass over the others. */
    PKG_REINSTALL,
    PKG_UPGRADE, /* Of everything, if there are no targets. */
    PKG_REMOVE,
    PKG_PURGE,
    PKG_HOLD,
    PKG_UNHOLD,
};

struct pkg_backend {
    const char *family;    /* The os_family grain. */
    const char *extension; /* Of a package file. */
    const char *not_held;  /* What changes call the opposite of "hold". */
    bool has_residue;      /* Removing and purging differ. */
    pkg_version_order *compare;

    int (*read)(struct function_context *ctx, struct pkg_inventory *inventory, struct error *err);
    /* A map whose keys are names. Needed only if `read` leaves `held` NULL. */
    struct value *(*holds)(struct function_context *ctx, struct error *err);
    /* The version of a package file. */
    const char *(*inspect)(struct function_context *ctx, const char *file, struct error *err);
    /* Returns what pkg.refresh_db does. */
    struct value *(*refresh)(struct function_context *ctx, const struct pkg_options *options,
                             struct error *err);
    /* Fills `versions` with a list for each of `targets` that is on offer, and `preferred` with the
     * version that the manager would choose. Neither of these queries refreshes anything. */
    int (*offers)(struct function_context *ctx, struct pkg_targets targets,
                  const struct pkg_options *options, struct value *versions,
                  struct value *preferred, struct error *err);
    /* A map from name to the version that an upgrade would bring. */
    struct value *(*upgrades)(struct function_context *ctx, const struct pkg_options *options,
                              struct error *err);
    int (*change)(struct function_context *ctx, enum pkg_action action, struct pkg_targets targets,
                  const struct pkg_options *options, struct error *err);
};

extern const struct pkg_backend pkg_apt, pkg_dnf;
