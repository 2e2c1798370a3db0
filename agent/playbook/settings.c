/* cron, ini_file and sysctl. The states for these keep their files in Salt's layouts, and a host
 * that Ansible has managed has them in Ansible's. */
#include "agent/fs/lines.h"
#include "agent/fs/tree.h"
#include "agent/playbook/files.h"
#include "agent/system/crontab.h"
#include "agent/system/sysctl.h"

#include <unistd.h>

#define CRON_MARK "#Ansible: "
#define STATE ROW(state, ARG_TEXT, "`present` or `absent`.", .fallback = "present")

struct cron_args {
    const char *name, *user, *job, *state, *cron_file, *special_time, *when[CRONTAB_FIELDS];
    bool disabled, env;
    struct files_options options;
};

#define ROW(...) ARG(struct cron_args, __VA_ARGS__)
#define WHEN(name, index, ...)                                                                     \
    ARG_AS(name, struct cron_args, when[index], ARG_TEXT, "As in a crontab.", .fallback = "*",     \
           __VA_ARGS__)
static const struct arg_spec cron_spec[] = {
    ROW(name, ARG_TEXT, "What the job or variable is known by.", .required = true),
    ROW(job, ARG_TEXT, "The command, or the variable's value.", .alias = "value"),
    STATE,
    ROW(user, ARG_TEXT, "Whose it is."),
    ROW(cron_file, ARG_TEXT, "A file in /etc/cron.d, in place of the user's crontab."),
    WHEN("minute", 0, .alias = NULL),
    WHEN("hour", 1, .alias = NULL),
    WHEN("day", 2, .alias = "dom"),
    WHEN("month", 3, .alias = NULL),
    WHEN("weekday", 4, .alias = "dow"),
    ROW(special_time, ARG_TEXT, "Such as `daily` or `reboot`, in place of those."),
    ROW(disabled, ARG_BOOL, "Keep it as a comment."),
    ROW(env, ARG_BOOL, "It is a variable."),
    ARG_REFUSE("backup"),
    ARG_REFUSE("insertafter"),
    ARG_REFUSE("insertbefore"),
    {0},
};
#undef ROW

static const char *cron_entry(struct arena *arena, const struct cron_args *args) {
    const char *const *when = args->when;
    struct str job = str_trim(str_of(args->job));
    if (args->env)
        return arena_printf(arena, "%s=\"%s\"\n", args->name, args->job);
    return arena_printf(
        arena, CRON_MARK "%s\n%s%s %s%s%.*s\n", args->name, args->disabled ? "#" : "",
        args->special_time
            ? arena_printf(arena, "@%s", args->special_time)
            : arena_printf(arena, "%s %s %s %s %s", when[0], when[1], when[2], when[3], when[4]),
        args->cron_file ? args->user : "", args->cron_file ? " " : "", STR_ARG(job));
}

/* `entry` is empty for one that is to go. */
static struct str edit_crontab(struct arena *arena, const struct cron_args *args, struct str text,
                               const char *entry) {
    CLEANUP(buf_free) struct buf out = {0};
    const char *key =
        arena_printf(arena, "%s%s%s", args->env ? "" : CRON_MARK, args->name, args->env ? "=" : "");
    bool found = false;
    for (struct str line; lines_next(&text, &line);) {
        if (args->env ? !str_starts_with(line, str_of(key)) : !str_is(lines_chomp(line), key)) {
            buf_add(&out, line);
            continue;
        }
        buf_add_text(&out, found ? "" : entry);
        found = true;
        if (!args->env)
            lines_next(&text, &line);
    }
    lines_finish(&out);
    return str_of(arena_printf(arena, "%s%s%s", !found && args->env ? entry : "", buf_text(&out),
                               found || args->env ? "" : entry));
}

static struct value *cron_in_file(const struct task_context *task, const struct cron_args *args,
                                  const char *entry, struct value *result, struct error *err) {
    struct files_text file;
    if (files_load(task, tree_join(task->ctx->arena, "/etc/cron.d", args->cron_file), &file, err) <
        0)
        return NULL;
    struct str after = edit_crontab(task->ctx->arena, args, file.before, entry);
    value_set_text(result, "cron_file", args->cron_file);
    if (!str_trim(after).len && !str_equal(after, file.before))
        return task_state(task, "file.absent", file.path, NULL, result, err) < 0 ? NULL : result;
    return files_store(task, &file, after, &args->options, result, err);
}

static struct value *run_cron(const struct task_context *task, const void *raw, struct error *err) {
    const struct cron_args *args = raw;
    struct arena *arena = task->ctx->arena;
    struct value *result = task_result(task);
    int absent = task_choice("state", args->state, "present absent", err);
    if (absent < 0)
        return NULL;
    if (!absent && (!args->job || (args->cron_file && !args->user && !args->env)))
        return task_refuse(err, "job is needed, and with cron_file user too");
    const char *entry = absent ? "" : cron_entry(arena, args);
    if (texts_split(arena, str_of(entry), '\n')->list.len > 2U - args->env)
        return task_refuse(err, "a job and its name must each be one line");
    if (args->cron_file)
        return cron_in_file(task, args, entry, result, err);
    const char *user = args->user ?: args_as_str(arena, attrs_user_name(task->ctx, geteuid())).data;
    const char *before = crontab_read(task->ctx, user, err);
    if (!before)
        return NULL;
    struct str after = edit_crontab(arena, args, str_of(before), entry);
    struct work *work = work_new(task->ctx);
    if (!str_equal(str_trim(after), str_trim(str_of(before)))) {
        task_diff(task, result, "crontab", value_text(arena, before), value_str(arena, after));
        crontab_write(work, user, after.data);
    }
    return task_work(task, work, result, err);
}

struct ini_args {
    const char *path, *section, *option, *value, *state;
    bool no_extra_spaces, allow_no_value, create, exclusive;
    struct files_options options;
};

#define ROW(...) ARG(struct ini_args, __VA_ARGS__)
static const struct arg_spec ini_spec[] = {
    ROW(path, ARG_TEXT, "The file.", .required = true, .alias = "dest"),
    ROW(section, ARG_TEXT, "The section. By default what precedes the first."),
    ROW(option, ARG_TEXT, "The option. Without one, `absent` removes the section."),
    ROW(value, ARG_TEXT, "Its value."),
    STATE,
    ROW(exclusive, ARG_BOOL, "Replace or remove the option's other values.", .fallback = "True"),
    ROW(no_extra_spaces, ARG_BOOL, "Write no spaces around the `=`."),
    ROW(allow_no_value, ARG_BOOL, "Allow an option without a value."),
    ROW(create, ARG_BOOL, "Make the file if it is missing.", .fallback = "True"),
    ARG_INCLUDE(struct ini_args, options, files_options_spec),
    ARG_REFUSE("values"),
    {0},
};
#undef ROW

static bool is_remark(struct str line) {
    line = str_trim(line);
    return !line.len || *line.data == '#' || *line.data == ';';
}

/* Whether `line` sets `key`, which leaves it as the value. */
static bool take_value(struct str *line, const char *key) {
    struct str name = {0};
    str_next_field(line, '=', &name);
    *line = str_trim(*line);
    return str_is(str_trim(name), key);
}

/* The lines of a section, with its heading. `data` is NULL if there is none. */
static struct str find_section(struct arena *arena, struct str rest, const char *name) {
    const char *heading = arena_printf(arena, "[%s]", name ?: "");
    struct str section = {name ? NULL : rest.data, 0};
    for (struct str line; lines_next(&rest, &line);) {
        if (section.data && *line.data == '[')
            break;
        if (!section.data && str_starts_with(line, str_of(heading)))
            section.data = line.data;
        section.len += section.data ? line.len : 0;
    }
    return section;
}

/* The line that is to become the option's: one that has its value, else the first that sets it,
 * else one that does so in a comment; else the empty place after the section's last setting. */
static struct str choose_line(const struct ini_args *args, struct str section) {
    struct str best = {section.data, 0};
    int best_rank = 0;
    for (struct str line; lines_next(&section, &line);) {
        bool remark = is_remark(line);
        struct str value = str_trim(line);
        value = str_slice(value, remark && value.len, value.len);
        int rank = !take_value(&value, args->option)  ? 0
                   : str_is(value, args->value ?: "") ? 4 - 2 * remark
                                                      : args->exclusive * (3 - 2 * remark);
        if (rank > best_rank) {
            best = line;
            best_rank = rank;
        } else if (!best_rank && !remark) {
            best.data = line.data + line.len;
        }
    }
    return best;
}

static void edit_section(struct buf *out, const struct ini_args *args, struct str section,
                         bool absent) {
    struct str chosen = absent ? str_bytes(NULL, 0) : choose_line(args, section);
    for (struct str line = {section.data, 0}; true; line.data += line.len) {
        bool here = line.data == chosen.data;
        if (here) {
            lines_finish(out);
            buf_printf(out, "%s%s%s\n", args->option,
                       !args->value            ? ""
                       : args->no_extra_spaces ? "="
                                               : " = ",
                       args->value ?: "");
        }
        if (!lines_next(&section, &line))
            return;
        struct str value = line;
        bool goes = take_value(&value, args->option) &&
                    (args->exclusive || (absent && str_is(value, args->value ?: "")));
        buf_add(out, goes || (here && chosen.len) ? STR("") : line);
    }
}

static struct value *run_ini(const struct task_context *task, const void *raw, struct error *err) {
    const struct ini_args *args = raw;
    struct arena *arena = task->ctx->arena;
    struct files_text file;
    int absent = task_choice("state", args->state, "present absent", err);
    if (absent < 0 || files_load(task, args->path, &file, err) < 0)
        return NULL;
    if (!file.exists && !args->create)
        return task_refuse(err, "%s does not exist", file.path);
    if (!absent && args->option && !args->value && !args->allow_no_value)
        return task_refuse(err, "the option needs a value, or allow_no_value");
    const char *name = texts_unless_empty(args->section);
    struct str text = file.before;
    if (!absent && !find_section(arena, text, name).data)
        text = str_of(arena_printf(arena, "%s%s[%s]\n", text.data,
                                   str_ends_with(text, STR("\n")) ? "" : "\n", name));
    struct str section = find_section(arena, text, name);
    size_t start = section.data ? (size_t)(section.data - text.data) : 0;
    CLEANUP(buf_free) struct buf out = {0};
    buf_add(&out, str_slice(text, 0, start));
    if (args->option && section.data)
        edit_section(&out, args, section, absent);
    else if (!absent)
        buf_add(&out, section);
    buf_add(&out, str_slice(text, start + section.len, text.len));
    struct value *result = task_keywords(task, "path", file.path, NULL);
    return files_describe(task, file.path,
                          files_store(task, &file, buf_str(&out), &args->options, result, err));
}

struct kernel_args {
    struct sysctl_args setting;
    const char *state, *sysctl_file;
    bool reload, sysctl_set, ignoreerrors;
};

#define ROW(...) ARG(struct kernel_args, __VA_ARGS__)
static const struct arg_spec kernel_spec[] = {
    ARG_AS("name", struct kernel_args, setting.name, ARG_TEXT, "The parameter.", .required = true,
           .alias = "key"),
    ARG_AS("value", struct kernel_args, setting.value, ARG_ANY, "Its value.", .alias = "val"),
    STATE,
    ROW(sysctl_file, ARG_TEXT, "The file.", .fallback = "/etc/sysctl.conf"),
    ROW(reload, ARG_BOOL, "Put the value in force if the file changes.", .fallback = "True"),
    ROW(sysctl_set, ARG_BOOL, "Put it in force in any case."),
    ROW(ignoreerrors, ARG_BOOL, "Accept a parameter that the kernel lacks."),
    {0},
};

/* `value` is NULL for one that is to go. A line that says the same stays as it is. */
static void edit_parameters(struct buf *out, struct str rest, const char *name, const char *value) {
    bool done = !value;
    for (struct str line; lines_next(&rest, &line);) {
        struct str have = line;
        bool ours = take_value(&have, name);
        if (!ours || (!done && str_is(have, value)))
            buf_add(out, line);
        else if (!done)
            buf_printf(out, "%s=%s\n", name, value);
        done = done || ours;
    }
    if (!done) {
        lines_finish(out);
        buf_printf(out, "%s=%s\n", name, value);
    }
}

static struct value *run_sysctl(const struct task_context *task, const void *raw,
                                struct error *err) {
    const struct kernel_args *args = raw;
    struct arena *arena = task->ctx->arena;
    struct sysctl_args setting = args->setting;
    struct files_text file;
    int absent = task_choice("state", args->state, "present absent", err);
    if (absent < 0 || program_check_name(setting.name, "a kernel parameter", "=#;", err) < 0 ||
        files_load(task, args->sysctl_file, &file, err) < 0)
        return NULL;
    if (value_is(setting.value, VALUE_BOOL))
        setting.value = value_int(arena, setting.value->boolean);
    const char *value =
        absent || !task_given(setting.value) ? NULL : args_as_str(arena, setting.value).data;
    if (!absent && (!value || strchr(value, '\n')))
        return task_refuse(err, "%s needs a value of one line", setting.name);
    CLEANUP(buf_free) struct buf out = {0};
    edit_parameters(&out, file.before, setting.name, value);
    struct value *result = task_result(task);
    if (value && (args->sysctl_set || (args->reload && !str_equal(file.before, buf_str(&out))))) {
        const char *now = sysctl_get(arena, setting.name, err);
        bool differs =
            now && !value_equal(texts_words(arena, str_of(now)), texts_words(arena, str_of(value)));
        value_set_bool(result, "changed", differs);
        if (!task->check &&
            (now ? differs && sysctl_assign(arena, &setting, err) < 0 : !args->ignoreerrors))
            return NULL;
    }
    return files_store(task, &file, buf_str(&out), &(struct files_options){0}, result, err);
}

const struct task_module settings_tasks[] = {
    {"cron", run_cron, .args = cron_spec},
    {"ini_file", run_ini, ini_spec, .collection = "community.general"},
    {"sysctl", run_sysctl, kernel_spec, .collection = "ansible.posix"},
    {0},
};
