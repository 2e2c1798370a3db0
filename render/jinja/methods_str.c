/* The methods of strings. Positions and widths count characters, not bytes. */
#include "render/jinja/builtin.h"
#include "render/jinja/text.h"

#include <sys/param.h>

enum {
    FROM_RIGHT = 1,
    MUST_FIND = 2,
};

struct value *jinja_run_case(struct render *r, const struct call *c) {
    struct str s = jinja_text(r, c->self);
    size_t start = r->out.len;
    jinja_add_cased(&r->out, s, (enum text_case)c->variant);
    return jinja_take(r, start);
}

static struct str strip_set(struct render *r, struct str s, struct str set, bool from_right) {
    for (struct str rest = s; rest.len; s = rest) {
        jinja_spend(r, set.len / BYTES_PER_WORK);
        if (str_find(set, from_right ? jinja_take_last_char(&rest) : jinja_take_char(&rest)) < 0)
            break;
    }
    return s;
}

struct value *jinja_run_strip(struct render *r, const struct call *c) {
    struct str s = jinja_text(r, c->self), set = jinja_str_or(r, c->arg[0], "");
    bool spaces = jinja_is_absent(c->arg[0]);
    if (c->variant & SIDE_LEFT)
        s = spaces ? jinja_strip_left(s) : strip_set(r, s, set, false);
    if (c->variant & SIDE_RIGHT)
        s = spaces ? jinja_strip_right(s) : strip_set(r, s, set, true);
    return jinja_string(r, s);
}

struct value *jinja_run_pad(struct render *r, const struct call *c) {
    struct str s = jinja_text(r, c->self), fill = jinja_str_or(r, c->arg[1], " ");
    int64_t len = (int64_t)jinja_char_count(s), width = MAX(jinja_int_or(r, c->arg[0], 80), len);
    if (jinja_char_count(fill) != 1)
        jinja_fail(r, "the fill must be one character");
    int64_t padding = width - len, left = c->variant == SIDE_LEFT ? padding : 0;
    if (c->variant == SIDE_BOTH)
        left = padding / 2 + (padding & width & 1);
    size_t start = r->out.len;
    jinja_emit_repeated(r, fill, left);
    jinja_emit(r, s);
    jinja_emit_repeated(r, fill, padding - left);
    return jinja_take(r, start);
}

static struct value *run_zfill(struct render *r, const struct call *c) {
    struct str s = c->self->str;
    int64_t len = (int64_t)jinja_char_count(s);
    size_t start = r->out.len, sign = s.data[0] == '-' || s.data[0] == '+';
    jinja_emit(r, str_slice(s, 0, sign));
    jinja_emit_repeated(r, STR("0"), MAX(jinja_need_int(r, c->arg[0]), len) - len);
    jinja_emit(r, str_slice(s, sign, s.len));
    return jinja_take(r, start);
}

struct value *jinja_run_replace(struct render *r, const struct call *c) {
    struct str rest = jinja_text(r, c->self);
    struct str old = jinja_text(r, c->arg[0]), new = jinja_text(r, c->arg[1]);
    size_t start = r->out.len;
    ptrdiff_t at = 0;
    for (uint64_t left = (uint64_t)jinja_int_or(r, c->arg[2], -1);
         left && (!old.len || (at = str_find(rest, old)) >= 0); left--) {
        jinja_emit(r, str_slice(rest, 0, (size_t)at));
        jinja_emit(r, new);
        rest = str_slice(rest, (size_t)at + old.len, rest.len);
        if (!old.len && !rest.len)
            break;
        jinja_emit(r, old.len ? STR("") : jinja_take_char(&rest));
    }
    jinja_emit(r, rest);
    return jinja_take(r, start);
}

static struct value *run_replace_strings(struct render *r, const struct call *c) {
    jinja_need_str(r, c->arg[0]);
    jinja_need_str(r, c->arg[1]);
    return jinja_run_replace(r, c);
}

static ptrdiff_t find_from(struct render *r, struct str s, struct str needle, bool from_right) {
    if (!from_right || needle.len > s.len)
        return needle.len ? str_find(s, needle) : 0;
    ptrdiff_t at = (ptrdiff_t)(s.len - needle.len);
    for (; at >= 0 && memcmp(s.data + at, needle.data, needle.len) != 0; at--)
        jinja_spend(r, needle.len / (4 * BYTES_PER_WORK));
    return at;
}

/* Narrows the string to the arguments `start` and `end`. False if they have crossed. */
static bool window(struct render *r, const struct call *c, struct str *part) {
    struct str s = *part = c->self->str;
    if (!c->arg[1] && !c->arg[2])
        return true;
    size_t len = jinja_char_count(s), to = jinja_clamp(jinja_int_or(r, c->arg[2], INT64_MAX), len);
    int64_t start = jinja_int_or(r, c->arg[1], 0);
    size_t from = start < 0 ? jinja_clamp(start, len) : (size_t)start;
    if (from <= to)
        *part = str_slice(s, jinja_char_offset(s, from), jinja_char_offset(s, to));
    return from <= to;
}

static struct value *run_find(struct render *r, const struct call *c) {
    struct str part, s = c->self->str, needle = jinja_need_str(r, c->arg[0]);
    ptrdiff_t at = window(r, c, &part) ? find_from(r, part, needle, c->variant & FROM_RIGHT) : -1;
    if (at < 0 && c->variant & MUST_FIND)
        jinja_fail(r, "the string does not hold '%s'", needle.data);
    if (at >= 0)
        at = (ptrdiff_t)jinja_char_count(str_slice(s, 0, (size_t)(part.data - s.data + at)));
    return jinja_int(r, at);
}

static struct value *run_count(struct render *r, const struct call *c) {
    struct str part, needle = jinja_need_str(r, c->arg[0]);
    int64_t count = 0;
    if (!window(r, c, &part))
        return jinja_int(r, 0);
    if (!needle.len)
        return jinja_int(r, (int64_t)jinja_char_count(part) + 1);
    for (ptrdiff_t at; (at = str_find(part, needle)) >= 0; count++)
        part = str_slice(part, (size_t)at + needle.len, part.len);
    return jinja_int(r, count);
}

static struct value *run_has_affix(struct render *r, const struct call *c) {
    struct value *const *affixes = c->arg[0]->is_tuple ? c->arg[0]->list.items : c->arg;
    struct str part;
    bool inside = window(r, c, &part);
    for (size_t i = 0; i < (c->arg[0]->is_tuple ? c->arg[0]->list.len : 1); i++) {
        struct str affix = jinja_need_str(r, affixes[i]);
        jinja_spend(r, 1 + affix.len / BYTES_PER_WORK);
        if (inside && (c->variant ? str_ends_with : str_starts_with)(part, affix))
            return &jinja_true;
    }
    return &jinja_false;
}

static struct value *run_remove_affix(struct render *r, const struct call *c) {
    struct str s = c->self->str, affix = jinja_need_str(r, c->arg[0]);
    if (!(c->variant ? str_ends_with : str_starts_with)(s, affix))
        return c->self;
    return jinja_string(r, str_bytes(s.data + (c->variant ? 0 : affix.len), s.len - affix.len));
}

static struct str need_separator(struct render *r, const struct value *value) {
    struct str separator = jinja_need_str(r, value);
    if (!separator.len)
        jinja_fail(r, "the separator is empty");
    return separator;
}

/* Takes from one end of `*rest` the text up to `separator`, if that is there. */
static bool take_piece(struct render *r, struct str *rest, struct str separator, bool from_right,
                       struct str *piece) {
    ptrdiff_t at = find_from(r, *rest, separator, from_right);
    if (at < 0)
        return false;
    struct str before = str_slice(*rest, 0, (size_t)at);
    struct str after = str_slice(*rest, (size_t)at + separator.len, rest->len);
    *piece = from_right ? after : before;
    *rest = from_right ? before : after;
    return true;
}

/* The same for a word, when `*rest` has no white space at that end. */
static bool take_word(struct str *rest, bool from_right, struct str *word) {
    for (struct str after = *rest; after.len;) {
        size_t len = rest->len - after.len;
        struct str next = from_right ? jinja_take_last_char(&after) : jinja_take_char(&after);
        if (jinja_is_class(jinja_code_point(next), CLASS_SPACE)) {
            *word = str_bytes(rest->data + (from_right ? rest->len - len : 0), len);
            *rest = from_right ? jinja_strip_right(after) : jinja_strip_left(after);
            return true;
        }
    }
    return false;
}

static struct value *run_split(struct render *r, const struct call *c) {
    bool by_space = jinja_is_absent(c->arg[0]), from_right = c->variant;
    struct str rest = c->self->str, piece;
    struct str separator = by_space ? STR("") : need_separator(r, c->arg[0]);
    struct value *list = jinja_list(r, 4);
    if (by_space)
        rest = from_right ? jinja_strip_right(rest) : jinja_strip_left(rest);
    for (uint64_t left = (uint64_t)jinja_int_or(r, c->arg[1], -1);
         left && (by_space ? take_word(&rest, from_right, &piece)
                           : take_piece(r, &rest, separator, from_right, &piece));
         left--)
        value_append(list, jinja_string(r, piece));
    if (rest.len || !by_space)
        value_append(list, jinja_string(r, rest));
    return from_right ? jinja_reverse(list) : list;
}

static struct value *run_partition(struct render *r, const struct call *c) {
    struct str rest = c->self->str, piece;
    struct value *empty = jinja_string(r, STR("")), *parts[] = {c->self, empty, empty};
    if (take_piece(r, &rest, need_separator(r, c->arg[0]), c->variant, &piece)) {
        parts[0] = jinja_string(r, piece);
        parts[1] = c->arg[0];
        parts[2] = jinja_string(r, rest);
    }
    struct value *tuple = jinja_as_tuple(jinja_list_of(r, parts, COUNT_OF(parts)));
    return c->variant ? jinja_reverse(tuple) : tuple;
}

static struct value *run_splitlines(struct render *r, const struct call *c) {
    struct value *list = jinja_list(r, 0);
    bool keep_ends = jinja_truth(r, c->arg[0]);
    for (struct str rest = c->self->str, line; jinja_take_line(&rest, keep_ends, &line);)
        value_append(list, jinja_string(r, line));
    return list;
}

static struct value *run_join(struct render *r, const struct call *c) {
    const struct value *items = jinja_items(r, c->arg[0]);
    size_t start = r->out.len;
    for (size_t i = 0; i < items->list.len; i++) {
        jinja_emit(r, i ? c->self->str : STR(""));
        jinja_emit(r, jinja_need_str(r, items->list.items[i]));
    }
    return jinja_take(r, start);
}

static struct value *run_expandtabs(struct render *r, const struct call *c) {
    int64_t size = jinja_int_or(r, c->arg[0], 8), column = 0;
    size_t start = r->out.len;
    for (struct str rest = c->self->str; rest.len;) {
        struct str next = jinja_take_char(&rest);
        bool tab = next.data[0] == '\t';
        int64_t width = !tab ? 1 : size > 0 ? size - column % size : 0;
        jinja_emit_repeated(r, tab ? STR(" ") : next, width);
        column = next.data[0] == '\n' || next.data[0] == '\r' ? 0 : column + width;
    }
    return jinja_take(r, start);
}

static struct value *run_format(struct render *r, const struct call *c) {
    return jinja_format_braces(r, c->self->str, &c->rest);
}

static struct value *run_format_map(struct render *r, const struct call *c) {
    return jinja_format_braces(r, c->self->str,
                               &(struct arguments){.keywords = jinja_need_map(r, c->arg[0])});
}

static struct value *run_is_class(UNUSED struct render *r, const struct call *c) {
    for (struct str rest = c->self->str; rest.len;)
        if (!jinja_is_class(jinja_code_point(jinja_take_char(&rest)), (enum char_class)c->variant))
            return &jinja_false;
    return jinja_bool(c->self->str.len || c->variant == CLASS_ASCII ||
                      c->variant == CLASS_PRINTABLE);
}

struct value *jinja_run_has_case(struct render *r, const struct call *c) {
    return jinja_bool(jinja_has_only_case(jinja_text(r, c->self), (enum char_class)c->variant));
}

static struct value *run_istitle(struct render *r, const struct call *c) {
    struct value *title = jinja_run_case(r, &(struct call){c->self, .variant = CASE_TITLE});
    struct value *lower = jinja_run_case(r, &(struct call){c->self, .variant = CASE_LOWER});
    return jinja_bool(value_equal(c->self, title) && !value_equal(c->self, lower));
}

static struct value *run_isidentifier(UNUSED struct render *r, const struct call *c) {
    struct str s = c->self->str;
    return jinja_bool(s.len && jinja_word_length(s) == s.len &&
                      !jinja_is_class(jinja_code_point(s), CLASS_DIGIT));
}

/* Text and bytes are one type here, and always UTF-8. */
struct value *jinja_run_identity(UNUSED struct render *r, const struct call *c) {
    return c->self;
}

const struct builtin jinja_str_methods[] = {
    {"capitalize", jinja_run_case, .variant = CASE_CAPITALIZED},
    {"casefold", jinja_run_case, .variant = CASE_LOWER},
    {"center", jinja_run_pad, {"width", "fillchar"}, 1, .variant = SIDE_BOTH},
    {"count", run_count, {"sub", "start", "end"}, .required = 1},
    {"decode", jinja_run_identity, .parameters = {"encoding", "errors"}},
    {"encode", jinja_run_identity, .parameters = {"encoding", "errors"}},
    {"endswith", run_has_affix, {"suffix", "start", "end"}, 1, .variant = FROM_RIGHT},
    {"expandtabs", run_expandtabs, .parameters = {"tabsize"}},
    {"find", run_find, {"sub", "start", "end"}, .required = 1},
    {"format", run_format, .variadic = true},
    {"format_map", run_format_map, {"mapping"}, .required = 1},
    {"index", run_find, {"sub", "start", "end"}, 1, .variant = MUST_FIND},
    {"isalnum", run_is_class, .variant = CLASS_ALNUM},
    {"isalpha", run_is_class, .variant = CLASS_ALPHA},
    {"isascii", run_is_class, .variant = CLASS_ASCII},
    {"isdecimal", run_is_class, .variant = CLASS_DIGIT},
    {"isdigit", run_is_class, .variant = CLASS_DIGIT},
    {"isidentifier", .run = run_isidentifier},
    {"islower", jinja_run_has_case, .variant = CLASS_LOWER},
    {"isnumeric", run_is_class, .variant = CLASS_DIGIT},
    {"isprintable", run_is_class, .variant = CLASS_PRINTABLE},
    {"isspace", run_is_class, .variant = CLASS_SPACE},
    {"istitle", .run = run_istitle},
    {"isupper", jinja_run_has_case, .variant = CLASS_UPPER},
    {"join", run_join, {"iterable"}, .required = 1},
    {"ljust", jinja_run_pad, {"width", "fillchar"}, 1, .variant = SIDE_RIGHT},
    {"lower", jinja_run_case, .variant = CASE_LOWER},
    {"lstrip", jinja_run_strip, {"chars"}, .variant = SIDE_LEFT},
    {"partition", run_partition, {"sep"}, .required = 1},
    {"removeprefix", run_remove_affix, {"prefix"}, .required = 1},
    {"removesuffix", run_remove_affix, {"suffix"}, 1, .variant = FROM_RIGHT},
    {"replace", run_replace_strings, {"old", "new", "count"}, .required = 2},
    {"rfind", run_find, {"sub", "start", "end"}, 1, .variant = FROM_RIGHT},
    {"rindex", run_find, {"sub", "start", "end"}, 1, .variant = FROM_RIGHT | MUST_FIND},
    {"rjust", jinja_run_pad, {"width", "fillchar"}, 1, .variant = SIDE_LEFT},
    {"rpartition", run_partition, {"sep"}, 1, .variant = FROM_RIGHT},
    {"rsplit", run_split, {"sep", "maxsplit"}, .variant = FROM_RIGHT},
    {"rstrip", jinja_run_strip, {"chars"}, .variant = SIDE_RIGHT},
    {"split", run_split, .parameters = {"sep", "maxsplit"}},
    {"splitlines", run_splitlines, .parameters = {"keepends"}},
    {"startswith", run_has_affix, {"prefix", "start", "end"}, .required = 1},
    {"strip", jinja_run_strip, {"chars"}, .variant = SIDE_BOTH},
    {"swapcase", jinja_run_case, .variant = CASE_SWAPPED},
    {"title", jinja_run_case, .variant = CASE_TITLE},
    {"upper", jinja_run_case, .variant = CASE_UPPER},
    {"zfill", run_zfill, {"width"}, .required = 1},
    {0},
};
