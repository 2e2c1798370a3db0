#include "agent/fs/filter.h"

#include "base/glob.h"
#include "base/regex.h"

struct patterns {
    struct arg_texts texts;
    struct regex **regexes; /* NULL for each glob. */
};

struct filter {
    struct patterns include, exclude;
};

static int compile(struct arena *arena, struct arg_texts texts, struct patterns *patterns,
                   struct error *err) {
    *patterns = (struct patterns){texts, arena_array(arena, texts.len, sizeof *patterns->regexes)};
    for (size_t i = 0; i < texts.len; i++)
        if (str_starts_with(str_of(texts.items[i]), STR("E@")) &&
            !(patterns->regexes[i] = regex_compile(arena, str_of(texts.items[i] + 2), 0, err)))
            return -1;
    return 0;
}

const struct filter *filter_new(struct arena *arena, struct arg_texts include,
                                struct arg_texts exclude, struct error *err) {
    struct filter *filter = arena_alloc(arena, sizeof *filter);
    if (include.len == 1 && !*include.items[0])
        include.len = 0;
    if (compile(arena, include, &filter->include, err) < 0 ||
        compile(arena, exclude, &filter->exclude, err) < 0)
        return NULL;
    return filter;
}

static int any_matches(const struct patterns *patterns, const char *path, struct error *err) {
    int found = 0;
    for (size_t i = 0; !found && i < patterns->texts.len; i++)
        found = patterns->regexes[i]
                    ? regex_find(patterns->regexes[i], str_of(path), REGEX_SEARCH, err)
                    : glob_matches(patterns->texts.items[i], path);
    return found;
}

int filter_passes(const struct filter *filter, const char *path, struct error *err) {
    int included = filter->include.texts.len ? any_matches(&filter->include, path, err) : 1;
    if (included <= 0)
        return included;
    int excluded = any_matches(&filter->exclude, path, err);
    return excluded < 0 ? -1 : !excluded;
}
