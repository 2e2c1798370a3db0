#include "cli/sheet.h"

#include "base/hostrange.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#define ELLIPSIS "..."

enum {
    COLUMN_MIN_WIDTH = 12,
    COLUMN_MAX_WIDTH = 256,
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
    add(sheet, (struct cell){.text = arena_str(sheet->arena, buf_str(&harmless)).data});
}

void sheet_add_number(struct sheet *sheet, int64_t number, enum color unless_zero) {
    add(sheet, (struct cell){arena_printf(sheet->arena, "%" PRId64, number),
                             number ? unless_zero : COLOR_NONE, true});
}

void sheet_add_number_heading(struct sheet *sheet, const char *text) {
    add(sheet, (struct cell){text, .is_number = true});
}

/* At a terminal, the widest columns give way until a row fits. */
static void measure(struct sheet *sheet, const struct output *out) {
    size_t *widths = sheet->widths = arena_array(sheet->arena, sheet->columns, sizeof *widths);
    for (size_t i = 0; i < sheet->len; i++) {
        size_t width = width_of(str_of(sheet->cells[i].text));
        widths[i % sheet->columns] = MAX(widths[i % sheet->columns], MIN(width, COLUMN_MAX_WIDTH));
    }
    for (size_t room = isatty(out->fd) ? output_columns(out) : SIZE_MAX;;) {
        size_t total = 0, *widest = widths;
        for (size_t i = 0; i < sheet->columns; i++) {
            total += widths[i] + (i ? GAP : 0);
            widest = widths[i] > *widest ? &widths[i] : widest;
        }
        if (total <= room || *widest <= COLUMN_MIN_WIDTH)
            return;
        --*widest;
    }
}

static void add_within(struct buf *line, struct str text, size_t width) {
    struct str rest = text;
    if (width_of(text) <= width) {
        buf_add(line, text);
        return;
    }
    for (size_t i = strlen(ELLIPSIS); i < width; i++)
        utf8_next(&rest);
    buf_add(line, str_slice(text, 0, text.len - rest.len));
    buf_add_text(line, ELLIPSIS);
}

void sheet_print_row(struct sheet *sheet, size_t row, struct output *out) {
    if (!sheet->widths)
        measure(sheet, out);
    for (size_t i = 0, owed = 0; i < sheet->columns; i++) {
        const struct cell *cell = &sheet->cells[row * sheet->columns + i];
        size_t width = width_of(str_of(cell->text));
        size_t spare = sheet->widths[i] - MIN(width, sheet->widths[i]);
        buf_repeat(&out->text, ' ', owed + (cell->is_number ? spare : 0));
        if (cell->color)
            output_color(out, cell->color);
        add_within(&out->text, str_of(cell->text), sheet->widths[i]);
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
