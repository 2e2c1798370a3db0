/* Keys for tests, made once. Every program in this folder is also linked so that the results of
 * public-key operations are remembered: the real ones are used, but each only once. */
#pragma once
#include "proto/identity.h"

enum {
    TEST_KEY_COUNT = 16
};

/* The same for the same number, in every run. */
const struct identity *test_identity(size_t number);

static inline struct str lineage_of(const struct identity *identity) {
    return buf_str(&identity->lineage);
}
