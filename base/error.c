#include "base/error.h"

#include "base/buf.h"

#include <errno.h>
#include <stdio.h>

static void compose(struct error *err, const char *cause, const char *format, va_list args) {
    CLEANUP(buf_free) struct buf text = {0};
    buf_vprintf(&text, format, args);
    if (*cause)
        buf_printf(&text, ": %s", cause);
    const char *whole = buf_text(&text);
    int half = sizeof err->text / 2 - 4;
    if (text.len < sizeof err->text)
        memcpy(err->text, whole, text.len + 1);
    else
        snprintf(err->text, sizeof err->text, "%.*s ... %.*s", half, whole, half,
                 whole + text.len - half);
}

void error_format(struct error *err, int code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    compose(err, "", format, args);
    va_end(args);
    err->code = code;
}

void error_format_errno(struct error *err, const char *format, ...) {
    err->code = errno;
    va_list args;
    va_start(args, format);
    compose(err, strerror(err->code), format, args);
    va_end(args);
}

void error_prefix(struct error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    compose(err, err->text, format, args);
    va_end(args);
}
