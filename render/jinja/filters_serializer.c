/* Filters that write values as YAML or JSON, and read them back. */
#include "render/jinja/interpreter.h"

#include "base/json.h"
#include "base/utf8.h"
#include "conf/yaml.h"

enum {
    MAX_JSON_INDENT = 64,
    /* About what a value takes in memory for each byte of its text. */
    MEMORY_PER_SOURCE_BYTE = 16,
};

static void sort_maps(struct value *value, bool all) {
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        sort_maps(value->list.items[i], all);
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++)
        sort_maps(value->map.entries[i].value, all);
    if (value->type == VALUE_MAP && (all || !value->line))
        value_sort_keys(value);
}

struct value *jinja_with_sorted_keys(struct render *r, const struct value *value, bool all) {
    jinja_afford(r, jinja_need_finite(r, value), MEMORY_PER_SOURCE_BYTE);
    struct value *copy = value_copy(r->arena, value);
    sort_maps(copy, all);
    return copy;
}

static struct value *as_json(struct render *r, const struct value *value, struct json_style style,
                             const struct value *indent) {
    int64_t spaces = jinja_int_or(r, indent, 0);
    if (spaces > MAX_JSON_INDENT)
        jinja_fail(r, "the indent is at most %d", MAX_JSON_INDENT);
    style.multiline = !jinja_is_absent(indent);
    style.indent = spaces < 0 ? 0 : (int)spaces;
    jinja_check_output(r, jinja_need_data(r, value) * (size_t)(1 + style.indent / 4));
    size_t start = r->out.len;
    json_add(&r->out, value, &style);
    return jinja_take(r, start);
}

static struct value *run_json(struct render *r, const struct call *c) {
    struct json_style style = {.sort_keys = !c->arg[0] || jinja_truth(r, c->arg[0])};
    return as_json(r, c->self, style, c->arg[1]);
}

static struct value *run_tojson(struct render *r, const struct call *c) {
    struct json_style style = {
        .sort_keys = jinja_truth(r, c->arg[1]),
        .ensure_ascii = !c->arg[2] || jinja_truth(r, c->arg[2]),
        .compact = !jinja_is_absent(c->arg[3]) &&
                   value_is_text(jinja_item(r, c->arg[3], jinja_int(r, 1)), ":"),
    };
    struct str json = as_json(r, c->self, style, c->arg[0])->str;
    size_t start = r->out.len;
    for (size_t i = 0; i < json.len; i++) {
        if (strchr("<>&'", json.data[i]))
            buf_printf(&r->out, "\\u%04x", json.data[i]);
        else
            jinja_emit(r, str_slice(json, i, i + 1));
    }
    return jinja_take(r, start);
}

/* Salt sorts the keys of a template's own mappings, and keeps the order of those from SLS and
 * pillar files. The latter are the ones that know their line. */
static struct value *as_yaml(struct render *r, const struct value *value,
                             const struct value *flow) {
    struct yaml_style style = {
        .layout = jinja_truth(r, flow)       ? YAML_LAYOUT_FLOW
                  : flow->type == VALUE_NULL ? YAML_LAYOUT_MIXED
                                             : YAML_LAYOUT_BLOCK,
        .allow_unicode = true,
    };
    jinja_need_data(r, value);
    size_t start = r->out.len;
    yaml_add(&r->out, jinja_with_sorted_keys(r, value, false), &style);
    struct str text = str_trim(jinja_take(r, start)->str);
    text.len -= str_ends_with(text, STR("\n...")) ? 4 : 0;
    return jinja_string(r, text);
}

static struct value *run_yaml(struct render *r, const struct call *c) {
    return as_yaml(r, c->self, c->arg[0] ? c->arg[0] : &jinja_true);
}

static struct value *run_dict_to_params(struct render *r, const struct call *c) {
    struct value *list = jinja_pairs(r, jinja_need_map(r, c->self));
    for (size_t i = 0; i < list->list.len; i++) {
        struct value **pair = list->list.items[i]->list.items;
        value_put(list->list.items[i] = value_map(r->arena), pair[0], pair[1]);
    }
    return as_yaml(r, list, c->arg[0] ? c->arg[0] : &jinja_false);
}

static void emit_yaml_escape(struct render *r, int32_t c) {
    static const int32_t codes[] = {0,  7,   8,    9,    10,   11,     12,    13,
                                    27, '"', '\\', 0x85, 0xa0, 0x2028, 0x2029};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (codes[i] == c) {
            buf_printf(&r->out, "\\%c", "0abtnvfre\"\\N_LP"[i]);
            return;
        }
    }
    buf_printf(&r->out, c < 0x100 ? "\\x%02X" : c < 0x10000 ? "\\u%04X" : "\\U%08X", (unsigned)c);
}

static struct value *run_yaml_dquote(struct render *r, const struct call *c) {
    struct str rest = jinja_text(r, c->self);
    size_t start = r->out.len;
    jinja_emit(r, STR("\""));
    while (rest.len) {
        const char *at = rest.data;
        int32_t code = utf8_next(&rest);
        if (code >= ' ' && code <= '~' && code != '"' && code != '\\')
            jinja_emit(r, str_bytes(at, 1));
        else
            emit_yaml_escape(r, code == UTF8_INVALID ? (unsigned char)*at : code);
    }
    jinja_emit(r, STR("\""));
    return jinja_take(r, start);
}

static struct value *run_yaml_squote(struct render *r, const struct call *c) {
    struct str s = jinja_text(r, c->self);
    size_t start = r->out.len;
    jinja_emit(r, STR("'"));
    for (size_t i = 0; i < s.len; i++) {
        /* A reader folds the first of a run of line breaks away. */
        bool doubled = s.data[i] == '\'' || (s.data[i] == '\n' && (!i || s.data[i - 1] != '\n'));
        jinja_emit_repeated(r, str_slice(s, i, i + 1), 1 + doubled);
    }
    jinja_emit(r, STR("'"));
    return jinja_take(r, start);
}

static struct value *run_yaml_encode(struct render *r, const struct call *c) {
    if (c->self->type >= VALUE_LIST)
        jinja_wrong_type(r, c->self, "a string, a number, a boolean or None");
    return c->self->type == VALUE_STR ? run_yaml_dquote(r, c) : as_yaml(r, c->self, &jinja_true);
}

/* An imported template stands for its text. */
static struct value *run_load_text(struct render *r, const struct call *c) {
    return c->self->type == VALUE_OBJECT ? jinja_to_string(r, c->self) : c->self;
}

static struct str text_to_load(struct render *r, const struct call *c) {
    struct str text = jinja_need_str(r, run_load_text(r, c));
    jinja_afford(r, text.len, MEMORY_PER_SOURCE_BYTE);
    jinja_spend(r, 8 * WORK_PER_STEP + text.len);
    return text;
}

static struct value *run_load_json(struct render *r, const struct call *c) {
    struct value *value = json_parse(r->arena, text_to_load(r, c), r->err);
    if (!value)
        jinja_rethrow(r);
    return value;
}

/* Makes loaded mappings the template's own. See as_yaml. */
static void forget_lines(struct render *r, struct value *value) {
    jinja_spend(r, 4);
    value->line = 0;
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        forget_lines(r, value->list.items[i]);
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++)
        forget_lines(r, value->map.entries[i].value);
}

static struct value *run_load_yaml(struct render *r, const struct call *c) {
    struct str text = text_to_load(r, c);
    struct yaml_position position = {0};
    struct value *value = yaml_load(r->arena, text, NULL, &position, r->err);
    if (!value) {
        const char *name = jinja_module_name(c->self);
        struct template rendered = {
            .name = arena_printf(r->arena, "rendered %s", name ? name : "text"),
            .source = text,
        };
        jinja_locate_error(r->err, &rendered, (uint32_t)position.line);
        const char *detail = arena_printf(r->arena, "%s", r->err->text);
        error_format(r->err, 0, "the text is not valid YAML");
        jinja_locate_error(r->err, r->frame->template, r->line);
        error_format(r->err, 0, "%s\n  %s", r->err->text, detail);
        jinja_unwind(r, NULL);
    }
    forget_lines(r, value);
    return value;
}

const struct builtin jinja_serializer_filters[] = {
    {"dict_to_sls_yaml_params", run_dict_to_params, .parameters = {"flow_style"}},
    {"json", run_json, .parameters = {"sort_keys", "indent"}},
    {"json_decode_dict", .run = jinja_run_identity},
    {"json_decode_list", .run = jinja_run_identity},
    {"json_encode_dict", .run = jinja_run_identity},
    {"json_encode_list", .run = jinja_run_identity},
    {"load_json", .run = run_load_json},
    {"load_text", .run = run_load_text},
    {"load_yaml", .run = run_load_yaml},
    {"to_bytes", jinja_run_identity, .parameters = {"encoding", "errors"}},
    {"tojson", run_tojson, .parameters = {"indent", "sort_keys", "ensure_ascii", "separators"}},
    {"yaml", run_yaml, .parameters = {"flow_style"}},
    {"yaml_dquote", .run = run_yaml_dquote},
    {"yaml_encode", .run = run_yaml_encode},
    {"yaml_squote", .run = run_yaml_squote},
    {0},
};
