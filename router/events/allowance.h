/* A limit on a rate, kept as the moment by which all that was spent will have been earned. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct allowance {
    int64_t earned_us; /* Monotonic. Zero for a new one. */
};

/* Whether no more than `burst_us` has been spent ahead. */
static inline bool allowance_is_left(const struct allowance *allowance, int64_t now_us,
                                     int64_t burst_us) {
    return allowance->earned_us <= now_us + burst_us;
}

static inline void allowance_spend(struct allowance *allowance, int64_t now_us, int64_t cost_us) {
    allowance->earned_us =
        (allowance->earned_us > now_us ? allowance->earned_us : now_us) + cost_us;
}
