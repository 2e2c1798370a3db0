/* disk: how full the file systems are, as df has it. */
#include "agent/system/program.h"
#include "agent/system/texts.h"
#include "base/regex.h"

struct disk_args {
    const char *args;
};

static const struct arg_spec usage_spec[] = {
    ARG(struct disk_args, args, ARG_TEXT, "Letters of df's options: any of `ahHklP`."),
    {0},
};

static const struct arg_spec percent_spec[] = {
    ARG(struct disk_args, args, ARG_TEXT, "Only this mount point."),
    {0},
};

/* A map from mount point to df's other five columns, under the space-separated `names`. */
static struct value *read_df(struct function_context *ctx, const char *option, const char *letters,
                             const char *names, struct error *err) {
    struct arena *arena = ctx->arena;
    if (letters && letters[strspn(letters, "ahHklP")]) {
        error_format(err, 0, "args takes only the letters ahHklP, not '%s'", letters);
        return NULL;
    }
    struct program *df =
        program_new(ctx, "df", arena_printf(arena, "-P%s%s", option, letters ? letters : ""), NULL);
    /* Devices and mount points may hold spaces. */
    struct regex *row =
        regex_compile(arena, STR("(.*?) +(\\S+) +(\\S+) +(\\S+) +(\\d+%|-) +(/.*)"), 0, err);
    /* One file system that df cannot read does not spoil the others. */
    int code = row ? program_try(df, err) : -1;
    if (code < 0 || (code && !df->result.out->str.len && program_failure(df, err) < 0))
        return NULL;
    struct value *all = value_map(arena);
    for (struct str rest = df->result.out->str, line; str_next_field(&rest, '\n', &line);) {
        if (regex_find(row, line, REGEX_FULLMATCH, err) <= 0)
            continue;
        struct value *entry = value_map(arena);
        size_t group = 1;
        for (struct str left = str_of(names), name; texts_next_word(&left, &name); group++)
            value_put(entry, value_str(arena, name), value_str(arena, regex_group(row, group)));
        value_put(all, value_str(arena, regex_group(row, group)), entry);
    }
    return all;
}

static struct value *disk_usage(struct function_context *ctx, const void *args, struct error *err) {
    return read_df(ctx, "k", ((const struct disk_args *)args)->args,
                   "filesystem 1K-blocks used available capacity", err);
}

static struct value *disk_inodeusage(struct function_context *ctx, const void *args,
                                     struct error *err) {
    return read_df(ctx, "i", ((const struct disk_args *)args)->args,
                   "filesystem inodes used free use", err);
}

static struct value *disk_percent(struct function_context *ctx, const void *args,
                                  struct error *err) {
    const char *wanted = ((const struct disk_args *)args)->args;
    struct value *all = disk_usage(ctx, &(struct disk_args){0}, err);
    for (size_t i = 0; all && i < all->map.len; i++)
        all->map.entries[i].value = value_get(all->map.entries[i].value, "capacity");
    if (all && wanted && !value_get(all, wanted))
        error_format(err, 0, "%s is not a mount point", wanted);
    return wanted ? value_get(all, wanted) : all;
}

const struct function_def disk_functions[] = {
    {"disk.inodeusage", disk_inodeusage, usage_spec, .doc = "Return each file system's inodes."},
    {"disk.percent", disk_percent, percent_spec, .doc = "Return how full each file system is."},
    {"disk.usage", disk_usage, usage_spec, .doc = "Return each file system's size and use."},
    {0},
};
