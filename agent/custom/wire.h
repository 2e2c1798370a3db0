/* Values as lines of JSON, for custom modules. What JSON cannot say travels in a map of one key:
 * {"__bytes__": hex} for a string that is not UTF-8, and {"__pairs__": [[key, value], ...]} for a
 * map with a key that is not text. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

/* Appends one line, with its end. */
void wire_add(struct buf *out, const struct value *value);
struct value *wire_parse(struct arena *arena, struct str line, struct error *err);
