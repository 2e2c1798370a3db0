/* The worker's end of `--follow`: cuts its commands' output into live lines, and writes them to a
 * pipe that the agent reads. A command never waits for that pipe; what does not fit is dropped.
 *
 * Like the log, the pipe belongs to the process, which runs one job. */
#pragma once
#include "base/str.h"

typedef void live_sink(int stream, struct str bytes);

/* Takes the pipe, which does not block. Until this is called, the rest do nothing. */
void live_open(int fd);
/* Takes more of standard output (0) or standard error (1). Empty `bytes` end the stream. */
void live_add(int stream, struct str bytes);
/* The same, for a command whose result has only that stream. */
void live_add_stdout(int stream, struct str bytes);
void live_add_stderr(int stream, struct str bytes);
/* Marks the end of the job's output, waiting a moment for room. */
void live_close(void);
