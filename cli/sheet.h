/* Tables and lists of names, for a terminal. */
#pragma once
#include "cli/output.h"

struct cell {
    const char *text; /* Harmless already. */
    enum color color;
    bool is_number; /* Set to the right. */
};

/* Set the first two, and zero the rest. */
struct sheet {
    struct arena *arena;
    size_t columns;
    struct cell *cells; /* Row by row. */
    size_t len, cap;
    size_t *widths;
};

/* These add the next cell. Text may be untrusted, and is cut if it does not fit. */
void sheet_add_text(struct sheet *sheet, struct str text);
void sheet_add_number(struct sheet *sheet, int64_t number, enum color unless_zero);
void sheet_add_number_heading(struct sheet *sheet, const char *text);
/* Prints one row, lined up with the others. Finds the widths on the first. */
void sheet_print_row(struct sheet *sheet, size_t row, struct output *out);
void sheet_print(struct sheet *sheet, struct output *out);

/* Prints a list of names folded into ranges, on indented lines that fit the terminal. Past
 * `max_lines`, the rest are left out, and this returns false. */
bool sheet_print_names(struct output *out, const struct value *names, size_t indent,
                       size_t max_lines);
/* Whether --out asks for a table, as it does by default. If so, no outputter is left chosen. */
bool sheet_is_wanted(struct output *out);
