#include "base/base64.h"

#include <sodium.h>

void base64_add(struct buf *out, struct str bytes) {
    size_t size = sodium_base64_encoded_len(bytes.len, sodium_base64_VARIANT_ORIGINAL);
    sodium_bin2base64(buf_reserve(out, size), size, (const unsigned char *)bytes.data, bytes.len,
                      sodium_base64_VARIANT_ORIGINAL);
    out->len += size - 1;
}

bool base64_decode(struct buf *out, struct str text) {
    size_t len;
    if (sodium_base642bin((unsigned char *)buf_reserve(out, text.len), text.len, text.data,
                          text.len, " \t\r\n", &len, NULL, sodium_base64_VARIANT_ORIGINAL) < 0)
        return false;
    out->len += len;
    return true;
}
