/* Renders any bytes as a template. The first byte picks the options. A NUL splits off a second
 * template, which every name loads. */
#include "base/json.h"
#include "render/jinja/jinja.h"

#include <assert.h>

static int load(void *source, UNUSED struct arena *arena, UNUSED const char *name, struct str *text,
                UNUSED struct error *err) {
    *text = *(const struct str *)source;
    return 0;
}

static bool has_function(UNUSED void *data, const char *name) {
    return name[0] != 'x';
}

static struct value *call(UNUSED void *data, struct arena *arena, UNUSED const char *name,
                          struct value *args, UNUSED struct value *kwargs, struct error *err) {
    if (args->list.len)
        return value_copy(arena, args->list.items[0]);
    error_format(err, 0, "no argument");
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    struct jinja_options options = {
        .trim_blocks = data[0] & 1,
        .lstrip_blocks = data[0] & 2,
        .allow_undefined = data[0] & 4,
        .line_statement_prefix = data[0] & 8 ? "%" : NULL,
        .line_comment_prefix = data[0] & 8 ? "##" : NULL,
        .newline_sequence = data[0] & 16 ? "\r\n" : NULL,
        .max_steps = 5000,
        .max_bytes = 1 << 18,
    };
    struct str other = str_bytes(data + 1, size - 1), source = STR(""), text;
    str_next_field(&other, '\0', &source);
    struct jinja_host host = {&other, load, has_function, .call = call};

    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err = {0};
    const struct value *context = json_parse(
        arena,
        STR("{\"s\": \"a b\\u00e9\", \"i\": 7, \"ints\": [3, 1], \"d\": {\"a\": {\"b\": 1.5}}}"),
        &err);
    struct jinja *env = jinja_new(arena, &options, &host);
    if (jinja_render_string(env, arena, "dir/main", source, context, &text, &err) < 0)
        assert(strchr(err.text, ':'));
    else
        assert(text.data[text.len] == '\0');
    return 0;
}
