#include "agent/system/apt_source.h"

#include "agent/system/texts.h"
#include "base/buf.h"

const char *apt_source_option(const struct apt_source *source, const char *prefix) {
    for (size_t i = 0; i < source->options->list.len; i++)
        if (str_starts_with(source->options->list.items[i]->str, str_of(prefix)))
            return texts_at(source->options, i) + strlen(prefix);
    return "";
}

void apt_source_set_architectures(struct apt_source *source, const char *names) {
    struct arena *arena = source->options->list.arena;
    struct value *options = value_list(arena);
    value_append(options, value_printf(arena, "arch=%s", names));
    for (size_t i = 0; i < source->options->list.len; i++)
        if (!str_starts_with(source->options->list.items[i]->str, STR("arch=")))
            value_append(options, source->options->list.items[i]);
    source->options = options;
}

bool apt_source_parse(struct arena *arena, struct str line, struct apt_source *source) {
    struct str rest = str_trim(line), type, uri, dist, options;
    bool disabled = str_starts_with(rest, STR("#"));
    struct str comment = str_slice(rest, disabled, rest.len);
    if (!str_next_field(&comment, '#', &rest) || !texts_next_word(&rest, &type) ||
        !(str_is(type, "deb") || str_is(type, "deb-src")))
        return false;
    *source = (struct apt_source){disabled, arena_str(arena, type).data,
                                  .comment = arena_str(arena, comment).data,
                                  .options = value_list(arena)};
    rest = str_trim(rest);
    if (str_starts_with(rest, STR("[")) && str_next_field(&rest, ']', &options))
        source->options = texts_words(arena, str_slice(options, 1, options.len));
    if (!texts_next_word(&rest, &uri) || str_find(uri, STR(":")) < 0 ||
        !texts_next_word(&rest, &dist))
        return false;
    source->uri = arena_str(arena, uri).data;
    source->dist = arena_str(arena, dist).data;
    source->comps = texts_words(arena, rest);
    return true;
}

const char *apt_source_format(struct arena *arena, const struct apt_source *source) {
    CLEANUP(buf_free) struct buf line = {0};
    buf_printf(&line, "%s%s", source->disabled ? "# " : "", source->type);
    if (source->options->list.len)
        buf_printf(&line, " [%s]", texts_join(arena, source->options, " "));
    buf_printf(&line, " %s %s", source->uri, source->dist);
    if (source->comps->list.len)
        buf_printf(&line, " %s", texts_join(arena, source->comps, " "));
    if (*source->comment)
        buf_printf(&line, " #%s", source->comment);
    return arena_str(arena, buf_str(&line)).data;
}

static struct str without_slash(const char *uri) {
    struct str text = str_of(uri);
    return str_slice(text, 0, text.len - str_ends_with(text, STR("/")));
}

bool apt_source_overlaps(struct arena *arena, const struct apt_source *have,
                         const struct apt_source *wanted) {
    size_t count = wanted->comps->list.len;
    return strcmp(have->type, wanted->type) == 0 && strcmp(have->dist, wanted->dist) == 0 &&
           str_equal(without_slash(have->uri), without_slash(wanted->uri)) &&
           (!count || texts_without(arena, wanted->comps, have->comps)->list.len < count);
}

static bool same_set(struct arena *arena, const struct value *a, const struct value *b) {
    return value_equal(texts_union(arena, a, NULL), texts_union(arena, b, NULL));
}

bool apt_source_equal(struct arena *arena, const struct apt_source *a, const struct apt_source *b) {
    return apt_source_overlaps(arena, a, b) && a->disabled == b->disabled &&
           same_set(arena, a->comps, b->comps) && same_set(arena, a->options, b->options);
}

struct value *apt_source_describe(struct arena *arena, const struct apt_source *source,
                                  struct str line) {
    struct value *about = value_map(arena);
    value_set(about, "comps", source->comps);
    value_set_bool(about, "disabled", source->disabled);
    value_set_text(about, "dist", source->dist);
    value_set_text(about, "type", source->type);
    value_set_text(about, "uri", source->uri);
    value_set_str(about, "line", str_trim(line));
    value_set(about, "architectures",
              texts_split(arena, str_of(apt_source_option(source, "arch=")), ','));
    value_set_text(about, "signedby", apt_source_option(source, "signed-by="));
    return about;
}
