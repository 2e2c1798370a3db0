#include "agent/playbook/mode.h"

#include "agent/fs/mode.h"

int mode_resolve(const struct value *mode, mode_t current, struct error *err) {
    if (mode->type == VALUE_INT && mode->integer >= 0 && mode->integer <= ALLPERMS)
        return (int)mode->integer;
    if (mode->type != VALUE_STR)
        return error_set(err, "the mode must be text, or a number up to 07777");
    const char *at = mode->str.data + (str_starts_with(mode->str, STR("0o")) ? 2 : 0);
    int bits = mode_from_text(at, current, err);
    if (bits >= 0)
        return bits;
    return error_set(err, "the mode '%s' is neither octal nor like u=rw,go=r", mode->str.data);
}
