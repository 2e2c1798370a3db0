/* status: the machine at this moment. */
#include "agent/fs/attrs.h"
#include "agent/system/procfs.h"
#include "agent/system/program.h"
#include "agent/system/texts.h"
#include "base/clock.h"
#include "base/glob.h"
#include "base/regex.h"

#include <inttypes.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>
#include <utmpx.h>

struct time_args {
    const char *format;
};

static const struct arg_spec time_spec[] = {
    ARG(struct time_args, format, ARG_TEXT, "As for strftime.",
        .fallback = "%A, %d. %B %Y %I:%M%p"),
    {0},
};

static struct value *status_time(struct function_context *ctx, const void *args,
                                 UNUSED struct error *err) {
    const struct time_args *a = args;
    size_t room = 32 * strlen(a->format) + 1;
    char *text = arena_alloc(ctx->arena, room);
    struct tm now;
    localtime_r(&(time_t){time(NULL)}, &now);
    return value_str(ctx->arena, str_bytes(text, strftime(text, room, a->format, &now)));
}

static int64_t count_logins(void) {
    int64_t count = 0;
    setutxent();
    for (const struct utmpx *entry; (entry = getutxent());)
        count += entry->ut_type == USER_PROCESS;
    endutxent();
    return count;
}

static struct value *status_uptime(struct function_context *ctx, UNUSED const void *args,
                                   UNUSED struct error *err) {
    int64_t up_us = clock_monotonic_us(), since_us = clock_wall_us() - up_us, up = up_us / 1000000;
    time_t since = since_us / 1000000;
    char date[32];
    strftime(date, sizeof date, "%FT%T", gmtime_r(&since, &(struct tm){0}));
    struct value *uptime = value_map(ctx->arena);
    value_set_int(uptime, "seconds", up);
    value_set(uptime, "since_iso",
              value_printf(ctx->arena, "%s.%06" PRId64, date, since_us % 1000000));
    value_set_int(uptime, "since_t", since);
    value_set_int(uptime, "days", up / 86400);
    value_set(uptime, "time",
              value_printf(ctx->arena, "%" PRId64 ":%" PRId64, up / 3600 % 24, up / 60 % 60));
    value_set_int(uptime, "users", count_logins());
    return uptime;
}

static struct value *status_loadavg(struct function_context *ctx, UNUSED const void *args,
                                    struct error *err) {
    static const char *const names[] = {"1-min", "5-min", "15-min"};
    double loads[COUNT_OF(names)];
    if (getloadavg(loads, COUNT_OF(loads)) < 0) {
        error_format_errno(err, "reading the load");
        return NULL;
    }
    struct value *found = value_map(ctx->arena);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        value_set(found, names[i], value_float(ctx->arena, loads[i]));
    return found;
}

/* Turns a row of a table in /proc into an entry of the map `all`. */
typedef void row_reader(struct value *all, const struct value *row);

static struct value *read_table(struct arena *arena, const char *path, size_t skip,
                                row_reader *read, struct error *err) {
    const struct value *rows = procfs_rows(arena, path, skip, err);
    struct value *all = rows ? value_map(arena) : NULL;
    for (size_t i = 0; rows && i < rows->list.len; i++)
        read(all, rows->list.items[i]);
    return all;
}

static const char *label_of(const struct value *row) {
    struct str word = row->list.items[0]->str;
    return arena_str(row->list.arena, str_slice(word, 0, word.len - str_ends_with(word, STR(":"))))
        .data;
}

static void read_memory(struct value *all, const struct value *row) {
    struct value *entry = value_map(all->map.arena);
    value_set_text(entry, "value", procfs_word(row, 1));
    if (row->list.len > 2)
        value_set_text(entry, "unit", procfs_word(row, 2));
    value_set(all, label_of(row), entry);
}

static void read_cpu(struct value *all, const struct value *row) {
    const char *name = label_of(row);
    bool is_interrupts = strcmp(name, "intr") == 0;
    if (strcmp(name, "cpu") == 0) {
        value_set(all, name,
                  procfs_record(row, 1, "user nice system idle iowait irq softirq steal"));
    } else if (is_interrupts || strcmp(name, "softirq") == 0) {
        struct value *entry = procfs_record(row, 1, "total"), *each = value_list(all->map.arena);
        for (size_t i = 2; i < row->list.len; i++)
            value_append(each, value_int(all->map.arena, procfs_number(row, i)));
        value_set(entry, is_interrupts ? "irqs" : "softirqs", each);
        value_set(all, name, entry);
    } else {
        value_set_int(all, name, procfs_number(row, 1));
    }
}

static void read_disk(struct value *all, const struct value *row) {
    struct value *entry = procfs_record(
        row, 3,
        "reads_issued reads_merged sectors_read ms_spent_reading writes_completed writes_merged "
        "sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io");
    value_set_int(entry, "major", procfs_number(row, 0));
    value_set_int(entry, "minor", procfs_number(row, 1));
    value_set_text(entry, "device", procfs_word(row, 2));
    value_set(all, procfs_word(row, 2), entry);
}

static void read_interface(struct value *all, const struct value *row) {
    struct value *entry = procfs_record(
        row, 1,
        "rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast "
        "tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed");
    value_set_text(entry, "iface", label_of(row));
    value_set(all, label_of(row), entry);
}

static struct value *status_meminfo(struct function_context *ctx, UNUSED const void *args,
                                    struct error *err) {
    return read_table(ctx->arena, "/proc/meminfo", 0, read_memory, err);
}

static struct value *status_cpustats(struct function_context *ctx, UNUSED const void *args,
                                     struct error *err) {
    return read_table(ctx->arena, "/proc/stat", 0, read_cpu, err);
}

static struct value *status_diskstats(struct function_context *ctx, UNUSED const void *args,
                                      struct error *err) {
    return read_table(ctx->arena, "/proc/diskstats", 0, read_disk, err);
}

static struct value *status_netdev(struct function_context *ctx, UNUSED const void *args,
                                   struct error *err) {
    return read_table(ctx->arena, "/proc/net/dev", 2, read_interface, err);
}

static struct value *status_vmstats(struct function_context *ctx, UNUSED const void *args,
                                    struct error *err) {
    return procfs_numbers(ctx->arena, "/proc/vmstat", err);
}

static struct value *status_cpuinfo(struct function_context *ctx, UNUSED const void *args,
                                    struct error *err) {
    struct arena *arena = ctx->arena;
    struct str text = procfs_text(arena, "/proc/cpuinfo", err), line, name;
    struct value *info = text.data ? value_map(arena) : NULL;
    while (info && str_next_field(&text, '\n', &line))
        if (str_next_field(&line, ':', &name))
            value_put(info, value_str(arena, str_trim(name)),
                      str_is(str_trim(name), "flags") ? texts_words(arena, line)
                                                      : value_str(arena, str_trim(line)));
    return info;
}

static struct value *status_version(struct function_context *ctx, UNUSED const void *args,
                                    struct error *err) {
    struct str text = procfs_text(ctx->arena, "/proc/version", err);
    return text.data ? value_str(ctx->arena, str_trim(text)) : NULL;
}

static struct value *status_nproc(struct function_context *ctx, UNUSED const void *args,
                                  UNUSED struct error *err) {
    return value_int(ctx->arena, sysconf(_SC_NPROCESSORS_ONLN));
}

struct usage_args {
    struct value *wanted;
};

static const struct arg_spec usage_spec[] = {
    ARG_AS("args", struct usage_args, wanted, ARG_VARARGS,
           "Paths, and globs for types of file system. By default all."),
    {0},
};

static void add_usage(struct value *all, const char *path) {
    struct statvfs fs;
    if (statvfs(path, &fs) < 0)
        return;
    struct value *usage = value_map(all->map.arena);
    value_set_int(usage, "available", (int64_t)(fs.f_bavail * fs.f_frsize));
    value_set_int(usage, "total", (int64_t)(fs.f_blocks * fs.f_frsize));
    value_set(all, path, usage);
}

static int add_usage_of_type(struct value *all, const char *pattern, struct error *err) {
    FILE *mounts = setmntent("/proc/mounts", "r");
    if (!mounts)
        return error_errno(err, "reading /proc/mounts");
    for (const struct mntent *mount; (mount = getmntent(mounts));)
        if (glob_matches(pattern, mount->mnt_type))
            add_usage(all, mount->mnt_dir);
    endmntent(mounts);
    return 0;
}

static struct value *status_diskusage(struct function_context *ctx, const void *args,
                                      struct error *err) {
    const struct value *wanted = ((const struct usage_args *)args)->wanted;
    struct value *all = value_map(ctx->arena);
    for (size_t i = 0; i < wanted->list.len; i++) {
        const char *text = args_as_str(ctx->arena, wanted->list.items[i]).data;
        if (*text == '/')
            add_usage(all, text);
        else if (add_usage_of_type(all, text, err) < 0)
            return NULL;
    }
    return wanted->list.len || add_usage_of_type(all, "*", err) == 0 ? all : NULL;
}

struct pid_args {
    struct str sig;
};

static const struct arg_spec pid_spec[] = {
    ARG(struct pid_args, sig, ARG_STR, "A regular expression for the command line.",
        .required = true),
    {0},
};

static struct value *status_pid(struct function_context *ctx, const void *args, struct error *err) {
    struct arena *arena = ctx->arena;
    struct regex *regex = regex_compile(arena, ((const struct pid_args *)args)->sig, 0, err);
    struct procfs_processes all;
    if (!regex || procfs_processes(arena, &all, err) < 0)
        return NULL;
    struct value *pids = value_list(arena);
    for (size_t i = 0; i < all.len; i++) {
        int found =
            regex_find(regex, str_of(procfs_command(arena, &all.items[i])), REGEX_SEARCH, err);
        if (found < 0)
            return NULL;
        if (found && all.items[i].pid != getpid())
            value_append(pids, value_printf(arena, "%d", all.items[i].pid));
    }
    return value_text(arena, texts_join(arena, pids, "\n"));
}

static struct value *status_procs(struct function_context *ctx, UNUSED const void *args,
                                  struct error *err) {
    struct procfs_processes all;
    if (procfs_processes(ctx->arena, &all, err) < 0)
        return NULL;
    struct value *found = value_map(ctx->arena);
    for (size_t i = 0; i < all.len; i++) {
        struct value *entry = value_map(ctx->arena);
        value_set(entry, "user", attrs_user_name(ctx, all.items[i].uid));
        value_set_text(entry, "cmd", procfs_command(ctx->arena, &all.items[i]));
        value_put(found, value_printf(ctx->arena, "%d", all.items[i].pid), entry);
    }
    return found;
}

/* Whether w has a FROM column depends on how it was built, so its heading names the columns. */
static struct value *read_login(struct arena *arena, struct str heading, struct str line) {
    static const char *const columns[][2] = {{"USER", "user"},    {"TTY", "tty"},
                                             {"LOGIN@", "login"}, {"IDLE", "idle"},
                                             {"JCPU", "jcpu"},    {"PCPU", "pcpu"}};
    struct value *login = value_map(arena);
    struct str title, word;
    while (texts_next_word(&heading, &title) && !str_is(title, "WHAT") &&
           texts_next_word(&line, &word))
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            if (str_is(title, columns[i][0]))
                value_set_str(login, columns[i][1], word);
    value_set_str(login, "what", str_trim(line));
    return login;
}

static struct value *status_w(struct function_context *ctx, UNUSED const void *args,
                              struct error *err) {
    const char *output = program_output(program_new(ctx, "w", NULL), err);
    if (!output)
        return NULL;
    struct value *logins = value_list(ctx->arena);
    for (struct str rest = str_of(output), heading = {0}, line; str_next_field(&rest, '\n', &line);)
        if (heading.len)
            value_append(logins, read_login(ctx->arena, heading, line));
        else if (str_starts_with(line, STR("USER")))
            heading = line;
    return logins;
}

const struct function_def status_functions[] = {
    {"status.cpuinfo", status_cpuinfo, .doc = "Describe the last processor."},
    {"status.cpustats", status_cpustats, .doc = "Return the processors' counters."},
    {"status.diskstats", status_diskstats, .doc = "Return each block device's counters."},
    {"status.diskusage", status_diskusage, usage_spec,
     .doc = "Return the total and the available bytes of file systems."},
    {"status.loadavg", status_loadavg, .doc = "Return the load over 1, 5 and 15 minutes."},
    {"status.meminfo", status_meminfo, .doc = "Return the kernel's figures for memory."},
    {"status.netdev", status_netdev, .doc = "Return each network interface's counters."},
    {"status.nproc", status_nproc, .doc = "Return the number of processors."},
    {"status.pid", status_pid, pid_spec,
     .doc = "Return the ids of matching processes, one a line."},
    {"status.procs", status_procs, .doc = "Return each process's user and command line."},
    {"status.time", status_time, time_spec, .doc = "Return the local time."},
    {"status.uptime", status_uptime, .doc = "Return when the machine started, and how long ago."},
    {"status.version", status_version, .doc = "Return the kernel's version."},
    {"status.vmstats", status_vmstats, .doc = "Return the counters of virtual memory."},
    {"status.w", status_w, .doc = "Return who is logged in, and what they run."},
    {0},
};
