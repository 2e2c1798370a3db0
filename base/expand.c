#include "base/expand.h"

#include "base/buf.h"

#include <ctype.h>
#include <stdlib.h>

const char *expand_variables(struct arena *arena, const char *text) {
    CLEANUP(buf_free) struct buf out = {0};
    for (const char *dollar; (dollar = strchr(text, '$'));) {
        bool braced = dollar[1] == '{';
        const char *start = dollar + 1 + braced, *end = start;
        while (isalnum((unsigned char)*end) || *end == '_')
            end++;
        CLEANUP(freep) char *name = str_dup(str_bytes(start, (size_t)(end - start)));
        const char *value = braced && *end != '}' ? NULL : getenv(name);
        buf_add(&out, str_bytes(text, (size_t)(dollar - text)));
        buf_add_text(&out, value ?: "$");
        text = value ? end + braced : dollar + 1;
    }
    buf_add_text(&out, text);
    return arena_str(arena, buf_str(&out)).data;
}
