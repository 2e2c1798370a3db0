/* Base64 in its standard alphabet, with padding. */
#pragma once
#include "base/buf.h"

void base64_add(struct buf *out, struct str bytes);
/* Appends the bytes, and skips white space. False if `text` is not base64. */
bool base64_decode(struct buf *out, struct str text);
