/* ps: finding, describing and signalling processes. */
#include "agent/fs/attrs.h"
#include "agent/fs/tree.h"
#include "agent/system/procfs.h"
#include "agent/system/texts.h"
#include "base/regex.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_INTERVAL_SECONDS 3600

struct ps_args {
    struct str pattern;
    const char *user;
    struct arg_texts attrs;
    int64_t pid, signal, num_processes;
    double interval;
    bool full, pattern_is_regex, per_cpu;
};

#define ROW(...) ARG(struct ps_args, __VA_ARGS__)
#define PATTERN ROW(pattern, ARG_STR, "Part of the process's name.", .required = true)
#define USER ROW(user, ARG_TEXT, "Only this user's processes.")
#define FULL ROW(full, ARG_BOOL, "Look in the whole command line.")
#define PID ROW(pid, ARG_INT, "The process's id.", .required = true)
#define SIGNAL ROW(signal, ARG_INT, "The signal's number.", .fallback = "15")
#define INTERVAL(seconds) ROW(interval, ARG_FLOAT, "Seconds to watch for.", .fallback = (seconds))
#define PER_CPU ROW(per_cpu, ARG_BOOL, "Return a list, with an item for each processor.")

static const struct arg_spec pgrep_spec[] = {
    PATTERN, USER, FULL, ROW(pattern_is_regex, ARG_BOOL, "The pattern is a regular expression."),
    {0},
};
static const struct arg_spec pkill_spec[] = {PATTERN, USER, SIGNAL, FULL, {0}};
static const struct arg_spec kill_spec[] = {PID, SIGNAL, {0}};
static const struct arg_spec info_spec[] = {PID, ROW(attrs, ARG_TEXTS, "Only these keys."), {0}};
static const struct arg_spec top_spec[] = {
    ROW(num_processes, ARG_INT, "How many.", .fallback = "5"), INTERVAL("3"), {0}};
static const struct arg_spec percent_spec[] = {INTERVAL("0.1"), PER_CPU, {0}};
static const struct arg_spec times_spec[] = {PER_CPU, {0}};

/* Our own process is left out: salt-call's command line holds the pattern. */
static struct value *find_pids(struct function_context *ctx, const struct ps_args *args,
                               struct error *err) {
    struct arena *arena = ctx->arena;
    struct regex *regex = NULL;
    struct procfs_processes all;
    if ((args->pattern_is_regex && !(regex = regex_compile(arena, args->pattern, 0, err))) ||
        procfs_processes(arena, &all, err) < 0)
        return NULL;
    struct value *pids = value_list(arena);
    for (const struct procfs_process *p = all.items; p < all.items + all.len; p++) {
        struct str text = str_of(args->full ? texts_join(arena, p->words, " ") : p->name);
        int found = regex ? regex_find(regex, text, REGEX_SEARCH, err)
                          : !args->pattern.len || str_find(text, args->pattern) >= 0;
        if (found < 0)
            return NULL;
        if (found && p->pid != getpid() &&
            (!args->user || str_is(args_as_str(arena, attrs_user_name(ctx, p->uid)), args->user)))
            value_append(pids, value_int(arena, p->pid));
    }
    return pids;
}

static struct value *ps_pgrep(struct function_context *ctx, const void *args, struct error *err) {
    struct value *pids = find_pids(ctx, args, err);
    return pids && !pids->list.len ? value_null(ctx->arena) : pids;
}

static struct value *ps_get_pid_list(struct function_context *ctx, UNUSED const void *args,
                                     struct error *err) {
    return find_pids(ctx, &(struct ps_args){0}, err);
}

/* 1 if it was sent, or 0 if there is no such process. kill() takes 0 and less for whole groups. */
static int send_signal(int64_t pid, int64_t number, struct error *err) {
    if (pid <= 0 || pid > INT_MAX)
        return error_set(err, "%lld is not the id of a process", (long long)pid);
    if (number < 0 || number >= NSIG)
        return error_set(err, "%lld is not the number of a signal", (long long)number);
    if (kill((pid_t)pid, (int)number) == 0)
        return 1;
    return errno == ESRCH ? 0 : error_errno(err, "signalling process %d", (int)pid);
}

static struct value *ps_kill_pid(struct function_context *ctx, const void *raw, struct error *err) {
    const struct ps_args *args = raw;
    int sent = send_signal(args->pid, args->signal, err);
    return sent < 0 ? NULL : value_bool(ctx->arena, sent);
}

static struct value *ps_pkill(struct function_context *ctx, const void *raw, struct error *err) {
    const struct ps_args *args = raw;
    if (!args->pattern.len && !args->user) {
        error_format(err, 0, "an empty pattern would match every process");
        return NULL;
    }
    const struct value *pids = find_pids(ctx, args, err);
    if (!pids)
        return NULL;
    struct value *killed = value_list(ctx->arena), *result = value_map(ctx->arena);
    for (size_t i = 0; i < pids->list.len; i++) {
        int sent = send_signal(pids->list.items[i]->integer, args->signal, err);
        if (sent < 0)
            return NULL;
        if (sent)
            value_append(killed, pids->list.items[i]);
    }
    value_set(result, "killed", killed);
    return killed->list.len ? result : value_null(ctx->arena);
}

static struct value *times_of(struct arena *arena, const struct procfs_process *process) {
    static const struct {
        const char *name;
        enum procfs_field field;
    } kinds[] = {{"user", PROCFS_USER_TICKS},
                 {"system", PROCFS_SYSTEM_TICKS},
                 {"children_user", PROCFS_CHILD_USER_TICKS},
                 {"children_system", PROCFS_CHILD_SYSTEM_TICKS},
                 {"iowait", PROCFS_IO_WAIT_TICKS}};
    struct value *times = value_map(arena);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        value_set(times, kinds[i].name,
                  value_float(arena, procfs_seconds(procfs_stat(process, kinds[i].field))));
    return times;
}

static struct value *memory_of(struct arena *arena, pid_t pid) {
    struct error gone;
    struct str text = procfs_text(arena, arena_printf(arena, "/proc/%d/statm", pid), &gone);
    struct value *memory =
        procfs_record(texts_words(arena, text), 0, "vms rss shared text lib data dirty");
    for (size_t i = 0; i < memory->map.len; i++)
        memory->map.entries[i].value->integer *= sysconf(_SC_PAGESIZE);
    return memory;
}

static struct value *summary_of(struct function_context *ctx, const struct procfs_process *process,
                                const char *words_key, const char *user_key) {
    struct value *summary = value_map(ctx->arena);
    double started = procfs_boot_time() + procfs_seconds(procfs_stat(process, PROCFS_START_TICKS));
    value_set(summary, words_key, process->words);
    value_set(summary, user_key, attrs_user_name(ctx, process->uid));
    value_set_text(summary, "status", procfs_state(process));
    value_set_int(summary, "pid", process->pid);
    value_set(summary, "create_time", value_float(ctx->arena, round(started * 100) / 100));
    return summary;
}

static struct value *details_of(struct function_context *ctx,
                                const struct procfs_process *process) {
    struct arena *arena = ctx->arena;
    struct value *info = summary_of(ctx, process, "cmdline", "username");
    value_set_text(info, "name", process->name);
    value_set_int(info, "ppid", procfs_stat(process, PROCFS_PARENT));
    value_set_int(info, "nice", procfs_stat(process, PROCFS_NICE));
    value_set_int(info, "num_threads", procfs_stat(process, PROCFS_THREADS));
    static const char *const links[] = {"exe", "cwd"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        struct error denied;
        const char *path = arena_printf(arena, "/proc/%d/%s", process->pid, links[i]);
        value_set(info, links[i], texts_value_or_null(arena, tree_read_link(arena, path, &denied)));
    }
    return info;
}

static struct value *ps_proc_info(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct ps_args *args = raw;
    struct procfs_process process;
    if (args->pid != (pid_t)args->pid || !procfs_process(ctx->arena, (pid_t)args->pid, &process)) {
        error_format(err, 0, "there is no process %lld", (long long)args->pid);
        return NULL;
    }
    struct value *info = details_of(ctx, &process), *chosen = value_map(ctx->arena);
    for (size_t i = 0; i < args->attrs.len; i++) {
        if (!value_get(info, args->attrs.items[i])) {
            error_format(err, 0, "'%s' is not one of %s", args->attrs.items[i],
                         texts_join(ctx->arena, texts_of_keys(ctx->arena, info), ", "));
            return NULL;
        }
        value_set(chosen, args->attrs.items[i], value_get(info, args->attrs.items[i]));
    }
    return args->attrs.len ? chosen : info;
}

static int watch_for(double seconds, struct error *err) {
    if (seconds < 0 || seconds > MAX_INTERVAL_SECONDS)
        return error_set(err, "the interval must be from 0 to %d seconds", MAX_INTERVAL_SECONDS);
    poll(NULL, 0, (int)(seconds * 1000));
    return 0;
}

struct busy {
    struct procfs_process process;
    int64_t ticks;
};

static int64_t ticks_of(const struct procfs_process *process) {
    return procfs_stat(process, PROCFS_USER_TICKS) + procfs_stat(process, PROCFS_SYSTEM_TICKS);
}

static int busiest_first(const void *a, const void *b) {
    const struct busy *left = a, *right = b;
    if (left->ticks == right->ticks)
        return left->process.pid - right->process.pid;
    return left->ticks > right->ticks ? -1 : 1;
}

static struct value *ps_top(struct function_context *ctx, const void *raw, struct error *err) {
    const struct ps_args *args = raw;
    struct arena *arena = ctx->arena;
    struct procfs_processes before;
    if (procfs_processes(arena, &before, err) < 0 || watch_for(args->interval, err) < 0)
        return NULL;
    struct busy *all = arena_array(arena, before.len, sizeof *all), *end = all;
    for (size_t i = 0; i < before.len; i++)
        if (procfs_process(arena, before.items[i].pid, &end->process)) {
            end->ticks = ticks_of(&end->process) - ticks_of(&before.items[i]);
            end++;
        }
    qsort(all, (size_t)(end - all), sizeof *all, busiest_first);
    struct value *top = value_list(arena);
    for (const struct busy *busy = all; busy < end && busy - all < args->num_processes; busy++) {
        struct value *entry = summary_of(ctx, &busy->process, "cmd", "user");
        value_set(entry, "cpu", times_of(arena, &busy->process));
        value_set(entry, "mem", memory_of(arena, busy->process.pid));
        value_append(top, entry);
    }
    return top;
}

/* A list of maps of ticks: the sum of all processors, or else one for each. */
static struct value *read_ticks(struct arena *arena, bool per_cpu, struct error *err) {
    const struct value *rows = procfs_rows(arena, "/proc/stat", 0, err);
    struct value *all = rows ? value_list(arena) : NULL;
    for (size_t i = 0; rows && i < rows->list.len; i++) {
        const struct value *row = rows->list.items[i];
        struct str name = row->list.items[0]->str;
        if (str_starts_with(name, STR("cpu")) && per_cpu != str_is(name, "cpu"))
            value_append(all, procfs_record(row, 1,
                                            "user nice system idle iowait irq softirq steal guest "
                                            "guest_nice"));
    }
    return all;
}

static struct value *all_or_first(struct value *list, bool all) {
    return all || !list || !list->list.len ? list : list->list.items[0];
}

static struct value *ps_cpu_times(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct ps_args *args = raw;
    struct value *all = read_ticks(ctx->arena, args->per_cpu, err);
    for (size_t i = 0; all && i < all->list.len; i++)
        for (size_t k = 0; k < all->list.items[i]->map.len; k++) {
            struct value_entry *entry = &all->list.items[i]->map.entries[k];
            entry->value = value_float(ctx->arena, procfs_seconds(entry->value->integer));
        }
    return all_or_first(all, args->per_cpu);
}

static int64_t ticks_between(const struct value *before, const struct value *after,
                             const char *names) {
    int64_t sum = 0;
    for (struct str rest = str_of(names), name; texts_next_word(&rest, &name);)
        sum += value_find_str(after, name)->integer - value_find_str(before, name)->integer;
    return sum;
}

static struct value *ps_cpu_percent(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    const struct ps_args *args = raw;
    const struct value *before = read_ticks(ctx->arena, args->per_cpu, err), *after;
    if (!before || watch_for(args->interval, err) < 0 ||
        !(after = read_ticks(ctx->arena, args->per_cpu, err)))
        return NULL;
    struct value *all = value_list(ctx->arena);
    for (size_t i = 0; i < before->list.len && i < after->list.len; i++) {
        const struct value *from = before->list.items[i], *to = after->list.items[i];
        /* Guests' time is part of `user` and `nice` already. */
        int64_t busy = ticks_between(from, to, "user nice system irq softirq steal");
        int64_t idle = ticks_between(from, to, "idle iowait");
        value_append(all, procfs_percent(ctx->arena, busy, busy + idle));
    }
    return all_or_first(all, args->per_cpu);
}

const struct function_def ps_functions[] = {
    {"ps.cpu_percent", ps_cpu_percent, percent_spec, .doc = "Return how busy the processors are."},
    {"ps.cpu_times", ps_cpu_times, times_spec,
     .doc = "Return the seconds that the processors have spent in each mode."},
    {"ps.get_pid_list", ps_get_pid_list, .doc = "Return the ids of all other processes."},
    {"ps.kill_pid", ps_kill_pid, kill_spec, .doc = "Signal a process. False if there is none."},
    {"ps.pgrep", ps_pgrep, pgrep_spec, .doc = "Return the ids of matching processes, or None."},
    {"ps.pkill", ps_pkill, pkill_spec, .doc = "Signal the matching processes."},
    {"ps.proc_info", ps_proc_info, info_spec, .doc = "Describe a process."},
    {"ps.top", ps_top, top_spec, .doc = "Describe the processes that use most processor time."},
    {0},
};
