#include "agent/system/pkg_version.h"

#include "base/glob.h"

#include <ctype.h>

static int first_of(struct str s) {
    return s.len ? (unsigned char)s.data[0] : 0;
}

static struct str take_while(struct str *rest, int (*belongs)(int)) {
    size_t len = 0;
    while (len < rest->len && belongs((unsigned char)rest->data[len]))
        len++;
    struct str taken = str_slice(*rest, 0, len);
    *rest = str_slice(*rest, len, rest->len);
    return taken;
}

static void drop_one(struct str *rest) {
    *rest = str_slice(*rest, rest->len > 0, rest->len);
}

static int is_zero(int c) {
    return c == '0';
}

/* Takes the digits from the front of each, which may be too many for an integer. */
static int compare_numbers(struct str *a, struct str *b) {
    take_while(a, is_zero);
    take_while(b, is_zero);
    struct str left = take_while(a, isdigit), right = take_while(b, isdigit);
    return left.len == right.len ? str_compare(left, right) : left.len < right.len ? -1 : 1;
}

struct str pkg_version_without_epoch(struct str version) {
    struct str rest = version;
    take_while(&rest, isdigit);
    return first_of(rest) == ':' ? str_slice(rest, 1, rest.len) : version;
}

struct parts {
    struct str epoch, upstream, release;
};

static struct parts split(struct str version) {
    struct str rest = pkg_version_without_epoch(version);
    struct parts parts = {str_slice(version, 0, version.len - rest.len), rest, STR("")};
    const char *dash = rest.len ? memrchr(rest.data, '-', rest.len) : NULL;
    if (dash) {
        parts.upstream.len = (size_t)(dash - rest.data);
        parts.release = str_slice(rest, parts.upstream.len + 1, rest.len);
    }
    return parts;
}

/* A tilde comes before the end of the text, letters after it, and then all else. */
static int deb_weight(int c) {
    return c == '~' ? -1 : !c || isdigit(c) ? 0 : isalpha(c) ? c : c + 256;
}

static int compare_deb_part(struct str a, struct str b) {
    int order = 0;
    while (!order && (a.len || b.len)) {
        int left = deb_weight(first_of(a)), right = deb_weight(first_of(b));
        if (!left && !right && (isdigit(first_of(a)) || isdigit(first_of(b)))) {
            order = compare_numbers(&a, &b);
            continue;
        }
        order = left - right;
        drop_one(&a);
        drop_one(&b);
    }
    return order;
}

int pkg_version_compare_deb(struct str a, struct str b) {
    struct parts left = split(a), right = split(b);
    int order = compare_numbers(&left.epoch, &right.epoch);
    order = order ? order : compare_deb_part(left.upstream, right.upstream);
    return order ? order : compare_deb_part(left.release, right.release);
}

static int is_rpm_separator(int c) {
    return !isalnum(c) && c != '~' && c != '^';
}

/* The kinds of segment, from oldest to newest. */
enum rpm_rank {
    RPM_TILDE,
    RPM_END,
    RPM_CARET,
    RPM_LETTERS,
    RPM_DIGITS,
};

static enum rpm_rank next_rpm_rank(struct str *rest) {
    take_while(rest, is_rpm_separator);
    int c = first_of(*rest);
    if (c == '~' || c == '^')
        return c == '~' ? RPM_TILDE : RPM_CARET;
    return !c ? RPM_END : isdigit(c) ? RPM_DIGITS : RPM_LETTERS;
}

static int compare_rpm_part(struct str a, struct str b) {
    int order = 0;
    while (!order) {
        enum rpm_rank left = next_rpm_rank(&a), right = next_rpm_rank(&b);
        if (left != right || left == RPM_END)
            return (int)left - (int)right;
        if (left == RPM_DIGITS) {
            order = compare_numbers(&a, &b);
        } else if (left == RPM_LETTERS) {
            order = str_compare(take_while(&a, isalpha), take_while(&b, isalpha));
        } else {
            drop_one(&a);
            drop_one(&b);
        }
    }
    return order;
}

int pkg_version_compare_rpm(struct str a, struct str b) {
    struct parts left = split(a), right = split(b);
    int order = compare_numbers(&left.epoch, &right.epoch);
    order = order ? order : compare_rpm_part(left.upstream, right.upstream);
    if (order || !left.release.len || !right.release.len)
        return order;
    return compare_rpm_part(left.release, right.release);
}

struct condition {
    bool older, same, newer; /* Which versions it lets through. */
    struct str version;
};

static int is_operator(int c) {
    return c && strchr("<>=!", c);
}

static bool parse_condition(struct str text, struct condition *condition) {
    static const struct {
        const char *text;
        bool older, same, newer;
    } operators[] = {{"", 0, 1, 0},  {"=", 0, 1, 0},  {"==", 0, 1, 0}, {"!=", 1, 0, 1},
                     {"<", 1, 0, 0}, {"<=", 1, 1, 0}, {">", 0, 0, 1},  {">=", 0, 1, 1}};
    text = str_trim(text);
    struct str sign = take_while(&text, is_operator);
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (str_is(sign, operators[i].text)) {
            *condition = (struct condition){operators[i].older, operators[i].same,
                                            operators[i].newer, str_trim(text)};
            return text.len && str_find(condition->version, STR(" ")) < 0;
        }
    return false;
}

int pkg_version_check(struct str conditions, struct error *err) {
    struct condition condition;
    for (struct str rest = conditions, text; str_next_field(&rest, ',', &text);)
        if (!parse_condition(text, &condition))
            return error_set(err, "'%.*s' is not a version, or conditions such as '>=1.2, <2'",
                             STR_ARG(conditions));
    return 0;
}

static bool passes(pkg_version_order *compare, struct str version, struct condition condition,
                   enum pkg_epochs epochs) {
    struct str bare = pkg_version_without_epoch(condition.version);
    if (epochs == PKG_EPOCHS_NEVER ||
        (epochs == PKG_EPOCHS_IF_GIVEN && bare.len == condition.version.len)) {
        version = pkg_version_without_epoch(version);
        condition.version = bare;
    }
    CLEANUP(freep) char *pattern = str_dup(condition.version), *text = str_dup(version);
    bool wild = glob_has_wildcard(pattern);
    int order = wild && glob_matches(pattern, text) ? 0 : compare(version, condition.version);
    if (wild && !order && !glob_matches(pattern, text))
        order = -1; /* rpm's order skips the star. */
    return order < 0 ? condition.older : order > 0 ? condition.newer : condition.same;
}

bool pkg_version_meets(pkg_version_order *compare, struct str version, struct str conditions,
                       enum pkg_epochs epochs, bool or_newer) {
    or_newer = or_newer && str_find(conditions, STR(",")) < 0;
    struct condition condition;
    for (struct str text; str_next_field(&conditions, ',', &text);) {
        if (!parse_condition(text, &condition))
            return false;
        condition.newer = condition.newer || (or_newer && !condition.older);
        if (!passes(compare, version, condition, epochs))
            return false;
    }
    return true;
}
