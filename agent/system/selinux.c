#include "agent/system/selinux.h"

#include "agent/system/texts.h"

#include <strings.h>

#define CONFIG "/etc/selinux/config"

static const struct mode {
    const char *name, *configured, *number, *word, *truth;
} modes[] = {
    {"Enforcing", "enforcing", "1", "on", "True"},
    {"Permissive", "permissive", "0", "off", "False"},
    {"Disabled", "disabled", "disabled", "disabled", "disabled"},
};

static const struct mode *find_mode(const char *given) {
    for (const struct mode *mode = modes; mode < modes + COUNT_OF(modes); mode++)
        if (!strcasecmp(given, mode->name) || !strcmp(given, mode->number) ||
            !strcasecmp(given, mode->word) || !strcmp(given, mode->truth))
            return mode;
    return NULL;
}

const char *selinux_mode_named(const char *given, struct error *err) {
    const struct mode *mode = find_mode(given);
    if (!mode)
        error_format(err, 0, "'%s' is not enforcing, permissive or disabled", given);
    return mode ? mode->name : NULL;
}

const char *selinux_mode(struct function_context *ctx, struct error *err) {
    return program_output(program_new(ctx, "getenforce", NULL), err);
}

const char *selinux_boot_mode(struct arena *arena, struct error *err) {
    struct textfile file;
    if (textfile_load(arena, CONFIG, &file, err) < 0)
        return NULL;
    const char *configured = textfile_setting(&file, "SELINUX");
    const struct mode *mode = find_mode(configured ? configured : "");
    return mode ? mode->name : "";
}

int selinux_set_mode(struct work *work, const char *name, struct error *err) {
    struct arena *arena = work->ctx->arena;
    const struct mode *mode = find_mode(name);
    struct textfile file;
    const char *now, *at_boot;
    if (work_lacks(work, "getenforce"))
        return 0;
    if (!(now = selinux_mode(work->ctx, err)) || !(at_boot = selinux_boot_mode(arena, err)) ||
        textfile_load(arena, CONFIG, &file, err) < 0)
        return -1;
    bool switches =
        strcmp(now, name) != 0 && strcmp(now, "Disabled") != 0 && strcmp(name, "Disabled") != 0;
    if (switches)
        work_run(work, program_new(work->ctx, "setenforce", mode->number, NULL));
    if (strcmp(at_boot, name) != 0) {
        textfile_put_setting(&file, "SELINUX", arena_printf(arena, "SELINUX=%s", mode->configured));
        work_publish(work, &file);
    }
    if (work_is_pending(work)) {
        work_note_text(work, "old", switches ? now : at_boot);
        work_note_text(work, "new", name);
    }
    return 0;
}

/* Each line is like "httpd_can_sendmail  (off  ,   on)  Allow httpd to send mail". */
struct value *selinux_booleans(struct function_context *ctx, struct error *err) {
    const char *text = program_output(program_new(ctx, "semanage", "boolean", "-ln", NULL), err);
    if (!text)
        return NULL;
    struct value *all = value_map(ctx->arena);
    for (struct str rest = str_of(text), line, name, now, at_boot;
         str_next_field(&rest, '\n', &line);) {
        if (!str_next_field(&line, '(', &name) || !str_next_field(&line, ',', &now) ||
            !str_next_field(&line, ')', &at_boot))
            continue;
        struct value *boolean = value_map(ctx->arena);
        value_set_str(boolean, "State", str_trim(now));
        value_set_str(boolean, "Default", str_trim(at_boot));
        value_set_str(boolean, "Description", str_trim(line));
        value_put(all, value_str(ctx->arena, str_trim(name)), boolean);
    }
    return all;
}

struct program *selinux_set_boolean(struct function_context *ctx, const char *name, bool on,
                                    bool persist) {
    struct program *tool = program_new(ctx, "setsebool", NULL);
    program_add_if(tool, persist, "-P");
    program_add(tool, "--", name, on ? "on" : "off", NULL);
    return tool;
}

/* Each line is like "100 apache  pp disabled". A module's highest priority comes first. */
struct value *selinux_modules(struct function_context *ctx, struct error *err) {
    const char *text = program_output(program_new(ctx, "semodule", "-lfull", NULL), err);
    if (!text)
        return NULL;
    struct value *all = value_map(ctx->arena);
    for (struct str rest = str_of(text), line; str_next_field(&rest, '\n', &line);) {
        const struct value *words = texts_words(ctx->arena, line);
        if (words->list.len < 3 || value_get(all, texts_at(words, 1)))
            continue;
        struct value *module = value_map(ctx->arena);
        value_set_bool(module, "Enabled", strcmp(texts_at(words, 3), "disabled") != 0);
        value_set(module, "Version", value_null(ctx->arena));
        value_set(all, texts_at(words, 1), module);
    }
    return all;
}
