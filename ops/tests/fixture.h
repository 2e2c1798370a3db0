/* What the tests of runners and commands share. */
#pragma once
#include "base/tests/unit.h"
#include "base/value.h"

/* Lasts for the whole program. */
struct arena *test_arena(void);
struct value *from_yaml(const char *text);
/* Python's form of the value. */
const char *as_repr(const struct value *value);
