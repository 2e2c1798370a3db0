/* A job's summary from the master: in Salt's shape, and tested against a search. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* {Function, Arguments, Target, Target-type, User, StartTime}. `summary` is NULL for a job that is
 * unknown. The result shares parts with it. */
struct value *job_summary_describe(struct arena *arena, const char *jid,
                                   const struct value *summary);

struct job_search {
    struct value *functions, *targets; /* Lists of globs, or NULL for any. */
    int64_t from_us, until_us;
};

/* Globs from a list of strings, each of which may hold several, parted by commas. NULL for none. */
struct value *job_search_globs(struct arena *arena, const char *const *texts, size_t count);
/* Reads a date, with a time of day if it has one, as UTC. */
int job_search_time(const char *text, int64_t *time_us, struct error *err);
bool job_search_matches(const struct job_search *search, const struct value *summary);
