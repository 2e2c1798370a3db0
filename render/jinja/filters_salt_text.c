/* Salt's filters for regular expressions, shell words, paths, names and dates. */
#include "base/glob.h"
#include "base/regex.h"
#include "render/jinja/builtin.h"
#include "render/jinja/number.h"
#include "render/jinja/path.h"
#include "render/jinja/text.h"

#include <ctype.h>
#include <math.h>
#include <time.h>

enum {
    MAX_CACHED_PATTERNS = 1000,
    MAX_DATE_BYTES = 1024,
};

struct regex *jinja_pattern(struct render *r, const struct value *pattern,
                            const struct value *ignore_case, const struct value *multiline) {
    struct str text = jinja_need_str(r, pattern);
    unsigned flags = (jinja_truth(r, ignore_case) ? REGEX_IGNORECASE : 0) |
                     (jinja_truth(r, multiline) ? REGEX_MULTILINE : 0);
    size_t start = r->out.len;
    buf_add_char(&r->out, (char)flags);
    jinja_emit(r, text);
    struct value *key = jinja_take(r, start), *patterns = r->env->patterns;
    const struct value *cached = value_find(patterns, key);
    if (cached)
        return cached->object.data;
    /* Past the cache's size, patterns are being made from data, and each dies with its render. */
    bool keep = patterns->map.len < MAX_CACHED_PATTERNS;
    jinja_spend(r, 256 * WORK_PER_STEP + 16 * text.len);
    struct regex *regex = regex_compile(keep ? r->env->arena : r->arena, text, flags, r->err);
    if (!regex)
        jinja_rethrow(r);
    if (keep)
        value_put(patterns, value_copy(r->env->arena, key),
                  value_object(r->env->arena, NULL, regex));
    return regex;
}

bool jinja_matches(struct render *r, struct regex *regex, struct str subject, int mode) {
    jinja_spend(r, WORK_PER_STEP + subject.len);
    int found = regex_find(regex, subject, (enum regex_mode)mode, r->err);
    if (found < 0)
        jinja_rethrow(r);
    return found;
}

static struct value *run_regex_groups(struct render *r, const struct call *c) {
    struct regex *regex = jinja_pattern(r, c->arg[0], c->arg[1], c->arg[2]);
    if (!jinja_matches(r, regex, jinja_need_str(r, c->self), c->variant))
        return &jinja_none;
    struct value *groups = jinja_as_tuple(jinja_list(r, regex_group_count(regex)));
    for (size_t i = 1; i <= regex_group_count(regex); i++) {
        struct str group = regex_group(regex, i);
        value_append(groups, group.data ? jinja_string(r, group) : &jinja_none);
    }
    return groups;
}

static struct value *run_regex_replace(struct render *r, const struct call *c) {
    struct regex *regex = jinja_pattern(r, c->arg[0], c->arg[2], c->arg[3]);
    struct str subject = jinja_need_str(r, c->self), replacement = jinja_need_str(r, c->arg[1]);
    size_t start = r->out.len;
    jinja_spend(r, WORK_PER_STEP + 4 * subject.len);
    if (regex_replace(regex, subject, replacement, 0, &r->out, r->err) < 0)
        jinja_rethrow(r);
    return jinja_take(r, start);
}

static struct value *run_regex_escape(struct render *r, const struct call *c) {
    size_t start = r->out.len;
    regex_add_escaped(&r->out, jinja_need_str(r, c->self));
    return jinja_take(r, start);
}

/* Whether any of the globs or regular expressions, one or a list, matches all of the value. */
static bool matches_any(struct render *r, struct value *value, struct value *patterns) {
    patterns =
        patterns->type == VALUE_STR ? jinja_list_of(r, &patterns, 1) : jinja_items(r, patterns);
    struct str text = jinja_need_str(r, value);
    for (size_t i = 0; i < patterns->list.len; i++) {
        struct str pattern = jinja_need_str(r, patterns->list.items[i]);
        jinja_spend(r, 256 * WORK_PER_STEP + pattern.len * text.len);
        if (glob_matches(pattern.data, text.data))
            return true;
        struct regex *regex = regex_compile(r->arena, pattern, 0, r->err); /* A glob may be none. */
        if (regex && jinja_matches(r, regex, text, REGEX_FULLMATCH))
            return true;
    }
    return false;
}

static struct value *run_check_lists(struct render *r, const struct call *c) {
    return jinja_bool(!(jinja_truth(r, c->arg[1]) && matches_any(r, c->self, c->arg[1])) &&
                      (!jinja_truth(r, c->arg[0]) || matches_any(r, c->self, c->arg[0])));
}

static struct value *run_quote(struct render *r, const struct call *c) {
    struct str s = jinja_truth(r, c->self) ? jinja_need_str(r, c->self) : STR("");
    size_t plain = 0, start = r->out.len;
    while (s.data[plain] &&
           (isalnum((unsigned char)s.data[plain]) || strchr("_@%+=:,./-", s.data[plain])))
        plain++;
    if (plain && plain == s.len)
        return c->self;
    jinja_emit(r, STR("'"));
    for (size_t i = 0; i < s.len; i++)
        jinja_emit(r, s.data[i] == '\'' ? STR("'\"'\"'") : str_slice(s, i, i + 1));
    jinja_emit(r, STR("'"));
    return jinja_take(r, start);
}

static struct value *run_path_join(struct render *r, const struct call *c) {
    size_t start = r->out.len;
    jinja_emit(r, jinja_normal_path(r, jinja_need_str(r, c->self))->str);
    for (size_t i = 0; i < c->rest.len; i++) {
        jinja_emit(r, STR("/"));
        jinja_emit(r, jinja_need_str(r, c->rest.items[i]));
    }
    return jinja_normal_path(r, jinja_take(r, start)->str);
}

static struct value *run_contains_whitespace(struct render *r, const struct call *c) {
    for (struct str rest = jinja_need_str(r, c->self); rest.len;)
        if (jinja_is_class(jinja_code_point(jinja_take_char(&rest)), CLASS_SPACE))
            return &jinja_true;
    return &jinja_false;
}

static struct value *run_to_snake_case(struct render *r, const struct call *c) {
    struct str rest = jinja_need_str(r, c->self);
    size_t start = r->out.len;
    for (int32_t before = 0; rest.len;) {
        struct str next = jinja_take_char(&rest);
        if (before && jinja_is_class(jinja_code_point(next), CLASS_UPPER) &&
            (jinja_is_class(before, CLASS_LOWER) ||
             (rest.len && jinja_is_class(jinja_code_point(rest), CLASS_LOWER))))
            jinja_emit(r, STR("_"));
        jinja_add_cased(&r->out, next, CASE_LOWER);
        before = jinja_code_point(next);
    }
    return jinja_take(r, start);
}

static struct value *run_to_camelcase(struct render *r, const struct call *c) {
    struct str rest = jinja_need_str(r, c->self), word;
    size_t start = r->out.len;
    if (!jinja_truth(r, c->arg[0]) && str_next_field(&rest, '_', &word))
        jinja_emit(r, word);
    while (str_next_field(&rest, '_', &word))
        jinja_add_cased(&r->out, word, CASE_CAPITALIZED);
    return jinja_take(r, start);
}

static double seconds_of(struct render *r, const struct value *date) {
    double seconds;
    if (date->type == VALUE_NULL || value_is_text(date, "now")) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    }
    if (date->type != VALUE_STR)
        return jinja_need_real(r, date);
    if (!jinja_read_float(date->str, &seconds))
        jinja_fail(r, "'%s' is not a number of seconds since 1970", date->str.data);
    return seconds;
}

static struct value *run_strftime(struct render *r, const struct call *c) {
    double seconds = seconds_of(r, c->self);
    time_t whole = (time_t)jinja_truncate(r, floor(seconds));
    struct tm local;
    if (!localtime_r(&whole, &local))
        jinja_fail(r, "%g is too far from 1970 to be a date", seconds);
    /* The leading space tells an empty result from one that is too long. %f is Python's own. */
    size_t start = r->out.len;
    jinja_emit(r, STR(" "));
    for (const char *at = jinja_str_or(r, c->arg[0], "%Y-%m-%d").data; *at;) {
        size_t len = at[0] == '%' && at[1] ? 2 : 1;
        if (len == 2 && at[1] == 'f')
            buf_printf(&r->out, "%06.0f", fmin((seconds - floor(seconds)) * 1e6, 999999));
        else
            jinja_emit(r, str_bytes(at, len));
        at += len;
    }
    char text[MAX_DATE_BYTES];
    size_t len = strftime(text, sizeof text, jinja_take(r, start)->str.data, &local);
    if (!len)
        jinja_fail(r, "the date would be longer than %d bytes", MAX_DATE_BYTES);
    return jinja_string(r, str_bytes(text + 1, len - 1));
}

const struct builtin jinja_salt_text_filters[] = {
    {"check_whitelist_blacklist", run_check_lists, .parameters = {"whitelist", "blacklist"}},
    {"contains_whitespace", .run = run_contains_whitespace},
    {"date_format", run_strftime, .parameters = {"format"}},
    {"path_join", run_path_join, .variadic = true},
    {"quote", .run = run_quote},
    {"regex_escape", .run = run_regex_escape},
    {"regex_match",
     run_regex_groups,
     {"rgx", "ignorecase", "multiline"},
     1,
     .variant = REGEX_MATCH},
    {"regex_replace", run_regex_replace, {"rgx", "val", "ignorecase", "multiline"}, .required = 2},
    {"regex_search",
     run_regex_groups,
     {"rgx", "ignorecase", "multiline"},
     1,
     .variant = REGEX_SEARCH},
    {"strftime", run_strftime, .parameters = {"format"}},
    {"to_camelcase", run_to_camelcase, .parameters = {"uppercamel"}},
    {"to_snake_case", .run = run_to_snake_case},
    {0},
};
