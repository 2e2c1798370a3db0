#include "proto/event.h"

#include "base/utf8.h"

#include <sodium.h>

static bool is_plain_text(struct str text) {
    while (text.len) {
        int32_t c = utf8_next(&text);
        if (c == UTF8_INVALID || utf8_is_control(c))
            return false;
    }
    return true;
}

int event_check(struct str tag, size_t data_bytes, struct error *err) {
    if (!tag.len || tag.len > EVENT_TAG_MAX_BYTES || !is_plain_text(tag))
        return error_set(err, "an event's tag is 1 to %d bytes of UTF-8, with no control character",
                         EVENT_TAG_MAX_BYTES);
    if (data_bytes > EVENT_DATA_MAX_BYTES)
        return error_set(err, "the event's data is larger than the limit of %d KiB",
                         EVENT_DATA_MAX_BYTES >> 10);
    return 0;
}

/* Reactors are written to trust these. An agent may use only those that name it in `field`,
 * counting from 1 after the prefix. */
static const struct {
    const char *prefix;
    int field;
} reserved[] = {
    {"salt/minion/", 1},   {"salt/beacon/", 1},     {"salt/state_result/", 2},
    {"salt/job/", 0},      {"salt/auth", 0},        {"salt/key", 0},
    {"salt/presence/", 0}, {"salt/run/", 0},        {"salt/wheel/", 0},
    {"salt/reactors/", 0}, {"salt/syndic/", 0},     {"salt/netapi/", 0},
    {"salt/cloud/", 0},    {"salt/fileserver/", 0}, {"syndic/", 0},
    {"mangrove/", 0},
};

static bool field_is(struct str rest, int number, struct str name) {
    struct str field = {0};
    while (number-- > 0)
        if (!str_next_field(&rest, '/', &field))
            return false;
    return str_equal(field, name);
}

int event_check_sender(struct str tag, struct str agent, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        struct str prefix = str_of(reserved[i].prefix);
        if (str_starts_with(tag, prefix) &&
            !field_is(str_slice(tag, prefix.len, tag.len), reserved[i].field, agent))
            return error_set(err, "tags that start with %s %s", prefix.data,
                             reserved[i].field ? "must name the agent that sends them"
                                               : "are the master's own");
    }
    return 0;
}

void event_pack_data(struct buf *out, const struct value *data) {
    struct value *items[] = {(struct value *)data};
    size_t start = out->len;
    pack_value(out, &(struct value){.type = VALUE_LIST, .list = {items, 1, 1, NULL}});
    out->len--; /* Without the list's header. */
    memmove(out->data + start, out->data + start + 1, out->len - start);
}

void letter_write(struct buf *out, const struct letter *letter) {
    pack_str(out, letter->tag);
    pack_int(out, letter->jid);
    pack_str(out, letter->data);
}

bool letter_read(struct unpacker *in, struct letter *letter) {
    if (in->failed || !unpack_more(in))
        return false;
    letter->tag = unpack_str(in);
    letter->jid = unpack_int(in);
    letter->data = unpack_str(in);
    if (letter->jid < 0 || letter->data.len > EVENT_DATA_MAX_BYTES)
        unpack_fail(in);
    return !in->failed;
}

int64_t event_fresh_number(void) {
    uint64_t bits;
    randombytes_buf(&bits, sizeof bits);
    return (int64_t)(bits >> 2) + 1;
}
