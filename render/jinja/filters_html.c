/* Jinja's filters for HTML, XML and URLs. */
#include "base/regex.h"
#include "base/utf8.h"
#include "render/jinja/builtin.h"
#include "render/jinja/number.h"
#include "render/jinja/text.h"

#include <ctype.h>
#include <sys/param.h>

static struct value *run_escape(struct render *r, const struct call *c) {
    size_t start = r->out.len;
    jinja_print_escaped(r, c->variant ? jinja_string(r, jinja_text(r, c->self)) : c->self);
    return jinja_take_safe(r, start);
}

static struct value *run_safe(struct render *r, const struct call *c) {
    size_t start = r->out.len;
    jinja_print(r, c->self);
    return jinja_take_safe(r, start);
}

static void emit_attribute(struct render *r, struct value *name, struct value *value) {
    jinja_print_escaped(r, name);
    jinja_emit(r, STR("=\""));
    jinja_print_escaped(r, value);
    jinja_emit(r, STR("\""));
}

static struct value *run_xmlattr(struct render *r, const struct call *c) {
    bool space = !c->arg[0] || jinja_truth(r, c->arg[0]);
    size_t start = r->out.len;
    for (size_t i = 0; i < jinja_need_map(r, c->self)->map.len; i++) {
        const struct value_entry *entry = &c->self->map.entries[i];
        if (entry->value->type == VALUE_NULL || jinja_is_undefined(entry->value))
            continue;
        if (strpbrk(jinja_need_str(r, entry->key).data, " \t\n\r\f\v/>="))
            jinja_fail(r, "'%s' cannot be the name of an attribute", entry->key->str.data);
        jinja_emit(r, space || r->out.len > start ? STR(" ") : STR(""));
        emit_attribute(r, entry->key, entry->value);
    }
    return jinja_take(r, start);
}

static void emit_url_part(struct render *r, struct value *value, bool in_query) {
    struct str s = jinja_text(r, value);
    jinja_spend(r, s.len);
    for (size_t i = 0; i < s.len; i++) {
        unsigned char c = (unsigned char)s.data[i];
        if (isalnum(c) || (c && strchr(in_query ? "_.-~" : "_.-~/", c)))
            jinja_emit(r, str_slice(s, i, i + 1));
        else
            buf_printf(&r->out, c == ' ' && in_query ? "+" : "%%%02X", c);
    }
}

static struct value *run_urlencode(struct render *r, const struct call *c) {
    size_t start = r->out.len;
    struct value *pairs = c->self->type == VALUE_MAP ? jinja_pairs(r, c->self) : c->self;
    if (pairs->type != VALUE_LIST)
        emit_url_part(r, pairs, false);
    for (size_t i = 0; pairs->type == VALUE_LIST && i < pairs->list.len; i++) {
        const struct value *pair = jinja_items(r, pairs->list.items[i]);
        if (pair->list.len != 2)
            jinja_fail(r, "a list must hold pairs of a name and a value");
        jinja_emit(r, i ? STR("&") : STR(""));
        emit_url_part(r, pair->list.items[0], true);
        jinja_emit(r, STR("="));
        emit_url_part(r, pair->list.items[1], true);
    }
    return jinja_take(r, start);
}

static struct str without(struct render *r, struct str s, struct str opening, struct str closing) {
    size_t start = r->out.len;
    for (ptrdiff_t from, len; (from = str_find(s, opening)) >= 0 &&
                              (len = str_find(str_slice(s, (size_t)from, s.len), closing)) >= 0;) {
        jinja_emit(r, str_slice(s, 0, (size_t)from));
        s = str_slice(s, (size_t)(from + len) + closing.len, s.len);
    }
    jinja_emit(r, s);
    return jinja_take(r, start)->str;
}

/* Takes a character reference from `*rest` if it is numeric or one of XML's. Else gives 0. */
static int32_t take_entity(struct str *rest) {
    static const char *const names[] = {"amp", "lt", "gt", "quot", "apos"};
    const char *end = *rest->data == '&' ? memchr(rest->data, ';', MIN(rest->len, 12)) : NULL;
    if (!end)
        return 0;
    struct str name = str_slice(*rest, 1, (size_t)(end - rest->data));
    int64_t code = 0;
    bool hex = str_starts_with(name, STR("#x"));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        code = str_is(name, names[i]) ? "&<>\"'"[i] : code;
    if (name.data[0] == '#' &&
        (jinja_read_int(str_slice(name, 1 + hex, name.len), hex ? 16 : 10, &code) != NUMBER_READ ||
         code < 0 || code > 0x10ffff))
        return 0;
    *rest = str_slice(*rest, code ? name.len + 2 : 0, rest->len);
    return (int32_t)code;
}

static struct value *run_striptags(struct render *r, const struct call *c) {
    struct str rest = without(r, jinja_text(r, c->self), STR("<!--"), STR("-->"));
    rest = jinja_strip(without(r, rest, STR("<"), STR(">")));
    size_t start = r->out.len;
    while (rest.len) {
        int32_t code = take_entity(&rest);
        if (code) {
            utf8_add(&r->out, code);
        } else if (jinja_is_class(jinja_code_point(rest), CLASS_SPACE)) {
            jinja_emit(r, STR(" "));
            rest = jinja_strip_left(rest);
        } else {
            jinja_emit(r, jinja_take_char(&rest));
        }
    }
    return jinja_take(r, start);
}

static void emit_web_link(struct render *r, const struct call *c, struct str url, bool has_scheme) {
    size_t shown = jinja_char_offset(url, (size_t)jinja_int_or(r, c->arg[0], INT64_MAX));
    buf_printf(&r->out, "<a href=\"%s%.*s\" rel=\"%snoopener", has_scheme ? "" : "https://",
               STR_ARG(url), jinja_truth(r, c->arg[1]) ? "nofollow " : "");
    if (jinja_truth(r, c->arg[3])) {
        jinja_emit(r, STR(" "));
        jinja_print_escaped(r, c->arg[3]);
    }
    jinja_emit(r, jinja_truth(r, c->arg[2]) ? STR("\" ") : STR("\""));
    if (jinja_truth(r, c->arg[2]))
        emit_attribute(r, value_text(r->arena, "target"), c->arg[2]);
    buf_printf(&r->out, ">%.*s%s</a>", (int)shown, url.data, shown < url.len ? "..." : "");
}

static struct value *run_urlize(struct render *r, const struct call *c) {
    /* In escaped text, a word that is a web address (group 1, with its scheme in 2) or a mail
     * address (group 3), less the brackets and punctuation around it. */
    static const char links[] =
        "(?:^|(?<=[\\s(])|(?<=&lt;))"
        "(?:((?:(https?://)[\\w%.:\\[\\]-]+?|www\\.[\\w%.:-]+?|"
        "(?:[\\w%-]{2,63}\\.)+(?:com|net|int|edu|gov|org|info|mil)(?::\\d+)?)"
        "(?:[/?#](?:\\([^\\s()]*\\)|\\S)*?)?)|(?:mailto:)?([^\\s@:(]+@\\w[\\w.-]*\\.\\w+))"
        "(?=(?:[).,]|&gt;)*(?:\\s|$))";
    struct regex *regex = jinja_pattern(r, value_text(r->arena, links), &jinja_true, NULL);
    struct str rest = run_escape(r, c)->str;
    size_t start = r->out.len;
    while (jinja_matches(r, regex, rest, REGEX_SEARCH)) {
        struct str whole = regex_group(regex, 0), mail = regex_group(regex, 3);
        size_t from = (size_t)(whole.data - rest.data);
        jinja_emit(r, str_slice(rest, 0, from));
        if (mail.data)
            buf_printf(&r->out, "<a href=\"mailto:%.*s\">%.*s</a>", STR_ARG(mail), STR_ARG(mail));
        else
            emit_web_link(r, c, whole, regex_group(regex, 2).data);
        rest = str_slice(rest, from + whole.len, rest.len);
    }
    jinja_emit(r, rest);
    return jinja_take(r, start);
}

const struct builtin jinja_html_filters[] = {
    {"e", .run = run_escape},
    {"escape", .run = run_escape},
    {"forceescape", run_escape, .variant = true},
    {"safe", .run = run_safe},
    {"striptags", .run = run_striptags},
    {"urlencode", .run = run_urlencode},
    {"urlize", run_urlize, .parameters = {"trim_url_limit", "nofollow", "target", "rel"}},
    {"xmlattr", run_xmlattr, .parameters = {"autospace"}},
    {0},
};
