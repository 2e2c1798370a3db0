#include "agent/playbook/mode.h"

#include "agent/fs/attrs.h"

#include <stdlib.h>

/* The union of the `bits` of the `letters` that `*at` starts with, which it moves past. */
static mode_t take_letters(const char **at, const char *letters, const mode_t *bits) {
    mode_t all = 0;
    for (const char *found; **at && (found = strchr(letters, **at)); ++*at)
        all |= bits[found - letters];
    return all;
}

static bool apply_clause(const char **at, mode_t *mode) {
    mode_t who = take_letters(at, "ugoa", (const mode_t[]){04700, 02070, 01007, 07777});
    const char *start = *at;
    while (**at && strchr("+-=", **at)) {
        char operation = *(*at)++;
        mode_t searchable = S_ISDIR(*mode) || *mode & 0111 ? 0111 : 0;
        mode_t bits = take_letters(at, "rwxXstugo",
                                   (const mode_t[]){0444, 0222, 0111, searchable, 06000, 01000,
                                                    (*mode >> 6 & 7) * 0111,
                                                    (*mode >> 3 & 7) * 0111, (*mode & 7) * 0111});
        bits &= who ?: attrs_masked(ALLPERMS);
        if (operation == '=')
            *mode &= ~(who ?: ALLPERMS);
        *mode = operation == '-' ? *mode & ~bits : *mode | bits;
    }
    return *at != start;
}

int mode_resolve(const struct value *mode, mode_t current, struct error *err) {
    if (mode->type == VALUE_INT && mode->integer >= 0 && mode->integer <= ALLPERMS)
        return (int)mode->integer;
    if (mode->type != VALUE_STR)
        return error_set(err, "the mode must be text, or a number up to 07777");
    const char *at = mode->str.data + (str_starts_with(mode->str, STR("0o")) ? 2 : 0);
    if (*at && !at[strspn(at, "01234567")] && strtoul(at, NULL, 8) <= ALLPERMS)
        return (int)strtoul(at, NULL, 8);
    while (apply_clause(&at, &current)) {
        if (!*at)
            return (int)(current & ALLPERMS);
        if (*at++ != ',')
            break;
    }
    return error_set(err, "the mode '%s' is neither octal nor like u=rw,go=r", mode->str.data);
}
