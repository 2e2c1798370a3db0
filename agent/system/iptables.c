#include "agent/system/iptables.h"

#include "agent/system/texts.h"

static bool is_v6(const char *family) {
    return strcmp(family, "ipv6") == 0;
}

struct program *iptables_tool(struct function_context *ctx, const struct iptables_target *target,
                              const char *action, const char *first, const char *rule,
                              struct error *err) {
    if (!is_v6(target->family) && strcmp(target->family, "ipv4") != 0) {
        error_format(err, 0, "the family must be ipv4 or ipv6, not '%s'", target->family);
        return NULL;
    }
    const char *chain = texts_unless_empty(target->chain);
    const struct value *words = command_split(ctx->arena, str_of(rule ? rule : ""), err);
    if (!words || (chain && program_check_name(chain, "a chain", "", err) < 0))
        return NULL;
    struct program *tool = program_new(ctx, is_v6(target->family) ? "ip6tables" : "iptables",
                                       "--wait", "-t", target->table, action, chain, first, NULL);
    for (size_t i = 0; i < words->list.len; i++)
        program_add(tool, texts_at(words, i), NULL);
    return tool;
}

/* Returns 1 if the tool succeeds, and 0 if it misses a rule or a chain. Its exit codes alone do not
 * tell that from other failures. */
static int ask(struct program *tool, struct error *err) {
    static const char *const absences[] = {"matching rule exist", "No chain/target/match",
                                           "does not exist", "Couldn't load target"};
    int code = tool ? program_try(tool, err) : -1;
    if (code <= 0)
        return code < 0 ? -1 : 1;
    const char *said = tool->result.err->str.data;
    for (size_t i = 0; i < COUNT_OF(absences); i++)
        if (strstr(said, absences[i]))
            return 0;
    /* So does the nftables variant of 1.8.9 call a chain that is not there. */
    return strstr(said, "is incompatible") && strstr(said, "chain `") ? 0
                                                                      : program_failure(tool, err);
}

int iptables_has_rule(struct function_context *ctx, const struct iptables_target *target,
                      const char *rule, struct error *err) {
    return ask(iptables_tool(ctx, target, "-C", NULL, rule, err), err);
}

int iptables_list(struct function_context *ctx, const struct iptables_target *target,
                  struct iptables_listing *listing, struct error *err) {
    struct program *tool = iptables_tool(ctx, target, "-S", NULL, NULL, err);
    int found = ask(tool, err);
    *listing = (struct iptables_listing){.exists = found > 0};
    if (!tool || found <= 0)
        return found;
    for (struct str rest = tool->result.out->str, line; str_next_field(&rest, '\n', &line);) {
        listing->rules += str_starts_with(line, STR("-A "));
        if (str_starts_with(line, STR("-P ")))
            listing->policy = texts_at(texts_words(ctx->arena, line), 2);
    }
    return 0;
}

const char *iptables_file(struct function_context *ctx, const char *family, const char *file) {
    if (file)
        return file;
    if (value_is_text(value_get(ctx->grains, "os_family"), "RedHat"))
        return is_v6(family) ? "/etc/sysconfig/ip6tables" : "/etc/sysconfig/iptables";
    if (value_is_text(value_get(ctx->grains, "os_family"), "Arch"))
        return is_v6(family) ? "/etc/iptables/ip6tables.rules" : "/etc/iptables/iptables.rules";
    return is_v6(family) ? "/etc/iptables/rules.v6" : "/etc/iptables/rules.v4";
}

static struct value *dump(struct function_context *ctx, const char *family, struct error *err) {
    const char *tool = is_v6(family) ? "ip6tables-save" : "iptables-save";
    const char *text = program_output(program_new(ctx, tool, NULL), err);
    return text ? texts_split(ctx->arena, str_of(text), '\n') : NULL;
}

/* Without the dates and counters, which differ each time. */
static struct value *essence(struct arena *arena, const struct value *lines) {
    struct value *kept = value_list(arena);
    for (size_t i = 0; i < lines->list.len; i++) {
        const char *line = texts_at(lines, i);
        if (*line && *line != '#')
            value_append(kept,
                         value_str(arena, str_bytes(line, strcspn(line, *line == ':' ? "[" : ""))));
    }
    return kept;
}

int iptables_is_saved(struct function_context *ctx, const char *family, const char *file,
                      struct error *err) {
    struct textfile saved;
    const struct value *active = dump(ctx, family, err);
    if (!active || textfile_load(ctx->arena, file, &saved, err) < 0)
        return -1;
    return value_equal(essence(ctx->arena, active), essence(ctx->arena, saved.lines));
}

struct saving {
    const char *family, *file;
};

static int save(struct function_context *ctx, const void *data, struct error *err) {
    const struct saving *saving = data;
    struct textfile file;
    struct work *work = work_new(ctx);
    if (textfile_load(ctx->arena, saving->file, &file, err) < 0 ||
        !(file.lines = dump(ctx, saving->family, err)))
        return -1;
    work_publish(work, &file);
    return work_do(work, NULL, err);
}

void iptables_save(struct work *work, const char *family, const char *file) {
    struct saving *saving = arena_alloc(work->ctx->arena, sizeof *saving);
    *saving = (struct saving){family, file};
    work_call(work, save, saving);
}
