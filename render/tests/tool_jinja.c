/* Renders a batch of templates, for comparison with another engine.
 *
 * Reads from stdin a JSON list of cases, each with `files` (one is "main"), `context`, `options`
 * and `allow_undefined`. Writes a JSON list with each case's `output` or `error`. */
#include "base/json.h"
#include "render/jinja/jinja.h"

#include <errno.h>
#include <stdio.h>

static int load(void *files, UNUSED struct arena *arena, const char *name, struct str *source,
                struct error *err) {
    const struct value *text = value_get(files, name);
    if (!text)
        return error_set_code(err, ENOENT, "no file '%s'", name);
    *source = text->str;
    return 0;
}

static void add_result(struct buf *out, const struct value *given) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *test = value_copy(arena, given), *result = value_map(arena);
    struct jinja_options options = {
        .allow_undefined = value_truthy(value_get(test, "allow_undefined")),
    };
    struct jinja_host host = {.data = value_get(test, "files"), .load = load};
    struct error err;
    struct str text;
    if (jinja_options_read(&options, value_get(test, "options"), &err) < 0 ||
        jinja_render(jinja_new(arena, &options, &host), arena, "main", value_get(test, "context"),
                     &text, &err) < 0)
        value_set_text(result, "error", err.text);
    else
        value_set_str(result, "output", text);
    json_add(out, result, NULL);
}

int main(void) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t got; (got = fread(buf_reserve(&text, BUFSIZ), 1, BUFSIZ, stdin)) > 0;)
        text.len += got;
    struct error err;
    const struct value *cases = json_parse(arena, buf_str(&text), &err);
    if (!value_is(cases, VALUE_LIST)) {
        fprintf(stderr, "%s\n", cases ? "expected a list" : err.text);
        return 1;
    }
    text.len = 0;
    for (size_t i = 0; i < cases->list.len; i++) {
        buf_add_text(&text, i ? ",\n" : "");
        add_result(&text, cases->list.items[i]);
    }
    return printf("[%s]\n", buf_text(&text)) < 0;
}
