/* A failure on its way up. The leaf states the cause, callers add what they were doing, and the
 * top reports it once. Every function here returns -1, to be returned in turn. */
#pragma once
#include "base/alloc.h"

struct error {
    int code;        /* An errno value, or 0 where none applies. */
    char text[2048]; /* Longer messages lose their middle, so the cause at the end survives. */
};

void error_format(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_format_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Gives the macros below a value that the compiler and the analyser can see. */
static inline int error_result(void) {
    return -1;
}

#define error_set(err, ...) (error_format(err, 0, __VA_ARGS__), error_result())
#define error_set_code(err, code, ...) (error_format(err, code, __VA_ARGS__), error_result())
/* "what was tried: strerror(errno)". */
#define error_errno(err, ...) (error_format_errno(err, __VA_ARGS__), error_result())
/* Puts "context: " in front, and keeps the code. */
#define error_wrap(err, ...) (error_prefix(err, __VA_ARGS__), error_result())
