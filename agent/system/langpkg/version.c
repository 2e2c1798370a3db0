/* Versions as pip, npm and gem have them: numbers with dots between, and perhaps a suffix. */
#include "agent/system/langpkg/langpkg.h"
#include "agent/system/pkg_version.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_NUMBERS 8

struct version {
    unsigned long long numbers[MAX_NUMBERS]; /* Those not given are 0. */
    size_t len;
    struct str suffix; /* Such as "rc1" or "*", without a local part such as "+cpu". */
};

static struct version read_version(struct str text) {
    struct version version = {0};
    size_t at = text.len && *text.data == 'v';
    while (version.len < MAX_NUMBERS && at < text.len && isdigit((unsigned char)text.data[at])) {
        char *end;
        version.numbers[version.len++] = strtoull(text.data + at, &end, 10);
        at = (size_t)(end - text.data);
        at += at < text.len && *end == '.';
    }
    struct str rest = str_slice(text, at + (at < text.len && text.data[at] == '-'), text.len);
    str_next_field(&rest, '+', &version.suffix);
    return version;
}

static int compare_numbers(const struct version *a, const struct version *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (a->numbers[i] != b->numbers[i])
            return a->numbers[i] < b->numbers[i] ? -1 : 1;
    return 0;
}

/* 1.0.dev1 < 1.0rc1 < 1.0 < 1.0.post1 */
static int stage_of(struct str suffix) {
    if (str_starts_with(suffix, STR("post")))
        return 1;
    return str_starts_with(suffix, STR("dev")) ? -2 : suffix.len ? -1 : 0;
}

static int compare(const struct version *a, const struct version *b) {
    int order = compare_numbers(a, b, MAX_NUMBERS);
    order = order ? order : stage_of(a->suffix) - stage_of(b->suffix);
    return order || !a->suffix.len ? order : pkg_version_compare_deb(a->suffix, b->suffix);
}

/* How many leading numbers an operator such as "~>" holds fixed, or 0 for any other. */
static size_t fixed_by(struct str sign, const struct version *limit) {
    if (str_is(sign, "~=") || str_is(sign, "~>"))
        return limit->len > 1 ? limit->len - 1 : 1;
    if (str_is(sign, "~"))
        return limit->len > 1 ? 2 : 1;
    if (!str_is(sign, "^"))
        return 0;
    size_t fixed = 1;
    while (fixed < limit->len && !limit->numbers[fixed - 1])
        fixed++;
    return fixed;
}

static bool passes(const struct version *have, struct str sign, struct str text, bool npm_ranges) {
    struct version limit = read_version(text);
    bool is_wild = limit.suffix.len && strchr("*xX", *limit.suffix.data);
    if (!limit.len && !is_wild)
        return false;
    bool is_partial = is_wild || (npm_ranges && limit.len < 3);
    int order = is_partial ? compare_numbers(have, &limit, limit.len) : compare(have, &limit);
    size_t fixed = fixed_by(sign, &limit);
    if (fixed)
        return order >= 0 && compare_numbers(have, &limit, fixed) == 0;
    if (str_is(sign, "!="))
        return order != 0;
    if (order == 0)
        return !sign.len || str_ends_with(sign, STR("="));
    return str_starts_with(sign, order < 0 ? STR("<") : STR(">"));
}

static struct str take(const char **text, size_t len) {
    struct str taken = str_bytes(*text, len);
    *text += len;
    *text += strspn(*text, " \t,");
    return taken;
}

bool langpkg_meets(const char *version, const char *conditions, bool npm_ranges) {
    struct version have = read_version(str_of(version));
    bool met = true;
    for (take(&conditions, 0); *conditions;) {
        if (*conditions == '|') {
            if (met)
                return true;
            take(&conditions, strspn(conditions, "|"));
            met = true;
        }
        struct str sign = take(&conditions, strspn(conditions, "<>=!~^"));
        struct str limit = take(&conditions, strcspn(conditions, " \t,|"));
        met = met && passes(&have, sign, limit, npm_ranges);
    }
    return met;
}
