/* Binds a call's positional and keyword values into a C struct, so that bodies check no types.
 * One table of specs feeds validation, sys.doc and the reference pages:
 *
 *     struct greet_args { const char *name; int64_t times; };
 *     static const struct arg_spec greet_spec[] = {
 *         ARG(struct greet_args, name, ARG_TEXT, "Whom to greet.", .required = true),
 *         ARG(struct greet_args, times, ARG_INT, "How often.", .fallback = "1"),
 *         {0},
 *     };
 *
 * Positional values fill the rows in order. An argument that is absent takes its fallback, or else
 * leaves its field zeroed. None counts as absent, except for ARG_ANY and ARG_BOOL. */
#pragma once
#include "base/error.h"
#include "base/value.h"

enum arg_type {
    ARG_END,
    ARG_ANY,      /* Whatever was given. A fallback is a string. */
    ARG_STR,      /* Terminated bytes. Other values are printed as Python's str() would. */
    ARG_TEXT,     /* A string without NUL, or a number or boolean as text. */
    ARG_ABS_PATH, /* Text that starts with a slash. */
    ARG_BOOL,     /* Python's truth, but the strings "false", "no" and "off" are false. */
    ARG_INT,      /* Also from a string of digits. */
    ARG_FLOAT,    /* Any finite number, also from a string. */
    ARG_MODE,     /* Permission bits in octal, from 644 or "0644". -1 if absent. */
    ARG_LIST,     /* A lone value becomes a list of one. */
    ARG_TEXTS,    /* A list of ARG_TEXT, or a lone one. */
    ARG_MAP,      /* Also from a list of maps, as SLS files often write one. */
    ARG_VARARGS,  /* The remaining positional values: a list, never NULL. */
    ARG_KEYWORDS, /* The keywords that no row names: a map, never NULL. */
    ARG_GROUP,    /* The rows of another table, bound into a member struct. */
    ARG_IGNORED,  /* Salt has it, and it means nothing here. */
    ARG_REFUSED,  /* Salt has it and we lack it: anything but None or a false value is an error. */
};

struct arg_texts {
    const char **items; /* Ends with NULL, unless the argument is absent and this is NULL. */
    size_t len;
};

/* The type of field that each kind fills. A mismatch does not compile. */
#define ARG_ANY_FIELD struct value *
#define ARG_STR_FIELD struct str
#define ARG_TEXT_FIELD const char *
#define ARG_ABS_PATH_FIELD const char *
#define ARG_BOOL_FIELD bool
#define ARG_INT_FIELD int64_t
#define ARG_FLOAT_FIELD double
#define ARG_MODE_FIELD int
#define ARG_LIST_FIELD struct value *
#define ARG_TEXTS_FIELD struct arg_texts
#define ARG_MAP_FIELD struct value *
#define ARG_VARARGS_FIELD struct value *
#define ARG_KEYWORDS_FIELD struct value *

struct arg_spec {
    const char *name;
    enum arg_type type;
    const char *doc;
    bool required;
    bool keyword_only;    /* So are all rows after an ARG_VARARGS. */
    const char *fallback; /* As a user would type it: "True", "10", ":". */
    const char *alias;    /* Other keywords for the same argument, with spaces between. */
    const struct arg_spec *group;
    size_t offset, struct_size;
};

/* After the kind come the doc and any other members of the spec. ARG_AS is for a name that cannot
 * be a field's, such as "default". */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ARG(owner, field, kind, ...) ARG_ROW(#field, owner, field, kind, kind##_FIELD, __VA_ARGS__)
#define ARG_AS(text, owner, field, kind, ...)                                                      \
    ARG_ROW(text, owner, field, kind, kind##_FIELD, __VA_ARGS__)
#define ARG_ROW(text, owner, field, kind, field_type, ...)                                         \
    {                                                                                              \
        .name = text, .type = kind, .struct_size = sizeof(owner),                                  \
        .offset = _Generic(((owner *)0)->field, field_type                                         \
                           : offsetof(owner, field)),                                              \
        .doc = __VA_ARGS__                                                                         \
    }
#define ARG_INCLUDE(owner, field, table)                                                           \
    {                                                                                              \
        .type = ARG_GROUP, .struct_size = sizeof(owner), .offset = offsetof(owner, field),         \
        .group = table                                                                             \
    }
#define ARG_IGNORE(text)                                                                           \
    { .name = text, .type = ARG_IGNORED }
#define ARG_REFUSE(text)                                                                           \
    { .name = text, .type = ARG_REFUSED }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns the filled struct, in `arena` and borrowing from the values, or NULL with code EINVAL.
 * `spec`, the list `positional` and the map `keywords` may each be NULL. Keywords that start with
 * "__" and that no row names are dropped. Any other unknown keyword is an error that gives the
 * nearest match; if the list `warnings` is not NULL, that text is appended to it instead. */
void *args_bind(struct arena *arena, const struct arg_spec *spec, const struct value *positional,
                const struct value *keywords, struct value *warnings, struct error *err);

/* Salt's API clients send keywords as a last positional map that is marked "__kwarg__". This moves
 * those beneath the other keywords, in a new list and map. Either may be NULL. */
void args_lift_keywords(struct arena *arena, const struct value **positional,
                        const struct value **keywords);

/* The rows of `spec` with its groups spread out, and offsets from the outermost struct. */
struct arg_rows {
    struct arg_spec *items;
    size_t len, cap;
};
struct arg_rows args_rows(struct arena *arena, const struct arg_spec *spec);

/* Says that `spec` has no such argument, with the nearest match. `name` is terminated. */
const char *args_describe_unknown(struct arena *arena, const struct arg_spec *spec,
                                  struct str name);
/* Whether a positional value can fill this row, if no ARG_VARARGS comes before it. */
bool args_is_positional(const struct arg_spec *row);
/* The truth of `value` as ARG_BOOL has it. */
bool args_as_bool(const struct value *value);
/* What Python's str() makes of `value`, terminated. */
struct str args_as_str(struct arena *arena, const struct value *value);
