/* What Python does with values: conversion, printing, operators, subscripts and formatting.
 * Each function fails the render where Python would raise. */
#pragma once
#include "render/jinja/runtime.h"

static inline bool jinja_is_integer(const struct value *value) {
    return value->type == VALUE_INT || value->type == VALUE_BOOL;
}

static inline bool jinja_is_number(const struct value *value) {
    return jinja_is_integer(value) || value->type == VALUE_FLOAT;
}

/* An optional argument that was left out, or is None. */
static inline bool jinja_is_absent(const struct value *value) {
    return !value || value->type == VALUE_NULL;
}

/* convert.c */

/* False for NULL. */
static inline bool jinja_truth(struct render *r, const struct value *value) {
    if (value && value->type == VALUE_BOOL)
        return value->boolean;
    return value && (value->type == VALUE_OBJECT ? !jinja_is_blank(r, value) : value_truthy(value));
}
/* These demand the type, and the last two give `fallback` for NULL and None. */
struct str jinja_need_str(struct render *r, const struct value *value);
int64_t jinja_need_int(struct render *r, const struct value *value);
double jinja_need_real(struct render *r, const struct value *value);
struct value *jinja_need_map(struct render *r, struct value *value);
struct str jinja_str_or(struct render *r, const struct value *value, const char *fallback);
int64_t jinja_int_or(struct render *r, const struct value *value, int64_t fallback);
/* Drops the fraction. Fails past 64 bits. */
int64_t jinja_truncate(struct render *r, double real);
/* Returns `key` if it may be a key of a map. */
struct value *jinja_need_key(struct render *r, struct value *key);
/* Fails unless `value` could be written out within the limits. Gives its rough size as text. */
size_t jinja_need_finite(struct render *r, const struct value *value);
/* Also fails if it holds an object, which no serializer knows. */
size_t jinja_need_data(struct render *r, const struct value *value);

bool jinja_is_iterable(const struct value *value);
/* What iterating gives, as a list that may be `value` itself. */
RETURNS_NONNULL struct value *jinja_items(struct render *r, struct value *value);
/* The same, always in a new list. */
RETURNS_NONNULL struct value *jinja_items_copy(struct render *r, struct value *value);
/* The keys and values of a map, as a new list of pairs. */
RETURNS_NONNULL struct value *jinja_pairs(struct render *r, const struct value *map);
/* dict.update, from a map or from pairs. NULL adds nothing. */
void jinja_update(struct render *r, struct value *map, struct value *from);
/* In place. Returns `list`. */
RETURNS_NONNULL struct value *jinja_reverse(struct value *list);
/* list.extend. */
void jinja_extend(struct render *r, struct value *list, struct value *from);

/* print.c */

/* Output str(), repr() and HTML-escaped str(). */
void jinja_print(struct render *r, struct value *value);
void jinja_print_repr(struct render *r, struct value *value);
void jinja_print_escaped(struct render *r, struct value *value);
/* str(), which may be `value` itself. */
RETURNS_NONNULL struct value *jinja_to_string(struct render *r, struct value *value);
static inline struct str jinja_text(struct render *r, struct value *value) {
    return jinja_to_string(r, value)->str;
}
/* As jinja_take, but marked as safe HTML. */
RETURNS_NONNULL struct value *jinja_take_safe(struct render *r, size_t start);

/* operators.c */

extern const char *const jinja_operator_names[];
RETURNS_NONNULL struct value *jinja_arithmetic(struct render *r, enum operation op, struct value *a,
                                               struct value *b);
RETURNS_NONNULL struct value *jinja_sign(struct render *r, enum operation op, struct value *value);

/* compare.c */

/* `op` is OP_EQUAL or later. */
bool jinja_compare(struct render *r, enum operation op, struct value *a, struct value *b);
/* The position of the first equal item from `from` on, or -1. */
ptrdiff_t jinja_find_item(struct render *r, const struct value *list, struct value *item,
                          size_t from);
/* A stable sort of `list` in place. `keys`, a list of the same length or NULL, is sorted along. */
void jinja_sort(struct render *r, struct value *list, struct value *keys, bool reverse);

/* access.c */

/* `value.name` prefers a method to an item, and `value[key]` an item. Both may give undefined. */
RETURNS_NONNULL struct value *jinja_attribute(struct render *r, struct value *value,
                                              struct value *name, const struct methods *methods);
RETURNS_NONNULL struct value *jinja_item(struct render *r, struct value *value, struct value *key);
/* An attribute that is not an item, or NULL. */
struct value *jinja_own_attribute(struct render *r, struct value *value, struct value *name);
/* Follows "a.b.0", or an integer, as the filters' `attribute` does. NULL or None gives `value`. */
RETURNS_NONNULL struct value *jinja_follow(struct render *r, struct value *value,
                                           struct value *path);
/* `bounds` is start, stop and step. Each may be NULL or None. */
RETURNS_NONNULL struct value *jinja_slice(struct render *r, struct value *value,
                                          struct value *const bounds[3]);
/* Where a slice's bound falls among `len` items, from 0 to `len`. */
size_t jinja_clamp(int64_t index, size_t len);

/* format.c */

/* `format % values`. */
RETURNS_NONNULL struct value *jinja_format_percent(struct render *r, struct str format,
                                                   struct value *values);
/* `format.format(args)`. */
RETURNS_NONNULL struct value *jinja_format_braces(struct render *r, struct str format,
                                                  const struct arguments *args);
