#include "agent/live.h"

#include "proto/live_line.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    LINE_MAX_BYTES = 2048, /* A longer line is folded. */
    UTF8_TAIL_BYTES = 3,
    LINE_OVERHEAD_BYTES = 16,
    END_WAIT_MS = 500,
};

struct stream {
    struct buf line;
    bool after_return; /* The last byte was a CR, so a CR or an LF ends no further line. */
};

static struct {
    int fd;
    int64_t count;
    struct stream streams[2];
    struct buf unsent;
} live = {.fd = -1};

void live_open(int fd) {
    signal(SIGPIPE, SIG_IGN); /* The job outlives its agent. */
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    live.fd = fd;
}

/* A pipe takes up to PIPE_BUF bytes whole or not at all, so the reader never gets part of a line.
 */
static void send_or_drop(void) {
    UNUSED ssize_t sent = live.unsent.len ? write(live.fd, live.unsent.data, live.unsent.len) : 0;
    live.unsent.len = 0;
}

static void end_line(struct stream *stream) {
    if (live.unsent.len + stream->line.len + LINE_OVERHEAD_BYTES > PIPE_BUF)
        send_or_drop();
    live_line_write(&live.unsent,
                    &(struct live_line){live.count++, .text = buf_str(&stream->line)});
    stream->line.len = 0;
}

static void add_byte(struct stream *stream, char byte) {
    bool continues_character = (byte & 0xc0) == 0x80;
    if (byte == '\r' || byte == '\n') {
        if (!stream->after_return)
            end_line(stream);
    } else {
        if (stream->line.len >= LINE_MAX_BYTES + (continues_character ? UTF8_TAIL_BYTES : 0))
            end_line(stream);
        buf_add_char(&stream->line, byte);
    }
    stream->after_return = byte == '\r';
}

void live_add(int stream, struct str bytes) {
    if (live.fd < 0)
        return;
    for (size_t i = 0; i < bytes.len; i++)
        add_byte(&live.streams[stream], bytes.data[i]);
    if (!bytes.len && live.streams[stream].line.len)
        end_line(&live.streams[stream]);
    send_or_drop();
}

void live_add_stdout(int stream, struct str bytes) {
    if (stream == 0)
        live_add(stream, bytes);
}

void live_add_stderr(int stream, struct str bytes) {
    if (stream == 1)
        live_add(stream, bytes);
}

void live_close(void) {
    if (live.fd < 0)
        return;
    live_line_write(&live.unsent, &(struct live_line){live.count, .is_end = true});
    poll(&(struct pollfd){live.fd, POLLOUT, 0}, 1, END_WAIT_MS);
    send_or_drop();
    close(live.fd);
    live.fd = -1;
    buf_free(&live.unsent);
    for (size_t i = 0; i < COUNT_OF(live.streams); i++)
        buf_free(&live.streams[i].line);
}
