#include "agent/fs/mode.h"

#include "agent/fs/attrs.h"

#include <stdlib.h>
#include <string.h>

static mode_t bits_of_class(char class) {
    return class == 'u' ? 04700 : class == 'g' ? 02070 : class == 'o' ? 01007 : 07777;
}

static mode_t bits_of_right(char right, mode_t present) {
    static const char letters[] = "rwxst";
    static const mode_t bits[] = {0444, 0222, 0111, 06000, 01000};
    if (right == 'X')
        return S_ISDIR(present) || present & 0111 ? 0111 : 0;
    if (strchr(letters, right))
        return bits[strchr(letters, right) - letters];
    return 0111 * (present >> (right == 'u' ? 6 : right == 'g' ? 3 : 0) & 7);
}

/* Returns what follows the clause, or NULL if there is none. */
static const char *apply_clause(const char *at, mode_t *mode) {
    mode_t classes = 0;
    for (; *at && strchr("ugoa", *at); at++)
        classes |= bits_of_class(*at);
    mode_t allowed = classes ?: attrs_masked(ALLPERMS);
    classes = classes ?: ALLPERMS;
    const char *start = at;
    while (*at && strchr("+-=", *at)) {
        char operation = *at++;
        mode_t rights = 0;
        for (; *at && strchr("rwxXstugo", *at); at++)
            rights |= bits_of_right(*at, *mode) & allowed;
        *mode &= ~(operation == '=' ? classes : rights);
        *mode |= operation == '-' ? 0 : rights;
    }
    return at > start ? at : NULL;
}

int mode_from_text(const char *text, mode_t present, struct error *err) {
    size_t len = strlen(text);
    if (len && strspn(text, "01234567") == len && strtol(text, NULL, 8) <= 07777)
        return (int)strtol(text, NULL, 8);
    for (const char *at = text; (at = apply_clause(at, &present)) && (!*at || *at == ','); at++)
        if (!*at)
            return (int)(present & 07777);
    return error_set(err, "'%s' is not a mode, such as 0644 or u=rw,go=r", text);
}
