#include "router/offline.h"

#include "router/local_wire.h"
#include "router/master.h"
#include "router/premises.h"

#include <signal.h>

static void refuse(int fd, struct error *err) {
    error_wrap(err, "no master is running, and its stores cannot be opened");
    local_send_frame(fd, LOCAL_REFUSAL, str_of(err->text), &(struct error){0});
}

void offline_serve(const struct conf *conf, int fd) {
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN); /* The command's end is ours. */
    struct event_base *base = event_base_new();
    CLEANUP(closep) int lock = premises_lock(conf, 500, &err);
    if (lock >= 0)
        premises_leaving(lock);
    bool ready = lock >= 0 && premises_act_as_owner(conf, &err) == 0;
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
