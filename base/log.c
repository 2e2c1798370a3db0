#include "base/log.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/utf8.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static enum log_level console_level = LOG_LEVEL_WARNING;
static enum log_level file_level = LOG_LEVEL_QUIET;
static int file_fd = -1;

bool log_level_parse(const char *name, enum log_level *level) {
    static const struct {
        const char *name;
        enum log_level level;
    } names[] = {
        {"quiet", LOG_LEVEL_QUIET},     {"critical", LOG_LEVEL_ERROR}, {"error", LOG_LEVEL_ERROR},
        {"warning", LOG_LEVEL_WARNING}, {"warn", LOG_LEVEL_WARNING},   {"info", LOG_LEVEL_INFO},
        {"profile", LOG_LEVEL_INFO},    {"debug", LOG_LEVEL_DEBUG},    {"trace", LOG_LEVEL_DEBUG},
        {"garbage", LOG_LEVEL_DEBUG},   {"all", LOG_LEVEL_DEBUG},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i].name) == 0) {
            *level = names[i].level;
            return true;
        }
    }
    return false;
}

void log_to_console(enum log_level level) {
    console_level = level;
}

int log_to_file(const char *path, enum log_level level, struct error *err) {
    if (file_make_parents(path, 0755, err) < 0)
        return -1;
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    if (fd < 0)
        return error_errno(err, "opening the log %s", path);
    if (file_fd < 0) {
        file_fd = fd;
    } else { /* Swapped in place, since another thread may be writing. */
        dup3(fd, file_fd, O_CLOEXEC);
        close(fd);
    }
    file_level = level;
    return 0;
}

static void add_timestamp(struct buf *line) {
    int64_t now_us = clock_wall_us();
    struct tm local;
    localtime_r(&(time_t){now_us / 1000000}, &local);
    line->len += strftime(buf_reserve(line, 32), 32, "%F %T", &local);
    buf_printf(line, ",%03d ", (int)(now_us / 1000 % 1000));
}

void log_write(enum log_level level, const char *format, ...) {
    static const char *const labels[] = {"", "ERROR", "WARNING", "INFO", "DEBUG"};
    if (level > console_level && level > file_level)
        return;
    CLEANUP(buf_free) struct buf message = {0}, line = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);

    add_timestamp(&line);
    size_t stamp_len = line.len;
    buf_printf(&line, "[%-7s] ", labels[level]);
    utf8_add_harmless(&line, buf_str(&message), "");
    buf_add_char(&line, '\n');
    struct error ignored; /* There is nowhere left to report a log that cannot be written. */
    if (level <= file_level)
        file_write_all(file_fd, buf_str(&line), &ignored);
    if (level <= console_level)
        file_write_all(STDERR_FILENO, str_slice(buf_str(&line), stamp_len, line.len), &ignored);
}
