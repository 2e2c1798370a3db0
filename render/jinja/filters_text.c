/* Jinja's filters for any value and for plain text. */
#include "render/jinja/builtin.h"
#include "render/jinja/text.h"

static struct value *run_default(struct render *r, const struct call *c) {
    if (!jinja_is_undefined(c->self) && (!jinja_truth(r, c->arg[1]) || jinja_truth(r, c->self)))
        return c->self;
    return c->arg[0] ? c->arg[0] : jinja_string(r, STR(""));
}

static struct value *run_string(struct render *r, const struct call *c) {
    return jinja_to_string(r, c->self);
}

static struct value *run_attr(struct render *r, const struct call *c) {
    struct value *name = jinja_to_string(r, c->arg[0]);
    struct value *found = jinja_own_attribute(r, c->self, name);
    return found ? found : jinja_undefined(r, c->self, name);
}

static struct value *run_format(struct render *r, const struct call *c) {
    if (c->rest.len && c->rest.keywords)
        jinja_fail(r, "it takes values by position or by name, not both");
    return jinja_format_percent(r, jinja_text(r, c->self),
                                c->rest.keywords
                                    ? c->rest.keywords
                                    : jinja_as_tuple(jinja_list_of(r, c->rest.items, c->rest.len)));
}

static struct value *run_truncate(struct render *r, const struct call *c) {
    if (jinja_is_blank(r, c->self))
        return c->self;
    struct str s = jinja_need_str(r, c->self), end = jinja_str_or(r, c->arg[2], "...");
    int64_t length = jinja_int_or(r, c->arg[0], 255), leeway = jinja_int_or(r, c->arg[3], 5);
    int64_t end_length = (int64_t)jinja_char_count(end);
    if (length < end_length || leeway < 0)
        jinja_fail(r, "the length must leave room for the ending, and leeway cannot be negative");
    if ((int64_t)jinja_char_count(s) - length <= leeway)
        return c->self;
    s.len = jinja_char_offset(s, (size_t)(length - end_length));
    const char *space = jinja_truth(r, c->arg[1]) ? NULL : memrchr(s.data, ' ', s.len);
    size_t start = r->out.len;
    jinja_emit(r, space ? str_slice(s, 0, (size_t)(space - s.data)) : s);
    jinja_emit(r, end);
    return jinja_take(r, start);
}

static struct value *run_wordcount(struct render *r, const struct call *c) {
    int64_t count = 0;
    for (struct str rest = jinja_text(r, c->self); rest.len;) {
        size_t word = jinja_word_length(rest);
        count += word > 0;
        if (word)
            rest = str_slice(rest, word, rest.len);
        else
            jinja_take_char(&rest);
    }
    return jinja_int(r, count);
}

const struct builtin jinja_text_filters[] = {
    {"attr", run_attr, {"name"}, .required = 1},
    {"capitalize", jinja_run_case, .variant = CASE_CAPITALIZED},
    {"center", jinja_run_pad, {"width"}, .variant = SIDE_BOTH},
    {"d", run_default, .parameters = {"default_value", "boolean"}},
    {"default", run_default, .parameters = {"default_value", "boolean"}},
    {"format", run_format, .variadic = true},
    {"lower", jinja_run_case, .variant = CASE_LOWER},
    {"replace", jinja_run_replace, {"old", "new", "count"}, .required = 2},
    {"string", .run = run_string},
    {"title", jinja_run_case, .variant = CASE_WORDS},
    {"trim", jinja_run_strip, {"chars"}, .variant = SIDE_BOTH},
    {"truncate", run_truncate, .parameters = {"length", "killwords", "end", "leeway"}},
    {"upper", jinja_run_case, .variant = CASE_UPPER},
    {"wordcount", .run = run_wordcount},
    {0},
};
