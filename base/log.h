/* The process's log: standard error and an optional file, each with its own level. A message is one
 * line and one write, with control characters escaped, so any thread may log and a peer's text
 * cannot forge a line. Job arguments and results never go here. */
#pragma once
#include "base/error.h"

#include <stdbool.h>

enum log_level {
    LOG_LEVEL_QUIET,
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG,
};

/* Knows all of Salt's level names. */
bool log_level_parse(const char *name, enum log_level *level);
/* Until this is called, standard error gets warnings and errors. */
void log_to_console(enum log_level level);
/* Appends to `path`, made 0600 along with its folders. Call it again after rotation. */
int log_to_file(const char *path, enum log_level level, struct error *err);

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
