/* Timers use the monotonic clock. The wall clock only labels things for people. */
#pragma once
#include <stdint.h>

/* Counts through suspend, so that a machine that slept sees its deadlines as past. */
int64_t clock_monotonic_us(void);
int64_t clock_monotonic_ms(void);
int64_t clock_wall_us(void);
