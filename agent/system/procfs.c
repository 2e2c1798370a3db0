#include "agent/system/procfs.h"

#include "agent/fs/tree.h"
#include "agent/system/texts.h"
#include "base/clock.h"
#include "base/file.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_BYTES = 256 << 20, /* A busy server's table of sockets is long. */
    MAX_NAME_BYTES = 15,   /* The kernel cuts a process's name here. */
};

struct str procfs_text(struct arena *arena, const char *path, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(path, MAX_BYTES, &text, err) < 0)
        return (struct str){0};
    return arena_str(arena, buf_str(&text));
}

struct value *procfs_rows(struct arena *arena, const char *path, size_t skip, struct error *err) {
    struct str text = procfs_text(arena, path, err), line;
    struct value *rows = text.data ? value_list(arena) : NULL;
    for (size_t number = 0; rows && str_next_field(&text, '\n', &line); number++)
        if (number >= skip && str_trim(line).len)
            value_append(rows, texts_words(arena, line));
    return rows;
}

struct value *procfs_numbers(struct arena *arena, const char *path, struct error *err) {
    const struct value *rows = procfs_rows(arena, path, 0, err);
    struct value *numbers = rows ? value_map(arena) : NULL;
    for (size_t i = 0; rows && i < rows->list.len; i++) {
        const char *name = procfs_word(rows->list.items[i], 0);
        value_put(numbers, value_str(arena, str_bytes(name, strcspn(name, ":"))),
                  value_int(arena, procfs_number(rows->list.items[i], 1)));
    }
    return numbers;
}

const char *procfs_word(const struct value *row, size_t index) {
    return index < row->list.len ? row->list.items[index]->str.data : "";
}

int64_t procfs_number(const struct value *row, size_t index) {
    return strtoll(procfs_word(row, index), NULL, 10);
}

struct value *procfs_record(const struct value *row, size_t first, const char *names) {
    struct arena *arena = row->list.arena;
    struct value *record = value_map(arena);
    for (struct str rest = str_of(names), name; texts_next_word(&rest, &name); first++)
        value_put(record, value_str(arena, name), value_int(arena, procfs_number(row, first)));
    return record;
}

double procfs_boot_time(void) {
    return (double)(clock_wall_us() - clock_monotonic_us()) / 1e6;
}

double procfs_seconds(int64_t ticks) {
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

struct value *procfs_percent(struct arena *arena, int64_t part, int64_t whole) {
    double share = whole > 0 && part > 0 ? fmin((double)part / (double)whole, 1) : 0;
    return value_float(arena, round(share * 1000) / 10);
}

static struct str file_of(struct arena *arena, pid_t pid, const char *name) {
    struct error gone;
    return procfs_text(arena, arena_printf(arena, "/proc/%d/%s", pid, name), &gone);
}

/* A name that was cut is completed from the command line. */
static const char *whole_name(const char *name, const struct value *words) {
    const char *program = procfs_word(words, 0), *slash = strrchr(program, '/');
    program = slash ? slash + 1 : program;
    bool was_cut = strlen(name) == MAX_NAME_BYTES && str_starts_with(str_of(program), str_of(name));
    return was_cut ? program : name;
}

bool procfs_process(struct arena *arena, pid_t pid, struct procfs_process *process) {
    struct str stat = file_of(arena, pid, "stat"), status = file_of(arena, pid, "status");
    /* The name may itself hold spaces and parentheses. */
    const char *open = stat.data ? strchr(stat.data, '(') : NULL;
    const char *close = open ? strrchr(open, ')') : NULL;
    const char *uids = status.data ? strstr(status.data, "\nUid:") : NULL;
    if (!close || !uids)
        return false;
    struct value *words = value_list(arena);
    for (struct str rest = file_of(arena, pid, "cmdline"), word; str_next_field(&rest, 0, &word);)
        value_append(words, value_str(arena, word));
    while (words->list.len && !words->list.items[words->list.len - 1]->str.len)
        words->list.len--; /* The padding of a program that rewrote its title. */
    const char *name = arena_str(arena, str_bytes(open + 1, (size_t)(close - open - 1))).data;
    *process = (struct procfs_process){pid, (uid_t)strtoul(uids + strlen("\nUid:"), NULL, 10),
                                       whole_name(name, words), words,
                                       texts_words(arena, str_of(close + 1))};
    return true;
}

static int compare_pids(const void *a, const void *b) {
    return ((const struct procfs_process *)a)->pid - ((const struct procfs_process *)b)->pid;
}

int procfs_processes(struct arena *arena, struct procfs_processes *all, struct error *err) {
    const struct value *names = tree_names(arena, "/proc", err);
    if (!names)
        return -1;
    *all = (struct procfs_processes){0};
    for (size_t i = 0; i < names->list.len; i++) {
        int64_t pid;
        all->items = arena_grow(arena, all->items, all->len, &all->cap, sizeof *all->items);
        if (str_to_int(names->list.items[i]->str, &pid) &&
            procfs_process(arena, (pid_t)pid, &all->items[all->len]))
            all->len++;
    }
    if (!all->len)
        return error_set(err, "/proc is not mounted");
    qsort(all->items, all->len, sizeof *all->items, compare_pids);
    return 0;
}

int64_t procfs_stat(const struct procfs_process *process, enum procfs_field field) {
    return procfs_number(process->stat, field - PROCFS_STATE);
}

const char *procfs_state(const struct procfs_process *process) {
    static const char letters[] = "RSDTtZXIP";
    static const char *const names[] = {"running",      "sleeping", "disk-sleep", "stopped",
                                        "tracing-stop", "zombie",   "dead",       "idle",
                                        "parked",       "?"};
    return names[strchrnul(letters, *procfs_word(process->stat, 0)) - letters];
}

const char *procfs_command(struct arena *arena, const struct procfs_process *process) {
    return process->words->list.len ? texts_join(arena, process->words, " ")
                                    : arena_printf(arena, "[%s]", process->name);
}
