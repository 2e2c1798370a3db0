/* pkg: asking about packages and changing them. */
#include "agent/system/pkg.h"

#include "agent/system/texts.h"
#include "base/glob.h"

struct query_args {
    struct value *names;
    struct pkg_options options;
    bool versions_as_list, removed;
};

static const struct arg_spec names_spec[] = {
    ARG(struct query_args, names, ARG_VARARGS, "The packages."),
    ARG_INCLUDE(struct query_args, options, pkg_options_spec),
    {0},
};

static const struct arg_spec list_spec[] = {
    ARG(struct query_args, versions_as_list, ARG_BOOL, "Give each package's versions as a list."),
    ARG(struct query_args, removed, ARG_BOOL, "List what is removed but not purged instead."),
    {0},
};

static struct value *list_pkgs(struct function_context *ctx, const void *raw, struct error *err) {
    const struct query_args *args = raw;
    struct pkg pkg;
    if (pkg_open(&pkg, ctx, &args->options, err) < 0)
        return NULL;
    const struct value *part = args->removed ? pkg.now.residual : pkg.now.installed;
    struct value *list = value_copy(ctx->arena, part);
    for (size_t i = 0; !args->versions_as_list && i < list->map.len; i++)
        list->map.entries[i].value =
            pkg_versions(ctx->arena, part, list->map.entries[i].key->str.data);
    value_sort_keys(list);
    return list;
}

/* One name gives its answer alone, and none an empty text. */
static struct value *unwrapped(struct arena *arena, struct value *answers) {
    if (!answers || answers->map.len > 1)
        return answers;
    return answers->map.len ? answers->map.entries[0].value : value_text(arena, "");
}

static struct value *version(struct function_context *ctx, const void *raw, struct error *err) {
    const struct query_args *args = raw;
    struct pkg pkg;
    if (pkg_open(&pkg, ctx, &args->options, err) < 0)
        return NULL;
    const struct value *installed = pkg.now.installed;
    struct value *answers = value_map(ctx->arena);
    bool any_pattern = false;
    for (size_t i = 0; i < args->names->list.len; i++) {
        const char *name = args_as_str(ctx->arena, args->names->list.items[i]).data;
        bool pattern = glob_has_wildcard(name);
        any_pattern = any_pattern || pattern;
        for (size_t j = 0; j < (pattern ? installed->map.len : 1); j++) {
            const char *each = pattern ? installed->map.entries[j].key->str.data : name;
            if (glob_matches(name, each))
                value_set(answers, each, pkg_versions(ctx->arena, installed, each));
        }
    }
    return any_pattern ? answers : unwrapped(ctx->arena, answers);
}

static struct value *latest_version(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    const struct query_args *args = raw;
    struct pkg pkg;
    struct pkg_targets targets;
    if (pkg_targets_of(ctx, &(struct pkg_request){.pkgs = args->names}, &targets, err) < 0 ||
        pkg_open(&pkg, ctx, &args->options, err) < 0 || pkg_refresh(&pkg, true, err) < 0)
        return NULL;
    return unwrapped(ctx->arena, pkg_newer(&pkg, targets, err));
}

static struct value *upgrade_available(struct function_context *ctx, const void *args,
                                       struct error *err) {
    const struct value *newer = latest_version(ctx, args, err);
    if (value_is(newer, VALUE_MAP)) {
        error_format(err, 0, "it takes one package");
        return NULL;
    }
    return newer ? value_bool(ctx->arena, value_truthy(newer)) : NULL;
}

struct compare_args {
    struct str pkg1, pkg2;
    bool ignore_epoch;
};

static const struct arg_spec compare_spec[] = {
    ARG(struct compare_args, pkg1, ARG_STR, "A version.", .required = true, .alias = "ver1"),
    ARG(struct compare_args, pkg2, ARG_STR, "Another.", .required = true, .alias = "ver2"),
    ARG(struct compare_args, ignore_epoch, ARG_BOOL, "Leave their epochs aside."),
    {0},
};

static struct value *version_cmp(struct function_context *ctx, const void *raw, struct error *err) {
    const struct compare_args *args = raw;
    const struct pkg_backend *backend = pkg_find_backend(ctx, err);
    if (!backend)
        return NULL;
    int order = args->ignore_epoch ? backend->compare(pkg_version_without_epoch(args->pkg1),
                                                      pkg_version_without_epoch(args->pkg2))
                                   : backend->compare(args->pkg1, args->pkg2);
    return value_int(ctx->arena, (order > 0) - (order < 0));
}

static struct value *refresh_db(struct function_context *ctx, const void *args, struct error *err) {
    const struct pkg_backend *backend = pkg_find_backend(ctx, err);
    return backend ? backend->refresh(ctx, args, err) : NULL;
}

static struct value *list_upgrades(struct function_context *ctx, const void *args,
                                   struct error *err) {
    struct pkg pkg;
    if (pkg_open(&pkg, ctx, args, err) < 0 || pkg_refresh(&pkg, true, err) < 0)
        return NULL;
    return pkg.backend->upgrades(ctx, &pkg.options, err);
}

static struct value *list_holds(struct function_context *ctx, UNUSED const void *args,
                                struct error *err) {
    struct pkg pkg;
    const struct value *held =
        pkg_open(&pkg, ctx, &(struct pkg_options){0}, err) < 0 ? NULL : pkg_holds(&pkg, err);
    return held ? value_copy(ctx->arena, texts_of_keys(ctx->arena, held)) : NULL;
}

static struct value *hold_reports(struct arena *arena, struct pkg_targets targets, bool hold,
                                  const struct value *changes) {
    struct value *reports = value_map(arena);
    for (size_t i = 0; i < targets.len; i++) {
        const char *name = targets.items[i].name;
        value_set(reports, name, pkg_hold_report(arena, name, hold, value_get(changes, name)));
    }
    return reports;
}

static struct value *change(struct function_context *ctx, const struct pkg_request *request,
                            enum pkg_action action, struct error *err) {
    struct pkg pkg;
    struct pkg_targets targets = {0};
    bool of_everything = action == PKG_UPGRADE && !request->name && !request->pkgs;
    if ((!of_everything && pkg_targets_of(ctx, request, &targets, err) < 0) ||
        pkg_open(&pkg, ctx, &request->options, err) < 0)
        return NULL;
    struct value *changes = value_map(ctx->arena);
    if (!targets.len && !of_everything)
        return changes;
    if (action == PKG_HOLD || action == PKG_UNHOLD)
        return pkg_set_hold(&pkg, targets, action == PKG_HOLD, changes, err) < 0
                   ? NULL
                   : hold_reports(ctx->arena, targets, action == PKG_HOLD, changes);
    if (action == PKG_REMOVE || action == PKG_PURGE)
        return pkg_remove(&pkg, targets, action == PKG_PURGE, changes, err) < 0 ? NULL : changes;
    if (pkg_refresh(&pkg, action == PKG_UPGRADE, err) < 0 ||
        (action == PKG_UPGRADE ? pkg_upgrade : pkg_install)(&pkg, targets, changes, err) < 0)
        return NULL;
    return changes;
}

/* Defines the body of the function that takes an action. */
#define ACTION(body, action)                                                                       \
    static struct value *body(struct function_context *ctx, const void *args, struct error *err) { \
        return change(ctx, args, action, err);                                                     \
    }
ACTION(pkg_install_body, PKG_INSTALL)
ACTION(pkg_remove_body, PKG_REMOVE)
ACTION(pkg_purge_body, PKG_PURGE)
ACTION(pkg_upgrade_body, PKG_UPGRADE)
ACTION(pkg_hold_body, PKG_HOLD)
ACTION(pkg_unhold_body, PKG_UNHOLD)

const struct function_def pkg_functions[] = {
    {"pkg.install", pkg_install_body, pkg_request_spec,
     .doc = "Install packages, and return the old and new version of all that changed."},
    {"pkg.remove", pkg_remove_body, pkg_request_spec, .doc = "Remove packages."},
    {"pkg.purge", pkg_purge_body, pkg_request_spec,
     .doc = "Remove packages with their configuration files."},
    {"pkg.upgrade", pkg_upgrade_body, pkg_request_spec,
     .doc = "Refresh the lists, and upgrade the given packages or else all."},
    {"pkg.hold", pkg_hold_body, pkg_request_spec, .doc = "Keep packages from changing."},
    {"pkg.unhold", pkg_unhold_body, pkg_request_spec, .doc = "Leave packages free to change."},
    {"pkg.list_holds", list_holds, .doc = "Return the names of the held packages."},
    {"pkg.list_pkgs", list_pkgs, list_spec, .doc = "Return every installed package's version."},
    {"pkg.version", version, names_spec,
     .doc =
         "Return a package's installed version, or \"\". Several names or a wildcard give a map."},
    {"pkg.latest_version", latest_version, names_spec,
     .doc = "Refresh the lists, and return the version on offer if it is newer, or else \"\"."},
    {"pkg.available_version", latest_version, names_spec,
     .doc = "Another name for pkg.latest_version."},
    {"pkg.upgrade_available", upgrade_available, names_spec,
     .doc = "Return whether a newer version of a package is on offer."},
    {"pkg.list_upgrades", list_upgrades, pkg_options_spec,
     .doc = "Refresh the lists, and return the version that an upgrade would bring of each."},
    {"pkg.refresh_db", refresh_db, pkg_options_spec, .doc = "Fetch the repositories' lists."},
    {"pkg.version_cmp", version_cmp, compare_spec,
     .doc = "Return -1, 0 or 1 as the first version is older, the same or newer."},
    {0},
};
