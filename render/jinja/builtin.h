/* Filters, tests, methods and global functions. Each is a row in the table of its file. */
#pragma once
#include "render/jinja/python.h"

#define BUILTIN_MAX_PARAMETERS 5

/* The arguments of one use, matched to the row's parameters. */
struct call {
    struct value *self;                        /* What is filtered, tested or called on. */
    struct value *arg[BUILTIN_MAX_PARAMETERS]; /* NULL where an optional one was left out. */
    struct arguments rest;                     /* What a variadic row has no parameter for. */
    int variant;
};

struct builtin {
    const char *name;
    struct value *(*run)(struct render *r, const struct call *c);
    const char *parameters[BUILTIN_MAX_PARAMETERS];
    uint8_t required; /* How many of the parameters. */
    bool variadic;
    int variant; /* Tells apart the rows that share a function. */
};

/* The methods of one name, by the type that has them. */
struct methods {
    const struct builtin *of_str, *of_list, *of_tuple, *of_map;
};

/* Each table ends with a row that has no name. */
extern const struct builtin jinja_data_filters[], jinja_digest_filters[], jinja_html_filters[],
    jinja_layout_filters[], jinja_network_filters[], jinja_number_filters[],
    jinja_salt_text_filters[], jinja_sequence_filters[], jinja_serializer_filters[],
    jinja_set_filters[], jinja_text_filters[];
/* `select` and its kin, giving at most one item. */
extern const struct builtin jinja_first_match_filters[];
extern const struct builtin jinja_tests[], jinja_globals[];
extern const struct builtin jinja_str_methods[], jinja_list_methods[], jinja_sequence_methods[],
    jinja_map_methods[];

/* What another product's templates have in place of Salt's additions. In a dialect, an attribute or
 * item of an undefined value is undefined in turn. */
struct jinja_dialect {
    const struct builtin *(*find_filter)(struct str name);
    const struct builtin *(*find_test)(struct str name);
    /* Stands in for the host's `global`. NULL if there is no such name. */
    struct value *(*look_up)(struct render *r, struct value *name);
    void (*output)(struct render *r, struct value *value); /* For `{{ }}`. */
};

/* These search in order, so they are for parsing, not for each use. NULL or false if absent. */
const struct builtin *jinja_find_builtin(const struct builtin *table, struct str name);
const struct builtin *jinja_find_filter(const struct jinja_dialect *dialect, struct str name);
const struct builtin *jinja_find_test(const struct jinja_dialect *dialect, struct str name);
bool jinja_find_methods(struct str name, struct methods *methods);

static inline const struct builtin *jinja_method_of(const struct methods *methods,
                                                    const struct value *value) {
    if (!methods)
        return NULL;
    if (value->type == VALUE_LIST)
        return value->is_tuple ? methods->of_tuple : methods->of_list;
    return value->type == VALUE_STR   ? methods->of_str
           : value->type == VALUE_MAP ? methods->of_map
                                      : NULL;
}

RETURNS_NONNULL struct value *jinja_invoke(struct render *r, const struct builtin *builtin,
                                           struct value *self, const struct arguments *args);
/* A callable object. */
RETURNS_NONNULL struct value *jinja_bind(struct render *r, const struct builtin *builtin,
                                         struct value *self);
/* Calls any callable value. */
RETURNS_NONNULL struct value *jinja_call(struct render *r, struct value *callee,
                                         const struct arguments *args);

/* Functions that serve rows of more than one table. */
struct value *jinja_run_case(struct render *r, const struct call *c);     /* variant: text_case */
struct value *jinja_run_strip(struct render *r, const struct call *c);    /* variant: side */
struct value *jinja_run_pad(struct render *r, const struct call *c);      /* variant: side */
struct value *jinja_run_replace(struct render *r, const struct call *c);  /* old, new, count */
struct value *jinja_run_has_case(struct render *r, const struct call *c); /* variant: char_class */
struct value *jinja_run_identity(struct render *r, const struct call *c);
struct value *jinja_run_is_list(struct render *r, const struct call *c);
/* The side that is stripped or padded. */
enum side {
    SIDE_LEFT = 1,
    SIDE_RIGHT = 2,
    SIDE_BOTH = SIDE_LEFT | SIDE_RIGHT,
};

/* Adds what dict() would make of `args`. */
void jinja_update_from_arguments(struct render *r, struct value *map, const struct arguments *args);
/* The item's attribute at `path`, or the item if that is NULL, in lower case unless case matters.
 */
RETURNS_NONNULL struct value *jinja_sort_key(struct render *r, struct value *item,
                                             struct value *path, bool case_sensitive);
/* A deep copy with its keys sorted. Unless `all`, mappings from a YAML file keep their order. */
RETURNS_NONNULL struct value *jinja_with_sorted_keys(struct render *r, const struct value *value,
                                                     bool all);

/* The version 5 UUID of `name`, which starts with the bytes of its name space. */
RETURNS_NONNULL struct value *jinja_uuid_of(struct render *r, struct str name);

/* A compiled pattern that lasts as long as the environment. The last two may be NULL. */
RETURNS_NONNULL struct regex *jinja_pattern(struct render *r, const struct value *pattern,
                                            const struct value *ignore_case,
                                            const struct value *multiline);
/* Whether it matches. `mode` is a regex_mode. */
bool jinja_matches(struct render *r, struct regex *regex, struct str subject, int mode);
