#include "agent/system/apt_stanzas.h"

#include "agent/system/apt_source.h"
#include "agent/system/texts.h"

#include <strings.h>

enum field {
    TYPES,
    URIS,
    SUITES,
    COMPONENTS,
    ENABLED,
    ARCHITECTURES,
    SIGNED_BY,
    TRUSTED,
    FIELDS
};

static const struct {
    const char *name, *option;
} fields[FIELDS] = {
    [TYPES] = {"Types", NULL},
    [URIS] = {"URIs", NULL},
    [SUITES] = {"Suites", NULL},
    [COMPONENTS] = {"Components", NULL},
    [ENABLED] = {"Enabled", NULL},
    [ARCHITECTURES] = {"Architectures", "arch"},
    [SIGNED_BY] = {"Signed-By", "signed-by"},
    [TRUSTED] = {"Trusted", "trusted"},
};

struct stanza {
    struct value *words[FIELDS + 1]; /* The last is for all other fields. */
    enum field current;
};

static struct stanza empty_stanza(struct arena *arena) {
    struct stanza stanza = {.current = FIELDS};
    for (size_t i = 0; i < COUNT_OF(stanza.words); i++)
        stanza.words[i] = value_list(arena);
    return stanza;
}

/* An indented line continues the field before it. */
static void read_line(struct arena *arena, struct stanza *stanza, struct str line) {
    struct str name;
    if (!strchr(" \t", *line.data) && str_next_field(&line, ':', &name)) {
        const char *text = arena_str(arena, str_trim(name)).data;
        stanza->current = TYPES;
        while (stanza->current < FIELDS && strcasecmp(fields[stanza->current].name, text) != 0)
            stanza->current++;
    }
    for (struct str word; texts_next_word(&line, &word);)
        value_append(stanza->words[stanza->current], value_str(arena, word));
}

static struct value *options_of(struct arena *arena, const struct stanza *stanza) {
    struct value *options = value_list(arena);
    for (size_t i = 0; i < FIELDS; i++)
        if (fields[i].option && stanza->words[i]->list.len &&
            !texts_have(stanza->words[i], "-----BEGIN"))
            value_append(options, value_printf(arena, "%s=%s", fields[i].option,
                                               texts_join(arena, stanza->words[i], ",")));
    return options;
}

static void add_lines(struct arena *arena, const struct stanza *stanza, struct value *lines) {
    struct value *const *words = stanza->words;
    struct apt_source source = {.disabled = words[ENABLED]->list.len &&
                                            !args_as_bool(words[ENABLED]->list.items[0]),
                                .comment = "",
                                .options = options_of(arena, stanza),
                                .comps = words[COMPONENTS]};
    for (size_t type = 0; *(source.type = texts_at(words[TYPES], type)); type++)
        for (size_t uri = 0; *(source.uri = texts_at(words[URIS], uri)); uri++)
            for (size_t suite = 0; *(source.dist = texts_at(words[SUITES], suite)); suite++)
                value_append(lines, value_text(arena, apt_source_format(arena, &source)));
}

struct value *apt_stanzas_as_lines(struct arena *arena, const struct textfile *file) {
    struct value *lines = value_list(arena);
    struct stanza stanza = empty_stanza(arena);
    for (size_t i = 0; i < file->lines->list.len; i++) {
        struct str line = textfile_line(file, i);
        if (!line.len) {
            add_lines(arena, &stanza, lines);
            stanza = empty_stanza(arena);
        } else if (*line.data != '#') {
            read_line(arena, &stanza, line);
        }
    }
    add_lines(arena, &stanza, lines);
    return lines;
}
