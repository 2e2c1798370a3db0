#include "agent/fs/diff.h"

#include "agent/fs/align.h"
#include "agent/fs/lines.h"
#include "base/file.h"
#include "base/table.h"
#include "base/utf8.h"

#include <errno.h>
#include <unistd.h>

enum {
    CONTEXT = 3,
    SNIFFED_BYTES = 512
};

struct symbol {
    struct str line;
    int32_t number;
};

struct side {
    struct str *lines;
    struct align_sequence sequence;
};

/* Lines `a` up to `a_end` give way to lines `b` up to `b_end`. */
struct change {
    int32_t a, a_end, b, b_end;
};

struct changes {
    struct change *items;
    size_t len, cap;
};

static struct str symbol_line(const void *item) {
    return ((const struct symbol *)item)->line;
}

static struct side split(struct arena *arena, struct table *symbols, struct str text) {
    size_t count = 0;
    for (struct str rest = text, line; lines_next(&rest, &line);)
        count++;
    struct str *lines = arena_array(arena, count, sizeof *lines);
    int32_t *numbers = arena_array(arena, count, sizeof *numbers);
    for (size_t i = 0; lines_next(&text, &lines[i]); i++) {
        struct symbol *symbol = table_find(symbols, lines[i]);
        if (!symbol) {
            symbol = arena_alloc(arena, sizeof *symbol);
            *symbol = (struct symbol){lines[i], (int32_t)symbols->len};
            table_add(symbols, symbol);
        }
        numbers[i] = symbol->number;
    }
    return (struct side){lines, {numbers, (int32_t)count}};
}

static struct changes list_changes(struct arena *arena, const int32_t *partners, int32_t a_len,
                                   int32_t b_len) {
    struct changes changes = {0};
    for (int32_t i = 0, a = 0, b = 0; i <= a_len; i++) {
        int32_t j = i == a_len ? b_len : partners[i];
        if (j < 0)
            continue;
        if (i > a || j > b) {
            changes.items =
                arena_grow(arena, changes.items, changes.len, &changes.cap, sizeof *changes.items);
            changes.items[changes.len++] = (struct change){a, i, b, j};
        }
        a = i + 1;
        b = j + 1;
    }
    return changes;
}

static void add_range(struct buf *out, char sign, int32_t from, int32_t to) {
    buf_printf(out, " %c%d", sign, from + (to > from));
    if (to - from != 1)
        buf_printf(out, ",%d", to - from);
}

static void add_lines(struct buf *out, char sign, const struct side *side, int32_t from,
                      int32_t to) {
    for (int32_t i = from; i < to; i++) {
        buf_add_char(out, sign);
        buf_add(out, side->lines[i]);
    }
}

static void add_hunk(struct buf *out, const struct side *a, const struct side *b,
                     const struct change *first, const struct change *last) {
    int32_t lead = first->a < CONTEXT ? first->a : CONTEXT;
    int32_t left = a->sequence.len - last->a_end, trail = left < CONTEXT ? left : CONTEXT;
    buf_add_text(out, "@@");
    add_range(out, '-', first->a - lead, last->a_end + trail);
    add_range(out, '+', first->b - lead, last->b_end + trail);
    buf_add_text(out, " @@\n");
    int32_t done = first->a - lead;
    for (const struct change *change = first; change <= last; change++) {
        add_lines(out, ' ', a, done, change->a);
        add_lines(out, '-', a, change->a, change->a_end);
        add_lines(out, '+', b, change->b, change->b_end);
        done = change->a_end;
    }
    add_lines(out, ' ', a, done, done + trail);
}

void diff_add(struct buf *out, struct str before, struct str after) {
    if (str_equal(before, after))
        return;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(table_free) struct table symbols = {.key_of = symbol_line};
    struct side a = split(arena, &symbols, before), b = split(arena, &symbols, after);
    const int32_t *partners = align(arena, a.sequence, b.sequence, (int32_t)symbols.len);
    struct changes changes = list_changes(arena, partners, a.sequence.len, b.sequence.len);
    buf_add_text(out, DIFF_HEAD);
    for (size_t first = 0, i = 0; i < changes.len; i++) {
        if (i + 1 == changes.len || changes.items[i + 1].a - changes.items[i].a_end > 2 * CONTEXT) {
            add_hunk(out, &a, &b, &changes.items[first], &changes.items[i]);
            first = i + 1;
        }
    }
}

bool diff_is_text(struct str content) {
    struct str head =
        str_slice(content, 0, content.len < SNIFFED_BYTES ? content.len : SNIFFED_BYTES);
    size_t invalid = 0;
    for (struct str rest = head; rest.len;) {
        int32_t c = utf8_next(&rest);
        if (c == 0)
            return false;
        invalid += c == UTF8_INVALID;
    }
    return invalid * 10 <= head.len * 3; /* Latin-1 has a few. */
}

struct value *diff_value(struct arena *arena, struct str before, struct str after, bool show) {
    if (!show)
        return value_text(arena, "<show_changes=False>");
    bool was_text = diff_is_text(before), is_text = diff_is_text(after);
    if (!was_text || !is_text)
        return value_text(arena, was_text  ? "Replace text file with binary file"
                                 : is_text ? "Replace binary file with text file"
                                           : "Replace binary file");
    if (before.len > DIFF_MAX_BYTES || after.len > DIFF_MAX_BYTES)
        return value_text(arena, "Replace large file");
    CLEANUP(buf_free) struct buf out = {0};
    diff_add(&out, before, after);
    return value_str(arena, buf_str(&out));
}

int diff_read(int fd, struct buf *out, struct error *err) {
    if (lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, "seeking");
    return file_read_fd(fd, DIFF_MAX_BYTES, out, err) < 0 && err->code != EFBIG ? -1 : 0;
}
