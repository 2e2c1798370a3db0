/* The schedule as functions and states see and change it: the running agent's, or with no agent
 * the one in the config files. Everything lives in the job's arena. */
#pragma once
#include "agent/schedule/agenda.h"

/* The keywords that every change takes. */
struct book_options {
    bool persist, offline;
};

extern const struct arg_spec book_options_spec[];

struct book {
    struct function_context *ctx;
    struct book_options options;
    struct value *opts, *pillar; /* Schedules. A job in the first hides one in the second. */
    struct value *status;        /* By name. NULL if no agent was asked. */
};

int book_open(struct book *book, struct function_context *ctx, struct book_options options,
              struct error *err);
/* The two schedules as one, in a copy in which each job says whether it is `enabled`. */
RETURNS_NONNULL struct value *book_list(const struct book *book);
/* That job of the list, or NULL. */
struct value *book_find(const struct book *book, const char *name);
/* Sets a key where it now is, or else in `opts`. A NULL `value` removes it. */
int book_put(struct book *book, const char *name, struct value *value, struct error *err);
/* Checks a job that is given as a function's keywords, and returns its map. */
struct value *book_build_job(struct arena *arena, const char *name, const struct value *keywords,
                             struct error *err);
