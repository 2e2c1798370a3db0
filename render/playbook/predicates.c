/* Tests: of results, versions, patterns, sets and paths. */
#include "base/regex.h"
#include "render/playbook/reuse.h"

#include <ctype.h>
#include <math.h>
#include <sys/stat.h>

enum outcome {
    FAILED,
    CHANGED,
    SKIPPED,
    UNREACHABLE,
    FINISHED,
    STARTED,
    NEGATED = 8,
};

static struct value *run_outcome(struct render *r, const struct call *c) {
    static const char *const keys[] = {"failed",      "changed",  "skipped",
                                       "unreachable", "finished", "started"};
    int outcome = c->variant & ~NEGATED;
    const struct value *result = jinja_need_map(r, c->self),
                       *flag = value_get(result, keys[outcome]);
    const struct value *items = value_get(result, "results");
    bool holds = flag ? value_truthy(flag) : outcome >= FINISHED;
    for (size_t i = 0;
         outcome == CHANGED && !flag && value_is(items, VALUE_LIST) && i < items->list.len; i++)
        holds |= value_truthy(value_get(items->list.items[i], "changed"));
    return jinja_bool(holds != (c->variant >= NEGATED));
}

/* Takes a run of digits, of small letters, or of anything else. Dots only part them. */
static struct str take_part(struct str *rest) {
    while (rest->len && *rest->data == '.')
        *rest = str_slice(*rest, 1, rest->len);
    const unsigned char *text = (const unsigned char *)rest->data;
    size_t len = 0;
    while (len < rest->len && text[len] != '.' && !isdigit(text[len]) == !isdigit(*text) &&
           !islower(text[len]) == !islower(*text))
        len++;
    struct str part = str_slice(*rest, 0, len);
    *rest = str_slice(*rest, len, rest->len);
    return part;
}

/* With `padded`, 1.2 is 1.2.0; else it is older. */
static int compare_loosely(struct str a, struct str b, bool padded) {
    int order = 0;
    while (!order && (a.len || b.len)) {
        struct str left = take_part(&a), right = take_part(&b);
        int64_t x = 0, y = 0;
        bool numbers = (str_to_int(left, &x) || (padded && !left.len)) &&
                       (str_to_int(right, &y) || (padded && !right.len));
        order = numbers ? (x > y) - (x < y) : str_compare(left, right);
    }
    return order;
}

/* What follows the numbers marks a version that comes before its release. */
static int compare_strictly(struct str a, struct str b) {
    size_t i = strspn(a.data, "0123456789."), j = strspn(b.data, "0123456789.");
    struct str left = str_slice(a, i, strcspn(a.data, "+")),
               right = str_slice(b, j, strcspn(b.data, "+"));
    int order = compare_loosely(str_slice(a, 0, i), str_slice(b, 0, j), true);
    return order                   ? order
           : left.len && right.len ? compare_loosely(left, right, false)
                                   : !left.len - !right.len;
}

static struct value *run_version(struct render *r, const struct call *c) {
    static const struct {
        const char *names;
        bool holds[3]; /* If older, the same, and newer. */
    } operators[] = {{" == = eq ", {0, 1, 0}}, {" != <> ne ", {1, 0, 1}}, {" < lt ", {1, 0, 0}},
                     {" <= le ", {1, 1, 0}},   {" > gt ", {0, 0, 1}},     {" >= ge ", {0, 1, 1}}};
    struct str a = jinja_text(r, c->self), b = jinja_text(r, c->arg[0]);
    struct str type = jinja_str_or(r, c->arg[3], jinja_truth(r, c->arg[2]) ? "strict" : "loose");
    if (!a.len || !b.len)
        jinja_fail(r, "a version cannot be empty");
    if (!strstr(" loose strict semver semantic ", arena_printf(r->arena, " %s ", type.data)))
        jinja_fail(r, "version_type is loose, strict or semver");
    int order = str_is(type, "loose") ? compare_loosely(a, b, false) : compare_strictly(a, b);
    const char *name = arena_printf(r->arena, " %s ", jinja_str_or(r, c->arg[1], "eq").data);
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (strstr(operators[i].names, name))
            return jinja_bool(operators[i].holds[1 + (order > 0) - (order < 0)]);
    jinja_fail(r, "there is no operator%s", name);
}

static struct value *run_regex(struct render *r, const struct call *c) {
    int mode = value_is_text(c->arg[3], "match")       ? REGEX_MATCH
               : value_is_text(c->arg[3], "fullmatch") ? REGEX_FULLMATCH
                                                       : c->variant;
    struct regex *regex = jinja_pattern(r, c->arg[0], c->arg[1], c->arg[2]);
    return jinja_bool(jinja_matches(r, regex, jinja_text(r, c->self), mode));
}

/* The variant asks for a superset. */
static struct value *run_subset(struct render *r, const struct call *c) {
    struct value *small = jinja_items(r, c->variant ? c->arg[0] : c->self);
    struct value *large = jinja_items(r, c->variant ? c->self : c->arg[0]);
    return jinja_bool(
        !playbook_reuse(r, jinja_set_filters, "difference", small, large, NULL)->list.len);
}

static struct value *run_contains(struct render *r, const struct call *c) {
    return jinja_bool(jinja_compare(r, OP_IN, c->arg[0], c->self));
}

/* The variant is the truth that settles it: true for `any`. */
static struct value *run_quantifier(struct render *r, const struct call *c) {
    const struct value *items = jinja_items(r, c->self);
    for (size_t i = 0; i < items->list.len; i++)
        if (jinja_truth(r, items->list.items[i]) == c->variant)
            return jinja_bool(c->variant);
    return jinja_bool(!c->variant);
}

static struct value *run_truthy(struct render *r, const struct call *c) {
    bool truth = jinja_truth(r, c->self);
    if (truth && jinja_truth(r, c->arg[0]) && c->self->type == VALUE_STR)
        truth =
            !strcasestr(" n no off 0 false f ", arena_printf(r->arena, " %s ", c->self->str.data));
    return jinja_bool(truth == c->variant);
}

static struct value *run_nan(UNUSED struct render *r, const struct call *c) {
    return jinja_bool(c->self->type == VALUE_FLOAT && isnan(c->self->real));
}

static struct value *run_absolute(struct render *r, const struct call *c) {
    return jinja_bool(*jinja_need_str(r, c->self).data == '/');
}

/* The variant is the type that the path must have, if any. */
static struct value *run_exists(struct render *r, const struct call *c) {
    struct stat status;
    mode_t type = (mode_t)c->variant;
    return jinja_bool((type == S_IFLNK ? lstat : stat)(jinja_need_str(r, c->self).data, &status) ==
                          0 &&
                      (!type || (status.st_mode & S_IFMT) == type));
}

#define VERSION(name)                                                                              \
    { name, run_version, {"version", "operator", "strict", "version_type"}, .required = 1 }
#define PATTERN(name, mode)                                                                        \
    { name, run_regex, {"pattern", "ignorecase", "multiline", "match_type"}, 1, .variant = (mode) }

const struct builtin playbook_common_tests[] = {
    {"abs", .run = run_absolute},
    {"all", run_quantifier, .variant = false},
    {"any", run_quantifier, .variant = true},
    {"change", run_outcome, .variant = CHANGED},
    {"changed", run_outcome, .variant = CHANGED},
    {"contains", run_contains, {"value"}, .required = 1},
    {"directory", run_exists, .variant = S_IFDIR},
    {"exists", .run = run_exists},
    {"failed", run_outcome, .variant = FAILED},
    {"failure", run_outcome, .variant = FAILED},
    {"falsy", run_truthy, {"convert_bool"}, .variant = false},
    {"file", run_exists, .variant = S_IFREG},
    {"finished", run_outcome, .variant = FINISHED},
    {"issubset", run_subset, {"b"}, 1, .variant = false},
    {"issuperset", run_subset, {"b"}, 1, .variant = true},
    {"link", run_exists, .variant = S_IFLNK},
    PATTERN("match", REGEX_MATCH),
    {"nan", .run = run_nan},
    {"reachable", run_outcome, .variant = UNREACHABLE | NEGATED},
    PATTERN("regex", REGEX_SEARCH),
    PATTERN("search", REGEX_SEARCH),
    {"skip", run_outcome, .variant = SKIPPED},
    {"skipped", run_outcome, .variant = SKIPPED},
    {"started", run_outcome, .variant = STARTED},
    {"subset", run_subset, {"b"}, 1, .variant = false},
    {"succeeded", run_outcome, .variant = FAILED | NEGATED},
    {"success", run_outcome, .variant = FAILED | NEGATED},
    {"successful", run_outcome, .variant = FAILED | NEGATED},
    {"superset", run_subset, {"b"}, 1, .variant = true},
    {"truthy", run_truthy, {"convert_bool"}, .variant = true},
    {"unreachable", run_outcome, .variant = UNREACHABLE},
    VERSION("version"),
    VERSION("version_compare"),
    {0},
};
