#include "render/jinja/path.h"

struct value *jinja_normal_path(struct render *r, struct str path) {
    size_t start = r->out.len, removable = 0;
    bool absolute = str_starts_with(path, STR("/"));
    jinja_emit(r, absolute ? STR("/") : STR(""));
    size_t root = r->out.len;
    for (struct str part; str_next_field(&path, '/', &part);) {
        bool up = str_is(part, "..");
        if (up && removable) {
            while (--r->out.len > root && r->out.data[r->out.len] != '/')
                continue;
            removable--;
        } else if (part.len && !str_is(part, ".") && !(up && absolute)) {
            jinja_emit(r, r->out.len > root ? STR("/") : STR(""));
            jinja_emit(r, part);
            removable += !up;
        }
    }
    jinja_emit(r, r->out.len == start ? STR(".") : STR(""));
    return jinja_take(r, start);
}
