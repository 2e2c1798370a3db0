/* Shell-style patterns over text, as Python's fnmatch has them: `*`, `?`, `[a-z]` and `[!a-z]`.
 * A backslash, a slash and a leading dot are ordinary characters. Text is UTF-8. */
#pragma once
#include <stdbool.h>

bool glob_has_wildcard(const char *pattern);
bool glob_matches(const char *pattern, const char *text);
bool glob_matches_any_case(const char *pattern, const char *text);
