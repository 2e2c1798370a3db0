/* mount: file systems and swap, now and in /etc/fstab. */
#include "agent/ensure.h"
#include "agent/fs/tree.h"
#include "agent/system/mounts.h"
#include "agent/system/texts.h"
#include "base/regex.h"

struct mount_args {
    struct mount_request request;
    bool persist, mount;
    struct arg_texts device_name_regex, hidden_opts, invisible_options, invisible_keys;
};

#define ENTRY(text, field, kind, ...)                                                              \
    ARG_AS(text, struct mount_args, request.entry.field, kind, __VA_ARGS__)
#define CONFIG FSTAB_CONFIG(struct mount_args, request.entry.config)
#define POINT(text, kind) ENTRY(text, name, kind, "The mount point.", .required = true)
#define DEVICE(text) ENTRY(text, device, ARG_TEXT, "What is mounted.", .required = true)
#define DETAILS(type, options, frequency, pass)                                                    \
    ENTRY(type, fstype, ARG_TEXT, "The type of file system.", .required = true),                   \
        ENTRY(options, opts, ARG_TEXTS, "Its options.", .fallback = "defaults"),                   \
        ENTRY(frequency, dump, ARG_INT, "The table's fifth field."),                               \
        ENTRY(pass, pass_num, ARG_INT, "The order in which it is checked at boot."), CONFIG,       \
        ENTRY("match_on", match_on, ARG_TEXTS,                                                     \
              "The fields by which its line is known. By default `name`, the mount point."),       \
        ARG(struct mount_args, mount, ARG_BOOL, "Mount it now.", .fallback = "True")
#define USER ARG_AS("user", struct mount_args, request.user, ARG_TEXT, "Run the tool as this user.")
#define PERSIST(by_default)                                                                        \
    ARG(struct mount_args, persist, ARG_BOOL, "Also in the table.", .fallback = (by_default))

static const struct arg_spec mounted_spec[] = {
    POINT("name", ARG_ABS_PATH),
    DEVICE("device"),
    DETAILS("fstype", "opts", "dump", "pass_num"),
    ARG_AS("mkmnt", struct mount_args, request.mkmnt, ARG_BOOL, "Make the mount point."),
    PERSIST("True"),
    USER,
    ARG(struct mount_args, device_name_regex, ARG_TEXTS, "Patterns of devices that will also do."),
    ARG(struct mount_args, hidden_opts, ARG_TEXTS, "Options that the kernel does not show."),
    ARG_AS("extra_mount_invisible_options", struct mount_args, invisible_options, ARG_TEXTS,
           "The same."),
    ARG_AS("extra_mount_invisible_keys", struct mount_args, invisible_keys, ARG_TEXTS, "The same."),
    ARG_IGNORE("bind_mount_copy_active_opts"),
    ARG_REFUSE("extra_mount_ignore_fs_keys"),
    ARG_REFUSE("extra_mount_translate_options"),
    {0},
};

static const struct arg_spec unmounted_spec[] = {
    POINT("name", ARG_ABS_PATH),
    ENTRY("device", device, ARG_TEXT, "Only if this is what is mounted there."),
    CONFIG,
    PERSIST("False"),
    USER,
    {0},
};

static const struct arg_spec swap_spec[] = {DEVICE("name"), PERSIST("True"), CONFIG, {0}};

static const struct arg_spec fstab_present_spec[] = {
    DEVICE("name"),
    POINT("fs_file", ARG_TEXT),
    DETAILS("fs_vfstype", "fs_mntops", "fs_freq", "fs_passno"),
    ENTRY("not_change", not_change, ARG_BOOL, "Leave a line that exists as it is."),
    ARG_IGNORE("fs_mount"),
    ARG_REFUSE("mount_by"),
    {0},
};

static const struct arg_spec fstab_absent_spec[] = {
    DEVICE("name"), POINT("fs_file", ARG_TEXT), CONFIG, ARG_REFUSE("mount_by"), {0}};

static int has_right_device(struct state *state, const struct mount_args *args,
                            const struct value *active, struct error *err) {
    struct str device = str_of(value_get_text(active, "device", ""));
    for (size_t i = 0; i < args->device_name_regex.len; i++) {
        struct regex *regex =
            regex_compile(state->arena, str_of(args->device_name_regex.items[i]), 0, err);
        int found = regex ? regex_find(regex, device, REGEX_MATCH, err) : -1;
        if (found)
            return found;
    }
    return mounts_has_device(state->ctx, active, &args->request.entry);
}

/* The wanted options that the mount lacks, and those that it has only by the table's old line. */
static const struct value *stale_options(struct state *state, const struct mount_args *args,
                                         const struct value *active, struct error *err) {
    struct arena *arena = state->arena;
    const struct fstab_entry *entry = &args->request.entry;
    const struct value *table = fstab_list(arena, entry->config, err);
    if (!table)
        return NULL;
    const struct value *wanted = texts_of_args(arena, entry->opts);
    const struct value *hidden =
        texts_union(arena, texts_of_args(arena, args->hidden_opts),
                    texts_union(arena, texts_of_args(arena, args->invisible_options),
                                texts_of_args(arena, args->invisible_keys)));
    struct value *stale = mounts_lacking(state->ctx, active, wanted, hidden);
    const struct value *old =
        value_get(value_get(table, tree_trim_slashes(arena, entry->name)), "opts");
    for (size_t i = 0; old && args->persist && i < old->list.len; i++)
        if (!texts_have(wanted, texts_at(old, i)) && strcmp(texts_at(old, i), "rw") != 0 &&
            texts_have(value_get(active, "opts"), texts_at(old, i)))
            value_append(stale, old->list.items[i]);
    return texts_union(arena, stale, NULL);
}

static void replace_device(struct work *work, const struct mount_request *request,
                           const struct value *active) {
    const char *wanted = request->entry.device, *device = mounts_resolve(work->ctx, wanted);
    /* What is mounted stays if nothing could take its place. A share starts with two slashes. */
    if (!device || (*device == '/' && device[1] != '/' && !tree_exists(device)))
        work_fail(work, "there is no device %s", wanted);
    mounts_unmount(work, request);
    work_note(work, "umount",
              value_printf(work->ctx->arena, "Unmounted %s, to mount %s",
                           value_get_text(active, "device", ""), wanted));
    mounts_mount(work, request);
    work_note(work, "mount", value_bool(work->ctx->arena, true));
}

/* These file systems take no new options while they are mounted. */
static void renew(struct work *work, const struct mount_request *request) {
    struct str type = str_of(request->entry.fstype);
    if (str_starts_with(type, STR("nfs")) || str_starts_with(type, STR("fuse")) ||
        str_is(type, "cvfs")) {
        mounts_unmount(work, request);
        mounts_mount(work, request);
    } else {
        mounts_remount(work, request);
    }
}

static int plan_mount(struct state *state, struct work *work, const struct mount_args *args,
                      struct error *err) {
    const struct value *active = mounts_at(state->arena, state->name, err);
    if (active && !active->map.len) {
        mounts_mount(work, &args->request);
        work_note(work, "mount", value_bool(state->arena, true));
        return 0;
    }
    int right = active ? has_right_device(state, args, active, err) : -1;
    if (right == 0)
        replace_device(work, &args->request, active);
    if (right <= 0)
        return right;
    const struct value *stale = stale_options(state, args, active, err);
    if (stale && stale->list.len) {
        renew(work, &args->request);
        work_note(work, "umount",
                  value_printf(state->arena, "Mounted anew for the options %s",
                               texts_join(state->arena, stale, ",")));
    }
    return stale ? 0 : -1;
}

static int persist(struct work *work, const struct fstab_entry *entry, const char *updated,
                   struct error *err) {
    int change = fstab_set(work, entry, err);
    if (change > FSTAB_PRESENT)
        work_note_text(work, "persist", change == FSTAB_NEW ? "new" : updated);
    return change;
}

static int mounted_inspect(struct state *state, const void *raw, struct error *err) {
    const struct mount_args *args = raw;
    struct work *work = ensure_begin(state);
    if ((args->mount && plan_mount(state, work, args, err) < 0) ||
        (args->persist && persist(work, &args->request.entry, "update", err) < 0))
        return -1;
    if (!args->mount && args->request.mkmnt && !tree_exists(state->name))
        work_run(work, program_new(state->ctx, "mkdir", "-p", state->name, NULL));
    return ensure_verdict(state, "The mount at %s", state->name);
}

static int remount_inspect(struct state *state, const void *raw, struct error *err) {
    const struct mount_args *args = raw;
    struct work *work = ensure_begin(state);
    const struct value *active = mounts_at(state->arena, state->name, err);
    if (!active)
        return -1;
    if (active->map.len)
        mounts_remount(work, &args->request);
    work_note_text(work, "umount", "Mounted anew for a watch");
    return ensure_verdict(state, "The mount at %s", state->name);
}

static int unmounted_inspect(struct state *state, const void *raw, struct error *err) {
    const struct mount_args *args = raw;
    const struct fstab_entry *entry = &args->request.entry;
    struct work *work = ensure_begin(state);
    const struct value *active = mounts_at(state->arena, state->name, err);
    if (!active)
        return -1;
    if (active->map.len && (!entry->device || mounts_has_device(state->ctx, active, entry))) {
        mounts_unmount(work, &args->request);
        work_note(work, "umount", value_bool(state->arena, true));
    }
    int removed = args->persist ? fstab_remove(work, entry, err) : 0;
    if (removed > 0)
        work_note_text(work, "persist", "purged");
    return removed < 0 ? -1 : ensure_verdict(state, "The mount point %s", state->name);
}

static int swap_inspect(struct state *state, const void *raw, struct error *err) {
    const struct mount_args *args = raw;
    struct work *work = ensure_begin(state);
    const struct value *swaps = mounts_swaps(state->ctx, err);
    const char *device = mounts_resolve(state->ctx, state->name);
    if (!swaps)
        return -1;
    if (!device || !value_get(swaps, device)) {
        work_run(work, program_new(state->ctx, "swapon", "--", state->name, NULL));
        work_note_text(work, "type", "");
    }
    struct fstab_entry entry = args->request.entry;
    entry.name = "none";
    entry.fstype = "swap";
    entry.not_change = true;
    if (args->persist && persist(work, &entry, "update", err) < 0)
        return -1;
    return ensure_verdict(state, "The swap area %s", state->name);
}

/* Only the kernel knows the type and size of an area that was switched on. */
static int swap_apply(struct state *state, const void *args, struct error *err) {
    int verdict = ensure_apply(state, args, err);
    if (verdict != STATE_GOOD || !value_get(state->changes, "type"))
        return verdict;
    const char *device = mounts_resolve(state->ctx, state->name);
    const struct value *area = value_get(mounts_swaps(state->ctx, err), device ? device : "");
    if (!area)
        return error_set(err, "swapon succeeded, yet %s is not in use", state->name);
    for (size_t i = 0; i < area->map.len; i++)
        value_put(state->changes, area->map.entries[i].key, area->map.entries[i].value);
    return verdict;
}

static int fstab_present_inspect(struct state *state, const void *raw, struct error *err) {
    const struct mount_args *args = raw;
    const struct fstab_entry *entry = &args->request.entry;
    struct work *work = ensure_begin(state);
    const struct value *active = mounts_at(state->arena, entry->name, err);
    int change = active ? persist(work, entry, "change", err) : -1;
    if (change < 0)
        return -1;
    if (change == FSTAB_NEW && args->mount && *entry->name == '/' && !active->map.len)
        mounts_mount(work, &args->request);
    return ensure_verdict(state, "The line for %s in %s", entry->name, entry->config);
}

static int fstab_absent_inspect(struct state *state, const void *raw, struct error *err) {
    const struct fstab_entry *entry = &((const struct mount_args *)raw)->request.entry;
    struct work *work = ensure_begin(state);
    if (fstab_remove(work, entry, err) < 0)
        return -1;
    work_note_text(work, "persist", "removed");
    return ensure_verdict(state, "%s", entry->config);
}

static const struct state_def remount = {.inspect = remount_inspect, .apply = ensure_apply};

const struct state_def mount_states[] = {
    {"mount.mounted", mounted_inspect, ensure_apply, mounted_spec, .reaction = &remount,
     .doc = "Keep a file system mounted, with its options. A watch mounts it anew."},
    {"mount.unmounted", unmounted_inspect, ensure_apply, unmounted_spec,
     .doc = "Keep a mount point free."},
    {"mount.swap", swap_inspect, swap_apply, swap_spec, .doc = "Keep a swap area in use."},
    {"mount.fstab_present", fstab_present_inspect, ensure_apply, fstab_present_spec,
     .doc = "Keep a line in the table of file systems. One that is new is mounted."},
    {"mount.fstab_absent", fstab_absent_inspect, ensure_apply, fstab_absent_spec,
     .doc = "Keep a line out of the table of file systems."},
    {0},
};
