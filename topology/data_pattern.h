/* A pattern over grains or pillar, such as "place:rack:b*". Any delimiter in it may end the keys
 * and start the value, so that example also matches a `place` of "rack:b2". Keys are compared
 * exactly, and values as text, in any case. */
#pragma once
#include "base/error.h"
#include "base/value.h"

#define DATA_PATTERN_MAX_PARTS 64

enum data_syntax {
    DATA_GLOB,
    DATA_REGEX,
    DATA_EXACT,
};

struct data_pattern;

/* The pattern lives in `arena`, and borrows nothing. */
struct data_pattern *data_pattern_new(struct arena *arena, struct str text, struct str delimiter,
                                      enum data_syntax syntax, struct error *err);
/* The top-level key that the pattern starts with. "*" stands for any key. */
struct str data_pattern_key(const struct data_pattern *pattern);
/* `value` is what that key holds; for "*", it is the whole map. */
bool data_pattern_test(struct data_pattern *pattern, const struct value *value);
