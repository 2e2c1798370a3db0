#include "base/hostrange.h"

#include "base/glob.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_DIGITS = 18,
    MAX_EXPANDED_BYTES = 256 << 20,
};

/* A text, parted at a number or at a range's brackets. */
struct parts {
    struct str before, middle, after;
};

struct span {
    int64_t first, last;
    int width;
};

static size_t count_digits(struct str text) {
    size_t count = 0;
    while (count < text.len && isdigit((unsigned char)text.data[count]))
        count++;
    return count;
}

static bool read_number(struct str text, int64_t *number) {
    return text.len <= MAX_DIGITS && count_digits(text) == text.len && str_to_int(text, number);
}

static bool read_span(struct str text, struct span *span) {
    size_t width = count_digits(text);
    span->width = (int)width;
    if (!read_number(str_slice(text, 0, width), &span->first))
        return false;
    span->last = span->first;
    return width == text.len || (text.data[width] == '-' &&
                                 read_number(str_slice(text, width + 1, text.len), &span->last) &&
                                 span->first <= span->last);
}

static bool span_holds(struct span span, struct str digits) {
    int64_t number;
    return read_number(digits, &number) && number >= span.first && number <= span.last &&
           (digits.len == (size_t)span.width ||
            (digits.len > (size_t)span.width && digits.data[0] != '0'));
}

static bool is_range(struct str inside) {
    struct span span;
    for (struct str rest = inside, item; str_next_field(&rest, ',', &item);)
        if (!read_span(item, &span))
            return false;
    return count_digits(inside) < inside.len;
}

/* Parts `text` at its first range, whose brackets go to neither side. */
static bool find_range(struct str text, struct parts *parts) {
    for (size_t at = 0, open = SIZE_MAX; at < text.len; at++) {
        if (text.data[at] == '[')
            open = at;
        if (text.data[at] != ']' || open == SIZE_MAX)
            continue;
        *parts = (struct parts){str_slice(text, 0, open), str_slice(text, open + 1, at),
                                str_slice(text, at + 1, text.len)};
        if (is_range(parts->middle))
            return true;
        open = SIZE_MAX;
    }
    return false;
}

/* Moves `parts` on to the first number that lies after `middle`. */
static bool next_number(struct parts *parts) {
    struct str rest = parts->after;
    size_t start = 0;
    while (start < rest.len && !isdigit((unsigned char)rest.data[start]))
        start++;
    size_t end = start + count_digits(str_slice(rest, start, rest.len));
    parts->before.len += parts->middle.len + start;
    parts->middle = str_slice(rest, start, end);
    parts->after = str_slice(rest, end, rest.len);
    return end > start;
}

static struct parts before_numbers(struct str text) {
    return (struct parts){.before = str_slice(text, 0, 0), .after = text};
}

/* A name with no such number is all `before`, and so folds with nothing. */
static struct parts part_at_number(struct str name, size_t index) {
    struct parts parts = before_numbers(name);
    bool found = true;
    for (size_t i = 0; found && i <= index; i++)
        found = next_number(&parts);
    return found && parts.middle.len <= MAX_DIGITS && !memchr(name.data, '[', parts.before.len)
               ? parts
               : (struct parts){.before = name};
}

static int compare_surroundings(const struct parts *a, const struct parts *b) {
    return str_compare(a->before, b->before)
               ?: (a->middle.len > 0) - (b->middle.len > 0) ?: str_compare(a->after, b->after);
}

static int compare_parts(const void *left, const void *right) {
    const struct parts *a = left, *b = right;
    return compare_surroundings(a, b)
               ?: (int)a->middle.len - (int)b->middle.len ?: str_compare(a->middle, b->middle);
}

static void add_range(struct buf *out, const struct parts *group, size_t count) {
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        struct span next = {0};
        read_span(group[first].middle, &next);
        for (; last + 1 < count; last++) {
            next.last = ++next.first;
            if (!span_holds(next, group[last + 1].middle))
                break;
        }
        buf_add_char(out, first ? ',' : '[');
        buf_add(out, group[first].middle);
        if (last > first)
            buf_printf(out, "-%.*s", STR_ARG(group[last].middle));
    }
    buf_add_char(out, ']');
}

/* Joins the names that differ only in their number at `index`. Returns how many are left. */
static size_t fold_number(struct arena *arena, struct str *names, size_t count, size_t index) {
    CLEANUP(freep) struct parts *all = xcalloc(count, sizeof *all);
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < count; i++)
        all[i] = part_at_number(names[i], index);
    qsort(all, count, sizeof *all, compare_parts);
    size_t kept = 0;
    for (size_t start = 0, end = 1; start < count; start = end++) {
        const struct parts *first = &all[start];
        while (end < count && first->middle.len && compare_surroundings(first, &all[end]) == 0)
            end++;
        text.len = 0;
        buf_add(&text, first->before);
        if (end - start > 1)
            add_range(&text, first, end - start);
        else
            buf_add(&text, first->middle);
        buf_add(&text, first->after);
        names[kept++] = arena_str(arena, buf_str(&text));
    }
    return kept;
}

static size_t count_numbers(struct str name) {
    size_t count = 0;
    for (struct parts parts = before_numbers(name); next_number(&parts);)
        count++;
    return count;
}

/* The last number goes first, so that a range never lies before the number being folded. */
void hostrange_fold(struct buf *out, const struct str *names, size_t count) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct str *folded = arena_array(arena, count, sizeof *folded);
    size_t numbers = 1;
    for (size_t i = 0; i < count; i++) {
        folded[i] = names[i];
        size_t own = count_numbers(names[i]);
        numbers = MAX(numbers, MIN(own, HOSTRANGE_MAX_RANGES));
    }
    while (count > 1 && numbers > 0)
        count = fold_number(arena, folded, count, --numbers);
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%.*s", i ? "," : "", STR_ARG(folded[i]));
}

struct expansion {
    struct value *names;
    struct buf name; /* As far as it is known. */
    size_t bytes;
    struct error *err;
};

static int add_name(struct expansion *to, struct str ending) {
    buf_add(&to->name, ending);
    to->bytes += to->name.len;
    if (to->names->list.len >= HOSTRANGE_MAX_NAMES || to->bytes > MAX_EXPANDED_BYTES)
        return error_set(to->err, "the ranges stand for more than %d names or %d MiB",
                         HOSTRANGE_MAX_NAMES, MAX_EXPANDED_BYTES >> 20);
    value_append(to->names, value_str(to->names->list.arena, buf_str(&to->name)));
    return 0;
}

static int expand(struct expansion *to, struct str rest, int ranges) {
    struct parts parts;
    if (!find_range(rest, &parts))
        return add_name(to, rest);
    if (ranges == HOSTRANGE_MAX_RANGES)
        return error_set(to->err, "a name has more than %d ranges", HOSTRANGE_MAX_RANGES);
    buf_add(&to->name, parts.before);
    size_t known = to->name.len;
    struct span span;
    for (struct str item; str_next_field(&parts.middle, ',', &item) && read_span(item, &span);) {
        for (int64_t number = span.first; number <= span.last; number++) {
            to->name.len = known;
            buf_printf(&to->name, "%0*" PRId64, span.width, number);
            if (expand(to, parts.after, ranges + 1) < 0)
                return -1;
        }
    }
    return 0;
}

int hostrange_expand(struct value *names, struct str text, struct error *err) {
    struct expansion to = {.names = names, .err = err};
    int status = 0;
    bool in_bracket = false;
    for (size_t start = 0, end = 0; status == 0 && end <= text.len; end++) {
        char c = end < text.len ? text.data[end] : ' ';
        in_bracket =
            c == '[' || (in_bracket && (isdigit((unsigned char)c) || c == '-' || c == ','));
        if (in_bracket || (c != ',' && !isspace((unsigned char)c)))
            continue;
        to.name.len = 0;
        if (end > start)
            status = expand(&to, str_slice(text, start, end), 0);
        start = end + 1;
    }
    buf_free(&to.name);
    return status;
}

static bool has_wildcard(struct str text) {
    CLEANUP(freep) char *terminated = str_dup(text);
    return glob_has_wildcard(terminated);
}

enum hostrange_use hostrange_use_in(struct str glob) {
    bool differs = false, wild = false;
    for (struct parts range; find_range(glob, &range); glob = range.after) {
        wild |= has_wildcard(range.before);
        for (struct parts number = before_numbers(range.middle); next_number(&number);)
            differs |= number.middle.len > 1;
    }
    if (!differs)
        return HOSTRANGE_UNUSED;
    return wild || has_wildcard(glob) ? HOSTRANGE_PATTERN : HOSTRANGE_NAMES;
}

static bool plain_matches(struct str glob, struct str text) {
    CLEANUP(freep) char *pattern = str_dup(glob);
    CLEANUP(freep) char *terminated = str_dup(text);
    return glob_matches(pattern, terminated);
}

static bool range_holds(struct str range, struct str digits) {
    struct span span;
    for (struct str item; str_next_field(&range, ',', &item);)
        if (read_span(item, &span) && span_holds(span, digits))
            return true;
    return false;
}

bool hostrange_matches(struct str glob, struct str name) {
    struct parts range;
    if (!find_range(glob, &range))
        return plain_matches(glob, name);
    for (struct parts number = before_numbers(name); next_number(&number);) {
        if (!range_holds(range.middle, number.middle) ||
            !plain_matches(range.before, number.before))
            continue;
        if (hostrange_matches(range.after, number.after))
            return true;
        /* What the star cannot match from here, it cannot match from further on. */
        if (str_starts_with(range.after, STR("*")))
            break;
    }
    return false;
}
