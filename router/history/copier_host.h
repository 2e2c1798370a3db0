/* The master's side of the shared history: keeps a copier running while the config asks for one,
 * and tells it which jobs have news. The master itself never speaks to the database. */
#pragma once
#include "conf/conf.h"

/* `mangrove history-copier` gets the order [folder, settings], and ends when the master hangs up.
 */
#define COPIER_FD 3
#define COPIER_CONSOLE_FD 4 /* The master's standard error. */

struct copier_host;
struct event_base;
struct job_store;

bool history_is_shared(const struct conf *conf);

RETURNS_NONNULL struct copier_host *copier_host_new(struct event_base *base,
                                                    struct job_store *store);
void copier_host_free(struct copier_host *host); /* NULL is a no-op. */
/* `conf` is borrowed until the next is given. */
void copier_host_configure(struct copier_host *host, const struct conf *conf);
/* The copier has finished with all that it was given. It is now given more, or left `idle`. */
void copier_host_note_progress(struct copier_host *host, bool idle);
/* For how long the copier has had work and finished none of it. */
int64_t copier_host_stalled_ms(const struct copier_host *host);
