#include "proto/event.h"

#include "base/utf8.h"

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
