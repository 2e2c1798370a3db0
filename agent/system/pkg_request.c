/* The part of pkg.h that reads a call's arguments. */
#include "agent/system/pkg.h"
#include "agent/system/program.h"
#include "agent/system/texts.h"

#define OPTION(field, kind, ...)                                                                   \
    ARG_ROW(#field, struct pkg_options, field, kind, kind##_FIELD, __VA_ARGS__,                    \
            .keyword_only = true)

const struct arg_spec pkg_options_spec[] = {
    OPTION(refresh, ARG_ANY, "Whether to fetch the repositories' lists first."),
    OPTION(fromrepo, ARG_TEXT, "The release for apt, or the repository for dnf.", .alias = "repo"),
    OPTION(skip_verify, ARG_BOOL, "Accept packages without a valid signature."),
    OPTION(install_recommends, ARG_BOOL, "Add recommended packages.", .fallback = "True"),
    OPTION(only_upgrade, ARG_BOOL, "Pass over packages that are not installed."),
    OPTION(reinstall, ARG_BOOL, "Install again what is already there."),
    OPTION(allow_updates, ARG_BOOL, "Accept an installed version newer than the given one."),
    OPTION(update_holds, ARG_BOOL, "Change held packages too, and hold them again."),
    OPTION(ignore_epoch, ARG_ANY, "By default an epoch counts only if `version` has one."),
    OPTION(dist_upgrade, ARG_BOOL, "For apt: let an upgrade add and remove packages."),
    OPTION(force_conf_new, ARG_BOOL, "For apt: replace configuration files that were edited."),
    OPTION(cache_valid_time, ARG_INT, "For apt: do not refresh lists younger than these seconds."),
    OPTION(enablerepo, ARG_TEXTS, "For dnf: repositories to add."),
    OPTION(disablerepo, ARG_TEXTS, "For dnf: repositories to leave out."),
    OPTION(disableexcludes, ARG_TEXTS, "For dnf: whose excludes to lift: all, main or a name."),
    OPTION(setopt, ARG_TEXTS, "For dnf: settings as KEY=VALUE."),
    OPTION(env, ARG_MAP, "Variables for the package manager and the packages' scripts."),
    ARG_IGNORE("saltenv"),
    ARG_IGNORE("skip_suggestions"),
    ARG_IGNORE("normalize"),
    ARG_IGNORE("watch_flags"),
    ARG_IGNORE("force_yes"),
    ARG_REFUSE("pkg_verify"),
    ARG_REFUSE("resolve_capabilities"),
    ARG_REFUSE("downloadonly"),
    ARG_REFUSE("download_only"),
    ARG_REFUSE("debconf"),
    ARG_REFUSE("diff_attr"),
    ARG_REFUSE("minimal"),
    ARG_REFUSE("security"),
    ARG_REFUSE("exclude"),
    {0},
};

const struct arg_spec pkg_request_spec[] = {
    ARG(struct pkg_request, name, ARG_TEXT, "The package, unless `pkgs` or `sources` is given."),
    ARG(struct pkg_request, version, ARG_TEXT,
        "Its version: exact, with wildcards, 'latest', or conditions such as '>=1.2, <2'.",
        .keyword_only = true),
    ARG(struct pkg_request, pkgs, ARG_LIST, "Several packages: names, or maps to a version.",
        .keyword_only = true),
    ARG(struct pkg_request, sources, ARG_MAP, "Package files: maps from a name to a URL or path.",
        .keyword_only = true),
    ARG_INCLUDE(struct pkg_request, options, pkg_options_spec),
    {0},
};

void pkg_targets_add(struct arena *arena, struct pkg_targets *targets, struct pkg_target target) {
    targets->items = arena_grow(arena, targets->items, targets->len, &targets->cap, sizeof target);
    targets->items[targets->len++] = target;
}

bool pkg_wants_latest(const struct pkg_target *target) {
    return target->wanted && strcmp(target->wanted, "latest") == 0;
}

static int add_checked(struct arena *arena, struct pkg_targets *targets, struct pkg_target target,
                       struct error *err) {
    if (program_check_name(target.name, "the name of a package", "=?~,", err) < 0)
        return -1;
    /* apt would remove "name-", and read a name with a slash as a file or a release. */
    if (str_ends_with(str_of(target.name), STR("-")) || strchr(target.name, '/'))
        return error_set(err, "'%s' cannot be the name of a package", target.name);
    target.wanted = target.wanted && *target.wanted ? target.wanted : NULL;
    if (target.wanted && pkg_version_check(str_of(target.wanted), err) < 0)
        return error_wrap(err, "%s", target.name);
    pkg_targets_add(arena, targets, target);
    return 0;
}

/* Each entry of `map` is a name and its version, or its source. */
static int add_map(struct arena *arena, struct pkg_targets *targets, const struct value *map,
                   bool of_sources, struct error *err) {
    for (size_t i = 0; i < map->map.len; i++) {
        const struct value *detail = map->map.entries[i].value;
        struct pkg_target target = {.name = args_as_str(arena, map->map.entries[i].key).data};
        if (detail->type > VALUE_STR || (of_sources && detail->type != VALUE_STR))
            return error_set(err, "%s needs %s, not %s", target.name,
                             of_sources ? "a URL" : "a version", value_type_name(detail));
        if (value_truthy(detail))
            *(of_sources ? &target.source : &target.wanted) = args_as_str(arena, detail).data;
        if (add_checked(arena, targets, target, err) < 0)
            return -1;
    }
    return 0;
}

/* "a,b" is two packages. */
static int add_names(struct arena *arena, struct pkg_targets *targets, const char *text,
                     const char *wanted, struct error *err) {
    const struct value *names = texts_of_args(arena, (struct arg_texts){&text, 1});
    for (size_t i = 0; i < names->list.len; i++)
        if (add_checked(arena, targets,
                        (struct pkg_target){names->list.items[i]->str.data, .wanted = wanted}, err))
            return -1;
    return names->list.len ? 0 : error_set(err, "the name of a package is empty");
}

static int add_requested(struct arena *arena, const struct pkg_request *request,
                         struct pkg_targets *targets, struct error *err) {
    if (value_truthy(request->pkgs) && value_truthy(request->sources))
        return error_set(err, "pkgs and sources cannot be combined");
    if (value_truthy(request->sources))
        return add_map(arena, targets, request->sources, true, err);
    if (!request->pkgs && !request->name)
        return error_set(err, "one of name, pkgs and sources is needed");
    if (!request->pkgs)
        return add_names(arena, targets, request->name, request->version, err);
    for (size_t i = 0; i < request->pkgs->list.len; i++) {
        const struct value *item = request->pkgs->list.items[i];
        if (item->type == VALUE_NULL || item->type == VALUE_LIST)
            return error_set(err, "item %zu of pkgs is %s", i + 1, value_type_name(item));
        if (item->type == VALUE_MAP
                ? add_map(arena, targets, item, false, err)
                : add_names(arena, targets, args_as_str(arena, item).data, NULL, err))
            return -1;
    }
    return 0;
}

/* As in "libc6:amd64" and "glibc.x86_64". */
static const char *without_native_arch(struct function_context *ctx, const char *name) {
    const char *arches[] = {value_get_text(ctx->grains, "osarch", "all"), "all", "noarch"};
    const char *mark = strchr(name, ':') ? strchr(name, ':') : strrchr(name, '.');
    for (size_t i = 0; mark && i < COUNT_OF(arches); i++)
        if (strcmp(mark + 1, arches[i]) == 0)
            return arena_str(ctx->arena, str_bytes(name, (size_t)(mark - name))).data;
    return name;
}

int pkg_targets_of(struct function_context *ctx, const struct pkg_request *request,
                   struct pkg_targets *targets, struct error *err) {
    *targets = (struct pkg_targets){0};
    int status = add_requested(ctx->arena, request, targets, err);
    for (size_t i = 0; i < targets->len; i++)
        targets->items[i].name = without_native_arch(ctx, targets->items[i].name);
    return status;
}

const char *pkg_targets_text(struct arena *arena, struct pkg_targets targets) {
    struct value *texts = value_list(arena);
    for (size_t i = 0; i < targets.len; i++) {
        const char *name = targets.items[i].name, *wanted = targets.items[i].wanted;
        value_append(texts, value_printf(arena, "%s%s%s", name,
                                         wanted && !strchr("<>=!", *wanted) ? "=" : "",
                                         wanted ? wanted : ""));
    }
    return texts_join(arena, texts, ", ");
}
