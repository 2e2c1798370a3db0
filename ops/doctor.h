/* Looks a node over, and says what to do about whatever is wrong. It changes nothing on the node.
 */
#pragma once
#include "conf/conf.h"

enum finding_level {
    FINDING_OK,
    FINDING_WARNING,
    FINDING_FAULT,
};

struct examination {
    struct arena *arena;
    const struct conf *conf;
    struct value *findings; /* A list of {check, level, text, advice}. */
    enum finding_level worst;
};

/* Blocks for some seconds if a parent does not answer. */
void doctor_examine(struct examination *exam);

/* The rest is for the checks themselves. */

enum {
    DOCTOR_SKEW_S = 5 /* Clocks that differ by more get a warning. */
};

/* `advice` is NULL if there is nothing to do. */
void doctor_note(struct examination *exam, const char *check, enum finding_level level,
                 const char *advice, const char *format, ...) PRINTF_LIKE(5, 6);
void doctor_note_skew(struct examination *exam, const char *whose, int64_t skew_s);
struct identity;
/* With no `identity`, it can only see whether they are there. */
void doctor_examine_parents(struct examination *exam, const struct identity *identity);
void doctor_examine_master(struct examination *exam, bool running);
