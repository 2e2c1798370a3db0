/* The lists of Ansible's filters, tests and lookups. */
#include "render/playbook/plugins.h"

/* A line for each playbook_NAME_filters[], _tests[] and _lookups[] in this folder. */
/* clang-format off */
#define EACH_FILTERS(X) \
    X(chance) \
    X(data) \
    X(network) \
    X(patterns) \
    X(text) \
    /* The end. */
#define EACH_TESTS(X) \
    X(common) \
    /* The end. */
#define EACH_LOOKUPS(X) \
    X(files) \
    X(lists) \
    /* The end. */
/* clang-format on */

#define DECLARE_FILTERS(name) extern const struct builtin playbook_##name##_filters[];
#define DECLARE_TESTS(name) extern const struct builtin playbook_##name##_tests[];
#define DECLARE_LOOKUPS(name) extern const struct lookup playbook_##name##_lookups[];
#define FILTERS(name) playbook_##name##_filters,
#define TESTS(name) playbook_##name##_tests,
#define LOOKUPS(name) playbook_##name##_lookups,
EACH_FILTERS(DECLARE_FILTERS)
EACH_TESTS(DECLARE_TESTS)
EACH_LOOKUPS(DECLARE_LOOKUPS)

const struct builtin *const playbook_filter_tables[] = {EACH_FILTERS(FILTERS) NULL};
const struct builtin *const playbook_test_tables[] = {EACH_TESTS(TESTS) NULL};
const struct lookup *const playbook_lookup_tables[] = {EACH_LOOKUPS(LOOKUPS) NULL};

static struct str without_collection(struct str name) {
    const char *dot = memrchr(name.data, '.', name.len);
    return dot ? str_slice(name, (size_t)(dot + 1 - name.data), name.len) : name;
}

static const struct builtin *find(const struct builtin *const *tables, struct str name) {
    const struct builtin *found = NULL;
    for (; *tables && !found; tables++)
        found = jinja_find_builtin(*tables, name);
    return found;
}

const struct builtin *playbook_find_filter(struct str name) {
    name = without_collection(name);
    return find(playbook_filter_tables, name) ?: jinja_find_filter(NULL, name);
}

const struct builtin *playbook_find_test(struct str name) {
    name = without_collection(name);
    return find(playbook_test_tables, name) ?: jinja_find_test(NULL, name);
}

const struct lookup *playbook_find_lookup(struct str name) {
    name = without_collection(name);
    for (const struct lookup *const *table = playbook_lookup_tables; *table; table++)
        for (const struct lookup *lookup = *table; lookup->name; lookup++)
            if (str_is(name, lookup->name))
                return lookup;
    return NULL;
}
