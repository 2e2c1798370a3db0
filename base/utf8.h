/* UTF-8, read leniently: output from commands can be any bytes. */
#pragma once
#include "base/buf.h"

#define UTF8_INVALID (-1)

/* Takes one character from the non-empty `*rest`. A byte that starts no valid sequence is taken
 * alone, and gives UTF8_INVALID. */
int32_t utf8_next(struct str *rest);
bool utf8_valid(struct str s);
/* Without the byte order mark that some editors put first. */
struct str utf8_without_bom(struct str s);
void utf8_add(struct buf *out, int32_t code_point);
/* C0 and C1 controls, DEL, and the controls that reorder text. */
bool utf8_is_control(int32_t code_point);
/* Appends `s` such that a terminal shows it and obeys none of it. Controls and invalid bytes become
 * \xNN or \uNNNN, except the ASCII characters in `keep`. */
void utf8_add_harmless(struct buf *out, struct str s, const char *keep);
