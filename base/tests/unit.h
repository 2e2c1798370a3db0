/* What every unit test includes: cmocka with the headers it needs, and seeded randomness. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/rng.h"
#include "base/str.h"

#define assert_str_is(s, text)                                                                     \
    do {                                                                                           \
        CLEANUP(freep) char *actual_ = str_dup(s);                                                 \
        assert_string_equal(actual_, text);                                                        \
    } while (0)

#define assert_mentions(text, word)                                                                \
    do {                                                                                           \
        if (!strstr(text, word))                                                                   \
            fail_msg("\"%s\" does not mention \"%s\"", text, word);                                \
    } while (0)
