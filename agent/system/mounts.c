#include "agent/system/mounts.h"

#include "agent/fs/tree.h"
#include "agent/system/texts.h"

#include <stdlib.h>
#include <sys/sysmacros.h>

/* Options for mount(8) and its helpers, and those that are on unless the kernel says otherwise. */
#define UNSHOWN                                                                                    \
    "_netdev actimeo auto backup-volfile-servers bg bind comment credentials defaults "            \
    "delay_connect direct-io-mode fg group intr loop noauto nobootwait nofail nointr nonempty "    \
    "nouser owner password port rbind reconnect remount retry secretfile soft strictatime "        \
    "transform_symlinks user users"

static const char *const spellings[][2] = {{"tcp", "proto=tcp"}, {"udp", "proto=udp"}};
static const char *const opposites[][2] = {{"exec", "noexec"},   {"suid", "nosuid"},
                                           {"dev", "nodev"},     {"async", "sync"},
                                           {"atime", "noatime"}, {"diratime", "nodiratime"}};

static void add_mount(struct arena *arena, struct str line, struct value *all) {
    ptrdiff_t at = str_find(line, STR(" - "));
    if (at < 0)
        return;
    const struct value *own = texts_words(arena, str_slice(line, 0, (size_t)at));
    const struct value *shared = texts_words(arena, str_slice(line, (size_t)at + 3, line.len));
    const struct value *numbers = texts_split(arena, str_of(texts_at(own, 2)), ':');
    struct value *mount = value_map(arena);
    value_set_text(mount, "device", fstab_unescape(arena, texts_at(shared, 1)));
    value_set_text(mount, "fstype", texts_at(shared, 0));
    value_set(mount, "opts", texts_split(arena, str_of(texts_at(own, 5)), ','));
    value_set(mount, "superopts", texts_split(arena, str_of(texts_at(shared, 2)), ','));
    value_set_text(mount, "major", texts_at(numbers, 0));
    value_set_text(mount, "minor", texts_at(numbers, 1));
    value_set_text(mount, "root", fstab_unescape(arena, texts_at(own, 3)));
    value_set(all, fstab_unescape(arena, texts_at(own, 4)), mount);
}

struct value *mounts_active(struct arena *arena, struct error *err) {
    struct textfile file;
    if (textfile_load(arena, "/proc/self/mountinfo", &file, err) < 0)
        return NULL;
    struct value *all = value_map(arena);
    for (size_t i = 0; i < file.lines->list.len; i++)
        add_mount(arena, textfile_line(&file, i), all);
    return all;
}

struct value *mounts_at(struct arena *arena, const char *path, struct error *err) {
    const struct value *all = mounts_active(arena, err);
    struct value *mount = value_get(all, tree_resolve(arena, tree_trim_slashes(arena, path)));
    return all && !mount ? value_map(arena) : mount;
}

struct value *mounts_swaps(struct function_context *ctx, struct error *err) {
    static const char *const columns[] = {"type", "size", "used", "priority"};
    struct textfile file;
    if (textfile_load(ctx->arena, "/proc/swaps", &file, err) < 0)
        return NULL;
    struct value *all = value_map(ctx->arena);
    for (size_t i = 1; i < file.lines->list.len; i++) {
        const struct value *words = texts_words(ctx->arena, textfile_line(&file, i));
        struct value *area = value_map(ctx->arena);
        for (size_t j = 0; j < COUNT_OF(columns); j++)
            value_set_text(area, columns[j], texts_at(words, j + 1));
        value_set(all, fstab_unescape(ctx->arena, texts_at(words, 0)), area);
    }
    return all;
}

const char *mounts_resolve(struct function_context *ctx, const char *device) {
    struct error ignored;
    size_t tag = strspn(device, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (tag && device[tag] == '=')
        device = program_output(program_new(ctx, "findfs", device, NULL), &ignored);
    if (!device || *device != '/')
        return device;
    return tree_resolve(ctx->arena, fstab_unescape(ctx->arena, device));
}

static bool is_bind(struct arena *arena, const struct fstab_entry *entry) {
    const struct value *opts = texts_of_args(arena, entry->opts);
    return texts_have(opts, "bind") || texts_have(opts, "rbind");
}

bool mounts_has_device(struct function_context *ctx, const struct value *active,
                       const struct fstab_entry *wanted) {
    struct arena *arena = ctx->arena;
    const char *device = mounts_resolve(ctx, wanted->device);
    struct stat source, top;
    bool exists = device && *device == '/' && stat(device, &source) == 0;
    if (is_bind(arena, wanted))
        return exists && stat(wanted->name, &top) == 0 && top.st_dev == source.st_dev &&
               top.st_ino == source.st_ino;
    if (!device)
        return false;
    /* The kernel may know the device by another name, such as /dev/root, or as a loop device. */
    const char *numbers = arena_printf(arena, "%s:%s", value_get_text(active, "major", ""),
                                       value_get_text(active, "minor", ""));
    if (exists && S_ISBLK(source.st_mode) &&
        strcmp(numbers,
               arena_printf(arena, "%u:%u", major(source.st_rdev), minor(source.st_rdev))) == 0)
        return true;
    struct textfile loop;
    struct error ignored;
    textfile_load(arena, arena_printf(arena, "/sys/dev/block/%s/loop/backing_file", numbers), &loop,
                  &ignored);
    const char *have = value_get_text(active, "device", ""), *helper = strchr(device, '#');
    have = *have == '/' ? tree_resolve(arena, have) : have;
    device = tree_trim_slashes(arena, helper ? helper + 1 : device);
    return strcmp(device, tree_trim_slashes(arena, have)) == 0 || texts_have(loop.lines, device);
}

static const char *normal_size(struct arena *arena, const char *option, const char *value) {
    static const char units[] = "kKmMgGtT";
    char *end;
    unsigned long long size = strtoull(value, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (*end == '%')
        return "defaults";
    if (*end && !unit)
        return option;
    return arena_printf(arena, "size=%lluk", unit ? size << 10 * ((unit - units) / 2) : size >> 10);
}

/* The option as the kernel would show it, or "defaults" if it would not. */
static const char *normalized(struct function_context *ctx, const char *option) {
    struct str value = str_of(option), name = value;
    str_next_field(&value, '=', &name);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(option, spellings[i][0]) == 0)
            return spellings[i][1];
    if (!value.len)
        return option;
    if (str_is(name, "size"))
        return normal_size(ctx->arena, option, value.data);
    if (str_is(name, "nfsvers"))
        return arena_printf(ctx->arena, "vers=%s", value.data);
    if (str_ends_with(name, STR("mode")) && strspn(value.data, "01234567") == value.len)
        return strcmp(option, "mode=1777") == 0
                   ? "defaults"
                   : arena_printf(ctx->arena, "%.*s=%lo", STR_ARG(name),
                                  strtoul(value.data, NULL, 8));
    bool user = str_is(name, "uid");
    struct attrs owner;
    struct error ignored;
    if ((!user && !str_is(name, "gid")) ||
        attrs_resolve(ctx, user ? value.data : NULL, user ? NULL : value.data, -1, &owner,
                      &ignored))
        return option;
    unsigned id = user ? owner.uid : owner.gid;
    return id ? arena_printf(ctx->arena, "%.*s=%u", STR_ARG(name), id) : "defaults";
}

static bool is_met(struct function_context *ctx, const char *option, const struct value *shown,
                   const struct value *hidden) {
    const char *normal = normalized(ctx, option);
    const char *name = arena_printf(ctx->arena, "%.*s", (int)strcspn(normal, "="), normal);
    for (size_t i = 0; i < COUNT_OF(opposites); i++)
        if (strcmp(option, opposites[i][0]) == 0)
            return !texts_have(shown, opposites[i][1]);
    if (strcmp(option, "rw") == 0)
        return !texts_have(shown, "ro");
    return texts_have(shown, normal) || texts_have(hidden, name) || texts_have(hidden, option) ||
           (strchr("xX", *name) && *name && name[1] == '-');
}

struct value *mounts_lacking(struct function_context *ctx, const struct value *active,
                             const struct value *opts, const struct value *hidden) {
    struct arena *arena = ctx->arena;
    struct value *shown =
        texts_union(arena, value_get(active, "opts"), value_get(active, "superopts"));
    for (size_t i = 0, count = shown->list.len; i < count; i++)
        value_append(shown, value_text(arena, normalized(ctx, texts_at(shown, i))));
    hidden = texts_union(arena, texts_words(arena, STR(UNSHOWN)), hidden);
    struct value *lacking = value_list(arena);
    for (size_t i = 0; i < opts->list.len; i++)
        if (!is_met(ctx, texts_at(opts, i), shown, hidden))
            value_append(lacking, opts->list.items[i]);
    return lacking;
}

static int make_mount_point(struct function_context *ctx, const void *data, struct error *err) {
    const struct mount_request *request = data;
    struct attrs attrs;
    if (attrs_resolve(ctx, request->user, NULL, ATTRS_ANY_MODE, &attrs, err) < 0)
        return -1;
    return tree_make_folders(request->entry.name, attrs, err);
}

static void run_mount(struct work *work, const struct mount_request *request, const char *prefix) {
    const struct fstab_entry *entry = &request->entry;
    struct arena *arena = work->ctx->arena;
    struct program *tool = work_run(work, program_new(work->ctx, "mount", NULL));
    const char *opts = texts_join(arena, texts_of_args(arena, entry->opts), ",");
    tool->options.runas = request->user;
    program_add(tool, "-o", arena_printf(arena, "%s%s", prefix, *opts ? opts : "defaults"), NULL);
    program_add_option(tool, "-t", texts_unless_empty(entry->fstype));
    if (entry->device)
        program_add(tool, "--source", fstab_unescape(arena, entry->device), NULL);
    else
        program_add_option(tool, "--fstab", entry->config);
    program_add(tool, "--target", entry->name, NULL);
}

void mounts_mount(struct work *work, const struct mount_request *request) {
    if (request->mkmnt && !tree_exists(request->entry.name))
        work_call(work, make_mount_point, request);
    run_mount(work, request, "");
}

void mounts_remount(struct work *work, const struct mount_request *request) {
    run_mount(work, request, "remount,");
}

void mounts_unmount(struct work *work, const struct mount_request *request) {
    work_run(work, program_new(work->ctx, "umount", "--", request->entry.name, NULL))
        ->options.runas = request->user;
}
