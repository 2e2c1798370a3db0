/* Seeded random values and a scratch folder, for the tests of any layer. */
#pragma once
#include "base/rng.h"
#include "base/value.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Valid UTF-8, rich in what formats have to quote or escape. */
static inline struct value *sample_text(struct arena *arena, struct rng *rng) {
    static const char *const pieces[] = {
        "a",
        "yes",
        "null",
        "0",
        "12",
        "0x",
        ".",
        "e+",
        ":",
        "-",
        " ",
        "\n",
        "\r",
        "\t",
        "#",
        "'",
        "\"",
        "\\",
        "<<",
        "[",
        "}",
        ",",
        "&",
        "*",
        "~",
        "é",
        "😀",
        "\x1b",
        "\x7f",
        "\xc2\x85",
        "\xe2\x80\xa8",
    };
    const char *text = "";
    for (uint64_t left = rng_below(rng, 5); left; left--)
        text = arena_printf(arena, "%s%s", text, pieces[rng_below(rng, COUNT_OF(pieces))]);
    return value_text(arena, text);
}

static inline struct value *sample_value(struct arena *arena, struct rng *rng, int depth) {
    enum value_type type = rng_below(rng, depth ? VALUE_MAP + 1 : VALUE_STR + 1);
    int64_t number = (int64_t)rng_next(rng);
    number >>= rng_below(rng, 64);
    if (type == VALUE_NULL || type == VALUE_BOOL)
        return type == VALUE_NULL ? value_null(arena) : value_bool(arena, number & 1);
    if (type == VALUE_FLOAT)
        return value_float(arena, ldexp((double)number, (int)rng_below(rng, 200) - 130));
    if (type == VALUE_INT || type == VALUE_STR)
        return type == VALUE_INT ? value_int(arena, number) : sample_text(arena, rng);
    struct value *container = type == VALUE_LIST ? value_list(arena) : value_map(arena);
    for (uint64_t left = rng_below(rng, 6); left; left--) {
        struct value *member = sample_value(arena, rng, depth - 1);
        if (type == VALUE_LIST)
            value_append(container, member);
        else
            value_put(container, sample_text(arena, rng), member);
    }
    return container;
}

static inline int sample_remove_one(const char *path, const struct stat *info UNUSED,
                                    int type UNUSED, struct FTW *place UNUSED) {
    return remove(path);
}

static inline void sample_remove_folder(void *path) {
    nftw(path, sample_remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* A new, empty folder that goes when `arena` does. */
static inline const char *sample_folder(struct arena *arena) {
    char *path = arena_printf(arena, "%s/mangrove-XXXXXX", P_tmpdir);
    if (!mkdtemp(path))
        abort();
    arena_defer(arena, sample_remove_folder, path);
    return path;
}
