#include "router/ssh/wire.h"

#include "base/pack.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    READ_BYTES = 1 << 20, /* So that memory follows what comes, and not what a header claims. */
};

int wire_send(int fd, enum local_kind kind, const struct value *value, struct error *err) {
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, value);
    if (packed.len > WIRE_MAX_BYTES)
        return error_set_code(err, EMSGSIZE, "a message over SSH may have at most %d MiB",
                              WIRE_MAX_BYTES >> 20);
    return local_send_frame(fd, kind, buf_str(&packed), err);
}

int wire_reply(int fd, enum local_kind kind, const struct value *value, struct error *err) {
    if (value && wire_send(fd, kind, value, err) == 0)
        return 0;
    if (value && err->code != EMSGSIZE)
        return -1;
    return local_send_frame(fd, LOCAL_REFUSAL, str_of(err->text), err);
}

static int read_exactly(int fd, size_t len, struct buf *bytes, struct error *err) {
    for (bytes->len = 0; bytes->len < len;) {
        size_t wanted = MIN(len - bytes->len, READ_BYTES);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buf_reserve(bytes, wanted), wanted));
        if (got <= 0)
            return got ? error_errno(err, "reading from the SSH connection")
                       : error_set_code(err, ECONNRESET, "the SSH session ended");
        bytes->len += (size_t)got;
    }
    return 0;
}

int wire_receive(int fd, struct buf *bytes, struct error *err) {
    if (read_exactly(fd, LOCAL_HEADER_BYTES, bytes, err) < 0)
        return -1;
    size_t len = local_read_length(bytes->data);
    int kind = (unsigned char)bytes->data[LOCAL_HEADER_BYTES - 1];
    if (len > WIRE_MAX_BYTES) /* Any printed text reads as such a length. */
        return error_set_code(err, EPROTO, "something other than the worker is answering");
    return read_exactly(fd, len, bytes, err) < 0 ? -1 : kind;
}
