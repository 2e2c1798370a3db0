/* What a master and its worker on an SSH host say to each other, in the frames of the local socket.
 *
 * The master sends an order as a REQUEST, and the worker ends it with an END or a REFUSAL. In
 * between, the worker may put questions as REQUESTs. Each gets an ITEM or a REFUSAL, after ROWs
 * with the content of a file. Orders and questions are maps with an `op`. */
#pragma once
#include "base/buf.h"
#include "router/local_wire.h"

enum {
    WIRE_MAX_BYTES = 512 << 20,
};

/* Fails with EMSGSIZE, having sent nothing, past WIRE_MAX_BYTES. */
int wire_send(int fd, enum local_kind kind, const struct value *value, struct error *err);
/* Sends `value` as `kind`, or if that is NULL or too large, refuses with the reason in `err`. */
int wire_reply(int fd, enum local_kind kind, const struct value *value, struct error *err);
/* Returns the next frame's kind, and replaces `bytes`. Blocking. */
int wire_receive(int fd, struct buf *bytes, struct error *err);
