#include "proto/jid.h"

#include <stdio.h>
#include <time.h>

struct jid_text jid_format(int64_t jid) {
    struct jid_text out = {""};
    struct tm utc;
    if (jid >= 0 && gmtime_r(&(time_t){jid / 1000000}, &utc) &&
        strftime(out.text, 15, "%Y%m%d%H%M%S", &utc) == 14)
        snprintf(out.text + 14, 7, "%06u", (unsigned)(jid % 1000000));
    return out;
}

bool jid_parse(struct str text, int64_t *jid) {
    static const size_t edges[] = {0, 4, 6, 8, 10, 12, 14, 20};
    int64_t part[7];
    if (text.len != 20)
        return false;
    for (size_t i = 0; i < 7; i++)
        if (!str_to_int(str_slice(text, edges[i], edges[i + 1]), &part[i]))
            return false;
    struct tm utc = {.tm_year = (int)part[0] - 1900,
                     .tm_mon = (int)part[1] - 1,
                     .tm_mday = (int)part[2],
                     .tm_hour = (int)part[3],
                     .tm_min = (int)part[4],
                     .tm_sec = (int)part[5]};
    *jid = (int64_t)timegm(&utc) * 1000000 + part[6];
    return str_is(text, jid_format(*jid).text); /* timegm accepts a 13th month. */
}
