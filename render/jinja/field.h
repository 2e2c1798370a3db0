/* One value laid out in a field of text: the part that `%` and str.format share. */
#pragma once
#include "render/jinja/python.h"

struct field {
    struct str fill;
    char align;    /* One of < > ^ =, or 0 for the type's own. */
    char sign;     /* + or a space to mark numbers that are not negative, or 0. */
    char grouping; /* , or _ between thousands, or 0. */
    char type;     /* As in printf, or 0. */
    bool alternate;
    int64_t width;
    int64_t precision; /* -1 for none. */
};

void jinja_field_text(struct render *r, const struct field *field, struct str text);
/* For the types b, c, d, o, x and X. `precision` is the least number of digits. */
void jinja_field_integer(struct render *r, const struct field *field, int64_t integer);
/* For the types e, f, g, their capitals, % and 0. */
void jinja_field_real(struct render *r, const struct field *field, double real);
