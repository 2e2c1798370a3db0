/* A job id is the microsecond at which its master issued it, shown as Salt's 20 digits (UTC). */
#pragma once
#include "base/str.h"

struct jid_text {
    char text[21];
};

struct jid_text jid_format(int64_t jid);
bool jid_parse(struct str text, int64_t *jid);
