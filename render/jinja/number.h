/* Numbers in text, as Python's int() and float() read them. */
#pragma once
#include "base/str.h"

enum number_reading {
    NUMBER_READ,
    NUMBER_MALFORMED,
    NUMBER_TOO_LARGE,
};

/* The value of a digit in any base up to 36, or 36 for another character. */
int jinja_digit(char c);
/* Where the digits from `at` end. Single underscores may lie between them. */
size_t jinja_digits_end(struct str s, size_t at, int base);
/* Where the ".5e3", ".5" or "e3" at `at` ends; `at` if there is none. */
size_t jinja_fraction_end(struct str s, size_t at);
/* 2, 8 or 16 if `s` starts with 0b, 0o or 0x; else 0. */
int jinja_prefix_base(struct str s);

/* A `base` of 0 follows the prefix, as in a literal. */
enum number_reading jinja_read_int(struct str s, int base, int64_t *out);
bool jinja_read_float(struct str s, double *out);
