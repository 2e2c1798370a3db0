/* libzmq, loaded on first use. With the libraries that it needs, it would triple the start-up time
 * of every command and every job's worker, and only daemons call it. */
#pragma once
#include "base/error.h"

#include <zmq.h>

// clang-format off
#define LIBZMQ_FUNCTIONS(X) \
    X(bind) X(close) X(connect) X(ctx_new) X(ctx_set) X(ctx_term) X(getsockopt) X(msg_close) \
    X(msg_data) X(msg_get) X(msg_gets) X(msg_init) X(msg_more) X(msg_recv) X(msg_size) X(send) \
    X(setsockopt) X(socket) X(socket_monitor) X(strerror) X(version)
// clang-format on

/* `libzmq.send` is zmq_send, and so on. Valid after libzmq_context. */
extern struct libzmq {
#define MEMBER(name) __typeof__(zmq_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBZMQ_FUNCTIONS(MEMBER)
#undef MEMBER
} libzmq;

/* The process's one context, made at the first call. Do not fork without exec after that. */
void *libzmq_context(struct error *err);
/* Returns once every port is free. All sockets must have been closed. */
void libzmq_shut_down(void);
