/* Lookups that make lists of their terms, or read variables. */
#include "base/regex.h"
#include "render/playbook/reuse.h"

#include <stdlib.h>

static struct value *flattened(struct render *r, struct value *list, struct value *levels) {
    return playbook_reuse(r, playbook_data_filters, "flatten", list, levels, &jinja_false, NULL);
}

/* Loops show their items as lists. */
static struct value *without_tuples(struct value *rows) {
    for (size_t i = 0; i < rows->list.len; i++)
        rows->list.items[i]->is_tuple = false;
    return rows;
}

static struct value *run_list(UNUSED struct render *r, struct value *terms,
                              UNUSED struct value *options) {
    return terms;
}

static struct value *run_items(struct render *r, struct value *terms,
                               UNUSED struct value *options) {
    return flattened(r, terms, jinja_int(r, 1));
}

static struct value *run_flattened(struct render *r, struct value *terms,
                                   UNUSED struct value *options) {
    return playbook_reuse(r, playbook_data_filters, "flatten", terms, NULL);
}

static struct value *run_indexed(struct render *r, struct value *terms, struct value *options) {
    struct value *items = run_items(r, terms, options);
    for (size_t i = 0; i < items->list.len; i++)
        items->list.items[i] = jinja_pair(r, jinja_int(r, (int64_t)i), items->list.items[i]);
    return without_tuples(items);
}

static struct value *run_dict(struct render *r, struct value *terms, UNUSED struct value *options) {
    struct value *items = jinja_list(r, 0);
    for (size_t i = 0; i < terms->list.len; i++)
        jinja_extend(
            r, items,
            playbook_reuse(r, playbook_data_filters, "dict2items", terms->list.items[i], NULL));
    return items;
}

/* Gives the terms to a filter that makes rows of several lists. */
static struct value *rows_of(struct render *r, const char *filter, struct value *terms) {
    if (!terms->list.len)
        jinja_fail(r, "at least one list is needed");
    struct value *lists = jinja_items_copy(r, terms), **items = lists->list.items;
    for (size_t i = 0; i < lists->list.len; i++)
        items[i] = items[i]->type == VALUE_LIST ? items[i] : jinja_list_of(r, &items[i], 1);
    struct arguments rest = {items + 1, .len = lists->list.len - 1};
    struct value *rows =
        jinja_invoke(r, jinja_find_builtin(jinja_set_filters, str_of(filter)), items[0], &rest);
    for (size_t i = 0; i < rows->list.len; i++)
        rows->list.items[i] = flattened(r, rows->list.items[i], jinja_int(r, 1));
    return rows;
}

static struct value *run_nested(struct render *r, struct value *terms,
                                UNUSED struct value *options) {
    return rows_of(r, "product", terms);
}

static struct value *run_together(struct render *r, struct value *terms,
                                  UNUSED struct value *options) {
    return rows_of(r, "zip_longest", terms);
}

static struct value *run_subelements(struct render *r, struct value *terms, struct value *options) {
    if (terms->list.len < 2)
        jinja_fail(r, "subelements needs a list and a key");
    const struct value *flags = terms->list.len > 2 ? terms->list.items[2] : options;
    struct value *key = terms->list.items[1];
    struct value *pairs =
        playbook_reuse(r, playbook_data_filters, "subelements", terms->list.items[0], key,
                       value_get(flags, "skip_missing"), NULL);
    /* Unlike the filter, the lookup gives each item without the list that it goes through. */
    for (size_t i = 0; i < pairs->list.len; i++) {
        struct value **item = &pairs->list.items[i]->list.items[0], *rest = value_map(r->arena);
        jinja_update(r, rest, *item);
        value_remove(*item = rest, key);
    }
    return without_tuples(pairs);
}

static struct value *run_random_choice(struct render *r, struct value *terms,
                                       UNUSED struct value *options) {
    struct value *chosen =
        terms->list.len ? playbook_reuse(r, playbook_chance_filters, "random", terms, NULL) : NULL;
    return chosen ? jinja_list_of(r, &chosen, 1) : terms;
}

static int64_t number_at(struct render *r, const struct value *options, const char *key,
                         int64_t fallback) {
    if (!value_get(options, key))
        return fallback;
    const char *text = jinja_text(r, value_get(options, key)).data;
    char *end;
    long long number = strtoll(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
    if (end == text || *end || number < INT32_MIN || number > UINT32_MAX)
        jinja_fail(r, "%s must be a whole number of 32 bits, not '%s'", key, text);
    return number;
}

/* As in [START-]END[/STRIDE][:FORMAT]. */
static void read_shorthand(struct render *r, struct str text, struct value *options) {
    static const char *const keys[] = {"start", "end", "stride", "format"};
    struct value *pattern = jinja_string(r, STR("(?:(\\w+)-)?(\\w+)(?:/(\\w+))?(?::(.+))?"));
    struct regex *regex = jinja_pattern(r, pattern, NULL, NULL);
    if (!jinja_matches(r, regex, text, REGEX_FULLMATCH))
        jinja_fail(r, "'%s' is no sequence", text.data);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (regex_group(regex, i + 1).data)
            value_set_str(options, keys[i], regex_group(regex, i + 1));
}

static void add_sequence(struct render *r, struct value *all, struct value *term,
                         struct value *options) {
    struct str shorthand = playbook_split_term(r, term, &options);
    if (shorthand.len)
        read_shorthand(r, shorthand, options);
    int64_t start = number_at(r, options, "start", 1), stride = number_at(r, options, "stride", 1);
    int64_t span = number_at(r, options, "end", start) - start;
    if (!value_get(options, "end") == !value_get(options, "count") || !stride)
        jinja_fail(r, "a sequence needs either end or count, and a stride other than 0");
    if (span && (span < 0) != (stride < 0))
        jinja_fail(r, "the stride leads away from the end");
    struct str format = jinja_str_or(r, value_get(options, "format"), "%d");
    for (int64_t left = number_at(r, options, "count", span / stride + 1); left > 0;
         left--, start += stride) {
        jinja_spend(r, WORK_PER_STEP);
        value_append(all, jinja_format_percent(r, format, jinja_int(r, start)));
    }
}

static struct value *run_sequence(struct render *r, struct value *terms, struct value *options) {
    struct value *all = jinja_list(r, 0);
    if (!terms->list.len)
        add_sequence(r, all, jinja_string(r, STR("")), options);
    for (size_t i = 0; i < terms->list.len; i++)
        add_sequence(r, all, terms->list.items[i], options);
    return all;
}

static struct value *variable(struct render *r, struct value *term, struct value *options) {
    struct value *found =
        playbook_variable(r, jinja_need_str(r, term)) ?: value_get(options, "default");
    if (!found)
        jinja_fail_undefined(r, jinja_undefined(r, NULL, term));
    return found;
}

static struct value *run_vars(struct render *r, struct value *terms, struct value *options) {
    return playbook_each(r, terms, options, variable);
}

static struct value *environment(struct render *r, struct value *term, struct value *options) {
    const char *text = getenv(jinja_need_str(r, term).data);
    return text ? value_text(r->arena, text) : value_get(options, "default") ?: jinja_string(r, STR(""));
}

static struct value *run_env(struct render *r, struct value *terms, struct value *options) {
    return playbook_each(r, terms, options, environment);
}

static struct value *run_varnames(struct render *r, struct value *terms,
                                  UNUSED struct value *options) {
    struct value *names = playbook_variable_names(r), *found = jinja_list(r, 0);
    for (size_t i = 0; i < terms->list.len; i++) {
        struct regex *regex = jinja_pattern(r, terms->list.items[i], NULL, NULL);
        for (size_t j = 0; j < names->list.len; j++)
            if (jinja_matches(r, regex, jinja_text(r, names->list.items[j]), REGEX_SEARCH))
                value_append(found, names->list.items[j]);
    }
    return found;
}

static struct value *run_hostnames(struct render *r, struct value *terms, struct value *options) {
    struct value *pattern =
        playbook_reuse(r, jinja_sequence_filters, "join", run_items(r, terms, options),
                       jinja_string(r, STR(",")), NULL);
    return playbook_hosts_matching(r, pattern->str);
}

const struct lookup playbook_lists_lookups[] = {
    {"cartesian", run_nested},
    {"dict", run_dict},
    {"env", run_env},
    {"flattened", run_flattened},
    {"indexed_items", run_indexed},
    {"inventory_hostnames", run_hostnames},
    {"items", run_items},
    {"list", run_list},
    {"nested", run_nested},
    {"random_choice", run_random_choice},
    {"sequence", run_sequence},
    {"subelements", run_subelements},
    {"together", run_together},
    {"varnames", run_varnames},
    {"vars", run_vars},
    {0},
};
