/* ps: the machine's memory and disks, in bytes. */
#include "agent/function.h"
#include "agent/system/procfs.h"

#include <sys/statvfs.h>
#include <unistd.h>

static int64_t bytes_of(const struct value *meminfo, const char *name) {
    return value_get_int(meminfo, name, 0) * 1024;
}

static struct value *usage_of(struct arena *arena, int64_t total, int64_t used, int64_t unused) {
    struct value *usage = value_map(arena);
    value_set_int(usage, "total", total);
    value_set_int(usage, "used", used);
    value_set_int(usage, "free", unused);
    value_set(usage, "percent", procfs_percent(arena, used, used + unused));
    return usage;
}

static struct value *ps_virtual_memory(struct function_context *ctx, UNUSED const void *args,
                                       struct error *err) {
    static const char *const plain[][2] = {{"available", "MemAvailable"}, {"active", "Active"},
                                           {"inactive", "Inactive"},      {"buffers", "Buffers"},
                                           {"shared", "Shmem"},           {"slab", "Slab"}};
    const struct value *info = procfs_numbers(ctx->arena, "/proc/meminfo", err);
    if (!info)
        return NULL;
    int64_t total = bytes_of(info, "MemTotal"), unused = bytes_of(info, "MemFree");
    int64_t cached = bytes_of(info, "Cached") + bytes_of(info, "SReclaimable");
    struct value *memory =
        usage_of(ctx->arena, total, total - unused - cached - bytes_of(info, "Buffers"), unused);
    value_set(memory, "percent",
              procfs_percent(ctx->arena, total - bytes_of(info, "MemAvailable"), total));
    value_set_int(memory, "cached", cached);
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        value_set_int(memory, plain[i][0], bytes_of(info, plain[i][1]));
    return memory;
}

static struct value *ps_swap_memory(struct function_context *ctx, UNUSED const void *args,
                                    struct error *err) {
    const struct value *info = procfs_numbers(ctx->arena, "/proc/meminfo", err);
    const struct value *pages = info ? procfs_numbers(ctx->arena, "/proc/vmstat", err) : NULL;
    if (!pages)
        return NULL;
    int64_t total = bytes_of(info, "SwapTotal"), unused = bytes_of(info, "SwapFree");
    struct value *swap = usage_of(ctx->arena, total, total - unused, unused);
    value_set_int(swap, "sin", value_get_int(pages, "pswpin", 0) * sysconf(_SC_PAGESIZE));
    value_set_int(swap, "sout", value_get_int(pages, "pswpout", 0) * sysconf(_SC_PAGESIZE));
    return swap;
}

static struct value *ps_total_memory(struct function_context *ctx, const void *args,
                                     struct error *err) {
    return value_get(ps_virtual_memory(ctx, args, err), "total");
}

struct path_args {
    const char *path;
};

static const struct arg_spec path_spec[] = {
    ARG(struct path_args, path, ARG_ABS_PATH, "Any path in the file system.", .required = true),
    {0},
};

static struct value *ps_disk_usage(struct function_context *ctx, const void *args,
                                   struct error *err) {
    const char *path = ((const struct path_args *)args)->path;
    struct statvfs fs;
    if (statvfs(path, &fs) < 0) {
        error_format_errno(err, "measuring the file system of %s", path);
        return NULL;
    }
    return usage_of(ctx->arena, (int64_t)(fs.f_blocks * fs.f_frsize),
                    (int64_t)((fs.f_blocks - fs.f_bfree) * fs.f_frsize),
                    (int64_t)(fs.f_bavail * fs.f_frsize));
}

static struct value *ps_boot_time(struct function_context *ctx, UNUSED const void *args,
                                  UNUSED struct error *err) {
    return value_int(ctx->arena, (int64_t)procfs_boot_time());
}

static struct value *ps_num_cpus(struct function_context *ctx, UNUSED const void *args,
                                 struct error *err) {
    return function_call(ctx, STR("status.nproc"), NULL, NULL, err);
}

const struct function_def ps_memory_functions[] = {
    {"ps.boot_time", ps_boot_time, .doc = "Return when the machine started, in Unix time."},
    {"ps.disk_usage", ps_disk_usage, path_spec, .doc = "Return a file system's size and use."},
    {"ps.num_cpus", ps_num_cpus, .doc = "The same as status.nproc."},
    {"ps.swap_memory", ps_swap_memory, .doc = "Return the size and use of swap."},
    {"ps.total_physical_memory", ps_total_memory, .doc = "Return the size of memory."},
    {"ps.virtual_memory", ps_virtual_memory, .doc = "Return the size and use of memory."},
    {0},
};
