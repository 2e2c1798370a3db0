/* What `mangrove check` found. Nothing here knows of the languages that were read. */
#pragma once
#include "cli/output.h"

enum verdict {
    VERDICT_MISSING,
    VERDICT_UNDECIDED,
    VERDICT_OTHER_SYSTEM, /* Missing, but of no use on Linux. */
    VERDICT_IGNORED,      /* Passed over with a warning. */
    VERDICT_COUNT,
};

struct place {
    const char *file;
    uint32_t line; /* 0 for the whole file. */
    /* Why this may never be run, or NULL. It makes undecided whatever would be missing. */
    const char *doubt;
};

struct finding {
    enum verdict verdict;
    const char *kind, *name; /* Such as "state" and "cron.present". */
    const char *note;        /* Or NULL. */
};

struct report {
    struct arena *arena;
    struct value *findings[VERDICT_COUNT]; /* Private. */
    size_t files_read;
};

RETURNS_NONNULL struct report *report_new(struct arena *arena);
/* Copies both. Equal findings become one, with each place once. */
void report_add(struct report *report, struct place place, struct finding finding);
bool report_has(const struct report *report, enum verdict verdict);

/* {files_read, missing: [{kind, name, note, places: [{file, line}]}], undecided: ...}. */
RETURNS_NONNULL struct value *report_data(const struct report *report);
void report_print(const struct report *report, struct output *out);
