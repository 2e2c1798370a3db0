/* Tasks and their results over a stream of bytes. */
#include "agent/playbook/task.h"

#include "agent/grains.h"
#include "base/file.h"
#include "base/pack.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    HEADER_BYTES = sizeof(uint32_t),
    READ_BYTES = 64 << 10,
};

void task_frame_add(struct buf *out, const struct value *value) {
    size_t start = out->len;
    buf_repeat(out, 0, HEADER_BYTES);
    pack_value(out, value);
    uint32_t len = htonl((uint32_t)(out->len - start - HEADER_BYTES));
    memcpy(out->data + start, &len, HEADER_BYTES);
}

int task_frame_take(struct buf *input, struct arena *arena, struct value **value,
                    struct error *err) {
    uint32_t header;
    if (input->len < HEADER_BYTES)
        return 0;
    memcpy(&header, input->data, HEADER_BYTES);
    size_t end = HEADER_BYTES + (size_t)ntohl(header);
    if (end > TASK_FRAME_MAX_BYTES)
        return error_set(err, "a task or its result is over %zu bytes", TASK_FRAME_MAX_BYTES);
    if (input->len < end)
        return 0;
    *value = unpack_value(arena, str_slice(buf_str(input), HEADER_BYTES, end), err);
    buf_consume(input, end);
    return *value ? 1 : -1;
}

/* 0 at the end of the input. */
static int receive(struct buf *input, struct arena *arena, struct value **request,
                   struct error *err) {
    int taken;
    while ((taken = task_frame_take(input, arena, request, err)) == 0) {
        ssize_t got = read(STDIN_FILENO, buf_reserve(input, READ_BYTES), READ_BYTES);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_errno(err, "reading a task");
        input->len += got < 0 ? 0 : (size_t)got;
    }
    return taken;
}

static int serve(struct arena *lasting, int results_fd, struct error *err) {
    struct value *settings = value_map(lasting);
    value_set_text(settings, "id", "localhost");
    /* A state may look for its defaults in pillar, of which a task has none. */
    value_set_text(settings, "file_client", "local");
    value_set(settings, "pillar_roots", value_map(lasting));
    CLEANUP(conf_freep)
    struct conf *conf = conf_from_settings(CONF_MINION, "/nonexistent", settings, err);
    const struct value *grains = conf ? grains_collect(lasting, conf, err) : NULL;
    if (!grains)
        return -1;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf input = {0};
    struct value *request;
    int received;
    for (; (received = receive(&input, arena, &request, err)) > 0; arena_reset(arena)) {
        struct function_context ctx = {.conf = conf, .grains = grains, .arena = arena};
        CLEANUP(buf_free) struct buf output = {0};
        task_frame_add(&output, task_run(&ctx, request));
        if (file_write_all(results_fd, buf_str(&output), err) < 0)
            return -1;
    }
    return received;
}

int task_server_main(void) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    /* Whatever a module prints must not land among the frames. */
    CLEANUP(closep) int results_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    struct error err;
    if (serve(arena, results_fd, &err) == 0)
        return 0;
    fprintf(stderr, "mangrove: error: %s\n", err.text);
    return 1;
}
