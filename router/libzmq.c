#include "router/libzmq.h"

#include "base/library.h"

#include <errno.h>

enum {
    MAX_SOCKETS = 65535
};

struct libzmq libzmq;
static void *context;

static int load(struct error *err) {
    if (library_load("libzmq.so.5", "zmq_", LIBZMQ_FUNCTIONS(LIBRARY_NAME), &libzmq, err) < 0)
        return -1;
    int major, minor, patch;
    libzmq.version(&major, &minor, &patch);
    if (ZMQ_MAKE_VERSION(major, minor, patch) < ZMQ_MAKE_VERSION(4, 3, 3))
        return error_set(err, "libzmq is version %d.%d.%d, and 4.3.3 is the oldest that is safe",
                         major, minor, patch);
    return 0;
}

void *libzmq_context(struct error *err) {
    if (context || load(err) < 0)
        return context;
    context = libzmq.ctx_new();
    if (context)
        libzmq.ctx_set(context, ZMQ_MAX_SOCKETS, MAX_SOCKETS);
    else
        error_errno(err, "starting libzmq");
    return context;
}

void libzmq_shut_down(void) {
    while (context && libzmq.ctx_term(context) < 0 && errno == EINTR)
        continue;
    context = NULL;
}
