#include "cli/sheet.h"

#include "base/hostrange.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    CELL_MAX_WIDTH = 60,
    GAP = 2,
};

static size_t width_of(struct str text) {
    size_t width = 0;
    for (; text.len; width++)
        utf8_next(&text);
    return width;
}

static void add(struct sheet *sheet, struct cell cell) {
    sheet->cells = arena_grow(sheet->arena, sheet->cells, sheet->len, &sheet->cap, sizeof cell);
    sheet->cells[sheet->len++] = cell;
}

void sheet_add_text(struct sheet *sheet, struct str text) {
    CLEANUP(buf_free) struct buf harmless = {0};
    utf8_add_harmless(&harmless, text, "");
    struct str rest = buf_str(&harmless);
    if (width_of(rest) > CELL_MAX_WIDTH) {
        for (size_t i = 0; i < CELL_MAX_WIDTH - strlen("..."); i++)
            utf8_next(&rest);
        harmless.len -= rest.len;
        buf_add_text(&harmless, "...");
    }
    add(sheet, (struct cell){.text = arena_str(sheet->arena, buf_str(&harmless)).data});
}

void sheet_add_number(struct sheet *sheet, int64_t number, enum color unless_zero) {
    add(sheet, (struct cell){arena_printf(sheet->arena, "%" PRId64, number),
                             number ? unless_zero : COLOR_NONE, true});
}

void sheet_add_number_heading(struct sheet *sheet, const char *text) {
    add(sheet, (struct cell){text, .is_number = true});
}

static void measure(struct sheet *sheet) {
    sheet->widths = arena_array(sheet->arena, sheet->columns, sizeof *sheet->widths);
    for (size_t i = 0; i < sheet->len; i++) {
        size_t width = width_of(str_of(sheet->cells[i].text));
        sheet->widths[i % sheet->columns] = MAX(sheet->widths[i % sheet->columns], width);
    }
}

void sheet_print_row(struct sheet *sheet, size_t row, struct output *out) {
    if (!sheet->widths)
        measure(sheet);
    for (size_t i = 0, owed = 0; i < sheet->columns; i++) {
        const struct cell *cell = &sheet->cells[row * sheet->columns + i];
        size_t spare = sheet->widths[i] - width_of(str_of(cell->text));
        buf_repeat(&out->text, ' ', owed + (cell->is_number ? spare : 0));
        if (cell->color)
            output_color(out, cell->color);
        buf_add_text(&out->text, cell->text);
        if (cell->color)
            output_color(out, COLOR_NONE);
        owed = GAP + (cell->is_number ? 0 : spare);
    }
    buf_add_char(&out->text, '\n');
}

void sheet_print(struct sheet *sheet, struct output *out) {
    for (size_t row = 0; row < sheet->len / sheet->columns; row++)
        sheet_print_row(sheet, row, out);
}

/* How much of `text` goes on a line: up to the last comma that fits, or else the first. */
static size_t fitting(struct str text, size_t room) {
    size_t cut = text.len;
    for (size_t i = 0; text.len > room && i < text.len && (i < room || cut == text.len); i++)
        if (text.data[i] == ',')
            cut = i + 1;
    return cut;
}

bool sheet_print_names(struct output *out, const struct value *names, size_t indent,
                       size_t max_lines) {
    CLEANUP(freep) struct str *texts = xcalloc(names->list.len + 1, sizeof *texts);
    CLEANUP(buf_free) struct buf folded = {0};
    for (size_t i = 0; i < names->list.len; i++)
        texts[i] = names->list.items[i]->str;
    hostrange_fold(&folded, texts, names->list.len);
    size_t room = output_columns(out) - indent - 1;
    struct str rest = buf_str(&folded);
    for (size_t lines = 0; rest.len && lines < max_lines; lines++) {
        size_t len = fitting(rest, room);
        buf_repeat(&out->text, ' ', indent);
        output_add_text(out, str_slice(rest, 0, len));
        buf_add_char(&out->text, '\n');
        rest = str_slice(rest, len, rest.len);
    }
    return !rest.len;
}

bool sheet_is_wanted(struct output *out) {
    if (out->options.format && strcmp(out->options.format, "table") != 0)
        return false;
    out->options.format = NULL;
    return true;
}
