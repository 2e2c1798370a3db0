/* The one dynamic value, shared by YAML, JSON, msgpack and Jinja. It follows Python: lists and maps
 * are mutable and shared by reference, maps keep insertion order, and 1, 1.0 and True are one key.
 *
 * Values live in an arena. A container grows in the arena that made it, so whatever is put in it
 * must live as long. */
#pragma once
#include "base/arena.h"

/* How deep a value may nest. Readers refuse more, and walkers stop there, which also ends cycles.
 */
#define VALUE_MAX_DEPTH 200

enum value_type {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_STR,
    VALUE_LIST,
    VALUE_MAP,
    VALUE_OBJECT, /* Opaque here: a template's macro, loop or module. Written out as null. */
};

struct value_entry {
    struct value *key, *value;
};

struct value {
    enum value_type type : 8;
    bool is_tuple; /* A list that prints in parentheses. */
    uint8_t mark;  /* Private to templates. Copies of strings and lists drop it. */
    uint32_t line; /* Where YAML defined it, from 1; else 0. */
    union {
        bool boolean;
        int64_t integer;
        double real;
        struct str str; /* Always terminated, so `str.data` is a C string too. */
        struct {
            struct value **items;
            size_t len, cap;
            struct arena *arena;
        } list;
        struct {
            struct value_entry *entries;
            size_t len, cap;
            struct arena *arena;
            uint32_t *index; /* Private. */
        } map;
        struct {
            const void *kind;
            void *data;
        } object;
    };
};

RETURNS_NONNULL struct value *value_null(struct arena *arena);
RETURNS_NONNULL struct value *value_bool(struct arena *arena, bool boolean);
RETURNS_NONNULL struct value *value_int(struct arena *arena, int64_t integer);
RETURNS_NONNULL struct value *value_float(struct arena *arena, double real);
RETURNS_NONNULL struct value *value_str(struct arena *arena, struct str s);      /* Copies. */
RETURNS_NONNULL struct value *value_text(struct arena *arena, const char *text); /* Copies. */
RETURNS_NONNULL struct value *value_printf(struct arena *arena, const char *format, ...)
    PRINTF_LIKE(2, 3);
RETURNS_NONNULL struct value *value_list(struct arena *arena);
RETURNS_NONNULL struct value *value_map(struct arena *arena);
RETURNS_NONNULL struct value *value_object(struct arena *arena, const void *kind, void *data);
/* A deep copy. Whatever lies deeper than VALUE_MAX_DEPTH, or inside itself, becomes null. */
RETURNS_NONNULL struct value *value_copy(struct arena *arena, const struct value *value);

/* False for NULL, like every query below that takes any value. */
static inline bool value_is(const struct value *value, enum value_type type) {
    return value && value->type == type;
}

bool value_truthy(const struct value *value);
bool value_equal(const struct value *a, const struct value *b);
bool value_is_text(const struct value *value, const char *text);
/* "a string", "a list" and so on, for messages. */
const char *value_type_name(const struct value *value);

void value_append(struct value *list, struct value *item);
/* A list as it is, NULL or None as an empty one, and anything else as a list of one. */
RETURNS_NONNULL struct value *value_as_list(struct arena *arena, const struct value *value);

/* Lookups are expected O(1), and give NULL if the key is absent or `map` is not a map. */
struct value *value_find(const struct value *map, const struct value *key);
struct value *value_find_str(const struct value *map, struct str key);
struct value *value_get(const struct value *map, const char *key);
/* These give `fallback` unless the key holds that type. */
const char *value_get_text(const struct value *map, const char *key, const char *fallback);
int64_t value_get_int(const struct value *map, const char *key, int64_t fallback);
/* Follows "a:b:0" through maps and lists as Salt does. In a list, a part that is no index looks
 * in the first member map that has it. NULL if absent. */
struct value *value_traverse(const struct value *root, struct str path, struct str delimiter);

/* A key that is already present keeps its place. */
void value_put(struct value *map, struct value *key, struct value *value);
void value_set(struct value *map, const char *key, struct value *value);
void value_set_text(struct value *map, const char *key, const char *text);
void value_set_str(struct value *map, const char *key, struct str s);
void value_set_int(struct value *map, const char *key, int64_t integer);
void value_set_bool(struct value *map, const char *key, bool boolean);
/* Returns the value that was there, or NULL. O(len). */
struct value *value_remove(struct value *map, const struct value *key);
/* Orders the entries by key: numbers first, then strings by their bytes. */
void value_sort_keys(struct value *map);
/* The entries in that order, as a heap copy. */
RETURNS_NONNULL struct value_entry *value_sorted_entries(const struct value *map);
