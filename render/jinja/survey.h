/* What can be told about a template without running it: what it uses, and roughly what it prints.
 * Time and memory are linear in the source. */
#pragma once
#include "render/jinja/jinja.h"

/* Stands in a text for a part that only a render can supply. A private-use character, which YAML
 * takes for a letter. */
#define JINJA_HOLE "\xee\x80\x80"

enum jinja_use_kind {
    JINJA_USES_FUNCTION,    /* Through `salt`. */
    JINJA_PROBES_FUNCTION,  /* It asks whether there is one, as in `'mod.fun' in salt`. */
    JINJA_IMPORTS_TEMPLATE, /* Or extends it. The name is as written. */
    JINJA_INCLUDES_TEMPLATE,
    /* The rest are reported only where this engine has no such thing. */
    JINJA_LACKS_FILTER,
    JINJA_LACKS_TEST,
    JINJA_LACKS_METHOD,   /* Of strings, lists and maps. The subject may be something else. */
    JINJA_LACKS_ARGUMENT, /* Of a filter or test: the name reads "filter: argument". */
};

struct jinja_use {
    enum jinja_use_kind kind;
    const char *name; /* May hold holes. */
    uint32_t line;
    /* Of a call: how many arguments go by position, and a map of the others, or NULL. */
    size_t positional;
    const struct value *keywords;
};

struct jinja_survey {
    struct jinja_use *uses; /* A name that can take a few values gives a use for each. */
    size_t use_count, use_cap;
    bool is_plain; /* It holds no tag. */
    /* A list of strings, each with its `line` in the source: the output, were every branch taken
     * and every loop run once. A line that can take a few forms is there in each. */
    struct value *outline;
    struct value *macros; /* A list of such lists. */
};

/* What holds on every machine. Either may be NULL. */
struct jinja_facts {
    const struct value *texts;        /* A map from variables to strings. */
    const struct value *salt_version; /* The grain saltversioninfo, which may rule out a branch. */
};

/* Fills the zeroed `survey`, in `arena`. Fails on a syntax error, as a render would. */
int jinja_survey(const struct jinja *env, struct arena *arena, const char *name, struct str source,
                 const struct jinja_facts *known, struct jinja_survey *survey, struct error *err);
