/* The address of a parent, as a config file spells it. */
#pragma once
#include "conf/conf.h"

/* Reads "name", "10.0.0.1", "fd00::1" or "[fd00::1]", the last and the first two with an optional
 * ":port". `out->port` is left alone if there is none. */
int parent_parse(struct arena *arena, struct str text, struct conf_parent *out, struct error *err);
