/* The kernel's tables and processes, as /proc has them at this moment. Results live in `arena`. */
#pragma once
#include "base/error.h"
#include "base/value.h"

#include <sys/types.h>

/* The whole file, terminated. `data` is NULL on failure. */
struct str procfs_text(struct arena *arena, const char *path, struct error *err);
/* A list with the words of each line that has some, after `skip` lines. NULL on failure. */
struct value *procfs_rows(struct arena *arena, const char *path, size_t skip, struct error *err);
/* A map of the lines like "name 12" or "name: 12 kB", with the bare numbers. NULL on failure. */
struct value *procfs_numbers(struct arena *arena, const char *path, struct error *err);

/* These take a row, and give "" or 0 past its end. */
RETURNS_NONNULL const char *procfs_word(const struct value *row, size_t index);
int64_t procfs_number(const struct value *row, size_t index);
/* A map from each of the space-separated `names` to a number of the row, from `first` on. */
RETURNS_NONNULL struct value *procfs_record(const struct value *row, size_t first,
                                            const char *names);

/* In seconds since 1970. */
double procfs_boot_time(void);
double procfs_seconds(int64_t ticks);
/* To one decimal, and from 0 to 100. */
RETURNS_NONNULL struct value *procfs_percent(struct arena *arena, int64_t part, int64_t whole);

struct procfs_process {
    pid_t pid;
    uid_t uid;
    const char *name;
    struct value *words;      /* Of its command line. A kernel thread has none. */
    const struct value *stat; /* For procfs_stat. */
};

struct procfs_processes {
    struct procfs_process *items; /* By rising pid. */
    size_t len, cap;
};

/* As proc(5) numbers the fields of /proc/PID/stat. */
enum procfs_field {
    PROCFS_STATE = 3,
    PROCFS_PARENT = 4,
    PROCFS_USER_TICKS = 14,
    PROCFS_SYSTEM_TICKS = 15,
    PROCFS_CHILD_USER_TICKS = 16,
    PROCFS_CHILD_SYSTEM_TICKS = 17,
    PROCFS_NICE = 19,
    PROCFS_THREADS = 20,
    PROCFS_START_TICKS = 22,
    PROCFS_IO_WAIT_TICKS = 42,
};

/* False if there is no such process, or no longer. */
bool procfs_process(struct arena *arena, pid_t pid, struct procfs_process *process);
int procfs_processes(struct arena *arena, struct procfs_processes *all, struct error *err);
int64_t procfs_stat(const struct procfs_process *process, enum procfs_field field);
/* Such as "sleeping". */
RETURNS_NONNULL const char *procfs_state(const struct procfs_process *process);
/* As ps shows it: the words, or else the name in brackets. */
RETURNS_NONNULL const char *procfs_command(struct arena *arena,
                                           const struct procfs_process *process);
