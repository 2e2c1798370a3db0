#include "agent/fs/sums.h"

#include <ctype.h>

static bool take_hex(struct str word, struct sum *sum) {
    for (size_t i = 0; i < word.len; i++)
        if (!isxdigit((unsigned char)word.data[i]))
            return false;
    if (!digest_type_of_length(word.len, &sum->type))
        return false;
    for (size_t i = 0; i < word.len; i++)
        sum->hex[i] = (char)tolower((unsigned char)word.data[i]);
    sum->hex[word.len] = '\0';
    return true;
}

int sums_parse(struct str text, struct sum *sum, struct error *err) {
    ptrdiff_t sign = str_find(text, STR("="));
    if (sign < 0)
        sign = str_find(text, STR(":"));
    if (!take_hex(str_trim(str_slice(text, (size_t)(sign + 1), text.len)), sum))
        return error_set(err, "'%.*s' is not an MD5, SHA-1 or SHA-2 sum", STR_ARG(text));
    enum digest_type named = sum->type;
    if (sign >= 0 && digest_type_named(str_trim(str_slice(text, 0, (size_t)sign)), &named, err) < 0)
        return -1;
    if (named != sum->type)
        return error_set(err, "'%.*s' has the length of a %s sum", STR_ARG(text),
                         digest_name(sum->type));
    return 0;
}

static bool sum_in(struct str line, struct sum *sum) {
    for (size_t start = 0, i = 0; i <= line.len; i++) {
        if (i < line.len && isalnum((unsigned char)line.data[i]))
            continue;
        if (take_hex(str_slice(line, start, i), sum))
            return true;
        start = i + 1;
    }
    return false;
}

static bool mentions(struct str line, struct str name, const char *openers) {
    for (size_t from = 0; from < line.len; from++) {
        ptrdiff_t found = str_find(str_slice(line, from, line.len), name);
        if (found < 0)
            return false;
        from += (size_t)found;
        size_t end = from + name.len;
        if ((from == 0 || strchr(openers, line.data[from - 1])) &&
            (end == line.len || strchr(" \t\r):", line.data[end])))
            return true;
    }
    return false;
}

static bool find_named(struct str text, const char *name, const char *openers, struct sum *sum) {
    for (struct str line; str_next_field(&text, '\n', &line);)
        if (mentions(line, str_of(name), openers) && sum_in(line, sum))
            return true;
    return false;
}

bool sums_find(struct str text, const char *const *names, size_t name_count, struct sum *sum) {
    /* "tool" is a better match for "tool" than "arm64/tool" is. */
    for (size_t i = 0; i < name_count; i++)
        if (names[i] && *names[i] &&
            (find_named(text, names[i], " \t*(", sum) || find_named(text, names[i], "/\\", sum)))
            return true;
    size_t count = 0;
    for (struct str line; str_next_field(&text, '\n', &line);)
        count += sum_in(line, sum);
    return count == 1;
}
