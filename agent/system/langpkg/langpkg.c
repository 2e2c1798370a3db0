#include "agent/system/langpkg/langpkg.h"

#include "agent/content.h"
#include "agent/system/texts.h"
#include "base/merge.h"
#include "base/regex.h"

#include <ctype.h>

struct program *langpkg_program(struct function_context *ctx, const char *name,
                                const struct langpkg_options *options) {
    struct program *program = program_new(ctx, name, NULL);
    program->options.runas = options->user;
    if (options->cwd)
        program->options.cwd = options->cwd;
    if (options->user) /* Their profile may choose the interpreter, as rbenv and nvm do. */
        value_remove(program->options.env, value_text(ctx->arena, "PATH"));
    if (options->env)
        merge_shallow(program->options.env, options->env);
    return program;
}

struct langpkg_wish langpkg_match(struct arena *arena, const char *pattern, const char *text) {
    struct error never;
    struct regex *regex = regex_compile(arena, str_of(pattern), 0, &never);
    if (regex_find(regex, str_of(text), REGEX_FULLMATCH, &never) <= 0)
        return (struct langpkg_wish){0};
    return (struct langpkg_wish){arena_str(arena, regex_group(regex, 1)).data,
                                 arena_str(arena, regex_group(regex, 2)).data};
}

struct scratch_spec langpkg_scratch(struct function_context *ctx,
                                    const struct langpkg_options *options) {
    return (struct scratch_spec){.owner = options->user ? options->user : content_scope(ctx)->runas,
                                 .mode = 0600};
}

const char *langpkg_fetch(struct function_context *ctx, const char *url,
                          const struct langpkg_options *options, struct error *err) {
    if (!str_starts_with(str_of(url), STR("salt://")))
        return url;
    struct source source;
    if (source_named(ctx, url, NULL, &source, err) < 0)
        return NULL;
    return scratch_from_source(ctx, langpkg_scratch(ctx, options), &source, err);
}

struct value *langpkg_wishes(struct arena *arena, struct arg_texts texts) {
    struct value *wishes = value_list(arena);
    for (size_t i = 0; i < texts.len; i++)
        value_append(wishes, value_text(arena, texts.items[i]));
    return wishes;
}

struct value *langpkg_list(struct function_context *ctx, const struct langpkg_manager *manager,
                           const struct langpkg_options *options, struct error *err) {
    struct value *found = value_map(ctx->arena);
    return manager->list(ctx, options, found, err) < 0 ? NULL : found;
}

static int plain_letter(char c) {
    return c == '_' || c == '.' ? '-' : tolower((unsigned char)c);
}

static bool spell_alike(const char *a, const char *b) {
    for (; *a && plain_letter(*a) == plain_letter(*b); a++)
        b++;
    return !*a && !*b;
}

const struct value_entry *langpkg_find(const struct langpkg_manager *manager,
                                       const struct value *installed, const char *text,
                                       const struct langpkg_options *options) {
    const char *name = manager->wish(installed->map.arena, text, options).name;
    for (size_t i = 0; name && i < installed->map.len; i++) {
        const struct value_entry *entry = &installed->map.entries[i];
        if (manager->ignores_spelling ? spell_alike(entry->key->str.data, name)
                                      : value_is_text(entry->key, name))
            return entry;
    }
    return NULL;
}

struct value *langpkg_lacking(const struct langpkg_manager *manager, const struct value *installed,
                              const struct value *wishes, const struct langpkg_options *options) {
    struct arena *arena = installed->map.arena;
    struct value *lacking = value_list(arena);
    for (size_t i = 0; i < wishes->list.len; i++) {
        const char *text = wishes->list.items[i]->str.data;
        const struct value_entry *entry = langpkg_find(manager, installed, text, options);
        bool met = false;
        for (size_t v = 0; entry && !met && v < entry->value->list.len; v++)
            met =
                langpkg_meets(entry->value->list.items[v]->str.data,
                              manager->wish(arena, text, options).conditions, manager->npm_ranges);
        if (!met)
            value_append(lacking, wishes->list.items[i]);
    }
    return lacking;
}

const struct program *langpkg_change(struct function_context *ctx,
                                     const struct langpkg_manager *manager, bool install,
                                     const struct value *wishes,
                                     const struct langpkg_options *options, struct error *err) {
    struct program *program =
        install ? manager->installer(ctx, options, err) : manager->remover(ctx, options);
    for (size_t i = 0; program && i < wishes->list.len; i++) {
        const char *text = wishes->list.items[i]->str.data;
        if (!*text || *text == '-') {
            error_format(err, 0, "'%s' cannot be a package", text);
            return NULL;
        }
        program_add(program, text, NULL);
    }
    return program && program_run(program, err) == 0 ? program : NULL;
}
