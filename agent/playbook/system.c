/* Modules that are states under other names. */
#include "agent/playbook/support.h"
#include "agent/system/fstab.h"
#include "agent/system/timezone.h"

struct system_args {
    const char *name, *state, *path, *link, *priority, *params, *persistent;
    const char *src, *fstype, *opts, *dump, *passno, *fstab;
};

#define ROW(...) ARG(struct system_args, __VA_ARGS__)
#define NAME(doc) ROW(name, ARG_TEXT, doc, .required = true)
#define STATE ROW(state, ARG_TEXT, "`present` or `absent`.", .fallback = "present")

static const struct arg_spec timezone_spec[] = {NAME("The zone."), ARG_REFUSE("hwclock"), {0}};
static const struct arg_spec locale_spec[] = {
    NAME("The locale."), ROW(state, ARG_TEXT, "Only `present`.", .fallback = "present"), {0}};
static const struct arg_spec apache_spec[] = {
    NAME("The module."), STATE, ARG_IGNORE("ignore_configcheck"), ARG_IGNORE("identifier"), {0}};
static const struct arg_spec alternatives_spec[] = {
    NAME("The group, such as editor."),
    ROW(path, ARG_TEXT, "The choice.", .required = true),
    ROW(link, ARG_TEXT, "The link, for a choice that is new."),
    ROW(priority, ARG_TEXT, "Its priority.", .fallback = "50"),
    ROW(state, ARG_TEXT, "`selected`, `present` or `absent`.", .fallback = "selected"),
    {0},
};
static const struct arg_spec modprobe_spec[] = {
    NAME("The module."),
    STATE,
    ROW(params, ARG_TEXT, "Its parameters."),
    ROW(persistent, ARG_TEXT, "`present` or `absent` has the state hold for later boots too."),
    {0}};
static const struct arg_spec mount_spec[] = {
    ROW(path, ARG_TEXT, "The mount point.", .required = true, .alias = "name"),
    ROW(state, ARG_TEXT, "`mounted`, `present`, `unmounted`, `absent` or `absent_from_fstab`.",
        .required = true),
    ROW(src, ARG_TEXT, "What is mounted."),
    ROW(fstype, ARG_TEXT, "The type of file system."),
    ROW(opts, ARG_TEXT, "Its options."),
    ROW(dump, ARG_TEXT, "The table's fifth field."),
    ROW(passno, ARG_TEXT, "Its sixth."),
    ROW(fstab, ARG_TEXT, "The table.", .fallback = "/etc/fstab"),
    {0},
};

static struct value *run_state(const struct task_context *task, const char *state, const char *name,
                               const struct value *keywords, struct error *err) {
    struct value *result = task_keywords(task, "name", name, NULL);
    return task_state(task, state, name, keywords, result, err) < 0 ? NULL : result;
}

static struct value *run_timezone(const struct task_context *task, const void *raw,
                                  struct error *err) {
    const struct system_args *args = raw;
    struct work *work = work_new(task->ctx);
    if (!timezone_is(task->ctx->arena, args->name) && timezone_set(work, args->name, err) < 0)
        return NULL;
    return task_work(task, work, task_result(task), err);
}

static struct value *run_locale(const struct task_context *task, const void *raw,
                                struct error *err) {
    const struct system_args *args = raw;
    return task_choice("state", args->state, "present", err) < 0
               ? NULL
               : run_state(task, "locale.present", args->name, NULL, err);
}

static struct value *run_apache(const struct task_context *task, const void *raw,
                                struct error *err) {
    const struct system_args *args = raw;
    int absent = task_choice("state", args->state, "present absent", err);
    const char *state = absent ? "apache_module.disabled" : "apache_module.enabled";
    return absent < 0 ? NULL : run_state(task, state, args->name, NULL, err);
}

static struct value *run_alternatives(const struct task_context *task, const void *raw,
                                      struct error *err) {
    const struct system_args *args = raw;
    struct value *result = task_result(task),
                 *choice = task_keywords(task, "path", args->path, NULL);
    struct value *whole = task_keywords(task, "path", args->path, "link", args->link, "priority",
                                        args->priority, NULL);
    if (task_choice("state", args->state, "selected present absent", err) < 0)
        return NULL;
    if (task_is(args->state, "absent"))
        return run_state(task, "alternatives.remove", args->name, choice, err);
    if (args->link && task_state(task, "alternatives.install", args->name, whole, result, err) < 0)
        return NULL;
    if (task_is(args->state, "present") ||
        (task->check && value_truthy(value_get(result, "changed"))))
        return result;
    return task_state(task, "alternatives.set", args->name, choice, result, err) < 0 ? NULL
                                                                                     : result;
}

static struct value *run_modprobe(const struct task_context *task, const void *raw,
                                  struct error *err) {
    const struct system_args *args = raw;
    int absent = task_choice("state", args->state, "present absent", err);
    const char *name = absent || !texts_unless_empty(args->params)
                           ? args->name
                           : arena_printf(task->ctx->arena, "%s %s", args->name, args->params);
    struct value *keywords = task_keywords(
        task, "persist", task_is(args->persistent, args->state) ? "True" : "False", NULL);
    return absent < 0
               ? NULL
               : run_state(task, absent ? "kmod.absent" : "kmod.present", name, keywords, err);
}

static struct value *run_mount(const struct task_context *task, const void *raw,
                               struct error *err) {
    const struct system_args *args = raw;
    struct value *keywords = task_keywords(task, "config", args->fstab, NULL);
    struct work *work = work_new(task->ctx);
    if (task_choice("state", args->state, "mounted present unmounted absent absent_from_fstab",
                    err) < 0)
        return NULL;
    if (task_is(args->state, "absent_from_fstab"))
        return fstab_remove(work, &(struct fstab_entry){args->path, .config = args->fstab}, err) < 0
                   ? NULL
                   : task_work(task, work, task_result(task), err);
    if (task_is(args->state, "unmounted") || task_is(args->state, "absent")) {
        value_set_bool(keywords, "persist", task_is(args->state, "absent"));
        return run_state(task, "mount.unmounted", args->path, keywords, err);
    }
    keywords = task_keywords(task, "config", args->fstab, "device", args->src, "fstype",
                             args->fstype, "opts", args->opts, "dump", args->dump, "pass_num",
                             args->passno, "mkmnt", "True", NULL);
    value_set_bool(keywords, "mount", task_is(args->state, "mounted"));
    return run_state(task, "mount.mounted", args->path, keywords, err);
}

const struct task_module system_tasks[] = {
    {"alternatives", run_alternatives, alternatives_spec, .collection = "community.general"},
    {"apache2_module", run_apache, apache_spec, .collection = "community.general"},
    {"locale_gen", run_locale, locale_spec, .collection = "community.general"},
    {"modprobe", run_modprobe, modprobe_spec, .collection = "community.general"},
    {"mount", run_mount, mount_spec, .collection = "ansible.posix"},
    {"timezone", run_timezone, timezone_spec, .collection = "community.general"},
    {0},
};
