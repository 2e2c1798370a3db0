/* The machine's time zone, and whether its hardware clock keeps UTC. */
#pragma once
#include "agent/system/work.h"

const char *timezone_get(struct arena *arena, struct error *err);
/* Whether /etc/localtime has the rules of `zone`, under whichever name. */
bool timezone_is(struct arena *arena, const char *zone);
/* "UTC" or "localtime". */
const char *timezone_get_clock(struct arena *arena, struct error *err);

/* These add the work. */
int timezone_set(struct work *work, const char *zone, struct error *err);
int timezone_set_clock(struct work *work, bool utc, struct error *err);
