#include "base/glob.h"

#include "base/utf8_locale.h"

#include <fnmatch.h>
#include <string.h>

bool glob_has_wildcard(const char *pattern) {
    return strpbrk(pattern, "*?[") != NULL;
}

static bool is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

/* fnmatch takes its idea of a character from the locale. Loading one reads a file, so that waits
 * for the first text that needs it. */
static bool matches(const char *pattern, const char *text, int flags) {
    flags |= FNM_NOESCAPE;
    if (is_ascii(pattern) && is_ascii(text))
        return fnmatch(pattern, text, flags) == 0;
    locale_t before = uselocale(utf8_locale());
    bool matched = fnmatch(pattern, text, flags) == 0;
    uselocale(before);
    return matched;
}

bool glob_matches(const char *pattern, const char *text) {
    return matches(pattern, text, 0);
}

bool glob_matches_any_case(const char *pattern, const char *text) {
    return matches(pattern, text, FNM_CASEFOLD);
}
