#include "agent/system/pkg.h"

#include "agent/job_data.h"
#include "agent/state.h"
#include "agent/system/scratch.h"
#include "agent/system/texts.h"

#include <fcntl.h>
#include <sys/stat.h>

struct memory {
    struct pkg_inventory inventory;
    uint64_t stamp; /* Of the database when the inventory was read. */
    bool refreshed;
};

static struct memory *memory_of(struct function_context *ctx) {
    static const char key;
    return job_data(ctx, &key, sizeof(struct memory));
}

const struct pkg_backend *pkg_find_backend(const struct function_context *ctx, struct error *err) {
    static const struct pkg_backend *const backends[] = {&pkg_apt, &pkg_dnf};
    const char *family = value_get_text(ctx->grains, "os_family", "");
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (strcmp(family, backends[i]->family) == 0)
            return backends[i];
    error_format(err, 0, "packages need apt, dnf or yum, but the os_family is '%s'", family);
    return NULL;
}

/* Changes whenever one of the files does, as when a command state installs something. */
static uint64_t stamp_of(const struct value *files) {
    uint64_t stamp = 0;
    struct stat s;
    for (size_t i = 0; i < files->list.len; i++)
        if (stat(files->list.items[i]->str.data, &s) == 0)
            stamp += (uint64_t)s.st_ctim.tv_sec * 1000000000 + (uint64_t)s.st_ctim.tv_nsec +
                     ((uint64_t)s.st_size << 32) + s.st_ino;
    return stamp;
}

static int read_inventory(struct pkg *pkg, struct error *err) {
    struct arena *arena = pkg->ctx->arena;
    struct pkg_inventory fresh = {value_map(arena), value_map(arena), NULL, value_list(arena)};
    if (pkg->backend->read(pkg->ctx, &fresh, err) < 0)
        return error_wrap(err, "listing the installed packages");
    struct memory *memory = memory_of(pkg->ctx);
    memory->inventory = pkg->now = fresh;
    memory->stamp = stamp_of(fresh.database);
    return 0;
}

int pkg_open(struct pkg *pkg, struct function_context *ctx, const struct pkg_options *options,
             struct error *err) {
    const struct memory *memory = memory_of(ctx);
    *pkg = (struct pkg){ctx, pkg_find_backend(ctx, err), *options, memory->inventory};
    if (!pkg->backend)
        return -1;
    if (pkg->now.database && stamp_of(pkg->now.database) == memory->stamp)
        return 0;
    return read_inventory(pkg, err);
}

struct value *pkg_versions(struct arena *arena, const struct value *part, const char *name) {
    const struct value *versions = value_get(part, name);
    return value_text(arena, versions ? texts_join(arena, versions, ",") : "");
}

static bool meets(const struct pkg *pkg, struct str version, const char *wanted, bool or_newer) {
    const struct value *ignore = pkg->options.ignore_epoch;
    enum pkg_epochs epochs = !ignore || ignore->type == VALUE_NULL ? PKG_EPOCHS_IF_GIVEN
                             : args_as_bool(ignore)                ? PKG_EPOCHS_NEVER
                                                                   : PKG_EPOCHS_ALWAYS;
    return pkg_version_meets(pkg->backend->compare, version, str_of(wanted), epochs, or_newer);
}

static bool satisfies(const struct pkg *pkg, struct str version, const struct pkg_target *target) {
    if (!target->version)
        return !target->wanted || pkg_wants_latest(target) ||
               meets(pkg, version, target->wanted, pkg->options.allow_updates);
    int order = pkg->backend->compare(version, str_of(target->version));
    return order == 0 || (order > 0 && pkg->options.allow_updates);
}

bool pkg_is_installed(const struct pkg *pkg, const struct pkg_target *target) {
    const struct value *versions = value_get(pkg->now.installed, target->name);
    for (size_t i = 0; versions && i < versions->list.len; i++)
        if (satisfies(pkg, versions->list.items[i]->str, target))
            return true;
    return false;
}

struct pkg_targets pkg_lacking(const struct pkg *pkg, struct pkg_targets targets) {
    struct pkg_targets lacking = {0};
    for (size_t i = 0; i < targets.len; i++)
        if (!pkg_is_installed(pkg, &targets.items[i]))
            pkg_targets_add(pkg->ctx->arena, &lacking, targets.items[i]);
    return lacking;
}

/* How `version` compares with the newest installed one. Positive if there is none. */
static int against_installed(const struct pkg *pkg, const char *name, struct str version) {
    const struct value *versions = value_get(pkg->now.installed, name);
    int least = 1;
    for (size_t i = 0; versions && i < versions->list.len; i++) {
        int order = pkg->backend->compare(version, versions->list.items[i]->str);
        least = order < least ? order : least;
    }
    return least;
}

const struct value *pkg_holds(struct pkg *pkg, struct error *err) {
    if (!pkg->now.held)
        memory_of(pkg->ctx)->inventory.held = pkg->now.held = pkg->backend->holds(pkg->ctx, err);
    return pkg->now.held;
}

int pkg_refresh(struct pkg *pkg, bool by_default, struct error *err) {
    struct memory *memory = memory_of(pkg->ctx);
    const struct value *given = pkg->options.refresh;
    if (given && given->type != VALUE_NULL ? !args_as_bool(given)
                                           : !by_default || memory->refreshed)
        return 0;
    if (!pkg->backend->refresh(pkg->ctx, &pkg->options, err))
        return error_wrap(err, "refreshing the package lists");
    memory->refreshed = true;
    pkg->options.refresh = value_bool(pkg->ctx->arena, false);
    return 0;
}

struct value *pkg_newer(struct pkg *pkg, struct pkg_targets targets, struct error *err) {
    struct arena *arena = pkg->ctx->arena;
    struct value *preferred = value_map(arena), *newer = value_map(arena);
    if (targets.len && pkg->backend->offers(pkg->ctx, targets, &pkg->options, value_map(arena),
                                            preferred, err) < 0)
        return NULL;
    for (size_t i = 0; i < targets.len; i++) {
        const char *name = targets.items[i].name, *version = value_get_text(preferred, name, "");
        value_set_text(newer, name,
                       against_installed(pkg, name, str_of(version)) > 0 ? version : "");
    }
    return newer;
}

int pkg_fetch(struct pkg *pkg, struct pkg_target *target, struct error *err) {
    struct source source;
    struct source_options unhashed = {.skip_verify = true};
    CLEANUP(closep)
    int fd = source_named(pkg->ctx, target->source, &unhashed, &source, err) < 0
                 ? -1
                 : source_open(pkg->ctx, &source, &target->file, err);
    if (fd < 0 || !(target->version = pkg->backend->inspect(pkg->ctx, target->file, err)))
        return error_wrap(err, "the source of %s", target->name);
    return 0;
}

/* The managers know a package file by its extension, which one in the cache lacks. */
static int prepare_file(struct pkg *pkg, struct pkg_target *target, struct error *err) {
    if (!target->version && pkg_fetch(pkg, target, err) < 0)
        return -1;
    if (*target->file == '/' &&
        str_ends_with(str_of(target->file), str_of(pkg->backend->extension)))
        return 0;
    struct scratch_spec spec = {.suffix = pkg->backend->extension, .mode = 0600};
    CLEANUP(closep) int fd = open(target->file, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "reading %s", target->file);
    return (target->file = scratch_from_fd(pkg->ctx, spec, fd, err)) ? 0 : -1;
}

static void add_differences(struct arena *arena, const struct value *before,
                            const struct value *after, struct value *changes) {
    const struct value *names =
        texts_union(arena, texts_of_keys(arena, before), texts_of_keys(arena, after));
    for (size_t i = 0; i < names->list.len; i++) {
        const char *name = names->list.items[i]->str.data;
        const struct value *old = value_get(before, name), *new = value_get(after, name);
        if (!old || !new || !value_equal(old, new))
            state_add_change(changes, name, pkg_versions(arena, before, name),
                             pkg_versions(arena, after, name));
    }
}

/* Has the manager act, and then reads the inventory again whatever came of it. */
static int act(struct pkg *pkg, enum pkg_action action, struct pkg_targets targets,
               struct error *err) {
    if (!targets.len && action != PKG_UPGRADE)
        return 0;
    int status = pkg->backend->change(pkg->ctx, action, targets, &pkg->options, err);
    struct error later;
    return read_inventory(pkg, status < 0 ? &later : err) < 0 ? -1 : status;
}

static int choose_version(struct pkg *pkg, struct pkg_target *target, const struct value *offered,
                          struct error *err) {
    const struct value *best = NULL;
    for (size_t i = 0; offered && i < offered->list.len; i++) {
        const struct value *version = offered->list.items[i];
        if (meets(pkg, version->str, target->wanted, false) &&
            (!best || pkg->backend->compare(version->str, best->str) > 0))
            best = version;
    }
    if (!offered)
        return error_set(err, "no repository has the package %s", target->name);
    if (!best)
        return error_set(
            err, "no version of %s meets '%s'; there is %s", target->name, target->wanted,
            texts_join(pkg->ctx->arena, texts_union(pkg->ctx->arena, offered, NULL), ", "));
    target->version = best->str.data;
    return 0;
}

static int choose_versions(struct pkg *pkg, struct pkg_targets targets, struct error *err) {
    struct value *versions = NULL, *preferred = value_map(pkg->ctx->arena);
    for (size_t i = 0; i < targets.len; i++) {
        struct pkg_target *target = &targets.items[i];
        if (target->source && prepare_file(pkg, target, err) < 0)
            return -1;
        if (target->version || !target->wanted)
            continue;
        if (!versions &&
            pkg->backend->offers(pkg->ctx, targets, &pkg->options,
                                 versions = value_map(pkg->ctx->arena), preferred, err))
            return -1;
        if (pkg_wants_latest(target))
            target->version = value_get_text(preferred, target->name, NULL);
        else if (choose_version(pkg, target, value_get(versions, target->name), err) < 0)
            return -1;
    }
    return 0;
}

static enum pkg_action action_for(const struct pkg *pkg, const struct pkg_target *target) {
    int order = target->version ? against_installed(pkg, target->name, str_of(target->version))
                                : !value_get(pkg->now.installed, target->name);
    if (order == 0 && pkg->options.reinstall)
        return PKG_REINSTALL;
    return order < 0 ? PKG_DOWNGRADE : PKG_INSTALL;
}

/* Packages that must match each other can only move together, whichever way each one goes. */
static int install_together(struct pkg *pkg, struct pkg_targets targets, struct error *err) {
    bool any_older = false;
    for (size_t i = 0; i < targets.len; i++)
        any_older = any_older || action_for(pkg, &targets.items[i]) == PKG_DOWNGRADE;
    if (!any_older)
        return act(pkg, PKG_INSTALL, targets, err);
    if (act(pkg, PKG_DOWNGRADE, targets, err) < 0)
        return -1;
    return act(pkg, PKG_INSTALL, pkg_lacking(pkg, targets), err);
}

static int install_chosen(struct pkg *pkg, struct pkg_targets targets, struct value *changes,
                          struct error *err) {
    struct arena *arena = pkg->ctx->arena;
    struct pkg_targets fresh = {0}, again = {0};
    for (size_t i = 0; i < targets.len; i++) {
        struct pkg_target target = targets.items[i];
        if (!pkg->options.only_upgrade || value_get(pkg->now.installed, target.name))
            pkg_targets_add(arena, action_for(pkg, &target) == PKG_REINSTALL ? &again : &fresh,
                            target);
    }
    if (install_together(pkg, fresh, err) < 0 || act(pkg, PKG_REINSTALL, again, err) < 0)
        return -1;
    for (size_t i = 0; i < again.len; i++) {
        struct value *version = pkg_versions(arena, pkg->now.installed, again.items[i].name);
        state_add_change(changes, again.items[i].name, version, version);
    }
    return 0;
}

int pkg_install(struct pkg *pkg, struct pkg_targets targets, struct value *changes,
                struct error *err) {
    struct pkg_targets held = {0};
    if (choose_versions(pkg, targets, err) < 0 ||
        (pkg->options.update_holds && pkg_needing_hold(pkg, targets, false, &held, err) < 0) ||
        act(pkg, PKG_UNHOLD, held, err) < 0)
        return -1;
    const struct value *before = pkg->now.installed;
    int status = install_chosen(pkg, targets, changes, err);
    add_differences(pkg->ctx->arena, before, pkg->now.installed, changes);
    struct error later;
    return act(pkg, PKG_HOLD, held, status < 0 ? &later : err) < 0 ? -1 : status;
}

struct pkg_targets pkg_removable(struct pkg *pkg, struct pkg_targets targets, bool purge) {
    struct pkg_targets found = {0};
    for (size_t i = 0; i < targets.len; i++) {
        struct pkg_target target = targets.items[i];
        const struct value *versions = value_get(pkg->now.installed, target.name);
        if (!versions && purge && value_get(pkg->now.residual, target.name))
            pkg_targets_add(pkg->ctx->arena, &found, target);
        for (size_t j = 0; versions && j < versions->list.len; j++) {
            if (!satisfies(pkg, versions->list.items[j]->str, &targets.items[i]))
                continue;
            /* Of several kernels, say, only the matching ones go. */
            target.version = versions->list.len > 1 ? versions->list.items[j]->str.data : NULL;
            pkg_targets_add(pkg->ctx->arena, &found, target);
        }
    }
    return found;
}

int pkg_remove(struct pkg *pkg, struct pkg_targets targets, bool purge, struct value *changes,
               struct error *err) {
    struct arena *arena = pkg->ctx->arena;
    struct pkg_inventory before = pkg->now;
    int status = act(pkg, purge ? PKG_PURGE : PKG_REMOVE, pkg_removable(pkg, targets, purge), err);
    if (!purge || !pkg->backend->has_residue) {
        add_differences(arena, before.installed, pkg->now.installed, changes);
        return status;
    }
    struct value *installed = value_map(arena), *residual = value_map(arena);
    add_differences(arena, before.installed, pkg->now.installed, installed);
    add_differences(arena, before.residual, pkg->now.residual, residual);
    if (installed->map.len || residual->map.len) {
        value_set(changes, "installed", installed);
        value_set(changes, "removed", residual);
    }
    return status;
}

int pkg_upgrade(struct pkg *pkg, struct pkg_targets targets, struct value *changes,
                struct error *err) {
    const struct value *before = pkg->now.installed;
    int status = act(pkg, PKG_UPGRADE, targets, err);
    add_differences(pkg->ctx->arena, before, pkg->now.installed, changes);
    return status;
}

int pkg_needing_hold(struct pkg *pkg, struct pkg_targets targets, bool hold,
                     struct pkg_targets *needing, struct error *err) {
    const struct value *held = pkg_holds(pkg, err);
    *needing = (struct pkg_targets){0};
    for (size_t i = 0; held && i < targets.len; i++)
        if (hold == !value_get(held, targets.items[i].name))
            pkg_targets_add(pkg->ctx->arena, needing,
                            (struct pkg_target){.name = targets.items[i].name});
    return held ? 0 : -1;
}

int pkg_set_hold(struct pkg *pkg, struct pkg_targets targets, bool hold, struct value *changes,
                 struct error *err) {
    struct arena *arena = pkg->ctx->arena;
    struct pkg_targets needing, left;
    if (pkg_needing_hold(pkg, targets, hold, &needing, err) < 0 ||
        act(pkg, hold ? PKG_HOLD : PKG_UNHOLD, needing, err) < 0 ||
        pkg_needing_hold(pkg, needing, hold, &left, err) < 0)
        return -1;
    if (left.len)
        return error_set(err, "could not %s %s", hold ? "hold" : "release",
                         pkg_targets_text(arena, left));
    struct value *held = value_text(arena, "hold"),
                 *loose = value_text(arena, pkg->backend->not_held);
    for (size_t i = 0; i < needing.len; i++)
        state_add_change(changes, needing.items[i].name, hold ? loose : held, hold ? held : loose);
    return 0;
}

struct value *pkg_hold_report(struct arena *arena, const char *name, bool hold,
                              struct value *change) {
    struct value *report = value_map(arena);
    value_set_text(report, "name", name);
    value_set(report, "changes", change ? change : value_map(arena));
    value_set_bool(report, "result", true);
    value_set(report, "comment",
              value_printf(arena, "%s is %s %s", name, change ? "now" : "already",
                           hold ? "held" : "free to change"));
    return report;
}
