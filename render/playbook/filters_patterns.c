/* Filters that use regular expressions. */
#include "base/regex.h"
#include "render/playbook/reuse.h"

#define URL_PATTERN                                                                                \
    "(?:(?P<scheme>[A-Za-z][-+.\\w]*):)?(?://(?P<netloc>(?:(?P<username>[^/?#:]*)"                 \
    "(?::(?P<password>[^/?#]*))?@)?\\[?(?P<hostname>(?<=\\[)[^]]*|[^/?#:]*)\\]?"                   \
    "(?::(?P<port>\\d+))?))?(?P<path>[^?#]*)(?:\\?(?P<query>[^#]*))?(?:#(?P<fragment>.*))?"

static struct value *group_or(struct render *r, const struct regex *regex, size_t number,
                              struct value *fallback) {
    struct str group = regex_group(regex, number);
    return group.data ? jinja_string(r, group) : fallback;
}

static struct value *run_replace(struct render *r, const struct call *c) {
    struct value *empty = jinja_string(r, STR(""));
    struct regex *regex = jinja_pattern(r, playbook_or(c->arg[0], empty), c->arg[2], c->arg[3]);
    struct str subject = jinja_text(r, c->self);
    struct str replacement = jinja_text(r, playbook_or(c->arg[1], empty));
    size_t start = r->out.len, count = (size_t)jinja_int_or(r, c->arg[4], 0);
    jinja_spend(r, WORK_PER_STEP + 4 * subject.len);
    if (regex_replace(regex, subject, replacement, count, &r->out, r->err) < 0)
        jinja_rethrow(r);
    return jinja_take(r, start);
}

/* `reference` is as in \1 or \g<name>. */
static size_t group_named(struct render *r, const struct regex *regex, struct str reference) {
    int64_t number = -1;
    if (str_starts_with(reference, STR("\\g<")) && str_ends_with(reference, STR(">")))
        number = regex_group_number(regex, str_slice(reference, 3, reference.len - 1));
    else if (str_starts_with(reference, STR("\\")))
        str_to_int(str_slice(reference, 1, reference.len), &number);
    if (number < 0 || (size_t)number > regex_group_count(regex))
        jinja_fail(r, "'%s' names no group of the pattern", reference.data);
    return (size_t)number;
}

static struct value *run_search(struct render *r, const struct call *c) {
    struct regex *regex = jinja_pattern(r, c->arg[0], playbook_keyword(c, "ignorecase"),
                                        playbook_keyword(c, "multiline"));
    if (!jinja_matches(r, regex, jinja_text(r, c->self), REGEX_SEARCH))
        return &jinja_none;
    if (!c->rest.len)
        return group_or(r, regex, 0, &jinja_none);
    struct value *groups = jinja_list(r, c->rest.len);
    for (size_t i = 0; i < c->rest.len; i++) {
        size_t number = group_named(r, regex, jinja_need_str(r, c->rest.items[i]));
        value_append(groups, group_or(r, regex, number, &jinja_none));
    }
    return groups;
}

static struct value *run_findall(struct render *r, const struct call *c) {
    struct regex *regex = jinja_pattern(r, c->arg[0], c->arg[2], c->arg[1]);
    struct str subject = jinja_text(r, c->self);
    struct value *all = jinja_list(r, 0), *empty = jinja_string(r, STR(""));
    size_t count = regex_group_count(regex);
    struct regex_cursor cursor = {0};
    int found;
    while ((found = regex_next(regex, subject, &cursor, r->err)) > 0) {
        jinja_spend(r, WORK_PER_STEP * (1 + count));
        struct value *match =
            count > 1 ? jinja_as_tuple(jinja_list(r, count)) : group_or(r, regex, count, empty);
        for (size_t i = 1; count > 1 && i <= count; i++)
            value_append(match, group_or(r, regex, i, empty));
        value_append(all, match);
    }
    return playbook_checked(r, found < 0 ? NULL : all);
}

static struct value *run_urlsplit(struct render *r, const struct call *c) {
    static const char *const names[] = {"fragment", "hostname", "netloc", "password", "path",
                                        "port",     "query",    "scheme", "username"};
    struct regex *regex = jinja_pattern(r, jinja_string(r, STR(URL_PATTERN)), NULL, NULL);
    jinja_matches(r, regex, jinja_need_str(r, c->self), REGEX_MATCH);
    struct value *parts = value_map(r->arena), *empty = jinja_string(r, STR(""));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool optional = strstr("hostname password port username", names[i]);
        size_t number = (size_t)regex_group_number(regex, str_of(names[i]));
        value_set(parts, names[i], group_or(r, regex, number, optional ? &jinja_none : empty));
    }
    int64_t port;
    if (str_to_int(str_of(value_get_text(parts, "port", "")), &port))
        value_set_int(parts, "port", port);
    if (!jinja_truth(r, c->arg[0]))
        return parts;
    struct value *part = value_find(parts, c->arg[0]);
    if (!part)
        jinja_fail(r, "a URL has no part '%s'", jinja_text(r, c->arg[0]).data);
    return part;
}

const struct builtin playbook_patterns_filters[] = {
    {"regex_findall", run_findall, {"regex", "multiline", "ignorecase"}, .required = 1},
    {"regex_replace", run_replace,
     .parameters = {"pattern", "replacement", "ignorecase", "multiline", "count"}},
    {"regex_search", run_search, {"regex"}, 1, .variadic = true},
    {"urlsplit", run_urlsplit, .parameters = {"query"}},
    {0},
};
