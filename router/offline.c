#include "router/offline.h"

#include "base/file.h"
#include "router/local_wire.h"
#include "router/master.h"
#include "router/premises.h"

#include <signal.h>

static void refuse(int fd, struct error *err) {
    CLEANUP(buf_free) struct buf frame = {0};
    error_wrap(err, "no master is running, and its stores cannot be opened");
    buf_repeat(&frame, 0, LOCAL_HEADER_BYTES);
    buf_add_text(&frame, err->text);
    local_write_header(frame.data, LOCAL_REFUSAL, frame.len - LOCAL_HEADER_BYTES);
    file_write_all(fd, buf_str(&frame), err);
}

void offline_serve(const struct conf *conf, int fd) {
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN); /* The command's end is ours. */
    struct event_base *base = event_base_new();
    CLEANUP(closep) int lock = premises_lock(conf, 500, &err);
    if (lock >= 0)
        premises_leaving(lock);
    bool ready = lock >= 0 && premises_become(conf, conf->user, NULL, &err) == 0;
    struct master *master = ready ? master_offline_new(base, conf, &err) : NULL;
    if (master) {
        local_serve_once(master->local, fd);
        event_base_dispatch(base);
        master_free(master);
    } else {
        refuse(fd, &err);
    }
    event_base_free(base);
}
