#include "agent/system/locales.h"

#include "agent/system/service.h"
#include "agent/system/texts.h"

#include <ctype.h>

#define SUPPORTED "/usr/share/i18n/SUPPORTED"

/* The name as `locale -a` spells it. */
static const char *normalized(struct arena *arena, const char *name) {
    char *plain = arena_alloc(arena, strlen(name) + 1), *out = plain;
    bool in_codeset = false;
    for (const char *c = name; *c && *c != ' '; c++) {
        in_codeset = *c == '.' || (in_codeset && *c != '@');
        if (!in_codeset || *c != '-')
            *out++ = in_codeset ? (char)tolower((unsigned char)*c) : *c;
    }
    return plain;
}

static const char *find(struct arena *arena, const struct value *names, const char *name) {
    const char *wanted = normalized(arena, name);
    for (size_t i = 0; i < names->list.len; i++)
        if (strcmp(normalized(arena, texts_at(names, i)), wanted) == 0)
            return texts_at(names, i);
    return NULL;
}

struct value *locales_list(struct function_context *ctx, struct error *err) {
    const char *text = program_output(program_new(ctx, "locale", "-a", NULL), err);
    return text ? texts_split(ctx->arena, str_of(text), '\n') : NULL;
}

int locales_have(struct function_context *ctx, const char *name, struct error *err) {
    const struct value *names = locales_list(ctx, err);
    return names ? find(ctx->arena, names, name) != NULL : -1;
}

/* Salt leaves a blank line below an entry that it switches on. */
static void enable(struct work *work, struct textfile *wanted, const char *entry) {
    size_t at = SIZE_MAX;
    for (size_t i = 0; i < wanted->lines->list.len; i++) {
        struct str line = str_trim(textfile_line(wanted, i));
        if (str_is(line, entry))
            return;
        if (str_starts_with(line, STR("#")) &&
            str_is(str_trim(str_slice(line, 1, line.len)), entry))
            at = i;
    }
    textfile_set(wanted, at, arena_printf(work->ctx->arena, "%s\n", entry));
    work_publish(work, wanted);
}

static int define(struct work *work, const char *name, struct error *err) {
    struct arena *arena = work->ctx->arena;
    const char *dot = strchr(name, '.'), *modifier = name + strcspn(name, "@");
    if (!dot || dot > modifier)
        return error_set(err, "the locale %s needs a character set, as in en_US.UTF-8", name);
    const char *source = arena_printf(arena, "%.*s%s", (int)(dot - name), name, modifier);
    const char *charmap = arena_printf(arena, "%.*s", (int)(modifier - dot - 1), dot + 1);
    work_run(work, program_new(work->ctx, "localedef", "-i", source, "-f",
                               strcmp(charmap, "utf8") == 0 ? "UTF-8" : charmap, name, NULL));
    return 0;
}

/* locale-gen succeeds even if it could not make a locale. */
static int verify(struct function_context *ctx, const void *name, struct error *err) {
    int has = locales_have(ctx, name, err);
    return has == 0 ? error_set(err, "the locale %s was not made", (const char *)name) : has;
}

int locales_generate(struct work *work, const char *name, struct error *err) {
    struct arena *arena = work->ctx->arena;
    struct textfile supported, wanted;
    name = texts_at(texts_words(arena, str_of(name)), 0);
    if (program_check_name(name, "a locale", "/", err) < 0 ||
        textfile_load(arena, SUPPORTED, &supported, err) < 0 ||
        textfile_load(arena, "/etc/locale.gen", &wanted, err) < 0)
        return -1;
    if (!wanted.exists)
        return define(work, name, err);
    const char *entry = find(arena, supported.lines, name);
    if (!entry)
        return work_fail(work, "%s is not among the locales in " SUPPORTED, name);
    enable(work, &wanted, entry);
    work_run(work, program_new(work->ctx, "locale-gen",
                               texts_at(texts_words(arena, str_of(entry)), 0), NULL));
    work_call(work, verify, name);
    return 0;
}

static int load_defaults(struct function_context *ctx, struct textfile *file, struct error *err) {
    bool debian = value_is_text(value_get(ctx->grains, "os_family"), "Debian");
    return textfile_load(ctx->arena, debian ? "/etc/default/locale" : "/etc/locale.conf", file,
                         err);
}

const char *locales_get_default(struct function_context *ctx, struct error *err) {
    struct textfile file;
    if (load_defaults(ctx, &file, err) < 0)
        return NULL;
    const char *name = textfile_setting(&file, "LANG");
    return name ? name : "";
}

int locales_set_default(struct work *work, const char *name, struct error *err) {
    struct textfile file;
    /* Shells read this file. */
    if (program_check_name(name, "a locale", "/\\\"'`$;&|<>()", err) < 0 ||
        load_defaults(work->ctx, &file, err) < 0)
        return -1;
    const char *quote = service_backend() == &service_systemd ? "" : "\"";
    textfile_put_setting(&file, "LANG",
                         arena_printf(work->ctx->arena, "LANG=%s%s%s", quote, name, quote));
    work_publish(work, &file);
    return 0;
}
